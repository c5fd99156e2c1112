"""Who was told something that the documents no longer say."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from datetime import datetime
from difflib import get_close_matches
from functools import lru_cache

import sqlalchemy as sql

from bot.concepts import CONTACTS
from bot.desk.teaching import outdated_lines
from bot.services import Services
from bot.store.subjects import user_of
from bot.store.tables import citations, grounds, turns
from knowledge.base.database import now
from knowledge.base.text import figures_in, storable
from knowledge.catalogue import batches
from knowledge.passage import LIST_ITEM, SECTION_SEPARATOR, Passage, table_cells, units_of

MAX_UNSPLIT_CHARACTERS = 200  # A longer sentence may be split between passages, at a place that an edit can move.


@dataclass(frozen=True)
class Outdated:
    user: str | None  # None for an anonymous visitor
    contact: str | None
    time: datetime
    question: str
    path: str
    old: str
    new: str | None  # None if nothing like it stands there now
    conversation: str
    sentence: str  # its id


def outdated(services: Services, limit: int | None) -> list[Outdated]:
    """Return one entry for each customer and outdated sentence, the newest first."""
    pages = _Pages(services)
    gone = {
        row.digest: row
        for row in services.database.rows(sql.select(grounds))
        if not pages.still_say(row.path, row.section, row.text)
    }
    successors = {digest: pages.successor(row.path, row.section, row.text) for digest, row in gone.items()}
    for lesson in services.lessons.approved():  # A lesson that repeats a page's old figure is outdated too.
        if lines := outdated_lines(lesson, pages.at(lesson.path)):
            taught = sql.select(grounds).where(grounds.c.path == lesson.as_source().path, grounds.c.text.in_(lines))
            for row in services.database.rows(taught):
                gone[row.digest], successors[row.digest] = row, lines[row.text]
    told = sql.select(citations).join(turns, turns.c.id == citations.c.turn).add_columns(turns.c.message, turns.c.reply)
    told = told.where(citations.c.done.is_(None))
    rows = [
        row
        for batch in batches(list(gone), 5000)
        for row in services.database.rows(told.where(citations.c.ground.in_(batch)))
    ]
    entries: dict[tuple[str, str], Outdated] = {}
    for row in sorted(rows, key=lambda row: row.time, reverse=True):
        ground, new = gone[row.ground], successors[row.ground]
        if len(entries) == limit:
            break
        if (row.subject, row.ground) not in entries and _touches(row.reply, ground.text, new):
            contacts = (fact.value for fact in services.profiles.own(row.subject) if fact.concept in CONTACTS)
            entry = Outdated(
                user_of(row.subject),
                next(contacts, None),
                row.time,
                row.message or row.reply,
                ground.path,
                ground.text,
                new,
                row.turn,
                row.ground,
            )
            entries[row.subject, row.ground] = entry
    return list(entries.values())


def mark_done(services: Services, conversation: str, sentence: str) -> None:
    """Mark the sentence as dealt with, for every time so far that this conversation's customer was told it."""
    customer = sql.select(turns.c.subject).where(turns.c.id == storable(conversation)).scalar_subquery()
    theirs = citations.update().where(citations.c.ground == storable(sentence), citations.c.subject == customer)
    services.database.change(theirs.values(done=now()))


def as_csv(entries: Iterable[Outdated]) -> str:
    """Return the entries as CSV, with the byte order mark by which Excel recognises UTF-8."""
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(field.name for field in fields(Outdated)[:-1])
    writer.writerows(map(_escape_formula, astuple(entry)[:-1]) for entry in entries)
    return "\ufeff" + file.getvalue()


def _escape_formula(value: object) -> str:
    """Where the list separator is a semicolon or a tab, a spreadsheet may start a cell after those too."""
    text = value.isoformat(timespec="seconds") if isinstance(value, datetime) else str(value or "")
    return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@＝＋－＠])""", r"\1'", text)


class _Pages:
    """The current documents and lessons, by the sentences, items and rows that they hold."""

    def __init__(self, services: Services) -> None:
        entries = services.knowledge_base.catalogue.entries(services.knowledge_base.generation())
        self._pages: dict[str, list[Passage]] = defaultdict(list)
        for passage in [
            *(entry.passage for entry in entries),
            *(lesson.as_source() for lesson in services.lessons.approved()),
        ]:
            self._pages[passage.path].append(passage)

    def at(self, path: str | None) -> list[Passage]:
        return self._pages.get(path or "", [])

    def still_say(self, path: str, section: str, line: str) -> bool:
        passages, wanted = self._around(path, section), _bare(line)
        if line in _headings(passages):
            return True
        if any(
            wanted in map(_bare, _lines(passage.text)) for passage in passages if wanted[:12] in _bare(passage.text)
        ):
            return True
        return len(wanted) > MAX_UNSPLIT_CHARACTERS and wanted in _bare("".join(passage.text for passage in passages))

    def successor(self, path: str, section: str, line: str) -> str | None:
        lines = (
            [candidate for passage in self._around(path, section) for candidate in _lines(passage.text)]
            if path in self._pages
            else []
        )
        lines += _headings(self.at(path))
        if cells := _cells(line):  # rows are all alike, but for their first cell
            lines = [candidate for candidate in lines if _cells(candidate)[:1] == cells[:1]]
        return next(iter(get_close_matches(line, lines, 1, 0.5)), None)

    def _around(self, path: str, section: str) -> Sequence[Passage]:
        """Return the section's passages. If its heading or its page has been renamed, go by the other of the two."""
        page = self._pages.get(path) or [
            passage for page in self._pages.values() for passage in page if passage.section == section
        ]
        return [passage for passage in page if passage.section == section] or page


def _headings(passages: Sequence[Passage]) -> list[str]:
    return [heading for passage in passages for heading in passage.heading.split(SECTION_SEPARATOR)]


@lru_cache(maxsize=20_000)
def _lines(text: str) -> list[str]:
    return [line for unit in units_of(text) for line in unit.lines]


def _bare(line: str) -> str:
    """Drop whitespace and a step's number, since a change to those doesn't change what was said."""
    marker = LIST_ITEM.match(line)
    return "".join(line[marker.end() if marker else 0 :].split())


def _cells(line: str) -> list[str]:
    return next(iter(table_cells(f"{line}\n|---")), [])


def _touches(reply: str, old: str, new: str | None) -> bool:
    """Whether the reply holds the part that changed. A reply may give only some cells of a table's row."""
    if not new or not _cells(old):
        return True
    before, after = _cells(old), _cells(new)
    same_shape = len(before) == len(after)
    changed = [cell for place, cell in enumerate(before) if (cell != after[place] if same_shape else cell not in after)]
    said = set(figures_in(reply))
    return any(not figures_in(cell) or not said.isdisjoint(figures_in(cell)) for cell in changed)
