"""A passage, and the parts of it that can be quoted alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from knowledge.base.text import has_chinese, split_sentences
from knowledge.language.terms import terms
from knowledge.links import without_links

SECTION_SEPARATOR, LABEL_SEPARATOR = " > ", " › "
LIST_ITEM = re.compile(r"\s*(?:[-*•●▪◦‧]\s+|\d{1,3}[.)]\s+|\d{1,3}[、．](?!\d)|\d{1,3}\.(?=[^\x00-\x7f]))")
_BLOCK = re.compile(r"```\n.*?\n```|\S.*?(?=\n\n|\Z)", re.DOTALL)

Audiences = tuple[str, ...]  # The names of those who may read a text. There are none if everyone may.


@dataclass(frozen=True, kw_only=True)
class Passage:
    """A piece of a document, in the document's own words. Lists, tables, code and links are Markdown."""

    text: str
    path: str
    title: str
    section: str = ""
    page: int | None = None
    url: str | None = None
    score: float = 0.0
    date: str | None = None  # YYYY-MM-DD, if the page says when it was last changed.
    language: str = field(default="", repr=False, compare=False)
    audiences: Audiences = field(default=(), repr=False, compare=False)  # Of its own record, in a page of several.
    id: int = field(default=0, repr=False, compare=False)  # Consecutive within a document.

    @property
    def heading(self) -> str:
        """The title and the heading path, as in "Refunds > Gift cards"."""
        return SECTION_SEPARATOR.join(filter(None, [self.title, self.section]))

    @property
    def subheading(self) -> str:
        """The nearest heading above the passage."""
        return self.section.rpartition(SECTION_SEPARATOR)[2]

    @property
    def label(self) -> str:
        """The title and the nearest heading, as a customer is shown them."""
        return LABEL_SEPARATOR.join(dict.fromkeys(filter(None, [self.title, self.subheading])))

    @property
    def with_heading(self) -> str:
        """The text under its headings, which often are the only place that names its subject."""
        return f"{self.heading}\n{self.text}"

    @property
    def searched(self) -> str:
        """The text that is indexed: with its headings, and without the addresses of its links."""
        return without_links(self.with_heading)


def audiences_text(audiences: Audiences) -> str | None:
    return ",".join(audiences) or None


def audiences_from(text: str | None) -> Audiences:
    return tuple(text.split(",")) if text else ()


def without_marker(line: str) -> str:
    return line[marker.end() :] if (marker := LIST_ITEM.match(line)) else line


def table_cells(text: str) -> list[list[str]]:
    """Return a table's rows, the header first, or nothing if the block is no table."""
    lines = text.splitlines()
    if len(lines) < 2 or not lines[0].startswith("|") or not lines[1].startswith("|---"):
        return []
    rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in [lines[0], *lines[2:]]]
    return [[cell.strip().replace("\\|", "|") for cell in row] for row in rows if row]


def row_text(cells: Sequence[tuple[str, str]]) -> str:
    """Put a table's row in words, each cell after its header."""
    colon, separator = ("：", "；") if has_chinese("".join(header for header, _ in cells)) else (": ", "; ")
    return separator.join(f"{header}{colon}{cell}" if header else cell for header, cell in cells if cell)


@dataclass(frozen=True)
class Unit:
    """A sentence, a whole list, a table's row or a piece of code."""

    kind: Literal["sentence", "list", "row", "code"]
    text: str  # as it is quoted
    block: int  # the paragraph, list or table it belongs to
    lines: tuple[str, ...]  # as they stand in the passage
    cells: tuple[tuple[str, str], ...] = ()  # of a row, each with its header


def units_of(text: str) -> list[Unit]:
    return [unit for number, block in enumerate(_BLOCK.findall(text)) for unit in _units(block, number)]


def lines_of(text: str) -> list[str]:
    """Return the text's sentences, list items, table rows and blocks of code, each as it stands."""
    return [line for unit in units_of(text) for line in unit.lines]


def closest_line(text: str, passage: Passage) -> str:
    """Return the passage's line that shares most terms with the text, or "" if none shares any."""
    wanted = set(terms(text, passage.language))
    shared = {line: len(wanted.intersection(terms(line, passage.language))) for line in lines_of(passage.text)}
    return max(shared, key=shared.__getitem__) if any(shared.values()) else ""


def _units(block: str, number: int) -> Iterator[Unit]:
    if block.startswith("```"):
        yield Unit("code", block, number, (block,))
    elif len(rows := table_cells(block)) > 1:
        for line, row in zip(block.splitlines()[2:], rows[1:], strict=False):
            cells = tuple(zip(rows[0] + [""] * len(row), row, strict=False))
            yield Unit("row", row_text(cells), number, (line,), cells)
    elif LIST_ITEM.match(block):
        yield Unit("list", block, number, tuple(line.strip() for line in block.splitlines()))
    else:
        yield from (Unit("sentence", text, number, (text.strip(),)) for text in split_sentences(block) if text.strip())
