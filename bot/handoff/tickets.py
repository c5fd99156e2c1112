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
from bot.concepts import CONTACTS
from bot.language.contacts import EMAIL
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
ERASED = "erased:"  # The subject of a ticket whose customer has been erased.
MAX_TRANSCRIPT_MESSAGES = 400
STAMP = ("time", "turn")
SEEING_S = 10  # a reply that no widget has shown by then is mailed
GATHERING_S = 120  # A customer's messages within this time are gathered into one mail to staff.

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
    problem: str | None = None  # in the customer's words, or as the bot has summed it up
    holder: str | None = None  # who has the conversation, if the bot doesn't
    waiting: datetime | None = field(default_factory=now)  # since when a person owes the customer a reply
    seen: int | None = None  # the number of the last turn that a widget has shown
    version: int = 0  # grows with each change
    assignee: str | None = None  # whose job it is
    # The `time` and the `turn` of each of the transcript's last messages. Receivers get the transcript without them.
    stamps: list[dict[str, str]] | None = None

    @property
    def messages(self) -> list[dict[str, str]]:
        """The transcript, with the stamps that are known."""
        stamps = [*[{}] * len(self.transcript), *(self.stamps or [])][len(self.stamps or []) :]
        return [message | stamp for message, stamp in zip(self.transcript, stamps, strict=True)]

    @property
    def has_had_reply(self) -> bool:
        return any("author" in message for message in self.transcript)

    @property
    def state(self) -> TicketStatus:
        return "closed" if self.closed else "with_person" if self.holder else "waiting" if self.waiting else "with_bot"

    def as_dict(self) -> dict[str, Any]:
        """Return the ticket as a receiver gets it."""
        names = ("id", "session", "contact", "transcript", "facts", "problem", "state", "holder", "assignee", "version")
        return {name: getattr(self, name) for name in names} | {
            "user": user_of(self.subject),
            "time": self.time.isoformat(),
        }

    def with_facts(self, facts: Sequence[Fact]) -> Self:
        """Return the ticket with the customer's current facts. If its contact was a fact, it changes with them."""
        was_a_fact = any(fact["value"] == self.contact for fact in self.facts)
        contacts = [fact.value for fact in facts if fact.concept in CONTACTS]
        stands = self.contact in contacts or (self.contact and not was_a_fact)
        listed = [{"concept": fact.concept, "value": fact.value} for fact in facts]
        return replace(self, facts=listed, contact=self.contact if stands else next(reversed(contacts), None))

    def with_problem(self, note: str) -> Self:
        """Return the ticket with one more thing for staff to do."""
        return replace(self, problem="\n".join(filter(None, [self.problem, note])), waiting=self.waiting or now())

    def with_messages(self, *messages: dict[str, str]) -> Self:
        said = [*self.messages, *(message for message in messages if message["content"])][-MAX_TRANSCRIPT_MESSAGES:]
        return replace(
            self,
            transcript=[{key: value for key, value in message.items() if key not in STAMP} for message in said],
            stamps=[{key: message[key] for key in STAMP if message.get(key)} for message in said],
        )


