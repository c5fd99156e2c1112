"""Keep a model's reasoning from the customer."""

import re
from collections.abc import Iterable, Iterator

from bot.llm.prompts import count_tokens
from knowledge.base.errors import LLMError

OPENING = 120  # tokens of a reply that tell whether it is reasoning, unless it cites a passage sooner
_NAMES = "think|thinking|reasoning"
_BLOCK = re.compile(rf"<({_NAMES})>.*?(?:</\1>|\Z)", re.DOTALL)
_END = re.compile(rf"</(?:{_NAMES})>")
_CITES = re.compile(r"[\]】][.。!！:：\n]|[.。!！] ?[\[【]\d+[\]】]")  # at the end of a sentence
_UNFINISHED_TAG = re.compile(r"</?[a-z]{0,9}\Z")
# A false alarm only means that the reply comes in one piece.
_ALOUD = re.compile(
    r"\A\W*(?:ok|okay|alright|so|hm+|first|thinking|好的|嗯|首先)\b"
    r"|\b(?:the (?:user|customer)|passages?|let me (?!know)|let's|we need|i (?:need|should|must)|wait,)"
    r"|用[户戶]|客[户戶]|段落|我需要|让我",
    re.IGNORECASE,
)


class Thinking:
    """Some servers put `<think>` in the prompt, so that the reply only has the closing tag.

    A reply is therefore held back if it opens as reasoning does, and always once the model has been seen to do so.
    """

    def __init__(self) -> None:
        self._is_untagged = False

    def dropped_from(self, pieces: Iterable[str]) -> Iterator[str]:
        raw, shown, is_answer = "", 0, False
        for piece in pieces:
            raw += piece
            text = _BLOCK.sub("", raw)
            if end := _END.search(text):
                self._is_untagged = True
                if shown:
                    raise LLMError("The LLM's reasoning came as its answer. Its replies are now read past it.")
                raw = text = text[end.end() :]
                is_answer = True
            if not is_answer and not self._is_untagged and not _ALOUD.search(text):
                is_answer = bool(_CITES.search(text)) or count_tokens(text) > OPENING
            if is_answer and len(visible := _UNFINISHED_TAG.sub("", text).lstrip()) > shown:
                yield visible[shown:]
                shown = len(visible)
        if rest := _BLOCK.sub("", raw).lstrip()[shown:]:
            yield rest
