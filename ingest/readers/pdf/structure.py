"""Lines in reading order as headings, paragraphs, lists and tables."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from ingest.document import MINOR_HEADING, Block, table
from ingest.readers.grids import blocks_of_grid
from ingest.readers.pdf.layout import Line
from ingest.readers.pdf.words import Word
from ingest.readers.text import blocks_of_lines, continues, rejoined, width_of
from knowledge.base.text import fold, has_chinese, join_lines, split_sentences
from knowledge.passage import LIST_ITEM, table_cells

HEADING_SIZE_RATIO = 1.15  # A heading's font is at least this much larger than the body's.
MAX_HEADING_COLUMNS = 100
PARAGRAPH_GAP = 0.9  # In font sizes, between one line's bottom and the next one's top


def blocks_of_pages(pages: Sequence[list[Line]], bookmarks: Mapping[int, Mapping[str, int]]) -> list[Block]:
    sizes: Counter[int] = Counter()
    for line in (line for lines in pages for line in lines if not line.ruled):
        sizes[round(line.box.size)] += len(line.box.text)
    body = sizes.most_common(1)[0][0] if sizes else 0
    # If there are bookmarks, they are the main headings, and other large lines get the lowest level.
    larger = sorted((size for size in sizes if size > HEADING_SIZE_RATIO * body), reverse=True)
    levels = {size: 6 if bookmarks else min(rank, 6) for rank, size in enumerate(larger, 1)}
    # A monospaced font marks code only if the document's prose is set in another font.
    has_code = any(
        line.box.text.endswith((".", ":", "。", "：")) and not line.box.monospaced for lines in pages for line in lines
    )
    blocks: list[Block] = []
    for number, lines in enumerate(pages, 1):
        page_blocks = [
            replace(block, page=number) for block in _page(lines, levels, dict(bookmarks.get(number, {})), has_code)
        ]
        blocks[-1:] = _join_pages(blocks[-1], page_blocks) if blocks and page_blocks else blocks[-1:] + page_blocks
    return blocks


def _page(lines: list[Line], levels: Mapping[int, int], bookmarks: dict[str, int], has_code: bool) -> Iterator[Block]:
    marked = {_key(text): level for text, level in bookmarks.items()}
    printed = {_key(line.box.text) for line in lines}
    yield from (Block("heading", text, level) for text, level in bookmarks.items() if _key(text) not in printed)

    def level_of(line: Line) -> int:
        box = line.box
        if not box.text or width_of(box.text) > MAX_HEADING_COLUMNS or box.text.endswith((".", "。", ",", "，")):
            return 0
        is_bold = box.bold and len(line.cells) == 1 and box.right < line.margin - box.size
        return marked.get(_key(box.text)) or levels.get(round(box.size)) or (MINOR_HEADING if is_bold else 0)

    for is_code, part in groupby(lines, key=lambda line: has_code and line.box.monospaced):
        if is_code:
            yield _code([line.box for line in part])
            continue
        for is_table, run in _runs([*part]):
            if is_table:
                yield from blocks_of_grid(run[0].ruled or _aligned(run), may_continue=run[0] is lines[0])
                continue
            for level, group in groupby(run, key=level_of):
                texts = _unwrapped(list(group))
                yield from (Block("heading", text, level) for text in texts) if level else blocks_of_lines(texts)


def _code(lines: Sequence[Word]) -> Block:
    left, width = min(line.left for line in lines), min((line.right - line.left) / len(line.text) for line in lines)
    indented = (" " * round((line.left - left) / (width or 1)) + line.text for line in lines)
    return Block("code", "\n".join(["```", *indented, "```"]))


def _runs(lines: list[Line]) -> Iterator[tuple[bool, list[Line]]]:
    """Split lines into tables and the prose between them, and yield (is_table, lines) for each run."""
    prose: list[Line] = []
    start = 0
    while start < len(lines):
        end = start + 1
        while len(lines[start].cells) > 1 and end < len(lines) and _extends(lines[start:end], lines[end]):
            end += 1
        if lines[start].ruled or sum(len(line.cells) > 1 for line in lines[start:end]) > 1:
            yield from [(False, prose), (True, lines[start:end])]
            prose, start = [], end
        else:
            prose.append(lines[start])
            start += 1
    yield False, prose


def _extends(rows: list[Line], line: Line) -> bool:
    """Tell whether a line's cells align with the columns of `rows`. A lone cell counts only as wrapped text."""
    gap, box = line.box.top - rows[-1].box.bottom, line.box
    if line.ruled or not -box.size < gap < (3 if len(line.cells) > 1 else 0.5) * box.size:
        return False
    columns, widest = _column_edges([*rows, line]), max(len(row.cells) for row in [*rows, line])
    return len(columns) >= widest and (len(line.cells) > 1 or box.left > columns[0][1])


