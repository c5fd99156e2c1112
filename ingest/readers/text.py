"""Plain text, whose structure shows only in its line breaks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from unicodedata import east_asian_width

from ingest.document import Block, Document
from ingest.readers.decoding import decode
from ingest.readers.markup import MINOR_HEADING, paragraph
from knowledge.base.text import join_lines
from knowledge.passage import LIST_ITEM

LONGEST_HEADING = 60
NARROWEST_PAGE = 50  # columns: shorter lines were broken on purpose, not wrapped
_UNDERLINE = re.compile(r"\s*([=-])\1{2,}\s*")
_CLOSED = tuple(".,;:!?。，；：！？")


def read(data: bytes) -> Document:
    groups = [group.strip("\n").splitlines() for group in re.split(r"\n\s*\n", decode(data)) if group.strip()]
    blocks: list[Block] = []
    for lines in groups:
        if len(lines) > 1 and (underline := _UNDERLINE.fullmatch(lines[1])):
            blocks.append(Block("heading", lines[0].strip(), 1 if underline[1] == "=" else 2))
            lines = lines[2:]
        elif len(lines) == 1 and len(groups) > 1 and _looks_like_heading(lines[0].strip()):
            blocks.append(Block("heading", lines[0].strip(), MINOR_HEADING - 1 if blocks else 1))
            continue
        blocks += blocks_of_lines([line for line in lines if not _UNDERLINE.fullmatch(line)])
    return Document(blocks)


def blocks_of_lines(lines: Sequence[str], page: int | None = None) -> Iterator[Block]:
    for listed, run in groupby(_unwrap(lines), key=lambda line: bool(LIST_ITEM.match(line))):
        if listed:
            yield Block("list", "\n".join(run), page=page)
        else:
            yield from (replace(paragraph(line), page=page) for line in run)


def _unwrap(lines: Sequence[str]) -> list[str]:
    """Rejoin the lines that were broken only because the page ended."""
    full = max([NARROWEST_PAGE, *(0.75 * _width(line) for line in lines)])
    joined: list[str] = []
    previous = ""
    for line in filter(None, map(str.strip, lines)):
        wrapped = _width(previous) >= full and not previous.endswith(("?", "？"))
        runs_on = line[0].islower() and not previous.endswith(_CLOSED)
        if not joined or LIST_ITEM.match(line) or re.match(r"[QA]\d*[:：]", line) or not (wrapped or runs_on):
            joined.append(line)
        elif re.search(r"[a-z]-$", previous) and line[0].islower():
            joined[-1] = joined[-1][:-1] + line
        else:
            joined[-1] = join_lines([joined[-1], line])
        previous = line
    return joined


def _looks_like_heading(line: str) -> bool:
    plain = not LIST_ITEM.match(line) and not re.search(r"[:：\d]", line)
    return plain and _width(line) <= LONGEST_HEADING and not line.endswith(_CLOSED)


def _width(line: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in line)
