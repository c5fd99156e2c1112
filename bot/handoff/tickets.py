"""Tickets: a conversation handed over to a person."""

import re
import secrets
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Literal, Self

import sqlalchemy as sql

from bot.answer import Fact
from bot.language.masking import EMAIL
from bot.language.values import CONTACTS
from bot.store.counters import Counters
from bot.store.redis import Redis
from bot.store.subjects import user_of
from bot.store.tables import deliveries, tickets
from knowledge.base.database import Database, now
from knowledge.base.errors import NotFoundError
from knowledge.base.text import storable
from knowledge.catalogue import batches

TicketStatus = Literal["waiting", "with_person", "with_bot", "closed"]

WEBHOOK, MAILBOX, CUSTOMER = "webhook", "email", "customer"  # the receivers
LONGEST_TRANSCRIPT = 400  # messages
SEEING_S = 10  # a reply that no widget has shown by then is mailed
GATHERING_S = 120  # for which a customer's messages are gathered into one mail to staff

_READABLE = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # a customer may have to read an id out
TICKET_ID = re.compile(rf"\b[{_READABLE}]{{5}}-[{_READABLE}]{{5}}\b")


def _new_id() -> str:
    return "-".join("".join(secrets.choice(_READABLE) for _ in range(5)) for _ in range(2))


@dataclass(frozen=True, kw_only=True)
class Ticket:
    id: str = field(default_factory=_new_id)
    subject: str
    session: str
    time: datetime = field(default_factory=now)
    contact: str | None
    transcript: list[dict[str, str]]  # messages, each with a role and a content, and a staff member's with an author
    facts: list[dict[str, str]]  # each with a concept and a value
    closed: datetime | None = None
    problem: str | None = None  # in the customer's words
    holder: str | None = None  # who has the conversation, if the bot doesn't
    waiting: datetime | None = field(default_factory=now)  # since when a person owes the customer a reply
    seen: int | None = None  # the number of the last turn that a widget has shown
    version: int = 0  # grows with each change

    @property
    def state(self) -> TicketStatus:
        return "closed" if self.closed else "with_person" if self.holder else "waiting" if self.waiting else "with_bot"

    def as_dict(self) -> dict[str, Any]:
        """As a receiver gets it."""
        names = ("id", "session", "contact", "transcript", "facts", "problem", "state", "holder", "version")
        return {name: getattr(self, name) for name in names} | {
            "user": user_of(self.subject),
            "time": self.time.isoformat(),
        }

    def knowing(self, facts: Sequence[Fact]) -> Self:
        """With the customer's facts as they are now. A contact that was one of them follows them."""
        was_a_fact = any(fact["value"] == self.contact for fact in self.facts)
        contacts = [fact.value for fact in facts if fact.concept in CONTACTS]
        stands = self.contact in contacts or (self.contact and not was_a_fact)
        listed = [{"concept": fact.concept, "value": fact.value} for fact in facts]
        return replace(self, facts=listed, contact=self.contact if stands else next(reversed(contacts), None))

    def after(self, *messages: dict[str, str]) -> Self:
        said = [*self.transcript, *(message for message in messages if message["content"])]
        return replace(self, transcript=said[-LONGEST_TRANSCRIPT:])


