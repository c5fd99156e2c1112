"""What a grid of cells means: which rows are headers, which name a section, and whether it is a table at all."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ingest.document import Block, table
from knowledge.passage import row_text

Row = Sequence[str]

_AMOUNT = re.compile(r"(?:\W|[A-Z]{2,3}\b){0,5}\d")
_YEAR = re.compile(r"(?:19|20)\d\d\b")


def blocks_of_grid(rows: Sequence[Row], has_header: bool | None = None, page: int | None = None) -> Iterator[Block]:
    """Read a grid as a table, or as "name: value" pairs. `has_header` is None where the format doesn't say."""
    if has_header is False or (has_header is None and is_pairs(rows)):
        yield pairs(rows, page)
    else:
        header, body = header_and_body(rows)
        yield table([header, *body], page)


def is_pairs(rows: Sequence[Row]) -> bool:
    """Tell whether a grid is two columns of names and values, with no header row."""
    return len(rows[0]) == 2 and (rows[0][0].endswith((":", "：")) or is_amount(rows[0][1]))


def pairs(rows: Sequence[Row], page: int | None = None) -> Block:
    items = (row_text([(row[0].rstrip(":： "), ", ".join(filter(None, row[1:])))]) or row[0] for row in rows)
    return Block("list", "\n".join(f"- {' '.join(item.split())}" for item in items), page=page)


def header_and_body(rows: Sequence[Row]) -> tuple[Row, list[Row]]:
    """Merge a two-row header into one, and prefix each body row with its section's name so that it stands alone."""
    header, *body = rows
    if len(body) > 1 and is_upper_header(header, body[0]):
        spread = [next(filter(None, reversed(header[1 : column + 1])), "") for column in range(len(header))]
        lower = body.pop(0)
        header = [
            " ".join(dict.fromkeys(filter(None, names))) for names in zip([header[0], *spread[1:]], lower, strict=True)
        ]
    body_rows, section = list[Row](), ""
    for row, following in zip(body, [*body[1:], None], strict=False):
        if following and names_a_section(row) and not names_a_section(following) and _is_sectioned(body):
            section = row[0].rstrip(":： ")
        else:
            body_rows.append([f"{section}: {row[0]}" if section and row[0] else row[0], *row[1:]])
    return header, body_rows


def is_upper_header(row: Row, below: Row) -> bool:
    """Tell whether `row` is the top of a two-row header: its cells span columns that `below` tells apart."""
    if len(row) != len(below) or (below[0] not in ("", row[0]) and row[0]) or names_a_section(row):
        return False
    spans = any(left and right in ("", left) for left, right in pairwise(row[1:]))
    return spans and any(below[1:]) and not any(map(is_amount, below))


def names_a_section(row: Row) -> bool:
    """Tell whether a row holds a single text, in its first cell or merged across all cells."""
    return len(row) > 1 and bool(row[0]) and {*row[1:]} in ({""}, {row[0]})


def is_amount(cell: str) -> bool:
    return bool(_AMOUNT.match(cell)) and not _YEAR.match(cell)


def _is_sectioned(body: Sequence[Row]) -> bool:
    """Tell whether a table has section rows. Unless it is first or merged, a one-cell row is just an empty item."""
    return names_a_section(body[0]) or any(len({*row}) == 1 for row in body)
