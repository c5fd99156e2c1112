"""Delete what is older than `retention_days`, except what belongs to a ticket that is still kept."""

import time
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sql

from bot.handoff.tickets import Ticket, Tickets
from bot.memory.erasure import personal_tables
from bot.memory.facts import FactStore
from bot.settings import Settings
from bot.store import scratch
from bot.store.counters import Counters
from bot.store.tables import attachments, summaries, tickets, turns
from knowledge.base.database import Database, now
from knowledge.catalogue import batches

INTERVAL = timedelta(hours=1)
LEAD_IN = timedelta(days=1)  # What was said this long before a ticket was opened is part of it.


@dataclass
class Retention:
    database: Database
    facts: FactStore
    tickets: Tickets
    counters: Counters
    settings: Settings
    _due: float = 0

    def tidy(self) -> None:
        """Delete what has expired. Most calls return at once, since this is done only once in an interval."""
        if time.monotonic() < self._due:
            return
        period = timedelta(days=self.settings.retention_days or 1)
        self._due = time.monotonic() + min(INTERVAL, period / 10).total_seconds()
        self.counters.sweep()
        scratch.sweep(self.settings.home)
        if self.settings.retention_days:
            self._expire(now() - period, min(LEAD_IN, period / 10))

    def _expire(self, before: datetime, lead_in: timedelta) -> None:
        self.facts.expire(before)
        with self.database.no_timeout():
            self.database.change(tickets.delete().where(tickets.c.closed < before))
            self._expire_turns(before, lead_in)
            others = [table for table in personal_tables() if table not in (tickets, turns) and "time" in table.c]
            for table in others:
                expired = table.delete().where(table.c.time < before, table.c.subject.is_not(None))
                if "ticket" in table.c:
                    expired = expired.where(~sql.exists().where(tickets.c.id == table.c.ticket))
                if table is attachments:
                    expired = expired.where(~sql.exists().where(turns.c.id == attachments.c.turn))
                self.database.change(expired)
        self.database.scrub()

    def _expire_turns(self, before: datetime, lead_in: timedelta) -> None:
        is_ticketed = (tickets.c.subject == turns.c.subject) & (tickets.c.session == turns.c.session)
        self._delete_turns((turns.c.time < before) & ~sql.exists().where(is_ticketed))
        # A ticket has a copy of the turns before it, and those from long before expire there too.
        old = sql.select(turns.c.number, turns.c.time, tickets.c.id, tickets.c.time.label("opened"))
        rows = self.database.rows(old.where(is_ticketed, turns.c.time < before))
        kept = {row.number for row in rows if row.time >= row.opened - lead_in}
        for ticket_id in {row.id for row in rows if row.time < row.opened - lead_in}:
            if ticket := self.tickets.find(ticket_id):
                trim = partial(_without_messages, min(before, ticket.time - lead_in))
                self.tickets.change(ticket, trim, quietly=True)
        for numbers in batches(sorted({row.number for row in rows} - kept), 500):
            self._delete_turns(turns.c.number.in_(numbers))

    def _delete_turns(self, condition: sql.ColumnElement[bool]) -> None:
        """A summary holds the words of its session's oldest turns, so it goes when they do."""
        sessions = sql.select(turns.c.subject, turns.c.session).where(condition)
        with self.database.write() as connection:
            connection.execute(summaries.delete().where(sql.tuple_(*summaries.c["subject", "session"]).in_(sessions)))
            connection.execute(turns.delete().where(condition))


def _without_messages(before: datetime, ticket: Ticket) -> Ticket:
    kept = [own for own in ticket.messages if "time" not in own or datetime.fromisoformat(own["time"]) >= before]
    return replace(ticket, transcript=[], stamps=None).with_messages(*kept)
