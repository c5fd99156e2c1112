"""Find conversations and tickets, and show why each answer was given."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal, Self, get_args

import sqlalchemy as sql

from bot.desk.numbers import OUTCOME, Outcome, first_handoffs, in_period
from bot.memory.history import Exchange, StoredConversation
from bot.store.subjects import user_of
from bot.store.tables import attachments, facts, tickets, turns
from knowledge.base.database import MAX_INTEGER, Database
from knowledge.base.errors import InputError, NotFoundError
from knowledge.base.text import storable, to_simplified, to_traditional

Only = Literal["answered", "declined", "handoff", "up", "down", "fallback", "timed", "llm"]

MAX_LISTED_CONVERSATIONS = 10_000
MAX_SHOWN_TURNS = 500


@dataclass(frozen=True)
class Heading:
    """A row in a list of conversations. Its fields come from the newest turn that matched."""

    id: str
    number: int  # pass the lowest as `before` for the next page
    user: str | None
    time: datetime
    message: str
    status: str
    rating: int | None
    milliseconds: int = 0
    tokens: int = 0
    cost: float | None = None


@dataclass(frozen=True)
class Explained(Exchange):
    comment: str | None
    passages: list[dict[str, Any]]  # each with its path, title, section and score
    facts: list[dict[str, Any]]
    margins: list[float]  # by which each question's evidence cleared the threshold for answering
    rejections: list[dict[str, str]]  # each with the LLM's sentence, why it failed, and its source's path and text

    @classmethod
    def of(cls, row: Any) -> Self:
        reasons = {name: row.record.get(name, []) for name in ("passages", "facts", "margins", "rejections")}
        return cls(**vars(Exchange.of(row)), comment=row.comment, **reasons)


@dataclass(frozen=True)
class Conversation:
    subject: str
    user: str | None
    session: str
    turns: list[Explained]

    @property
    def cost(self) -> float:
        return sum(turn.answer.usage.cost or 0 for turn in self.turns)


@dataclass(frozen=True)
class Selection:
    search: str = ""
    only: Only | None = None
    days: int | None = None
    language: str | None = None
    day: date | None = None  # In UTC.
    outcome: Outcome | None = None
    is_of_messages: bool = False  # Each turn is listed, as the numbers count them, and not each conversation.


def find(database: Database, selection: Selection, before: int | None, limit: int) -> list[Heading]:
    listed = _numbers_of(database, selection).subquery()
    newest = sql.select(listed.c.number).order_by(listed.c.number.desc())
    newest = newest.where(listed.c.number < max(0, min(before, MAX_INTEGER))) if before else newest
    numbers = [row[0] for row in database.rows(newest.limit(min(checked_limit(limit), MAX_LISTED_CONVERSATIONS)))]
    return [
        Heading(
            *(row.id, row.number, user_of(row.subject), row.time, row.message or row.reply, row.status, row.rating),
            *(row.milliseconds, row.tokens, row.cost),
        )
        for row in database.rows(sql.select(turns).where(turns.c.number.in_(numbers)).order_by(turns.c.number.desc()))
    ]


def count(database: Database, selection: Selection) -> int:
    return int(
        database.rows(sql.select(sql.func.count()).select_from(_numbers_of(database, selection).subquery()))[0][0]
    )


def known_by(database: Database, search: str) -> sql.Select[Any]:
    """Select the customers who have a current fact with those words, such as an email address or a corrected name."""
    return sql.select(facts.c.subject).where(facts.c.ended.is_(None), containing(database, search, facts.c.value))


def _numbers_of(database: Database, selection: Selection) -> sql.Select[Any]:
    period = in_period(selection.days, selection.language)
    conditions = {
        None: sql.true(),
        "up": turns.c.rating == 1,
        "down": turns.c.rating == -1,
        "fallback": turns.c.fallback.is_not(None),
        "timed": turns.c.status.in_(["answered", "declined"]),
        "llm": turns.c.tokens > 0,
    }
    if selection.is_of_messages:
        conditions["handoff"] = turns.c.number.in_(first_handoffs(period))
    wanted = [period, conditions.get(selection.only, turns.c.status == selection.only)]
    if search := selection.search.strip():
        said = containing(database, search, turns.c.message, turns.c.reply, turns.c.comment, user_in(turns.c.subject))
        ticketed = sql.select(tickets.c.subject).where(containing(database, search, tickets.c.id, tickets.c.contact))
        said |= turns.c.id.in_(sql.select(attachments.c.turn).where(containing(database, search, attachments.c.name)))
        wanted.append(said | turns.c.subject.in_(known_by(database, search)) | turns.c.subject.in_(ticketed))
    if selection.day:
        start = datetime.combine(selection.day, time(), UTC)
        wanted += [turns.c.time >= start, turns.c.time < start + timedelta(days=1)]
    if selection.is_of_messages:
        return sql.select(turns.c.number).where(*wanted)
    newest = sql.select(sql.func.max(turns.c.number).label("number")).where(*wanted)
    newest = newest.group_by(turns.c.subject, turns.c.session)
    return newest.having(OUTCOME.in_([get_args(Outcome).index(selection.outcome)])) if selection.outcome else newest


def conversation_of(database: Database, turn_id: str) -> Conversation:
    places = database.rows(sql.select(turns.c.subject, turns.c.session).where(turns.c.id == storable(turn_id)))
    if not places:
        raise NotFoundError(f"There is no conversation {storable(turn_id)}. It may have been erased.")
    return conversation_in(database, *places[0])


def conversation_in(database: Database, subject: str, session: str) -> Conversation:
    return Conversation(
        subject,
        user_of(subject),
        session,
        [*map(Explained.of, StoredConversation(database, subject, session).rows(MAX_SHOWN_TURNS))],
    )


def checked_limit(limit: int) -> int:
    if limit < 0:
        raise InputError("A limit or an offset can't be negative.")
    return min(limit, MAX_INTEGER)


def user_in(subject: sql.ColumnElement[str]) -> sql.ColumnElement[str]:
    """Return the user's id without the subject's prefix, which every search for "user" would match."""
    return sql.case((subject.startswith("user:"), sql.func.substr(subject, len("user:") + 1)), else_="")


def containing(database: Database, search: str, *columns: sql.ColumnElement[Any]) -> sql.ColumnElement[bool]:
    """Match rows whose columns contain every word of the search, in any letter case and either Chinese script."""

    def holds(column: sql.ColumnElement[Any], word: str) -> sql.ColumnElement[bool]:
        # SQLite's LIKE ignores case as it is, at a third of the cost of lowering every row.
        return (column.contains if database.is_embedded else column.icontains)(word, autoescape=True)

    spellings = ({word, to_simplified(word), to_traditional(word)} for word in storable(search).split()[:10])
    return sql.and_(
        True,
        *(sql.or_(*(holds(column, spelling) for column in columns for spelling in variants)) for variants in spellings),
    )
