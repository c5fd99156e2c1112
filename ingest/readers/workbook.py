"""XLSX, with each cell as Excel shows it."""

import re
from collections import defaultdict
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from io import BytesIO
from itertools import pairwise
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.rich_text import CellRichText

from ingest.document import Block, Document
from ingest.limits import check_archive
from ingest.readers.grids import is_amount
from ingest.readers.sheets import read_grid

_DEFAULT_NAME = re.compile(r"(?:sheet|工作表)\s*\d*", re.IGNORECASE)
_DIGITS = re.compile(r"[#0?][#0?,]*(?:\.([#0?]*))?")


def read(data: bytes) -> Document:
    check_archive(data)
    values, formulas = (load_workbook(BytesIO(data), data_only=flag, rich_text=flag) for flag in (True, False))
    sheets, warnings = {}, []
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
            sheets[sheet.title] = document
    if len(sheets) == 1:
        (only,) = sheets.values()
        return Document(only.blocks, only.title, warnings=warnings)
    blocks = []
    for name, document in sheets.items():
        # Even an empty heading ends the sheet before.
        heading = " ".join(filter(None, ["" if _DEFAULT_NAME.fullmatch(name) else name, document.title]))
        blocks += [Block("heading", heading, 2), *document.blocks]
    return Document(blocks, warnings=warnings)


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
        rows[cell.row][cell.column] = _shown(_without_struck_text(cell), cell.number_format)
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


def _shown(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if isinstance(value, time):
        return f"{value:%H:%M}"
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        shown = str(minutes) if "[m" in number_format.lower() else f"{minutes // 60}:{minutes % 60:02}"
        return f"{shown}:{seconds:02}" if "ss" in number_format.lower() else shown
    return _number(Decimal(f"{value:.15g}"), number_format) if isinstance(value, int | float) else str(value)


def _number(value: Decimal, number_format: str) -> str:
    """Apply Excel's number format, which holds the unit: 0.1 may be 10%, and 5 may be $5.00."""
    forms = number_format.split(";")
    form = forms[2] if value == 0 and len(forms) > 2 else forms[0]  # zero may read "Free"
    form = re.sub(r"\[[^]]*]|[_*].", "", re.sub(r"\[\$([^]-]*)[^]]*]", r"\1", form))
    # Digits within quotes, as in "per 100 g", are text.
    bare = re.sub(r'"([^"]*)"|\\(.)', lambda text: "x" * len(text[1] or text[2] or ""), form)
    form, digits = re.sub(r'["\\]', "", form), _DIGITS.search(bare)
    if len(forms) > 2 and not re.search("[#0@]|General", bare):
        return form.strip("? ")
    if not digits or re.search(r"E[+-]|\?/|0[- ]0", form):
        return re.sub("General|@", f"{value:f}", form) if re.search("General|@", form) else f"{value:f}"
    places = len(digits[1] or "")
    thousands = len(digits[0]) - len(digits[0].rstrip(","))  # Each trailing comma divides by a thousand.
    scaled = (abs(value) * (100 if "%" in bare else 1) / 1000**thousands).quantize(
        Decimal(10) ** -places, ROUND_HALF_UP
    )
    text = f"{scaled:,f}" if "," in digits[0] else f"{scaled:f}".zfill(digits[0].count("0") + bool(places))
    sign = "-" if value < 0 else ""
    return (sign + form[: digits.start()] + text + form[digits.end() :]).strip()
