"""A grid of cells as blocks: each question with its answer, or each row with its headers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ingest.document import MINOR_HEADING, Block, Document, table
from ingest.readers.grids import Row, header_and_body, is_amount, is_pairs, is_upper_header, names_a_section
from ingest.readers.grids import pairs as pairs_of
from ingest.readers.markup import blocks_of, parse
from ingest.readers.text import blocks_of_lines
from knowledge.base.text import fold
from knowledge.passage import row_text

LOOK_AHEAD_ROWS = 6  # How far after an empty row to look for another table's header.

_QUESTION = re.compile(r"\bquestions?\b|^(?:q|faq|query)$|问题|提问|^问$")
_ANSWER = re.compile(r"answers?\b|^(?:a|reply|response|solution)$|答案|回答|解答|回复|答复|回覆|^答$")
_OWNER = r"^(?:(?:article|page|post|entry|doc|document|faq|文章) ?)?"
_TITLE = re.compile(_OWNER + r"(?:title|name|subject|headline|标题)$")
_BODY = re.compile(_OWNER + r"(?:html )?(?:body|content|text|内容|正文)(?: html)?$|answer")
_URL = re.compile(r"\b(?:url|link)$|网址|链接|连结")
_METADATA_COLUMN = re.compile(
    r"(?:\b(?:ids?|no|at|type|date|modified|updated|created|author|locales?|position|status|state|slug)|^#|编号|序号|日期)$"
    r"|^(?:votes? |comments |views?$|(?:is )?(?:draft|published|promoted|outdated|archived)\b)"
)
# A column's name and a cell that mark a record as not for customers.
_WITHHELD = re.compile(
    r"(?:is )?(?:draft|archived|deleted|internal|private|草稿)=(?:true|yes|y|1|是)"
    r"|(?:is )?(?:published|public)=(?:false|no|n|0)|user segment ids?=.+"
    r"|(?:article |publish |post )?(?:status|state|visibility|状态)=(?:draft|unpublished|archived|internal|草稿|未发布)"
)
_HTML = re.compile(r"</(?:p|div|li|b|strong|a|h\d|td)>|<br\b", re.IGNORECASE)


def read_grid(*grids: Iterable[Row]) -> Document:
    """Read grids as one document. The rows above a table's header are its title and notes."""
    stripped = ([[cell.strip() for cell in row] for row in grid] for grid in grids)
    first, *others = (_read_table(rows) for grid in stripped for rows in _tables(grid))
    if not others:
        return first
    headed = ([Block("heading", document.title or "", 3), *document.blocks] for document in (first, *others))
    return Document([block for blocks in headed for block in blocks])