def _column_edges(rows: Sequence[Line]) -> list[tuple[float, float]]:
    edges: list[tuple[float, float]] = []
    for cell in sorted((cell for row in rows for cell in row.cells), key=lambda cell: cell.left):
        if edges and cell.left <= edges[-1][1]:
            edges[-1] = edges[-1][0], max(edges[-1][1], cell.right)
        else:
            edges.append((cell.left, cell.right))
    return edges


def _aligned(lines: Sequence[Line]) -> list[list[str]]:
    edges, rows = _column_edges(lines), list[list[str]]()
    for line in lines:
        row = [join_lines(cell.text for cell in line.cells if left <= cell.left <= right) for left, right in edges]
        is_wrapped = rows and not row[0] and (len(row) == 2 or not all(row[1:]))
        rows.append([join_lines(pair) for pair in zip(rows.pop(), row, strict=True)] if is_wrapped else row)
    return rows


def _unwrapped(lines: Sequence[Line]) -> list[str]:
    texts: list[str] = []
    for before, line in zip([None, *lines], lines, strict=False):
        text = line.box.text
        if before and _is_continuation(before.box, before.margin, line.box):
            texts[-1] = rejoined(texts[-1], text)
        else:
            texts.append(re.sub(r"^[•●▪◦‧] ?", "- ", text))
    return texts


def _is_continuation(before: Word, margin: float, line: Word) -> bool:
    """Tell whether `line` continues `before`, which counts as full if the next word would not have fitted on it."""
    first_word = 2 if has_chinese(line.text[0]) else len(line.text.split()[0]) + 1
    is_full = before.right + (first_word + 1) * (line.right - line.left) / len(line.text) > margin
    is_near = line.top - before.bottom < PARAGRAPH_GAP * line.size
    is_closed = before.text.endswith((".", "。", "!", "！", ":", "："))
    is_item = LIST_ITEM.match(before.text) and line.left <= before.left  # an item's own lines are indented
    return (is_near or not is_closed) and continues(before.text, line.text, is_full and not (is_item and is_closed))


def _join_pages(last: Block, page: list[Block]) -> list[Block]:
    """Join pages: a split sentence stays on the page where it began, and a split table repeats its header."""
    first, rest = page[0], page[1:]
    if last.kind == first.kind == "table":
        header, rows = table_cells(last.text)[0], table_cells(first.text)
        is_data = any(re.search(r"\d", cell) for cell in rows[0])
        if is_data and len(rows[0]) == len(header) and rows[0] != header:
            first = table([header, *rows], first.page)
    is_open = has_chinese(last.text[-1:] + first.text[:1]) and last.text[-1].isalnum() and width_of(last.text) > 40
    if last.kind == first.kind == "paragraph" and continues(last.text, first.text, is_open):
        ending, *others = split_sentences(first.text)
        last, first = replace(last, text=rejoined(last.text, ending.strip())), replace(first, text="".join(others))
    return [last, first, *rest] if first.text else [last, *rest]


def _key(heading: str) -> str:
    """Normalise a heading for matching with a bookmark, which often omits the heading's number."""
    return re.sub(r"^[\d.]+(?=\D)", "", "".join(fold(heading).split()))
