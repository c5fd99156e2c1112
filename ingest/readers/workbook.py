"""XLSX, with each cell as Excel shows it."""

import re
from collections import defaultdict
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal
from io import BytesIO
from typing import Any

from openpyxl import load_workbook

from ingest.document import Block, Document
from ingest.limits import check_archive
from ingest.readers.sheets import read_grid

_DEFAULT_NAME = re.compile(r"(?:sheet|工作表)\s*\d*", re.IGNORECASE)
_DIGITS = re.compile(r"[#0?][#0?,]*(?:\.([#0?]*))?")


def read(data: bytes) -> Document:
    check_archive(data)
    values, formulas = (load_workbook(BytesIO(data), data_only=flag) for flag in (True, False))
    sheets, warnings = {}, []
    for sheet in values.worksheets:
        if sheet.sheet_state != "visible":
            warnings.append(f"sheet {sheet.title} is left out, because it is hidden")
            continue
        if unknown := [cell.coordinate for cell in _cells(formulas[sheet.title]) if _has_no_result(cell, sheet)]:
            warnings.append(f"the formula in {sheet.title}!{unknown[0]} has no result; open and save the file in Excel")
        if (document := read_grid(_grid(sheet))).blocks:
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
    """Only those that exist: iter_rows would create millions to reach one that is formatted far down."""
    return [cell for cell in sheet._cells.values() if cell.value is not None]


def _has_no_result(cell: Any, values: Any) -> bool:
    result = values[cell.coordinate]
    return bool(cell.data_type == "f" and result.value is None and result.data_type == "n")


def _grid(sheet: Any) -> list[list[str]]:
    rows: dict[int, dict[int, str]] = defaultdict(dict)
    for cell in _cells(sheet):
        rows[cell.row][cell.column] = _shown(cell.value, cell.number_format)
    for merged in sheet.merged_cells.ranges:  # a cell that spans rows belongs to each of them
        for row in range(merged.min_row + 1, merged.max_row + 1):
            if row in rows:
                rows[row][merged.min_col] = rows[merged.min_row].get(merged.min_col, "")
    columns = sorted({column for row in rows.values() for column in row})
    return [[row.get(column, "") for column in columns] for _, row in sorted(rows.items())]


def _shown(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if isinstance(value, time):
        return f"{value:%H:%M}"
    return _number(Decimal(f"{value:.15g}"), number_format) if isinstance(value, int | float) else str(value)


def _number(value: Decimal, number_format: str) -> str:
    """0.1 may be 10% and 5 may be $5.00: the format holds the unit."""
    form = re.sub(r"\[\$([^]-]*)[^]]*]", r"\1", number_format.split(";")[0])
    form = re.sub(r'\[[^]]*]|[_*].|["\\]', "", form)
    digits = _DIGITS.search(form)
    if not digits or re.search(r"E[+-]|\?/|0[- ]0", form):
        return re.sub("General|@", f"{value:f}", form) if re.search("General|@", form) else f"{value:f}"
    places = len(digits[1] or "")
    scaled = (abs(value) * (100 if "%" in form else 1)).quantize(Decimal(10) ** -places, ROUND_HALF_UP)
    text = f"{scaled:,f}" if "," in digits[0] else f"{scaled:f}".zfill(digits[0].count("0") + bool(places))
    return ("-" * (value < 0) + form[: digits.start()] + text + form[digits.end() :]).strip()
