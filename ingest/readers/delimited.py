"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from ingest.document import Document, UnreadableError
from ingest.limits import MAX_CHARACTERS
from ingest.readers.decoding import decode
from ingest.readers.sheets import read_grid

SAMPLE_CHARACTERS = 100_000  # How much of the file is read to choose the separator.
_COMMENT = re.compile(r"^(?:#+|//) ?[^\W\d].*", re.MULTILINE)


def read(data: bytes) -> Document:
    csv.field_size_limit(MAX_CHARACTERS)
    text = decode(data)
    stated = re.match(r'"?sep=(.)"?\n', text)
    text = text[stated.end() :] if stated else text
    sample = _COMMENT.sub("", text[:SAMPLE_CHARACTERS])
    separator = stated[1] if stated else max("\t;,|", key=lambda separator: _regularity(sample, separator))
    rows = list(_rows(text, separator))
    data_rows = [row for row in rows if not _is_comment(row, text, separator)]
    document = read_grid(data_rows)
    if len(data_rows) < len(rows):
        document.warnings.append("the lines that start with # or // are left out, as comments")
    return document


def _is_comment(row: list[str], text: str, separator: str) -> bool:
    """A comment's commas have a space after them. Those of a header that starts "# of seats" have none."""
    cells = [cell for cell in row if cell.strip()]
    return bool(cells and _COMMENT.match(cells[0]) and (len(cells) == 1 or f"{separator} ".join(cells) in text))


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """Score a separator by how many rows get the usual number of cells. csv.Sniffer fails on a title line."""
    widths = Counter(len(row) for row in csv.reader(io.StringIO(text), delimiter=separator) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, separator == ","))


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    # Append a sentinel line. An unclosed quote swallows the rest of the file, so the sentinel ends up in a cell.
    reader = csv.reader(io.StringIO(text + "\n\uffff"), delimiter=separator, skipinitialspace=True)
    line = 1
    for row in reader:
        if row == ["\uffff"]:
            return
        if row and row[-1].endswith("\uffff"):
            raise UnreadableError(f"the quote that opens in line {line} is never closed; close it")
        yield row
        line = reader.line_num + 1
