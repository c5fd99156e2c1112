"""Drop running headers, footers and page numbers."""

import re
from collections import Counter
from collections.abc import Sequence

from ingest.readers.pdf.layout import Line

MARGIN = 0.12  # The share of the page's height that is margin, at the top and at the bottom.
_PAGE_NUMBER = re.compile(r"[-–\s]*(?:page |第 ?)?\d{1,4}(?: ?(?:of|/) ?\d+| ?[頁页])?[-–\s]*", re.IGNORECASE)


def without_running_lines(pages: Sequence[list[Line]]) -> list[list[Line]]:
    marks = [{id(line): _marks(line, number) for line in _outermost(lines)} for number, lines in enumerate(pages, 1)]
    seen = Counter(mark for page_marks in marks for mark in set().union(*page_marks.values()))
    # A few repeats are enough, because odd and even pages, and each chapter, may have different headers.
    min_repeats = min(max(2, len(pages) // 3), 4)
    kept = []
    for lines, page_marks in zip(pages, marks, strict=True):
        running = {
            key for key, line_marks in page_marks.items() if any(seen[mark] >= min_repeats for mark in line_marks)
        }
        running |= {id(line) for line in lines[-1:] if line.height > 0.7 and _PAGE_NUMBER.fullmatch(line.box.text)}
        kept.append([line for line in lines if id(line) not in running] or lines)
    return kept


def _outermost(lines: Sequence[Line]) -> list[Line]:
    """Return the margin lines that stand apart from the body. A table's repeated header does not stand apart."""
    margin_lines = []
    ordered = sorted(lines, key=lambda line: line.height)
    for edge in (ordered, ordered[::-1]):
        for count in (1, 2):
            outer, inner = edge[:count], edge[count : count + 1]
            is_apart = inner and abs(inner[0].box.top - outer[-1].box.top) > 2 * outer[-1].box.size
            if is_apart and all(not MARGIN < line.height < 1 - MARGIN and not line.ruled for line in outer):
                margin_lines += outer
    return margin_lines


def _marks(line: Line, page: int) -> set[tuple[str, int, int]]:
    """Return keys that match a running line across pages: its text and position, ignoring a page counter."""
    text, position = line.box.text, round(line.height * 50)
    counting = {
        (text[: number.start()] + text[number.end() :], int(number[0]) - page, position)
        for number in re.finditer(r"\d{1,4}", text)
    }
    return {
        (text, 0, position),
        *(counting if line.height > 0.5 or re.search(r"(?i)page|[頁页]|^\d+\b|\b\d+$", text) else ()),
    }
