"""Tickets: a conversation handed over to a person."""

import re
import secrets
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sql

from bot.store.counters import Counters
from bot.store.subjects import user_of
from bot.store.tables import deliveries, tickets
from knowledge.base.database import Database, now
from knowledge.base.errors import NotFoundError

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
    transcript: list[dict[str, str]]  # messages, each with a role and a content
    facts: list[dict[str, str]]  # each with a concept and a value
    closed: datetime | None = None

    def as_dict(self) -> dict[str, Any]:
        """As a receiver gets it."""
        fields = {name: getattr(self, name) for name in ("id", "session", "contact", "transcript", "facts")}
        return fields | {"user": user_of(self.subject), "time": self.time.isoformat()}


@dataclass(frozen=True)
class Tickets:
    database: Database
    receivers: Sequence[str]
    counters: Counters
    most_per_hour: int

    def get(self, ticket_id: str) -> Ticket:
        if found := self._where(tickets.c.id == ticket_id):
            return found[0]
        raise NotFoundError(f"There is no ticket {ticket_id}.")

    def open_in(self, subject: str, session: str, named: Sequence[str] = ()) -> Ticket | None:
        """A caller's history has no session, and a visitor's no subject. It has `named` ids, which nobody can guess."""
        own = tickets.c.subject == subject
        may_be_own = own if user_of(subject) else tickets.c.subject.startswith("visitor:")
        in_conversation = (own & (tickets.c.session == session)) | (may_be_own & tickets.c.id.in_(named))
        return next(iter(self._where(in_conversation, tickets.c.closed.is_(None))), None)

    def save(self, ticket: Ticket, earlier: Ticket | None, client: str) -> Ticket:
        """In one commit with the deliveries that will tell of it, so that neither is without the other."""
        if earlier:
            ticket = replace(earlier, contact=ticket.contact, transcript=ticket.transcript, facts=ticket.facts)
        common = {"subject": ticket.subject, "time": now(), "ticket": ticket.id, "attempts": 0, "due": now()}
        with self.database.write() as connection:
            connection.execute(tickets.delete().where(tickets.c.id == ticket.id))
            connection.execute(tickets.insert(), vars(ticket))
            if not earlier or ticket.contact != earlier.contact:
                self.counters.limit("tickets", client, self.most_per_hour, "hour")
                for receiver in self.receivers:
                    event = "ticket.updated" if earlier else "ticket.opened"
                    row = common | {"id": uuid.uuid4().hex, "event": event, "receiver": receiver}
                    connection.execute(deliveries.insert(), row)
        return ticket

    def close(self, ticket_id: str) -> Ticket:
        ticket = replace(self.get(ticket_id), closed=now())
        self.database.change(tickets.update().where(tickets.c.id == ticket_id).values(closed=ticket.closed))
        return ticket

    def _where(self, *conditions: sql.ColumnElement[bool]) -> list[Ticket]:
        return [Ticket(**row._mapping) for row in self.database.rows(sql.select(tickets).where(*conditions))]
