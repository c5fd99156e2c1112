"""A language's closed classes of words, such as its question words, and where they stand in a text."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from knowledge.base.text import fold, has_chinese

PUNCTUATION = " \t\n.,;:!?~…'\"()-–—。，、；：！？～「」“”（）"


@lru_cache(maxsize=20_000)
def _fold_character(character: str) -> str:
    folded = fold(character)
    return folded if len(folded) == 1 else character


def fold_in_place(text: str) -> str:
    """Folded with every character left where it is, so that a match can be cut from the original."""
    return "".join(map(_fold_character, text))


def any_of(entries: Sequence[str]) -> str:
    """A pattern for whole words. "^" and "$" tie an entry to an end of the text, and "*" is a short gap."""
    patterns = []
    for entry in sorted(entries, key=len, reverse=True):
        pattern = re.escape(fold_in_place(entry.strip("^$"))).replace(r"\*", ".{0,12}")
        if not has_chinese(entry):
            pattern = rf"(?<![a-z0-9'@]){pattern}(?![a-z0-9'@])"
        patterns.append("^" * entry.startswith("^") + pattern + "$" * entry.endswith("$"))
    return "(?:" + ("|".join(patterns) or "(?!)") + ")"


class Grammar:
    def __init__(self, classes: Mapping[str, Sequence[str]]) -> None:
        self._classes = classes
        self._patterns: dict[tuple[str, ...], re.Pattern[str]] = {}

    def has(self, kind: str, text: str) -> bool:
        bare = text.strip(PUNCTUATION)
        return bool(self.find(kind, bare) or self.find(kind, self.trim(bare, "filler", end=False)))

    def find(self, kind: str, text: str) -> list[re.Match[str]]:
        return list(self._pattern(kind).finditer(fold_in_place(text)))

    def without(self, text: str, *kinds: str) -> str:
        for match in reversed(list(self._pattern(*kinds).finditer(fold_in_place(text)))):
            text = text[: match.start()] + text[match.end() :]
        return " ".join(text.split())

    def split(self, kind: str, text: str) -> list[str]:
        edges = [0, *(edge for match in self.find(kind, text) for edge in match.span()), len(text)]
        return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def trim(self, text: str, *kinds: str, end: bool = True) -> str:
        """Strip punctuation and words of these kinds from the start, and unless told not to, the end."""
        while True:
            text = text.strip(PUNCTUATION) if end else text.lstrip(PUNCTUATION)
            matches = list(self._pattern(*kinds).finditer(fold_in_place(text)))
            if matches and matches[0].start() == 0:
                text = text[matches[0].end() :]
            elif (
                matches
                and end
                and matches[-1].end() == len(text)
                and not self._pattern("medial").fullmatch(matches[-1][0])
            ):
                text = text[: matches[-1].start()]
            else:
                return text

    def _pattern(self, *kinds: str) -> re.Pattern[str]:
        if kinds not in self._patterns:
            self._patterns[kinds] = re.compile(any_of([entry for kind in kinds for entry in self._classes[kind]]))
        return self._patterns[kinds]