@dataclass(frozen=True)
class Tickets:
    """The stored tickets. A change and the deliveries that announce it are committed together."""

    database: Database
    receivers: Sequence[str]
    counters: Counters
    max_per_hour: int
    redis: Redis

    def get(self, ticket_id: str) -> Ticket:
        if ticket := self.find(ticket_id):
            return ticket
        raise NotFoundError(f"There is no ticket {storable(ticket_id)}.")

    def find(self, ticket_id: str) -> Ticket | None:
        return next(iter(self._where(tickets.c.id == storable(ticket_id))), None)

    def latest(self, subject: str, session: str | None, named: Sequence[str] = ()) -> Ticket | None:
        """Return the open ticket, or else the last closed one. With no `session`, look in all of the subject's.

        A caller that sends its own history has no stored session, and its anonymous visitor no lasting subject.
        Their ticket is found by the `named` ids in that history, which nobody can guess.
        """
        is_theirs = tickets.c.subject == subject
        here = is_theirs if session is None else is_theirs & (tickets.c.session == session)
        if named:
            here |= (is_theirs if user_of(subject) else tickets.c.subject.startswith("visitor:")) & tickets.c.id.in_(
                named
            )
        return max(
            self._where(here), key=lambda ticket: (not ticket.closed, bool(ticket.holder), ticket.time), default=None
        )

    def versions(self, ids: Sequence[str]) -> dict[str, int]:
        query = sql.select(tickets.c.id, tickets.c.version)
        return dict(
            row for batch in batches(ids, 5000) for row in self.database.rows(query.where(tickets.c.id.in_(batch)))
        )

    def open(self, ticket: Ticket, client: str | None = None) -> Ticket:
        """The ticket counts against the `client`'s limit, if one is named."""
        with self.database.write(about=ticket.subject) as connection:
            if client:
                self.counters.limit("tickets", client, self.max_per_hour, "hour")
            connection.execute(tickets.insert(), vars(ticket))
            for receiver in {*self.receivers} - {CUSTOMER}:
                self._announce(ticket, "ticket.opened", receiver)
        return ticket

    def change(self, known: Ticket, edit: Callable[[Ticket], Ticket], *, quietly: bool = False) -> Ticket:
        """Apply `edit` to the ticket as it is stored now, since staff and the customer may change it concurrently."""
        with self.database.write(about=known.subject) as connection:
            before = self.get(known.id)
            if before.subject == ERASED:  # Nothing may be added to it, since no later erasure would find it.
                raise NotFoundError(f"The customer of ticket {before.id} has been erased.")
            if (ticket := edit(before)) == before:
                return before
            ticket = replace(ticket, version=before.version + 1)
            connection.execute(tickets.update().filter_by(id=ticket.id).values(vars(ticket)))
            self.database.after_commit(self.redis.announce)
            if not quietly:
                self._tell(before, ticket)
        return ticket

    def update_facts(self, subject: str, facts: Sequence[Fact]) -> None:
        """Bring the facts on the subject's open tickets up to date."""
        for ticket in self._where(tickets.c.subject == subject, tickets.c.closed.is_(None)):
            self.change(ticket, lambda current: current.with_facts(facts))

    def close_and_empty(self, subject: str) -> int:
        """Before an erasure, tell the receivers that the subject's open tickets are closed. Return how many there were.

        Each ticket stays in the table with no customer or content, so that its closing can still be delivered.
        """
        blank: dict[str, Any] = {"subject": ERASED, "session": "", "contact": None, "problem": None}
        open_tickets = self._where(tickets.c.subject == subject, tickets.c.closed.is_(None)) if self.receivers else []
        for ticket in open_tickets:
            self.database.change(deliveries.delete().filter_by(ticket=ticket.id))
            self.change(ticket, lambda current: replace(closed(current), transcript=[], stamps=None, facts=[], **blank))
        return len(open_tickets)

    def join(self, anonymous: Ticket | None, subject: str, session: str) -> None:
        """Merge the ticket that a user opened while signed out into their open ticket, since a session has only one."""
        if anonymous and not anonymous.closed and (existing := self.latest(subject, session)) and not existing.closed:
            self.change(
                existing,
                lambda current: replace(current.with_messages(*anonymous.messages), waiting=current.waiting or now()),
            )
            self.change(anonymous, closed)

    def mark_seen(self, ticket: Ticket, number: int) -> None:
        self.database.change(tickets.update().filter_by(id=ticket.id).values(seen=number))

    def mail_unless_seen(self, ticket: Ticket, turn_id: str) -> None:
        """Queue a mail of a staff reply to the customer. The delivery's id is that of the reply's turn."""
        if CUSTOMER in self.receivers and EMAIL.fullmatch(ticket.contact or ""):
            self._announce(ticket, "ticket.replied", CUSTOMER, 0 if ticket.seen is None else SEEING_S, turn_id)

    def mail_again(self, ticket: Ticket, turn_id: str) -> None:
        self.database.change(deliveries.delete().filter_by(id=turn_id, ticket=ticket.id, receiver=CUSTOMER))
        self._announce(ticket, "ticket.replied", CUSTOMER, 0, turn_id)

    def back_to_staff(self, ticket: Ticket) -> None:
        """Put the ticket in the queue again, and reopen it unless its conversation has a newer one."""
        with self.database.write(about=ticket.subject):
            if (latest := self.latest(ticket.subject, ticket.session)) and latest.id == ticket.id:
                self.change(ticket, lambda own: replace(own, closed=None, waiting=own.waiting or now()))

    def _tell(self, before: Ticket, ticket: Ticket) -> None:
        """A webhook hears of every change. A mailbox hears of what staff must act on, and not of each message."""
        event = "ticket.closed" if ticket.closed and not before.closed else "ticket.updated"
        if WEBHOOK in self.receivers:
            self._announce(ticket, event, WEBHOOK)
        is_news = (ticket.contact, ticket.problem) != (before.contact, before.problem) or ticket.closed != before.closed
        has_written = ticket.waiting and ticket.transcript != before.transcript
        if MAILBOX in self.receivers and (is_news or has_written):
            self._announce(ticket, event, MAILBOX, 0 if is_news else GATHERING_S)

    def _announce(self, ticket: Ticket, event: str, receiver: str, seconds: int = 0, delivery_id: str = "") -> None:
        """Queue a delivery. An unsent delivery is reused, since it carries the ticket as it is when it is sent."""
        same = {"ticket": ticket.id, "event": event, "receiver": receiver, "attempts": 0}
        due = now() + timedelta(seconds=seconds)
        sooner = {"time": now()} if seconds else {"due": due}
        if delivery_id or not self.database.change(deliveries.update().filter_by(**same).values(sooner)):
            row = same | {"id": delivery_id or uuid.uuid4().hex, "subject": ticket.subject, "time": now(), "due": due}
            self.database.change(deliveries.insert().values(row))

    def _where(self, *conditions: sql.ColumnElement[bool]) -> list[Ticket]:
        return [Ticket(**row._mapping) for row in self.database.rows(sql.select(tickets).where(*conditions))]


def closed(ticket: Ticket) -> Ticket:
    return replace(ticket, closed=ticket.closed or now(), holder=None, waiting=None)
