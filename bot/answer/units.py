"""The parts of a passage that can be quoted alone: sentences, whole lists, table rows and code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from knowledge.base.text import split_sentences
from knowledge.passage import LIST_ITEM, row_text, table_cells

_BLOCK = re.compile(r"```\n.*?\n```|\S.*?(?=\n\n|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Unit:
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
