"""A language's closed classes of words and its patterns. They cut a text up, and never say what it means."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from knowledge.base.text import HAN, fold_in_place, has_chinese, whole_words
from knowledge.language.identify import CHINESE, DEFAULT_LOCALE, identify

EXAMPLES = Path(__file__).with_name("examples")
# The languages that have a grammar and many example phrases. The others have only their catalogue.
FULL_LANGUAGES = tuple(sorted(path.name for path in EXAMPLES.iterdir()))
PUNCTUATION = " \t\n.,;:!?~…'\"()-–—。，、；：！？～「」“”（）"


@cache
def language_file(language: str, name: str) -> dict[str, Any]:
    return tomllib.loads((EXAMPLES / language / f"{name}.toml").read_text(encoding="utf-8"))


def grammar_language(text: str) -> str:
    """Return the language whose grammar suits a clause, of the two that have one."""
    return CHINESE if has_chinese(text) and identify(text).startswith(CHINESE) else DEFAULT_LOCALE


@cache
def pattern(name: str) -> re.Pattern[str]:
    """Return the named pattern, for folded text. It joins all languages' patterns, since messages mix them."""
    sources = filter(None, (language_file(language, "grammar")["patterns"].get(name) for language in FULL_LANGUAGES))
    return re.compile("|".join(f"(?:{for_folded_text(source)})" for source in sources), re.VERBOSE)


def for_folded_text(source: str) -> str:
    """Fold a pattern's Chinese, so that it may be written in either script."""
    return re.sub(f"[{HAN}]+", lambda characters: fold_in_place(characters[0]), source)


def matches(name: str, text: str) -> bool:
    return pattern(name).search(fold_in_place(text)) is not None


class Grammar:
    def __init__(self, classes: Mapping[str, Sequence[str]]) -> None:
        self._classes = classes
        self._patterns: dict[tuple[str, ...], re.Pattern[str]] = {}

    def entries(self, kind: str) -> Sequence[str]:
        return self._classes.get(kind, ())

    def has(self, kind: str, text: str) -> bool:
        bare = text.strip(PUNCTUATION)
        return bool(self.find(bare, kind) or self.find(self.trim(bare, "filler", end=False), kind))

    def find(self, text: str, *kinds: str) -> list[re.Match[str]]:
        if kinds not in self._patterns:
            self._patterns[kinds] = _any_of([entry for kind in kinds for entry in self._classes.get(kind, ())])
        return list(self._patterns[kinds].finditer(fold_in_place(text)))

    def split(self, text: str, *kinds: str) -> list[str]:
        edges = [0, *(edge for match in self.find(text, *kinds) for edge in match.span()), len(text)]
        return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def without(self, text: str, *kinds: str) -> str:
        return " ".join("".join(self.split(text, *kinds)).split())

    def trim(self, text: str, *kinds: str, end: bool = True) -> str:
        """Strip punctuation and words of these kinds from the start, and unless told not to, the end."""
        found, start, stop = self.find(text, *kinds), 0, len(text)
        for match in found:
            if text[start : match.start()].strip(PUNCTUATION):
                break
            start = match.end()
        for match in reversed(found if end else []):
            if text[match.end() : stop].strip(PUNCTUATION) or self.without(match[0], "medial") != match[0]:
                break
            stop = match.start()
        return text[start:stop].strip(PUNCTUATION) if end else text[start:].lstrip(PUNCTUATION)


def _any_of(entries: Sequence[str]) -> re.Pattern[str]:
    """Compile a word class. In an entry, ^ and $ tie it to an end of the text, and * is a short gap."""
    escaped = (re.escape(fold_in_place(entry)) for entry in sorted(entries, key=len, reverse=True))
    patterns = [entry.replace(r"\^", "^").replace(r"\$", "$").replace(r"\*", ".{0,12}") for entry in escaped]
    return re.compile("(?<![a-z]')(?<!@)" + whole_words("|".join(patterns) or "(?!)") + "(?!'[a-z]|@)")
