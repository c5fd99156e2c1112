"""The one structure that every format is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from knowledge.passage import Audiences, Passage, table_cells

Kind = Literal["heading", "paragraph", "list", "table", "code"]

MINOR_HEADING = 7  # The level of a bold line or a question that serves as a heading.


class UnreadableError(Exception):
    """A file can't be read. The message is the reason, as the report gives it."""


@dataclass(frozen=True)
class Block:
    """A heading, paragraph, list, table or piece of code. Lists and tables are Markdown, an item or a row per line."""

    kind: Kind
    text: str
    level: int = 0  # Set only for a heading.
    page: int | None = None
    url: str | None = None  # Set if the block has its own address, as a record in an export may.
    anchor: str | None = None  # Set only for a heading.
    alone: bool = False  # Whether the block must not share a passage with its neighbours.
    link_targets: tuple[str, ...] = ()  # Set only for a list whose items are nothing but links.
    audiences: Audiences = ()  # Of its record, in a file of several.


@dataclass(frozen=True)
class Document:
    blocks: list[Block]
    title: str | None = None
    url: str | None = None
    warnings: list[str] = field(default_factory=list)  # What could not be read.
    date: str | None = None  # YYYY-MM-DD, if the page says when it was last changed.
    audiences: Audiences = ()
    margins: list[str] = field(default_factory=list)  # Its running headers and footers, which are not indexed.

    @classmethod
    def of(cls, passages: Sequence[Passage]) -> Self:
        """Rebuild a document from its stored passages, as far as that is possible."""
        blocks = []
        for passage in passages:
            heading = Block("heading", passage.section, 2, passage.page, passage.url, audiences=passage.audiences)
            blocks.append(heading)
            for text in passage.text.split("\n\n"):
                blocks.append(replace(heading, kind="table" if table_cells(text) else "paragraph", text=text, level=0))
        return cls(blocks, passages[0].title, date=passages[0].date) if passages else cls(blocks)


def table(rows: Iterable[Sequence[str]], page: int | None = None) -> Block:
    """Build a Markdown table whose header is the first row."""
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    header, *body = ("| " + " | ".join(row) + " |" for row in cells)
    return Block("table", "\n".join([header, "|" + "---|" * len(cells[0]), *body]), page=page)
