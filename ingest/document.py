"""The one structure that every format is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["heading", "paragraph", "list", "table", "code"]


class UnreadableError(Exception):
    """A file can't be read. The message is the reason, as the report gives it."""


@dataclass(frozen=True)
class Block:
    """A list has an item on each line and a table a row, both as Markdown writes them."""

    kind: Kind
    text: str
    level: int = 0  # of a heading
    page: int | None = None


@dataclass(frozen=True)
class Document:
    blocks: list[Block]
    title: str | None = None
    url: str | None = None
    warnings: list[str] = field(default_factory=list)  # the parts that could not be read


def table(rows: Iterable[Sequence[str]], page: int | None = None) -> Block:
    """The first row is the header."""
    lines = ["| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |" for row in rows]
    columns = lines[0].count(" | ") + 1
    return Block("table", "\n".join([lines[0], "|" + "---|" * columns, *lines[1:]]), page=page)
