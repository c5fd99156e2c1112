"""Put a page's words into lines, and the lines into reading order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median_low

from ingest.readers.pdf.words import RuledTable, Word
from ingest.readers.text import width_of
from knowledge.base.text import join_lines
from knowledge.passage import LIST_ITEM

CELL_GAP = 0.9  # In font sizes. A wider gap separates cells or columns, not words.
MIN_PROSE_COLUMNS = 20  # Most lines of prose are at least this many characters wide, and few table cells are.
MIN_COLUMN_LINES = 2

Row = list[Word]


@dataclass(frozen=True)
class Line:
    cells: list[Word]  # the runs of words between its wide gaps
    margin: float  # the right edge of its column
    height: float  # The position of its middle on the page, from 0 at the top to 1 at the bottom.
    ruled: list[list[str]] | None = None  # Set when the line is a placeholder for a whole ruled table.

    @property
    def box(self) -> Word:
        return merged(self.cells)


def reading_order(words: Sequence[Word], tables: Sequence[RuledTable], page_height: float) -> list[Line]:
    ruled = {table.box: table.rows for table in tables}
    lines = []
    for column in _columns(_rows([*words, *ruled])):
        margin = max(row[-1].right for row in column)
        for row in column:
            height = (row[0].top + row[0].bottom) / 2 / page_height
            lines += [Line([word], margin, height, ruled[word]) for word in row if word in ruled]
            if text := [word for word in row if word not in ruled]:
                lines.append(Line(_cells(text), margin, height))
    return lines


def merged(words: Sequence[Word]) -> Word:
    main = max(words, key=lambda word: len(word.text))
    text = join_lines(word.text for word in words)
    is_bold, is_monospaced = all(word.bold for word in words), all(word.monospaced for word in words)
    return Word(text, words[0].left, words[-1].right, main.top, main.bottom, is_bold, is_monospaced)


def _rows(words: Sequence[Word]) -> list[Row]:
    rows: list[Row] = []
    for word in sorted(words, key=lambda word: word.top + word.bottom):
        first = rows[-1][0] if rows else None
        if first and (word.top + word.bottom - first.top - first.bottom) < min(first.size, word.size):
            rows[-1].append(word)
        else:
            rows.append([word])
    return [sorted(row, key=lambda word: word.left) for row in rows]


def _cells(row: Row) -> list[Word]:
    runs = [[row[0]]]
    for before, word in pairwise(row):
        is_marker = before is row[0] and LIST_ITEM.fullmatch(f"{before.text} ")
        if word.left - before.right > CELL_GAP * min(before.size, word.size) and not is_marker:
            runs.append([])
        runs[-1].append(word)
    return list(map(merged, runs))


def _columns(rows: list[Row]) -> Iterator[list[Row]]:
    """Cut along the longest gutter that has prose on both sides, then cut the parts again."""
    if not (gutter := _longest_gutter(rows)):
        yield from [rows] if rows else []
        return
    x, start, end = gutter
    band = [word for row in rows[start:end] for word in row]
    sides = (_rows([word for word in band if (word.left < x) == is_left]) for is_left in (True, False))
    for part in (rows[:start], *sides, rows[end:]):
        yield from _columns(part)


def _longest_gutter(rows: list[Row]) -> tuple[float, int, int] | None:
    cells = list(map(_cells, rows))
    starts = [round(cell.left) for row in cells for cell in row]
    best = None
    for x in sorted(
        {start - 2 for start in starts if starts.count(start) >= MIN_COLUMN_LINES and start > min(starts) + 50}
    ):
        crossings = [any(cell.left < x < cell.right for cell in row) for row in cells]
        for crossed, run in groupby(range(len(rows)), key=crossings.__getitem__):
            row_numbers = list(run)
            if crossed or (best and len(row_numbers) <= best[2] - best[1]):
                continue
            band = [cell for number in row_numbers for cell in cells[number]]
            left, right = ([cell for cell in band if (cell.left < x) == is_left] for is_left in (True, False))
            if _is_prose(left) and _is_prose(right):
                best = x, _first_of_band(cells, row_numbers, right), row_numbers[-1] + 1
    return best


def _first_of_band(cells: Sequence[Row], row_numbers: list[int], right: Sequence[Word]) -> int:
    """Return the row where two columns start, skipping any header that stands well above both."""
    first = row_numbers[0]
    while first < row_numbers[-1] and cells[first + 1][0].top - cells[first][0].bottom > 2 * right[0].size:
        first += 1
    return first


def _is_prose(cells: Sequence[Word]) -> bool:
    return len(cells) >= MIN_COLUMN_LINES and median_low(width_of(cell.text) for cell in cells) >= MIN_PROSE_COLUMNS
