"""Keep a model's reasoning from the customer."""

import re
from collections.abc import Iterable, Iterator

_NAMES = "think|thinking|thought|thoughts|reasoning|reflection|scratchpad|analysis"
# In square brackets only capitals count, since "[Analysis]" may be the text of a link.
_OPENING = re.compile(rf"(?i:<(?:\w+:)?(?:{_NAMES})>)|\[(?:{_NAMES.upper()})]|◁think▷|<\|begin_of_thought\|>")
CLOSING = re.compile(rf"</(?:\w+:)?(?:{_NAMES})>|\[/(?:{_NAMES})]|◁/think▷|<\|end_of_thought\|>", re.IGNORECASE)
_UNFINISHED_TAG = re.compile(r"[<\[◁][/|]?[A-Za-z_:|]{0,20}\Z")
MAX_TAG_CHARACTERS = 24


def without_blocks(pieces: Iterable[str]) -> Iterator[str]:
    """Drop what stands between an opening and a closing tag, however the stream cuts the tags up."""
    held, is_inside = "", False
    for piece in pieces:
        held += piece
        while tag := (CLOSING if is_inside else _OPENING).search(held):
            if not is_inside:
                yield held[: tag.start()]
            held, is_inside = held[tag.end() :], not is_inside
        if is_inside:
            held = held[-MAX_TAG_CHARACTERS:]
        else:
            end = unfinished.start() if (unfinished := _UNFINISHED_TAG.search(held)) else len(held)
            yield held[:end]
            held = held[end:]
    if not is_inside:
        yield held


def after_reasoning(text: str) -> str:
    """Some servers put the opening tag in the prompt, so that the reply has only the closing one."""
    return CLOSING.split(text)[-1]
