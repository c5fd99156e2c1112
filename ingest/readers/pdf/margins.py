"""Drop running headers, footers and page numbers."""

import re
from collections import Counter
from collections.abc import Sequence

from ingest.readers.pdf.layout import Line

MARGIN = 0.12  # of the page's height, at the top and at the bottom
_PAGE_NUMBER = re.compile(r"[-–\s]*(?:page |第 ?)?\d{1,4}(?: ?(?:of|/) ?\d+| ?[頁页])?[-–\s]*", re.IGNORECASE)


def without_running_lines(pages: Sequence[list[Line]]) -> list[list[Line]]:
    marks = [{id(line): _marks(line, number) for line in _outermost(lines)} for number, lines in enumerate(pages, 1)]
    seen = Counter(mark for page in marks for mark in {mark for own in page.values() for mark in own})
    # Odd and even pages may differ, and each chapter may have its own.
    often = min(max(2, len(pages) // 3), 4)
    kept = []
    for lines, own in zip(pages, marks, strict=True):
        running = {key for key, some in own.items() if any(seen[mark] >= often for mark in some)}
        running |= {id(line) for line in lines[-1:] if line.height > 0.7 and _PAGE_NUMBER.fullmatch(line.box.text)}
        kept.append([line for line in lines if id(line) not in running] or lines)
    return kept


def _outermost(lines: Sequence[Line]) -> list[Line]:
    """The lines in the margins that stand apart from the body. A table's repeated header does not."""
    found = []
    ordered = sorted(lines, key=lambda line: line.height)
    for edge in (ordered, ordered[::-1]):
        for count in (1, 2):
            outer, inner = edge[:count], edge[count : count + 1]
            is_apart = inner and abs(inner[0].box.top - outer[-1].box.top) > 2 * outer[-1].box.size
            if is_apart and all(not MARGIN < line.height < 1 - MARGIN and not line.ruled for line in outer):
                found += outer
    return found


def _marks(line: Line, page: int) -> set[tuple[str, int, int]]:
    """What stays the same from page to page: its text, but for one number that counts along."""
    text, place = line.box.text, round(line.height * 50)
    counting = {
        (text[: one.start()] + text[one.end() :], int(one[0]) - page, place) for one in re.finditer(r"\d{1,4}", text)
    }
    return {
        (text, 0, place),
        *(counting if line.height > 0.5 or re.search(r"(?i)page|[頁页]|^\d+\b|\b\d+$", text) else ()),
    }