@dataclass(frozen=True)
class Tickets:
    """Each change is one commit with the deliveries that will tell of it, so that neither is without the other."""

    database: Database
    receivers: Sequence[str]
    counters: Counters
    most_per_hour: int
    redis: Redis

    def get(self, ticket_id: str) -> Ticket:
        if found := self._where(tickets.c.id == storable(ticket_id)):
            return found[0]
        raise NotFoundError(f"There is no ticket {storable(ticket_id)}.")

    def latest(self, subject: str, session: str | None, named: Sequence[str] = ()) -> Ticket | None:
        """The open one, or else the last that was closed. With no `session`, in any of the subject's.

        A caller's history has no session, and a visitor's no subject. It has `named` ids, which nobody can guess.
        """
        own = tickets.c.subject == subject
        here = own if session is None else own & (tickets.c.session == session)
        if named:
            here |= (own if user_of(subject) else tickets.c.subject.startswith("visitor:")) & tickets.c.id.in_(named)
        return max(self._where(here), key=lambda one: (not one.closed, bool(one.holder), one.time), default=None)

    def versions(self, ids: Sequence[str]) -> dict[str, int]:
        query = sql.select(tickets.c.id, tickets.c.version)
        return dict(
            row for some in batches(ids, 5000) for row in self.database.rows(query.where(tickets.c.id.in_(some)))
        )

    def open(self, ticket: Ticket, client: str) -> Ticket:
        with self.database.write(about=ticket.subject) as connection:
            self.counters.limit("tickets", client, self.most_per_hour, "hour")
            connection.execute(tickets.insert(), vars(ticket))
            for receiver in {*self.receivers} - {CUSTOMER}:
                self._announce(ticket, "ticket.opened", receiver)
        return ticket

    def change(self, known: Ticket, edit: Callable[[Ticket], Ticket], *, quietly: bool = False) -> Ticket:
        """`edit` gets the ticket as it is by then, since staff and customer act at once."""
        with self.database.write(about=known.subject) as connection:
            before = self.get(known.id)
            if (ticket := edit(before)) == before:
                return before
            ticket = replace(ticket, version=before.version + 1)
            connection.execute(tickets.update().filter_by(id=ticket.id).values(vars(ticket)))
            self.database.after_commit(self.redis.announce)
            if not quietly:
                self._tell(before, ticket)
        return ticket

    def follow(self, subject: str, facts: Sequence[Fact]) -> None:
        """Bring the facts on the subject's open tickets up to date."""
        for ticket in self._where(tickets.c.subject == subject, tickets.c.closed.is_(None)):
            self.change(ticket, lambda held: held.knowing(facts))

    def join(self, visitors: Ticket | None, subject: str, session: str) -> None:
        """A conversation has one open ticket, so one that a user opened while signed out goes into their own."""
        if visitors and not visitors.closed and (own := self.latest(subject, session)) and not own.closed:
            self.change(own, lambda held: replace(held.after(*visitors.transcript), waiting=held.waiting or now()))
            self.change(visitors, closed)

    def mark_seen(self, ticket: Ticket, number: int) -> None:
        self.database.change(tickets.update().filter_by(id=ticket.id).values(seen=number))

    def mail_unless_seen(self, ticket: Ticket, turn_id: str) -> None:
        """The delivery takes the id of the reply that it carries."""
        if CUSTOMER in self.receivers and EMAIL.fullmatch(ticket.contact or ""):
            self._announce(ticket, "ticket.replied", CUSTOMER, 0 if ticket.seen is None else SEEING_S, turn_id)

    def _tell(self, before: Ticket, ticket: Ticket) -> None:
        """A webhook hears of every change. A mailbox hears of what staff must act on, and not of each message."""
        event = "ticket.closed" if ticket.closed and not before.closed else "ticket.updated"
        if WEBHOOK in self.receivers:
            self._announce(ticket, event, WEBHOOK)
        is_news = (ticket.contact, ticket.problem) != (before.contact, before.problem) or event == "ticket.closed"
        has_written = ticket.waiting and ticket.transcript != before.transcript
        if MAILBOX in self.receivers and (is_news or has_written):
            self._announce(ticket, event, MAILBOX, 0 if is_news else GATHERING_S)

    def _announce(self, ticket: Ticket, event: str, receiver: str, seconds: int = 0, own_id: str = "") -> None:
        """A delivery carries the ticket as it is when it is sent, so one that is still unsent serves again."""
        same, due = (
            {"ticket": ticket.id, "event": event, "receiver": receiver, "attempts": 0},
            now() + timedelta(seconds=seconds),
        )
        sooner = {"time": now()} if seconds else {"due": due}
        if own_id or not self.database.change(deliveries.update().filter_by(**same).values(sooner)):
            row = same | {"id": own_id or uuid.uuid4().hex, "subject": ticket.subject, "time": now(), "due": due}
            self.database.change(deliveries.insert().values(row))

    def _where(self, *conditions: sql.ColumnElement[bool]) -> list[Ticket]:
        return [Ticket(**row._mapping) for row in self.database.rows(sql.select(tickets).where(*conditions))]


def closed(ticket: Ticket) -> Ticket:
    return replace(ticket, closed=ticket.closed or now(), holder=None, waiting=None)
