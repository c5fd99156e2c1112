"""A passage, and the parts of it that can be quoted alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from knowledge.base.text import has_chinese, split_sentences
from knowledge.links import without_links

SECTION_SEPARATOR = " > "
LIST_ITEM = re.compile(r"\s*(?:[-*•●▪◦‧]\s+|\d{1,3}[.)]\s+|\d{1,3}[、．](?!\d)|\d{1,3}\.(?=[^\x00-\x7f]))")
_BLOCK = re.compile(r"```\n.*?\n```|\S.*?(?=\n\n|\Z)", re.DOTALL)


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
    id: int = field(default=0, repr=False, compare=False)  # consecutive within a document

    @property
    def heading(self) -> str:
        """The title and the heading path, as in "Refunds > Gift cards"."""
        return SECTION_SEPARATOR.join(filter(None, [self.title, self.section]))

    @property
    def label(self) -> str:
        """The title and the nearest heading, by which a customer picks it."""
        return " › ".join(filter(None, [self.title, self.section.rpartition(SECTION_SEPARATOR)[2]]))

    @property
    def with_heading(self) -> str:
        """A passage often leaves its subject to the headings above it."""
        return f"{self.heading}\n{self.text}"

    @property
    def searched(self) -> str:
        """What the search reads."""
        return without_links(self.with_heading)


def without_marker(line: str) -> str:
    return line[marker.end() :] if (marker := LIST_ITEM.match(line)) else line


def table_cells(text: str) -> list[list[str]]:
    """The rows of a block that is a table, its header first. Nothing for any other block."""
    lines = text.splitlines()
    if len(lines) < 2 or not lines[0].startswith("|") or not lines[1].startswith("|---"):
        return []
    rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in [lines[0], *lines[2:]]]
    return [[cell.strip().replace("\\|", "|") for cell in row] for row in rows if row]


def row_text(cells: Sequence[tuple[str, str]]) -> str:
    """A table's row in words, each cell after its header."""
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
