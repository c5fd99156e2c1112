"""PDF. pypdf opens the file and reads its bookmarks; pdfplumber tells where each word stands."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import pdfplumber
from pypdf import PageObject, PdfReader, PdfWriter

from ingest.document import Document, UnreadableError
from ingest.limits import MAX_PAGES
from ingest.readers import has_ocr
from ingest.readers.pdf.layout import Line, reading_order
from ingest.readers.pdf.margins import without_running_lines
from ingest.readers.pdf.structure import blocks_of_pages
from ingest.readers.pdf.words import fault_of, is_slanted, scanned_words, words_of

MAX_NAMED_PAGES = 12
_NO_TITLE = (".doc", ".docx", ".pdf", ".indd", ".dvi", "untitled", "(anonymous)")  # Default titles.


def read(data: bytes) -> Document:
    reader = PdfReader(BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise UnreadableError("it is locked with a password; save a copy without one")
    if len(reader.pages) > MAX_PAGES:
        raise UnreadableError(f"it has more than {MAX_PAGES:,} pages; split it")
    pages, faulty, watermarks = [], defaultdict(list), set()
    with pdfplumber.open(BytesIO(data)) as pdf:
        for page in pdf.pages:
            if rotation := _rotation_of(page):
                lines, fault = _rotated_page(reader.pages[page.page_number - 1], rotation)
            else:
                lines, fault = _page(page)
            pages.append(lines)
            watermarks.add("".join(character["text"] for character in filter(is_slanted, page.chars)))
            if fault:
                faulty[fault].append(page.page_number)
            page.close()  # Otherwise pdfplumber keeps every character in memory.
    advice = "" if has_ocr() else "; install the ocr extra to read such pages"
    warnings = [f"{fault} on {_page_list(numbers)}{advice}" for fault, numbers in faulty.items()]
    if warnings and not any(pages):
        raise UnreadableError("; ".join(warnings))
    bookmarks: dict[int, dict[str, int]] = defaultdict(dict)
    for number, text, level in _bookmarks(reader, reader.outline, 1):
        bookmarks[number][text] = level
    title = str(reader.metadata.title or "").strip(" \0") if reader.metadata else ""
    bodies = without_running_lines(pages)
    margins = {line.box.text for lines in pages for line in lines} - {
        line.box.text for lines in bodies for line in lines
    }
    title = "" if title.lower().endswith(_NO_TITLE) else title
    return Document(
        blocks_of_pages(bodies, bookmarks), title or None, warnings=warnings, margins=sorted(margins | watermarks)
    )


def _rotation_of(page: Any) -> int:
    """Return the clockwise rotation, in degrees, that brings most of the text upright."""
    matrices = (character["matrix"] for character in page.chars if not is_slanted(character))
    angles = Counter(round(math.atan2(matrix[1], matrix[0]) / math.pi * 2) % 4 for matrix in matrices)
    return 90 * angles.most_common(1)[0][0] if angles else 0


def _rotated_page(page: PageObject, degrees: int) -> tuple[list[Line], str | None]:
    writer = PdfWriter()
    writer.add_page(page).rotate(degrees)
    writer.write(file := BytesIO())
    with pdfplumber.open(file) as pdf:
        return _page(pdf.pages[0])


def _page(page: Any) -> tuple[list[Line], str | None]:
    words, tables = words_of(page)
    fault, is_usable = fault_of(page, words, tables)
    if fault and has_ocr() and (scanned := scanned_words(page)):
        return reading_order(scanned, [], page.height), None
    return reading_order(words, tables, page.height) if is_usable else [], fault


def _bookmarks(reader: PdfReader, outline: list[Any], level: int) -> Iterator[tuple[int, str, int]]:
    for item in outline:
        if isinstance(item, list):
            yield from _bookmarks(reader, item, min(level + 1, 5))
        elif (index := reader.get_destination_page_number(item)) is not None and str(item.title or "").strip(" \0"):
            yield index + 1, " ".join(str(item.title).strip("\0").split()), level


def _page_list(numbers: list[int]) -> str:
    names = ", ".join(f"page {number}" for number in numbers[:MAX_NAMED_PAGES])
    more = len(numbers) - MAX_NAMED_PAGES
    return f"{names} and {more} more" if more > 0 else names
