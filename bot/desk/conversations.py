"""Find conversations and tickets, and show why each answer was given."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sql

from bot.handoff.tickets import Ticket
from bot.memory.history import Exchange, StoredConversation
from bot.store.subjects import user_of
from bot.store.tables import deliveries, tickets, turns
from knowledge.base.database import Database
from knowledge.base.errors import NotFoundError
from knowledge.base.text import storable, to_simplified, to_traditional

Only = Literal["answered", "declined", "handoff", "up", "down", "fallback"]

LONGEST_CONVERSATION = 500  # turns that are shown


@dataclass(frozen=True)
class Heading:
    """A conversation, by the newest of its turns that matched."""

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


@dataclass(frozen=True)
class Conversation:
    subject: str
    user: str | None
    session: str
    turns: list[Explained]


@dataclass(frozen=True)
class TicketState:
    ticket: Ticket
    user: str | None
    delivery: str  # in words
    conversation: str | None  # the id of one of its turns


def find_conversations(
    database: Database, search: str, only: Only | None, before: int | None, limit: int
) -> list[Heading]:
    conditions = {
        None: sql.true(),
        "up": turns.c.rating == 1,
        "down": turns.c.rating == -1,
        "fallback": turns.c.fallback.is_not(None),
    }
    columns = turns.c["id", "number", "subject", "session", "time", "message", "status", "rating"]
    query = sql.select(*columns).where(conditions.get(only, turns.c.status == only))
    query = query.where(_holding(database, search, turns.c.message, turns.c.reply, turns.c.subject))
    query = query.where(turns.c.number < before) if before else query
    found: dict[tuple[str, str], Heading] = {}
    for row in database.rows(query.order_by(turns.c.number.desc()).limit(20 * limit)):
        heading = Heading(row.id, row.number, user_of(row.subject), row.time, row.message, row.status, row.rating)
        found.setdefault((row.subject, row.session), heading)
    return list(found.values())[:limit]


def conversation_of(database: Database, turn_id: str) -> Conversation:
    places = database.rows(sql.select(turns.c.subject, turns.c.session).where(turns.c.id == storable(turn_id)))
    if not places:
        raise NotFoundError(f"There is no conversation {turn_id}. It may have been erased.")
    subject, session = places[0]
    explained = [
        Explained(
            **vars(Exchange.of(row)), comment=row.comment, passages=row.record["passages"], facts=row.record["facts"]
        )
        for row in StoredConversation(database, subject, session).rows(LONGEST_CONVERSATION)
    ]
    return Conversation(subject, user_of(subject), session, explained)


def find_tickets(database: Database, search: str, closed: bool, limit: int) -> list[TicketState]:
    same_session = (turns.c.subject == tickets.c.subject) & (turns.c.session == tickets.c.session)
    a_turn = sql.select(turns.c.id).where(same_session).limit(1).scalar_subquery()
    texts = (tickets.c.id, tickets.c.subject, tickets.c.contact, sql.cast(tickets.c.transcript, sql.Text))
    query = sql.select(tickets).where(tickets.c.closed.is_not(None) == closed, _holding(database, search, *texts))
    states = []
    for *fields, turn_id in database.rows(query.add_columns(a_turn).order_by(tickets.c.time.desc()).limit(limit)):
        ticket = Ticket(**dict(zip(tickets.c.keys(), fields, strict=True)))
        states.append(TicketState(ticket, user_of(ticket.subject), _delivery(database, ticket), turn_id))
    return states


def _delivery(database: Database, ticket: Ticket) -> str:
    rows = database.rows(sql.select(deliveries).where(deliveries.c.ticket == ticket.id))
    if waiting := [row for row in rows if row.due]:
        return f"Not delivered yet: {waiting[0].error or 'being sent'}"
    return f"Delivered by {' and '.join(sorted({row.receiver for row in rows}))}" if rows else "Stored here only"


def _holding(database: Database, search: str, *columns: sql.ColumnElement[Any]) -> sql.ColumnElement[bool]:
    """Every word of the search, in any letter case and either Chinese script."""

    def holds(column: sql.ColumnElement[Any], word: str) -> sql.ColumnElement[bool]:
        # SQLite's LIKE ignores case as it is, at a third of the cost of lowering every row.
        return (column.contains if database.is_embedded else column.icontains)(word, autoescape=True)

    spellings = ({word, to_simplified(word), to_traditional(word)} for word in storable(search).split()[:10])
    return sql.and_(True, *(sql.or_(*(holds(column, one) for column in columns for one in own)) for own in spellings))
