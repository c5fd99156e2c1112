"""Cut a document into passages that the encoder reads whole, at the most natural boundaries that allow it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby, zip_longest

from ingest.document import MINOR_HEADING, Block, Document
from ingest.navigation import without_navigation
from knowledge.audiences import narrowed
from knowledge.base.text import split_sentences, storable
from knowledge.links import escaped, without_links
from knowledge.passage import SECTION_SEPARATOR, Audiences, Passage, row_text, table_cells

VERSION = 6  # raise it when a reader or the chunker would give other passages for the same file
MAX_PASSAGE_CHARACTERS = 2000  # An encoder may count any amount of unknown text as one token.

# Ways to split a text, from the coarsest to the finest. None of them loses a character.
_SPLITTERS: list[Callable[[str], list[str]]] = [
    lambda text: text.splitlines(keepends=True),
    split_sentences,
    re.compile(r"(?<=[，；：、])|(?<=[,;:] )").split,
    re.compile(r"(?<=\s)(?=\S)").split,
    lambda text: [text[: len(text) // 2], text[len(text) // 2 :]],
]


@dataclass(frozen=True)
class Chunker:
    count_tokens: Callable[[str], int]
    limit: int  # The most tokens in a passage, counting its headings.

    def count(self, text: str) -> int:
        return self.count_tokens(without_links(text))

    def passages(self, path: str, document: Document) -> list[Passage]:
        """Cut a document up. The file's name is never used as a title, so that a rename changes no vector."""
        blocks = [replace(block, text=storable(block.text)) for block in document.blocks]
        blocks = [block for block in blocks if block.text.strip() or block.kind == "heading"]
        blocks = without_navigation(blocks, path, document.url)
        # An empty heading serves only to end the section before the text that follows it.
        heads_text = [after.kind != "heading" or after.level == MINOR_HEADING for after in blocks[1:]]
        blocks = [
            block for block, heads in zip(blocks, [*heads_text, False], strict=False) if block.text.strip() or heads
        ]
        title = storable(document.title or "") or _opening_heading(blocks)
        passages: list[Passage] = []
        for headings, section in _sections(blocks):
            above = reduce(narrowed, (heading.audiences for heading in headings), Audiences())
            headings = [heading for heading in headings if heading.text and heading.text != title]
            template = Passage(text="", path=path, title=title, url=_url(document, headings, section[0]))
            template, overflow = self._with_headings(template, [heading.text for heading in headings])
            section = [Block("paragraph", heading, page=section[0].page) for heading in overflow] + section
            runs = groupby(section, key=lambda block: (block.page, block.audiences, block.alone and id(block)))
            for (page, own, _), run in runs:
                passages += self._pack(replace(template, page=page, audiences=narrowed(above, own)), list(run))
        return passages

    def _with_headings(self, template: Passage, headings: list[str]) -> tuple[Passage, list[str]]:
        """Give `template` a heading path within half of the limit, and also return the headings that didn't fit."""
        title = self._split(template.title, self.limit // 4)[0].strip()
        for start in range(len(headings) + 1):  # Drop the outermost headings first: the nearest says the most.
            template = replace(template, title=title, section=SECTION_SEPARATOR.join(headings[start:]))
            if self._fits(template.heading, self.limit // 2):
                break
        return template, headings[:start]

    def _pack(self, template: Passage, blocks: Sequence[Block]) -> Iterator[Passage]:
        budget = self.limit - self.count(template.heading) - 1
        pieces = [piece.strip("\n ") + "\n\n" for block in blocks for piece in self._pieces(block, budget)]
        for text in self._merge(pieces, budget):
            if without_links(text).strip():
                yield replace(template, text=text.strip())

    def _pieces(self, block: Block, budget: int) -> list[str]:
        """Split a block to fit. Each piece of a table repeats the header, and each piece of code the fences."""
        if self._fits(block.text, budget):
            return [block.text]
        lines = block.text.splitlines(keepends=True)
        rows = table_cells(block.text) if block.kind == "table" else []
        if len(rows) > 1 and not all(self._fits("".join([*lines[:2], line]), budget - 1) for line in lines[2:]):
            return [piece for row in rows[1:] for piece in self._wide_row(rows[0], row, budget)]
        head, body, tail = "", block.text, ""
        if block.kind == "table":
            head, body = "".join(lines[:2]), "".join(lines[2:])
        elif block.kind == "code":
            head, body, tail = lines[0], "".join(lines[1:-1]), f"\n{lines[-1]}"
        if not body or (not rows and not self._fits(head + tail, budget * 2 // 3)):
            return self._split(block.text, budget)
        return [head + piece.rstrip() + tail for piece in self._split(body, budget - self.count(head + tail) - 1)]

    def _wide_row(self, header: list[str], row: list[str], budget: int) -> list[str]:
        """Split a row that is too wide as "header: cell" lines, and start each piece with the row's first cell."""
        first, *others = (row_text([(name, cell or "–")]) for name, cell in zip_longest(header, row, fillvalue=""))
        if not self._fits(first, budget // 3):
            first, others = "", [first, *others]
        cells = self._split("".join(f"{cell}\n" for cell in others if cell), budget - self.count(first) - 1)
        return [f"{first}\n{piece}" for piece in cells]

    def _split(self, text: str, budget: int, depth: int = 0) -> list[str]:
        if len(text) <= 1 or self._fits(text, budget):
            return [text]
        parts = _SPLITTERS[min(depth, len(_SPLITTERS) - 1)](text)
        return self._merge([piece for part in parts for piece in self._split(part, budget, depth + 1)], budget)

    def _merge(self, pieces: Sequence[str], budget: int) -> list[str]:
        """Join neighbouring pieces for as long as they fit."""
        merged, start = [], 0
        sizes = [self.count(piece) for piece in pieces]
        while start < len(pieces):
            end, size = start + 1, sizes[start]
            while end < len(pieces) and size + sizes[end] <= budget:
                size, end = size + sizes[end], end + 1
            while end > start + 1 and not self._fits("".join(pieces[start:end]), budget):
                end -= max(1, (end - start) // 8)  # Joined text can have more tokens than its pieces.
            merged.append("".join(pieces[start:end]))
            start = end
        return merged

    def _fits(self, text: str, budget: int) -> bool:
        return len(text) <= MAX_PASSAGE_CHARACTERS and self.count(text) <= budget


def _url(document: Document, headings: Sequence[Block], first: Block) -> str | None:
    """Return a section's URL, or only its "#anchor" if the page doesn't say where it is published."""
    page, anchor = document.url or "", next((heading.anchor for heading in reversed(headings) if heading.anchor), None)
    return storable(first.url or (f"{page}#{escaped(anchor)}" if anchor and "#" not in page else page)) or None


def _opening_heading(blocks: Sequence[Block]) -> str:
    """Return the opening heading as the title, unless a later heading has the same or a higher rank."""
    if not blocks or blocks[0].kind != "heading" or blocks[0].level == MINOR_HEADING:
        return ""
    has_peers = any(block.kind == "heading" and block.level <= blocks[0].level for block in blocks[1:])
    return "" if has_peers else blocks[0].text


def _sections(blocks: Sequence[Block]) -> Iterator[tuple[list[Block], list[Block]]]:
    """Yield each run of text with the headings above it. A heading with nothing under it counts as text."""
    above: list[Block] = []
    run: list[Block] = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.kind != "heading":
            run.append(block)
            continue
        if run:
            yield above, run
        above, run = [heading for heading in above if heading.level < block.level], []
        if following is None or (following.kind == "heading" and following.level <= block.level):
            run.append(replace(block, kind="paragraph"))
        else:
            above.append(block)
    if run:
        yield above, run
