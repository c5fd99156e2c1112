"""A grid of cells as blocks: each question with its answer, or each row with its headers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ingest.document import MINOR_HEADING, Block, Document, table
from ingest.marks import audiences_in, is_mark, is_unpublished, names_an_audience
from ingest.readers.grids import (
    MAX_HEADER_WORDS,
    Row,
    header_and_body,
    is_amount,
    is_pairs,
    is_upper_header,
    names_a_section,
)
from ingest.readers.grids import pairs as pairs_of
from ingest.readers.markup import blocks_of, parse
from ingest.readers.text import blocks_of_lines
from knowledge.audiences import STAFF, restriction_in
from knowledge.base.text import fold
from knowledge.language.terms import word_count
from knowledge.passage import row_text

LOOK_AHEAD_ROWS = 6  # How far after an empty row to look for another table's header.
MAX_HEADER_CHARACTERS = 40

_QUESTION = re.compile(r"\bquestions?\b|^(?:q|faq|query)$|问题|提问|^问$")
_ANSWER = re.compile(r"answers?\b|^(?:a|reply|response|solution)$|答案|回答|解答|回复|答复|回覆|^答$")
_OWNER = r"^(?:(?:article|page|post|entry|doc|document|faq|文章) ?)?"
_TITLE = re.compile(_OWNER + r"(?:title|name|subject|headline|heading|topic|标题)$")
_BODY = re.compile(_OWNER + r"(?:html )?(?:body|content|text|内容|正文)(?: html)?$|answer")
_URL = re.compile(r"\b(?:url|link)$|网址|链接|连结")
_METADATA_COLUMN = re.compile(
    r"(?:\b(?:ids?|no|at|by|type|date|gmt|modified|updated|created|authors?|owner|editor|locales?|position|status|state|slug"
    r"|guid|uuid|handle|views|hits|likes|count|sum|votes?|rating|(?:sort|menu|display) order|version|revision"
    r"|url ?name|article ?number|publishstatus|language)"
    r"|^#|编号|序号|日期|作者)$"
    r"|^(?:votes?|comments?|author|seo|meta|og|thumbs|(?:not )?helpful|(?:is )?(?:promoted|outdated|pinned|featured))\b"
)
# A column that is for staff, though its rows are not.
_INTERNAL_COLUMN = re.compile(
    r"(?:internal|private|confidential|staff|agents?|admin|editor)(?: s| only)? "
    r"(?:notes?|comments?|remarks?|answer|cost)"
    r"|\w (?:internal|confidential|staff only|internal only)$|内部(?:备注|说明|成本)"
)
_HTML = re.compile(r"</(?:p|div|li|b|strong|a|h\d|td)>|<br\b", re.IGNORECASE)


def read_grid(*grids: Iterable[Row]) -> Document:
    """Read grids as one document. The rows above a table's header are its title and notes."""
    stripped = ([[cell.strip() for cell in row] for row in grid] for grid in grids)
    first, *others = documents = [_read_table(rows) for grid in stripped for rows in _tables(grid)]
    if not others:
        return first
    headed = ([Block("heading", document.title or "", 3), *document.blocks] for document in documents)
    warnings = [*dict.fromkeys(warning for document in documents for warning in document.warnings)]
    return Document([block for blocks in headed for block in blocks], warnings=warnings)


