"""XLSX, with each cell as Excel shows it."""

import re
from collections import defaultdict
from dataclasses import replace
from io import BytesIO
from itertools import pairwise
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.rich_text import CellRichText

from ingest.document import Block, Document
from ingest.limits import check_archive
from ingest.readers.grids import is_amount
from ingest.readers.number_formats import shown
from ingest.readers.sheets import read_grid
from knowledge.audiences import STAFF

_DEFAULT_NAME = re.compile(r"(?:sheet|工作表)\s*\d*", re.IGNORECASE)
_INTERNAL_NAME = re.compile(
    r"^(?:internal|confidential)\b|\(internal\)|staff only|do not share|^[內内]部", re.IGNORECASE
)


def read(data: bytes) -> Document:
    check_archive(data)
    values, formulas = (load_workbook(BytesIO(data), data_only=flag, rich_text=flag) for flag in (True, False))
    sheets, warnings, margins = {}, [], []
    for sheet in values.worksheets:
        if sheet.sheet_state != "visible":
            warnings.append(f"sheet {sheet.title} is left out, because it is hidden")
            continue
        if unknown := [cell.coordinate for cell in _cells(formulas[sheet.title]) if _has_no_result(cell, sheet)]:
            warnings.append(f"the formula in {sheet.title}!{unknown[0]} has no result; open and save the file in Excel")
        hidden_rows, hidden_columns = _hidden(sheet)
        if any(cell.row in hidden_rows or cell.column in hidden_columns for cell in _cells(sheet)):
            warnings.append(f"the hidden or filtered rows and columns of sheet {sheet.title} are left out")
        if (document := read_grid(*_grids(sheet))).blocks:
            if _INTERNAL_NAME.search(sheet.title):
                warnings.append(f"sheet {sheet.title} is only for staff, by its name")
                document = replace(document, blocks=[replace(block, audiences=(STAFF,)) for block in document.blocks])
            sheets[sheet.title] = document
            printed = filter(None, (sheet.oddHeader, sheet.oddFooter))
            margins += [part.text for edge in printed for part in (edge.left, edge.center, edge.right) if part.text]
        warnings += document.warnings
    if len(sheets) == 1:
        (only,) = sheets.values()
        return Document(only.blocks, only.title, warnings=warnings, margins=margins)
    blocks = []
    for name, document in sheets.items():
        # Even an empty heading ends the sheet before.
        heading = " ".join(filter(None, ["" if _DEFAULT_NAME.fullmatch(name) else name, document.title]))
        audiences = (STAFF,) if _INTERNAL_NAME.search(name) else ()
        blocks += [Block("heading", heading, 2, audiences=audiences), *document.blocks]
    return Document(blocks, warnings=warnings, margins=margins)


def _cells(sheet: Any) -> list[Any]:
    """Return the cells that have a value. iter_rows would create millions to reach a formatted cell far down."""
    return [cell for cell in sheet._cells.values() if cell.value is not None]


def _has_no_result(cell: Any, values: Any) -> bool:
    result = values[cell.coordinate]
    return bool(cell.data_type == "f" and result.value is None and result.data_type == "n")


def _grids(sheet: Any) -> list[list[list[str]]]:
    """Return a grid for each table in a sheet. A run of empty rows becomes a single empty row."""
    rows: dict[int, dict[int, str]] = defaultdict(dict)
    for cell in _cells(sheet):
        rows[cell.row][cell.column] = shown(_without_struck_text(cell), cell.number_format)
    used = sorted({column for row in rows.values() for column in row})
    for merged in sheet.merged_cells.ranges:  # a cell belongs to each row and column that it spans
        text = rows.get(merged.min_row, {}).get(merged.min_col, "")
        for row in filter(rows.__contains__, range(merged.min_row, merged.max_row + 1)):
            rows[row] |= {column: text for column in used if merged.min_col <= column <= merged.max_col}
    hidden_rows, hidden_columns = _hidden(sheet)
    grids = []
    for part in _side_by_side(rows, used):
        columns, grid = [column for column in part if column not in hidden_columns], list[list[str]]()
        for number, cells in sorted(rows.items()):
            if number - 1 not in rows:
                grid.append([])
            if number not in hidden_rows and any(cells.values()):  # A row that is all struck out has no text left.
                grid.append([cells.get(column, "") for column in columns])
        grids.append(grid)
    return grids


def _side_by_side(rows: dict[int, dict[int, str]], used: list[int]) -> list[list[int]]:
    """Group columns into tables. An empty column starts a new table only if names and amounts follow it."""
    parts = [used[:1]]
    for before, column in pairwise(used):
        names, values = (
            [cells[index] for cells in rows.values() if cells.get(index)] for index in (column, column + 1)
        )
        stands_alone = len(names) > 1 and not any(map(is_amount, names)) and any(map(is_amount, values))
        if column > before + 1 and len(parts[-1]) > 1 and stands_alone:
            parts.append([])
        parts[-1].append(column)
    return parts


def _hidden(sheet: Any) -> tuple[set[int], set[int]]:
    columns = (
        range(column.min or 0, (column.max or 0) + 1) for column in sheet.column_dimensions.values() if column.hidden
    )
    return {number for number, row in sheet.row_dimensions.items() if row.hidden}, set().union(*columns)


def _without_struck_text(cell: Any) -> object:
    if isinstance(cell.value, CellRichText):
        parts = ((part, cell.font) if isinstance(part, str) else (part.text, part.font) for part in cell.value)
        return "".join(text for text, font in parts if not font.strike)
    return "" if cell.font.strike else cell.value
