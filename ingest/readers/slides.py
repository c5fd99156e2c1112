"""PPTX. The speaker's notes and hidden slides are not for the audience."""

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any

from pptx import Presentation

from ingest.document import Block, Document
from ingest.limits import check_archive
from ingest.readers.grids import blocks_of_grid
from ingest.readers.text import blocks_of_lines
from ingest.readers.typography import raised

BOILERPLATE_PLACEHOLDERS = ("FOOTER", "SLIDE_NUMBER", "DATE")


def read(data: bytes) -> Document:
    check_archive(data)
    blocks, warnings = [], []
    deck = Presentation(BytesIO(data))
    for number, slide in enumerate(deck.slides, 1):
        title = slide.shapes.title
        body = [*_blocks([shape for shape in slide.shapes if shape != title and _is_shown(shape, deck)])]
        if slide.element.get("show") in ("0", "false"):
            warnings.append(f"slide {number} is left out, because it is hidden")
            continue
        if any(getattr(shape, "has_chart", False) for shape in slide.shapes):
            warnings.append(f"the chart on slide {number} is not read")
        heading = Block("heading", " ".join(title.text.split()) if title is not None else "", 2)
        blocks += [replace(block, page=number) for block in (heading, *body)]
    return Document(blocks if any(block.text for block in blocks) else [], warnings=warnings)


def _is_shown(shape: Any, deck: Any) -> bool:
    """Tell whether a shape is visible. Authors move shapes that they no longer want off the edge of the slide."""
    spans = [(shape.left, shape.width, deck.slide_width), (shape.top, shape.height, deck.slide_height)]
    is_off_slide = any(start and size and edge and not -size < start < edge for start, size, edge in spans)
    return not is_off_slide and not shape.element.xpath("*/p:cNvPr[@hidden='1']")


def _text_box_grid(shapes: list[Any]) -> list[list[Any]]:
    """Return the rows of text boxes that are aligned in a grid, as they often are in a price list."""
    boxes = [
        shape
        for shape in shapes
        if getattr(shape, "has_text_frame", False) and shape.top and shape.text_frame.text.strip()
    ]
    rows: list[list[Any]] = []
    for box in boxes:
        if rows and box.top - rows[-1][0].top < rows[-1][0].height / 2:
            rows[-1] = sorted([*rows[-1], box], key=lambda shape: shape.left)
        else:
            rows.append([box])
    first = next((row for row in rows if len(row) > 1), [])
    grid = [
        row
        for row in rows
        if len(row) == len(first) and all(abs(a.left - b.left) < b.width / 2 for a, b in zip(row, first, strict=True))
    ]
    return grid if len(grid) > 1 else []


def _blocks(shapes: Any) -> Iterator[Block]:
    shapes = sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0))
    grid = _text_box_grid(shapes)
    for shape in shapes:
        if any(shape in row for row in grid):
            if shape is grid[0][0]:
                yield from blocks_of_grid([[" ".join(_lines(box.text_frame)) for box in row] for row in grid])
        elif hasattr(shape, "shapes"):
            yield from _blocks(shape.shapes)
        elif getattr(shape, "has_table", False):
            yield from blocks_of_grid(_rows(shape.table))
        elif shape.has_text_frame and not (
            shape.is_placeholder and shape.placeholder_format.type.name in BOILERPLATE_PLACEHOLDERS
        ):
            yield from blocks_of_lines([*_lines(shape.text_frame)])


def _rows(table: Any) -> list[list[str]]:
    rows = [[" ".join(_lines(cell.text_frame)) for cell in row.cells] for row in table.rows]
    for y, row in enumerate(table.rows):
        for x, cell in enumerate(row.cells):
            for covered in rows[y : y + cell.span_height] if cell.is_merge_origin else ():
                covered[x : x + cell.span_width] = [rows[y][x]] * cell.span_width
    return rows


def _lines(frame: Any) -> Iterator[str]:
    step = 0
    for paragraph in frame.paragraphs:
        text = ""
        for run in paragraph._p.xpath("a:r[not(a:rPr[@strike and @strike!='noStrike'])]|a:br"):
            text += raised(run.text, text) if run.xpath("a:rPr[@baseline>0]") else run.text.replace("\v", " ")
        if text.strip():
            if paragraph._p.xpath("a:pPr/a:buAutoNum"):
                step += 1
                yield f"{step}. {text.strip()}"
            else:
                yield text.strip()
