"""Plain text, whose structure shows only in its line breaks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from unicodedata import east_asian_width

from ingest.document import MINOR_HEADING, Block, Document
from ingest.readers.decoding import decode
from ingest.readers.markup import paragraph
from knowledge.base.text import join_lines
from knowledge.passage import LIST_ITEM

LONGEST_HEADING = 60
NARROWEST_PAGE = 50  # columns: shorter lines were broken on purpose, not wrapped
_UNDERLINE = re.compile(r"\s*([=-])\1{2,}\s*")
# Not after the prefixes that keep their hyphen, nor in a compound such as "up-to-date".
_BROKEN_WORD = re.compile(r"(?<![\w-])(?!(?:non|self|well|sign|half)-$)[A-Za-z][a-z]+-$", re.IGNORECASE)
_CLOSED = tuple(".,;:!?。，；：！？")


def read(data: bytes) -> Document:
    return Document(blocks_of_text(decode(data)))


def blocks_of_text(text: str) -> list[Block]:
    groups = [group.strip("\n").splitlines() for group in re.split(r"\n\s*\n", text) if group.strip()]
    blocks: list[Block] = []
    for lines in groups:
        if len(lines) > 1 and (underline := _UNDERLINE.fullmatch(lines[1])):
            blocks.append(Block("heading", lines[0].strip(), 1 if underline[1] == "=" else 2))
            lines = lines[2:]
        elif len(lines) == 1 and len(groups) > 1 and _looks_like_heading(lines[0].strip()):
            blocks.append(Block("heading", lines[0].strip(), MINOR_HEADING - 1 if blocks else 1))
            continue
        blocks += blocks_of_lines(_unwrap([line for line in lines if not _UNDERLINE.fullmatch(line)]))
    return blocks


def blocks_of_lines(lines: Sequence[str], page: int | None = None) -> Iterator[Block]:
    """Each line is a whole paragraph or list item."""
    for listed, run in groupby(lines, key=lambda line: bool(LIST_ITEM.match(line))):
        if listed:
            yield Block("list", "\n".join(run), page=page)
        else:
            yield from (replace(paragraph(line), page=page) for line in run)


def continues(previous: str, line: str, is_full: bool) -> bool:
    """Whether `previous` was broken only because the page ended. It `is_full` if it reached the margin."""
    if not previous or LIST_ITEM.match(line) or re.match(r"[QA]\d*[:：]", line):
        return False
    return (is_full and not previous.endswith(("?", "？"))) or (line[0].islower() and not previous.endswith(_CLOSED))


def rejoined(previous: str, line: str) -> str:
    if previous.endswith("\xad") or (_BROKEN_WORD.search(previous[-40:]) and line[0].islower()):
        return previous[:-1] + line
    return previous + line if re.search(r"\w-$", previous[-2:]) else join_lines([previous, line])


def _unwrap(lines: Sequence[str]) -> list[str]:
    full = max([NARROWEST_PAGE, *(0.75 * width_of(line) for line in lines)])
    joined: list[str] = []
    previous = ""
    for line in filter(None, map(str.strip, lines)):
        joined.append(rejoined(joined.pop(), line) if continues(previous, line, width_of(previous) >= full) else line)
        previous = line
    return joined


def _looks_like_heading(line: str) -> bool:
    plain = not LIST_ITEM.match(line) and not re.search(r"[:：\d]", line)
    return plain and width_of(line) <= LONGEST_HEADING and not line.endswith(_CLOSED)


def width_of(line: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in line)
