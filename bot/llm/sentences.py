"""Cut a model's streamed Markdown into the pieces that are verified one by one, and read their citations."""

import re
from collections.abc import Callable, Iterable, Iterator

from knowledge.base.text import CODE, normalise, split_sentences
from knowledge.passage import without_marker

_NUMBER = r"(?:(?:passages?|sources?|段落|[来來]源) ?)?\^?[1-9]\d?"
_CITATION = rf"[ \t]*[\[【]{_NUMBER}(?:\s*[-–,，、]\s*{_NUMBER})*[\]】](?!\()"
_CODE_OR_CITATIONS = re.compile(rf"{CODE}|(?P<citations>(?:{_CITATION})+)", re.DOTALL | re.IGNORECASE)
_TRAILING = re.compile(rf"(?:{_CITATION})+[.。]?\s*", re.IGNORECASE)
_MAY_CITE = re.compile(r"\s*(?:[\[【][^\]】\n]{0,24}[\]】]?)?\Z")
_WHOLE = re.compile(r"\s*(?:```.*?(?:\n\s*```|\Z)|\|[^\n]*)\s*", re.DOTALL)


def whole_sentences(pieces: Iterable[str]) -> Iterator[str]:
    """Yield each sentence, table row or block of code with its citations, as soon as the next one begins."""
    held = ""
    for piece in pieces:
        held += piece
        while not _MAY_CITE.match(held, end := _first_end(held)):
            yield held[:end]
            held = held[end:]
    while held.strip():
        yield held[: (end := _first_end(held))]
        held = held[end:]


def _first_end(text: str) -> int:
    if whole := _WHOLE.match(text):
        end = whole.end()
    else:
        end = 0
        for sentence in split_sentences(text):
            end += len(sentence)
            if "\n" in sentence or not (text.count("`", 0, end) % 2 or text.count("**", 0, end) % 2):
                break
    return trailing.end() if (trailing := _TRAILING.match(text, end)) else end


def cited_in(text: str) -> list[int]:
    return [*dict.fromkeys(n for match in _CODE_OR_CITATIONS.finditer(text) for n in _numbers(match["citations"]))]


def renumbered(text: str, renumber: Callable[[list[int]], Iterable[int]]) -> str:
    """Put other numbers in each run of citations. Brackets in code are none."""

    def replacement(match: re.Match[str]) -> str:
        if not match["citations"]:
            return match[0]
        markers = "".join(f"[{number}]" for number in renumber(_numbers(match["citations"])))
        return markers and " " * (match.start() > 0) + markers

    return _CODE_OR_CITATIONS.sub(replacement, text)


def without_citations(text: str) -> str:
    return renumbered(text, lambda _: ())


def bare(sentence: str) -> str:
    """Drop citations, emphasis, spaces and the full stop. Case stays, since it matters in commands and codes."""
    return re.sub(r"[\s*`]+", "", normalise(without_marker(without_citations(sentence)))).rstrip(".。!")


def _numbers(citations: str | None) -> list[int]:
    spans = re.findall(r"(\d+)(?:\s*[-–]\D*(\d+))?", citations or "")
    return [number for first, last in spans for number in range(int(first), int(last or first) + 1)]
