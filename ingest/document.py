"""The one structure that every format is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from knowledge.passage import Passage, table_cells

Kind = Literal["heading", "paragraph", "list", "table", "code"]

MINOR_HEADING = 7  # the level of a bold line or a question that heads what follows it


class UnreadableError(Exception):
    """A file can't be read. The message is the reason, as the report gives it."""


@dataclass(frozen=True)
class Block:
    """A list has an item on each line and a table a row, both as Markdown writes them."""

    kind: Kind
    text: str
    level: int = 0  # of a heading
    page: int | None = None
    url: str | None = None  # if it has an address of its own
    anchor: str | None = None  # of a heading
    alone: bool = False  # it shares no passage with its neighbours


@dataclass(frozen=True)
class Document:
    blocks: list[Block]
    title: str | None = None
    url: str | None = None
    warnings: list[str] = field(default_factory=list)  # the parts that could not be read

    @classmethod
    def of(cls, passages: Sequence[Passage]) -> Self:
        """As far as its passages can tell."""
        blocks = []
        for passage in passages:
            blocks.append(Block("heading", passage.section, 2))
            for text in passage.text.split("\n\n"):
                blocks.append(
                    Block("table" if table_cells(text) else "paragraph", text, page=passage.page, url=passage.url)
                )
        return cls(blocks, passages[0].title if passages else None)


def table(rows: Iterable[Sequence[str]], page: int | None = None) -> Block:
    """The first row is the header."""
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    header, *body = ("| " + " | ".join(row) + " |" for row in cells)
    return Block("table", "\n".join([header, "|" + "---|" * len(cells[0]), *body]), page=page)
