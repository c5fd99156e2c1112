"""Choose the part of a page to show for a hit: its section as the author wrote it, and what follows."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from bot.answer import Source
from bot.retrieval.query import Section
from knowledge.language.terms import terms
from knowledge.passage import LIST_ITEM, SECTION_SEPARATOR, Passage, lines_of, table_cells

MAX_STEPS_BYTES = 6000  # Up to this, a section is not cut in the middle of its steps or code.
_STEP = re.compile(r"^(\d{1,3})[.)、](?!\d)", re.MULTILINE)


def section_around(hit: Passage, page: Sequence[Passage], max_bytes: int, reads_on: bool) -> Section:
    """`page` holds the passages that may be shown, in order. The last one chosen may run over `max_bytes`.

    Subsections are always included, and the sections that follow only if it `reads_on`.
    """
    before = [passage for passage in page if passage.id < hit.id]
    following = [passage for passage in page if passage.id > hit.id]
    chosen = [hit]
    # In a long section, what comes before the hit would only push it out of sight.
    is_short = _size([*(passage for passage in before if passage.section == hit.section), hit]) <= max_bytes
    while before and before[-1].section == hit.section:
        is_needed = _runs_on(before[-1], chosen[0]) and _size([before[-1], *chosen]) <= MAX_STEPS_BYTES / 2
        if not (is_needed or is_short):
            break
        chosen.insert(0, before.pop())
    while following and _belongs(following[0], chosen, max_bytes, reads_on):
        chosen.append(following.pop(0))
    runs = (list(run) for _, run in groupby(chosen, key=lambda passage: passage.section))
    return Section(
        tuple(Source.of(replace(run[0], text=_rejoined(run), score=hit.score)) for run in runs),
        tuple(passage.id for passage in chosen),
        is_cut=bool(following) and following[0].section == chosen[-1].section,
    )


def with_named_rows(section: Section, question: str) -> Section:
    """Cut each table down to the rows that the question names by their first cell, if it names any."""
    sources = []
    for source in section.sources:
        asked = set(terms(question, source.language))
        blocks = [_named_rows(block, asked, source.language) for block in source.text.split("\n\n")]
        text = "\n\n".join(blocks)
        sources.append(replace(source, text=text, support=tuple(lines_of(text))))
    return replace(section, sources=tuple(sources))


def _named_rows(block: str, asked: set[str], language: str) -> str:
    lines, rows = block.splitlines(), table_cells(block)[1:]
    if len(rows) != len(lines) - 2 or not rows:
        return block
    width = 1 if len({row[0] for row in rows}) == len(rows) else 2  # The first cell may name only a group of rows.
    labels = [
        {term for cell in row[:width] for term in terms(cell, language) if width == 1 or not term.isdecimal()}
        for row in rows
    ]
    labels = [label - set.intersection(*labels) for label in labels]
    shares = [len(label & asked) / len(label) if label else 0 for label in labels]
    named = [line for line, share in zip(lines[2:], shares, strict=True) if share >= max(0.5, *shares)]
    return "\n".join([*lines[:2], *named]) if named else block


def _belongs(passage: Passage, chosen: Sequence[Passage], max_bytes: int, reads_on: bool) -> bool:
    """Whether the next passage is shown too."""
    first, last = chosen[0], chosen[-1]
    if passage.section == last.section:
        return _size(chosen) < (MAX_STEPS_BYTES if _runs_on(last, passage) else max_bytes)
    is_subsection = not first.section or passage.section.startswith(first.section + SECTION_SEPARATOR)
    is_faq_entry = first.section.endswith(("?", "？"))  # The next entry is another matter.
    return _size(chosen) < max_bytes and (is_subsection or (reads_on and not is_faq_entry))


def _runs_on(before: Passage, after: Passage) -> bool:
    """Whether the cut between two passages falls within steps or code, or after words that introduce something."""
    is_later_step = (step := _STEP.search(after.text)) and int(step[1]) > 1
    return bool(is_later_step or _is_one_code_block(before, after) or before.text.endswith((":", "：")))


def _is_one_code_block(before: Passage, after: Passage) -> bool:
    return before.text.endswith("\n```") and after.text.startswith("```\n")


def _rejoined(run: Sequence[Passage]) -> str:
    """Undo the chunker's cuts: close up code and lists, and drop a table's repeated header."""
    text = run[0].text
    for before, after in pairwise(run):
        last_block, lines = before.text.rpartition("\n\n")[2].splitlines(), after.text.splitlines()
        if _is_one_code_block(before, after):
            text = text.removesuffix("```") + after.text.removeprefix("```\n")
        elif lines[0].startswith("|") and lines[:2] == last_block[:2]:
            text = "\n".join([text, *lines[2:]])
        else:
            is_one_list = LIST_ITEM.match(lines[0]) and LIST_ITEM.match(last_block[-1])
            text += ("\n" if is_one_list and not re.match(r"1\D", after.text) else "\n\n") + after.text
    return text


def _size(passages: Sequence[Passage]) -> int:
    texts = [*{passage.subheading for passage in passages}, *(passage.text for passage in passages)]
    return sum(len(text.encode()) + 4 for text in texts)
