"""Find conversations and tickets, and show why each answer was given."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self

import sqlalchemy as sql

from bot.desk.numbers import first_day
from bot.memory.history import Exchange, StoredConversation
from bot.store.subjects import user_of
from bot.store.tables import turns
from knowledge.base.database import MAX_INTEGER, Database
from knowledge.base.errors import InputError, NotFoundError
from knowledge.base.text import storable, to_simplified, to_traditional

Only = Literal["answered", "declined", "handoff", "up", "down", "fallback"]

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


def find_conversations(
    database: Database,
    search: str,
    only: Only | None,
    before: int | None,
    limit: int,
    days: int | None,
    language: str | None,
) -> list[Heading]:
    conditions = {
        None: sql.true(),
        "up": turns.c.rating == 1,
        "down": turns.c.rating == -1,
        "fallback": turns.c.fallback.is_not(None),
    }
    texts = (turns.c.message, turns.c.reply, turns.c.comment, user_in(turns.c.subject))
    wanted = [conditions.get(only, turns.c.status == only), containing(database, search, *texts)]
    wanted += [turns.c.time >= first_day(days)] if days else []
    wanted += [turns.c.locale == language] if language else []
    last = sql.func.max(turns.c.number)
    newest = sql.select(last).where(*wanted).group_by(turns.c.subject, turns.c.session).order_by(last.desc())
    newest = newest.having(last < max(0, min(before, MAX_INTEGER))) if before else newest
    numbers = [row[0] for row in database.rows(newest.limit(min(checked_limit(limit), MAX_LISTED_CONVERSATIONS)))]
    return [
        Heading(row.id, row.number, user_of(row.subject), row.time, row.message or row.reply, row.status, row.rating)
        for row in database.rows(sql.select(turns).where(turns.c.number.in_(numbers)).order_by(turns.c.number.desc()))
    ]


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
