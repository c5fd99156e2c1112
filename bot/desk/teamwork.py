"""Several people on one ticket: who is looking, their drafts and notes, and the thread that they all see."""

import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sql

from bot.attachments.store import Attachment
from bot.handoff.tickets import CUSTOMER, ERASED, Ticket
from bot.language.masking import mask_cards
from bot.services import Services
from bot.store.tables import deliveries, notes, turns, viewers
from knowledge.base.database import Database, now
from knowledge.base.errors import InputError
from knowledge.base.text import storable

LOOKING = timedelta(seconds=6)  # A visible page reports every second or two.
TYPING = timedelta(seconds=6)

NoteKind = Literal["note", "assigned", "handed_back", "closed", "reopened"]
Delivery = Literal["read", "mailed", "mailing", "refused", "unseen"]


class OutdatedError(InputError):
    """The ticket has changed since the person looked at it."""


@dataclass(frozen=True)
class Viewer:
    name: str
    is_typing: bool


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A message, a note or an event, as a ticket's thread shows it."""

    kind: Literal["customer", "bot", "staff"] | NoteKind
    text: str
    author: str | None = None
    time: datetime | None = None  # It is unknown for a message of a caller's history, or of an earlier release.
    place: int = 0  # Of a message, in the transcript.
    turn: str = ""
    files: list[Attachment] = field(default_factory=list)
    delivery: Delivery | None = None  # Of a staff reply.


def require_seen(ticket: Ticket, seen: int | None) -> None:
    """`seen` is the ticket's version as the person last had it before them."""
    if seen is not None and seen != ticket.version:
        raise OutdatedError("Something new has happened on this ticket, so nothing was done. Read it, and try again.")


@dataclass(frozen=True)
class Viewers:
    database: Database

    def report(self, ticket: Ticket, name: str, **changes: Any) -> None:
        """Note that a person has the ticket open, with any change to their `draft` or its `grounds`."""
        if ticket.subject != ERASED:
            changes |= {"time": now()} | ({"typed": now() if changes["draft"] else None} if "draft" in changes else {})
            row = {"id": _id_of(ticket, name), "subject": ticket.subject, "ticket": ticket.id, "name": name}
            self.database.retried(lambda: self.database.put(viewers, row | changes, changes))

    def own(self, ticket: Ticket, name: str) -> tuple[str, list[list[str]]]:
        """Return a person's unsent reply, and the lines of pages that the bot's draft for them rested on."""
        rows = self.database.rows(sql.select(viewers).filter_by(id=_id_of(ticket, name)))
        return (rows[0].draft or "", rows[0].grounds or []) if rows else ("", [])

    def others(self, name: str) -> dict[str, list[Viewer]]:
        """Return, by ticket, the colleagues who have it open."""
        present: dict[str, list[Viewer]] = {}
        for row in self.database.rows(
            sql.select(viewers).where(viewers.c.time > now() - LOOKING, viewers.c.name != name)
        ):
            present.setdefault(row.ticket, []).append(Viewer(row.name, bool(row.typed and row.typed > now() - TYPING)))
        return present


def add_note(database: Database, ticket: Ticket, author: str, kind: NoteKind, text: str = "") -> None:
    row = {"id": uuid.uuid4().hex, "subject": ticket.subject, "ticket": ticket.id, "time": now()}
    database.change(notes.insert().values(**row, author=author, kind=kind, text=text))


def notes_on(database: Database, ticket: Ticket) -> list[Entry]:
    rows = database.rows(sql.select(notes).filter_by(ticket=ticket.id).order_by(notes.c.time))
    return [Entry(kind=row.kind, text=row.text, author=row.author, time=row.time) for row in rows]


def checked_text(text: str, max_characters: int, what: str) -> str:
    if not 0 < len(text := mask_cards(storable(text).replace("\r\n", "\n").strip())) <= max_characters:
        raise InputError(f"Write a {what} of 1 to {max_characters:,} characters.")
    return text


def thread_of(services: Services, ticket: Ticket) -> list[Entry]:
    """Return the messages, with the notes and events between them."""
    messages = ticket.messages
    turn_ids = [message["turn"] for message in messages if "turn" in message]
    files, delivered = services.attachments.of_turns(turn_ids), _deliveries(services.database, ticket, turn_ids)
    thread, later = [], notes_on(services.database, ticket)
    for place, message in enumerate(messages):
        time = datetime.fromisoformat(message["time"]) if "time" in message else None
        while later and time and later[0].time and later[0].time < time:
            thread.append(later.pop(0))
        turn, author, is_customers = message.get("turn", ""), message.get("author"), message["role"] == "user"
        entry = Entry(
            kind="customer" if is_customers else "staff" if author else "bot",
            text=message["content"],
            author=author,
            time=time,
            place=place,
            turn=turn,
            files=files.get(turn, []) if is_customers else [],
            delivery=delivered.get(turn) if author else None,
        )
        thread.append(entry)
    return [*thread, *later]


def _deliveries(database: Database, ticket: Ticket, turn_ids: Sequence[str]) -> dict[str, Delivery]:
    mails = {
        row.id: row for row in database.rows(sql.select(deliveries).filter_by(ticket=ticket.id, receiver=CUSTOMER))
    }
    replies = sql.select(*turns.c["id", "number"]).where(turns.c.id.in_(turn_ids), turns.c.author.is_not(None))
    states: dict[str, Delivery] = {}
    for turn_id, number in database.rows(replies):
        mail = mails.get(turn_id)
        by_mail: Delivery = (
            "unseen" if not mail else "refused" if mail.is_refused else "mailing" if mail.due else "mailed"
        )
        states[turn_id] = "read" if number <= (ticket.seen or 0) else by_mail
    return states


def _id_of(ticket: Ticket, name: str) -> str:
    return hashlib.sha256(repr((ticket.id, name)).encode()).hexdigest()
