"""The stored tickets."""

import secrets
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sql

from bot.memory.subjects import user_of
from bot.tables import deliveries, tickets
from knowledge.base.database import Database, now
from knowledge.base.errors import NotFoundError

_READABLE = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # a customer may have to read an id out


@dataclass(frozen=True, kw_only=True)
class Ticket:
    id: str
    subject: str
    session: str
    time: datetime
    contact: str | None
    transcript: list[dict[str, str]]  # messages, each with a role and a content
    facts: list[dict[str, str]]  # each with a concept and a value
    closed: datetime | None = None

    def as_dict(self) -> dict[str, Any]:
        """As a receiver gets it."""
        fields = {name: getattr(self, name) for name in ("id", "session", "contact", "transcript", "facts")}
        return fields | {"user": user_of(self.subject), "time": self.time.isoformat()}


def new_ticket_id() -> str:
    return "-".join("".join(secrets.choice(_READABLE) for _ in range(5)) for _ in range(2))


@dataclass(frozen=True)
class Tickets:
    database: Database
    receivers: Sequence[str]

    def get(self, ticket_id: str) -> Ticket:
        if found := self._where(tickets.c.id == ticket_id):
            return found[0]
        raise NotFoundError(f"There is no ticket {ticket_id}.")

    def open_in(self, subject: str, session: str) -> Ticket | None:
        found = self._where(tickets.c.subject == subject, tickets.c.session == session, tickets.c.closed.is_(None))
        return found[0] if found else None

    def save(self, ticket: Ticket, event: str | None) -> None:
        """In one commit with the deliveries that will tell of `event`, so that neither is without the other."""
        common = {"subject": ticket.subject, "time": now(), "ticket": ticket.id, "attempts": 0, "due": now()}
        with self.database.write() as connection:
            connection.execute(tickets.delete().where(tickets.c.id == ticket.id))
            connection.execute(tickets.insert(), vars(ticket))
            for receiver in self.receivers if event else ():
                row = common | {"id": uuid.uuid4().hex, "event": event, "receiver": receiver}
                connection.execute(deliveries.insert(), row)

    def close(self, ticket_id: str) -> Ticket:
        ticket = replace(self.get(ticket_id), closed=now())
        self.database.change(tickets.update().where(tickets.c.id == ticket_id).values(closed=ticket.closed))
        return ticket

    def _where(self, *conditions: sql.ColumnElement[bool]) -> list[Ticket]:
        return [Ticket(**row._mapping) for row in self.database.rows(sql.select(tickets).where(*conditions))]
