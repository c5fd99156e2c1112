"""Plain text, whose structure shows only in its line breaks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from unicodedata import east_asian_width

from ingest.document import MINOR_HEADING, Block, Document
from ingest.readers.decoding import decode
from ingest.readers.markdown import document_of, split_front_matter
from ingest.readers.markup import paragraph
from knowledge.base.text import join_lines
from knowledge.passage import LIST_ITEM

MAX_HEADING_COLUMNS = 60
MIN_WRAP_COLUMNS = 50  # Shorter lines were broken on purpose, not wrapped.
_UNDERLINE = re.compile(r"\s*([=-])\1{2,}\s*")
# A word hyphenated at a line's end. Prefixes that keep their hyphen, and compounds such as "up-to-date", don't match.
_BROKEN_WORD = re.compile(r"(?<![\w-])(?!(?:non|self|well|sign|half)-$)[A-Za-z][a-z]+-$", re.IGNORECASE)
_END_PUNCTUATION = tuple(".,;:!?。，；：！？")


def read(data: bytes) -> Document:
    text = decode(data)
    return document_of(text, {}) if split_front_matter(text)[0] else Document(blocks_of_text(text))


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
    """Group lines into blocks. Each line must be a whole paragraph or list item."""
    for is_list, run in groupby(lines, key=lambda line: bool(LIST_ITEM.match(line))):
        if is_list:
            yield Block("list", "\n".join(run), page=page)
        else:
            yield from (replace(paragraph(line), page=page) for line in run)


def continues(previous: str, line: str, is_full: bool) -> bool:
    """Tell whether `line` continues a wrapped `previous`. `is_full` says that `previous` reached the margin."""
    if not previous or LIST_ITEM.match(line) or re.match(r"[QA]\d*[:：]", line):
        return False
    return (is_full and not previous.endswith(("?", "？"))) or (
        line[0].islower() and not previous.endswith(_END_PUNCTUATION)
    )


def rejoined(previous: str, line: str) -> str:
    if previous.endswith("\xad") or (_BROKEN_WORD.search(previous[-40:]) and line[0].islower()):
        return previous[:-1] + line
    return previous + line if re.search(r"\w-$", previous[-2:]) else join_lines([previous, line])


def _unwrap(lines: Sequence[str]) -> list[str]:
    full_width = max([MIN_WRAP_COLUMNS, *(0.75 * width_of(line) for line in lines)])
    joined: list[str] = []
    previous = ""
    for line in filter(None, map(str.strip, lines)):
        joined.append(
            rejoined(joined.pop(), line) if continues(previous, line, width_of(previous) >= full_width) else line
        )
        previous = line
    return joined


def _looks_like_heading(line: str) -> bool:
    plain = not LIST_ITEM.match(line) and not re.search(r"[:：\d]", line)
    return plain and width_of(line) <= MAX_HEADING_COLUMNS and not line.endswith(_END_PUNCTUATION)


def width_of(line: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in line)
