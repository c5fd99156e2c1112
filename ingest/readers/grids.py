"""What a grid of cells means: which rows are headers, which name a section, and whether it is a table at all."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ingest.document import Block, table
from knowledge.language.terms import word_count
from knowledge.passage import row_text

MAX_HEADER_WORDS = 5

Row = Sequence[str]

_AMOUNT = re.compile(r"(?:\W|[A-Z]{2,3}\b){0,5}\d")
_TOTAL = re.compile(r"(?:sub|grand )?total|[合小總总][計计]", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d\b")


def blocks_of_grid(rows: Sequence[Row], has_header: bool | None = None, may_continue: bool = False) -> Iterator[Block]:
    """Read a grid as a table, or as "name: value" pairs. `has_header` is None where the format doesn't say.

    A grid that `may_continue` one on the page before stays a table, so that it can be given that one's header.
    """
    if has_header is False or (has_header is None and not may_continue and is_pairs(rows)):
        yield pairs(rows)
    else:
        header, body = header_and_body(rows)
        yield table([header, *body])


def is_pairs(rows: Sequence[Row]) -> bool:
    """Tell whether a grid has no header row, so that each row is a name and its values."""
    first, *body = rows
    if len(first) == 2 and (first[0].endswith((":", "：")) or is_amount(first[1])):
        return True
    # A header may hold amounts too, such as weights over prices, but not those of its own column.
    shapes = [
        (_shape(cell), {_shape(row[column]) for row in body})
        for column, cell in enumerate(first)
        if re.search(r"\d", cell)
    ]
    has_sentence = any(cell.endswith((".", "。")) and word_count(cell) > MAX_HEADER_WORDS for cell in first)
    return bool(first[0]) and (has_sentence or any(shape != "9" and shape in below for shape, below in shapes))


def _shape(amount: str) -> str:
    return re.sub(r"\d[\d.,–-]*", "9", amount).removesuffix("s")


def pairs(rows: Sequence[Row]) -> Block:
    items = (row_text([(row[0].rstrip(":： "), ", ".join(filter(None, row[1:])))]) or row[0] for row in rows)
    return Block("list", "\n".join(f"- {' '.join(item.split())}" for item in items))


def header_and_body(rows: Sequence[Row]) -> tuple[Row, list[Row]]:
    """Merge a two-row header into one, and prefix each body row with its section's name so that it stands alone."""
    header, *body = rows
    if len(body) > 1 and is_upper_header(header, body[0]):
        spread = [next(filter(None, reversed(header[1 : column + 1])), "") for column in range(len(header))]
        lower = body.pop(0)
        header = [
            " ".join(dict.fromkeys(filter(None, names))) for names in zip([header[0], *spread[1:]], lower, strict=True)
        ]
    if len(body) > 1 and _holds_units(body[0], body[1:]):
        units = (unit if not unit or unit[0] in "([（" else f"({unit})" for unit in body.pop(0))
        header = [f"{name} {unit}".strip() for name, unit in zip(header, units, strict=True)]
    body = _with_groups(body)
    body_rows, section = list[Row](), ""
    for row, following in zip(body, [*body[1:], None], strict=False):
        if following and names_a_section(row) and not names_a_section(following) and _is_sectioned(body):
            section = row[0].rstrip(":： ")
        else:
            body_rows.append([f"{section}: {row[0]}" if section and row[0] else row[0], *row[1:]])
    return header, body_rows


def _holds_units(row: Row, below: Sequence[Row]) -> bool:
    """Tell whether a row gives the columns' units: it has no figure and no name, or is all in brackets."""
    over_amounts = [
        cell
        for column, cell in enumerate(row)
        if column and all(is_amount(own[column]) for own in below if own[column])
    ]
    is_nameless = not row[0] or row[0].lower() in ("unit", "units", "单位", "單位", "-", "–")
    is_bracketed = all(cell[0] in "([（" for cell in row[1:] if cell)
    return any(over_amounts) and not any(map(is_amount, row)) and (is_nameless or is_bracketed)


def _with_groups(body: Sequence[Row]) -> list[Row]:
    """Repeat a group's name, which authors write only in its first row. A total belongs to no group."""
    filled: list[Row] = []
    for row in body:
        blanks = next((column for column, cell in enumerate(row) if cell), 0)
        is_member = filled and blanks and sum(map(bool, row)) > 1 and not names_a_section(filled[-1])
        filled.append([*filled[-1][:blanks], *row[blanks:]] if is_member and not _TOTAL.match(row[blanks]) else row)
    return filled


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