def _tables(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """Split rows into tables, at each empty row after which a header comes."""
    start, previous = 0, None
    for index, row in enumerate(rows):
        if previous and not any(row):
            filled = [later for later in rows[index : index + LOOK_AHEAD_ROWS] if _width(later) > 1]
            has_table = sum(_width(earlier) > 1 for earlier in rows[max(start, index - LOOK_AHEAD_ROWS) : index]) > 1
            if len(filled) > 1 and has_table and _starts_a_table(filled[0], filled[1], previous):
                yield rows[start:index]
                start = index
        previous = (row if _width(row) > 1 else previous) if any(row) else None
    yield rows[start:]


def _starts_a_table(row: Row, below: Row, previous: Row) -> bool:
    """Tell a header from a row of the table before: it has words between amounts, or another width."""
    is_full = all(cell for cell, under in zip(row[1:], below[1:], strict=False) if under)
    if not is_full or any(map(is_amount, row)) or any(len(cell) > MAX_HEADER_CHARACTERS for cell in row):
        return False
    is_other_shape = _width(row) == _width(below) != _width(previous) or any(map(is_amount, [*below, *previous]))
    return is_other_shape or bool(_question_answer_columns(_column_names(row)))


def _width(row: Row) -> int:
    return 1 if names_a_section(row) else sum(map(bool, row))


def _read_table(grid: Iterable[Row]) -> Document:
    rows = _trimmed(grid)
    if not rows or len(rows[0]) == 1:
        return Document([Block("paragraph", row[0]) for row in rows])
    start = _header_at(rows)
    if start and is_upper_header(rows[start - 1], rows[start]):
        start -= 1
    above = [" ".join(dict.fromkeys(filter(None, row))) for row in rows[:start]]
    blocks = [Block("paragraph", note) for note in above[1:]]
    header, *body = rows[start:]
    warnings: list[str] = []
    if _question_answer_columns(_column_names(header)):
        blocks += blocks_of_rows(header, body, warnings)
    elif len(header) == 2 and _are_questions_and_answers(rows[start:]):
        blocks += blocks_of_rows(["question", "answer"], rows[start:], warnings)
    elif is_pairs(rows[start:]):
        blocks.append(pairs_of(rows[start:]))
        if len(header) > 2:
            blocks[-1:] = [replace(pairs_of([row]), alone=True) for row in rows[start:]]
            warnings.append("a table has no header row, so its columns have no names; add one")
    else:
        blocks += blocks_of_rows(*header_and_body(rows[start:]), warnings)
        if any(re.fullmatch(r"[\d.,]+", cell) and is_amount(cell) for cell in header):
            warnings.append(f"the row that starts with “{header[0]}” is taken as a header; if it is none, add one")
    return Document(blocks, above[0] if above else None, warnings=warnings)


def _are_questions_and_answers(rows: Sequence[Row]) -> bool:
    """Tell whether the first of two columns' rows is an entry already, and no header."""
    question, answer = rows[0]
    return question.endswith(("?", "？")) or answer.endswith((".", "。", "!")) or word_count(answer) > MAX_HEADER_WORDS


def blocks_of_rows(header: Row, rows: Sequence[Row], warnings: list[str]) -> Iterator[Block]:
    """Each block has its record's audiences. What is left out, or in doubt, is added to the `warnings`."""
    names = _column_names(header)
    pairs = _question_answer_columns(names)
    if not pairs and len(header) == 2 and rows and all(row[0].endswith(("?", "？")) for row in rows[:20]):
        pairs = [(0, 1)]
    internal = [
        column for column, name in enumerate(names) if _INTERNAL_COLUMN.search(name) and not is_mark(header[column])
    ]
    warnings += [f"the column “{header[column]}” is left out, because it is internal" for column in internal]
    pairs = [pair for pair in pairs if pair[1] not in internal]
    has_audiences = bool(pairs) or _has_audiences(header, rows)
    if not rows:
        yield Block("paragraph", ", ".join(filter(None, header)))
    # A row may be the header again, repeated for printing.
    published = [
        row for row in rows if row != header and not is_unpublished(zip(header, row, strict=True), bool(pairs))
    ]
    if left_out := len(rows) - len(published) - rows.count(header):
        warnings.append(f"left out {left_out:,} of its records, which are drafts or unpublished")
    if described := next((name for name in header if names_an_audience(name) and not has_audiences), None):
        warnings.append(
            f"the column “{described}” restricts nothing; if it should, write “everyone” in the public rows"
        )
    for row in published:
        audiences = audiences_in(zip(header, row, strict=True), has_audiences)
        shown = [column for column in range(len(header)) if column not in internal and row[column]]
        yield from (replace(block, audiences=audiences) for block in _record(header, names, row, shown, pairs))


def _has_audiences(header: Row, rows: Sequence[Row]) -> bool:
    """In a list of products, "Audience" may be "Kids". It limits who reads a row if other rows are for everyone."""
    columns = [column for column, name in enumerate(header) if names_an_audience(name)]
    return any(restriction_in(row[column]) in ((), (STAFF,)) for row in rows for column in columns)


def _record(header: Row, names: Row, row: Row, shown: list[int], pairs: list[tuple[int, int]]) -> Iterator[Block]:
    if not pairs:
        if shown:
            yield replace(table([[header[column] for column in shown], [row[column] for column in shown]]), alone=True)
        return
    others = [
        column for column in shown if not any(column in pair for pair in pairs) and row[column] != row[pairs[0][0]]
    ]
    urls = [row[column] for column in others if _URL.search(names[column])]
    notes = [
        (header[column], row[column])
        for column in others
        if not (_URL.search(names[column]) or _METADATA_COLUMN.search(names[column]) or is_mark(header[column]))
    ]
    for question, answer in pairs:
        if row[answer]:
            yield from _question_and_answer(row[question], row[answer], row_text(notes), urls[-1] if urls else None)


def _column_names(header: Row) -> list[str]:
    spaced = (fold(re.sub("(?<=[a-z])(?=[A-Z])", " ", name)) for name in header)
    return [" ".join(re.split(r"[\s_.:*/()-]+", name)).strip() for name in spaced]


def _question_and_answer(question: str, answer: str, notes: str, url: str | None) -> Iterator[Block]:
    if question:  # A row without a question continues the answer above it.
        yield Block("heading", " ".join(question.split()), MINOR_HEADING)
    lines = filter(None, map(str.strip, answer.splitlines()))
    blocks = blocks_of(parse(answer)) if _HTML.search(answer) else blocks_of_lines(list(lines))
    for block in [*blocks, Block("paragraph", notes)] if notes else blocks:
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
    filled = [*map(_width, rows)]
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
