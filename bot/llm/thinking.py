"""Drop the <think> blocks that reasoning models leave in their text."""

import re
from collections.abc import Iterable, Iterator

_BLOCK = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)|</(?:think|thinking|reasoning)>", re.DOTALL)
_UNFINISHED_TAG = re.compile(r"</?[a-z]{0,9}\Z")


def without_thinking(pieces: Iterable[str]) -> Iterator[str]:
    """A tag may be split over pieces, so anything that could start one is held back."""
    raw, shown = "", 0
    for piece in pieces:
        raw += piece
        visible = _UNFINISHED_TAG.sub("", _BLOCK.sub("", raw)).lstrip()
        if len(visible) > shown:
            yield visible[shown:]
            shown = len(visible)
    if rest := _BLOCK.sub("", raw).lstrip()[shown:]:
        yield rest