def _tables(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """Split rows into tables. After an empty row, words over a column of amounts start another table."""
    start, previous = 0, None
    for index, row in enumerate(rows):
        if previous and not any(row):
            filled = [
                later
                for later in rows[index : index + LOOK_AHEAD_ROWS]
                if sum(map(bool, later)) > 1 and not names_a_section(later)
            ]
            if len(filled) > 1 and any(map(is_amount, previous)) and _is_header_of(*filled[:2]):
                yield rows[start:index]
                start = index
        previous = row if any(row) else None
    yield rows[start:]


def _is_header_of(row: Row, below: Row) -> bool:
    is_full = all(cell for cell, under in zip(row[1:], below[1:], strict=False) if under)
    return is_full and not any(map(is_amount, row)) and any(map(is_amount, below))


def _read_table(grid: Iterable[Row]) -> Document:
    rows = _trimmed(grid)
    if not rows or len(rows[0]) == 1:
        return Document([Block("paragraph", row[0]) for row in rows])
    start = _header_at(rows)
    if start and is_upper_header(rows[start - 1], rows[start]):
        start -= 1
    above = [" ".join(dict.fromkeys(filter(None, row))) for row in rows[:start]]
    blocks = [Block("paragraph", note) for note in above[1:]]
    if is_pairs(rows[start:]) and not rows[start][0].endswith(("?", "？")):
        blocks.append(pairs_of(rows[start:]))
    else:
        is_faq = _question_answer_columns(_column_names(rows[start]))
        blocks += blocks_of_rows(*(rows[start], rows[start + 1 :]) if is_faq else header_and_body(rows[start:]))
    return Document(blocks, above[0] if above else None)


def blocks_of_rows(header: Row, rows: Sequence[Row]) -> Iterator[Block]:
    names = _column_names(header)
    pairs = _question_answer_columns(names)
    rows = [row for row in rows if not _is_withheld(names, row)]
    if not pairs and len(header) == 2 and all(row[0].endswith(("?", "？")) for row in rows[:20]):
        pairs, rows = [(0, 1)], [header, *rows] if header[0].endswith(("?", "？")) else rows
    elif not rows:
        yield Block("paragraph", ", ".join(filter(None, header)))
    others = [column for column in range(len(header)) if not any(column in pair for pair in pairs)]
    for row in rows:
        if row == header and not header[0].endswith(("?", "？")):  # The header is repeated for printing.
            continue
        if not pairs:
            filled = [(name, cell) for name, cell in zip(header, row, strict=True) if cell]
            yield replace(table(zip(*filled, strict=True)), alone=True)
            continue
        url = next((row[column] for column in reversed(others) if _URL.search(names[column]) and row[column]), None)
        notes = [
            (header[c], row[c]) for c in others if not _URL.search(names[c]) and not _METADATA_COLUMN.search(names[c])
        ]
        notes = [(name, cell) for name, cell in notes if cell != row[pairs[0][0]]]
        for question, answer in pairs:
            if row[answer]:
                yield from _question_and_answer(row[question], row[answer], row_text(notes), url)


def is_withheld(record: Mapping[str, str]) -> bool:
    """Tell whether a record is marked as a draft, archived or internal."""
    return _is_withheld(_column_names(list(record)), list(record.values()))


def _is_withheld(names: Row, row: Row) -> bool:
    return any(_WITHHELD.fullmatch(f"{name}={fold(cell)}") for name, cell in zip(names, row, strict=False))


def _column_names(header: Row) -> list[str]:
    spaced = (fold(re.sub("(?<=[a-z])(?=[A-Z])", " ", name)) for name in header)
    return [" ".join(re.split(r"[\s_.:*/()-]+", name)).strip() for name in spaced]


def _question_and_answer(question: str, answer: str, notes: str, url: str | None) -> Iterator[Block]:
    if question:  # A row without a question continues the answer above it.
        yield Block("heading", " ".join(question.split()), MINOR_HEADING)
    lines = filter(None, map(str.strip, answer.splitlines()))
    for block in [
        *(blocks_of(parse(answer)) if _HTML.search(answer) else blocks_of_lines(list(lines))),
        Block("paragraph", notes),
    ]:
        yield replace(block, kind="paragraph" if block.kind == "heading" else block.kind, level=0, url=url)


def _question_answer_columns(names: Row) -> list[tuple[int, int]]:
    """Return the column numbers of each question and its answer. A bilingual sheet has two such pairs."""
    usable = [
        (column, name)
        for column, name in enumerate(names)
        if not re.search(r"(?:\bid|type|类型|类别|分类|编号)$", name)
    ]
    for question_name, answer_name in [(_QUESTION, _ANSWER), (_TITLE, _BODY)]:
        questions = [column for column, name in usable if question_name.search(name)]
        answers = [column for column, name in usable if answer_name.search(name) and column not in questions]
        if questions and answers:
            return list(zip(questions, answers, strict=False))
    return []


def _trimmed(grid: Iterable[Row]) -> list[list[str]]:
    """Drop empty rows and columns, and pad every row to the same width."""
    rows = [cells for row in grid if any(cells := [cell.strip() for cell in row])]
    columns = sorted({column for row in rows for column, cell in enumerate(row) if cell})
    return [[row[column] if column < len(row) else "" for column in columns] for row in rows]


def _header_at(rows: Sequence[Row]) -> int:
    """Find the header: the first row with about the usual number of filled cells. Its corner may be empty."""
    filled = [1 if names_a_section(row) else sum(map(bool, row)) for row in rows]
    usual = max(
        Counter(count for count in filled if count > 1).most_common(), key=lambda pair: pair[::-1], default=(1, 0)
    )[0]
    return next(
        index
        for index, (row, count) in enumerate(zip(rows, filled, strict=True))
        if count >= usual
        or (count >= usual - 1 and not row[0])
        or (count > 1 and _question_answer_columns(list(map(fold, row))))
    )
