"""The stored calls of actions. A change of state succeeds in only one place, and so an action runs at most once.

proposed ─┬────────────────────────┬─ running ─┬─ done
          ├─ waiting ─┬─ approved ─┘           ├─ failed
          └─ dropped  ├─ rejected              └─ unknown
                      └─ dropped
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import sqlalchemy as sql

from bot.answer import ActionCall
from bot.handoff.tickets import Ticket
from bot.store.tables import action_calls as calls
from knowledge.base.database import Database, now
from knowledge.base.errors import NotFoundError
from knowledge.base.text import storable

MAX_RECALLED = 20  # Of a conversation's calls.
RECENT = timedelta(hours=1)
UNKNOWN_FOR = timedelta(days=1)  # A call whose outcome is unknown can't be proposed again for this long.


@dataclass(frozen=True)
class ActionCalls:
    database: Database

    def add(self, call: ActionCall) -> None:
        self.database.change(calls.insert().values(vars(call)))

    def get(self, call_id: str) -> ActionCall:
        if found := self.where(calls.c.id == storable(call_id)):
            return found[0]
        raise NotFoundError(f"There is no action {storable(call_id)}.")

    def move(self, call: ActionCall, **changes: Any) -> ActionCall | None:
        """Change the call, unless it has been changed since it was read or its time to confirm is over."""
        unchanged = calls.update().filter_by(id=call.id, state=call.state, delivery=call.delivery)
        in_time = unchanged.where(calls.c.due > now()) if call.state == "proposed" else unchanged
        return replace(call, **changes) if self.database.change(in_time.values(changes)) else None

    def of_conversation(self, subject: str, session: str | None) -> list[ActionCall]:
        """Without a session, the conversation is the caller's to keep, and is any recent one of that kind."""
        here = calls.c.session == session if session else ~calls.c.has_session & (calls.c.time > now() - RECENT)
        return self.where(calls.c.subject == subject, here)[-MAX_RECALLED:]

    def untold(self, subject: str) -> list[ActionCall]:
        """Return the calls whose outcome the customer has not seen, in whichever session."""
        return self.where(calls.c.subject == subject, calls.c.delivery.in_(["owed", "posted"]))

    def waiting(self) -> list[ActionCall]:
        return self.where(calls.c.state == "waiting")

    def of_ticket(self, ticket: Ticket) -> list[ActionCall]:
        """Return the confirmed calls of the ticket's conversation."""
        here = (calls.c.session == ticket.session) | (calls.c.ticket == ticket.id)
        return self.where(calls.c.subject == ticket.subject, here, calls.c.state.not_in(["proposed", "dropped"]))

    def mark_told(self, told: Sequence[ActionCall]) -> None:
        for call in told:
            same = calls.update().filter_by(id=call.id, state=call.state).where(calls.c.delivery.is_not(None))
            self.database.change(same.values(delivery="told", due=None))

    def mark_seen(self, subject: str, session: str) -> None:
        """The customer has been shown the session's transcript, with the outcomes that were posted to it."""
        self.mark_told(self.where(calls.c.subject == subject, calls.c.session == session, calls.c.delivery == "posted"))

    def withdraw(self, subject: str, session: str) -> None:
        """Drop what waits for staff, since the customer has cancelled their request."""
        waiting = calls.update().filter_by(subject=subject, session=session, state="waiting")
        self.database.change(waiting.values(state="dropped"))

    def twin_of(self, call: ActionCall) -> ActionCall | None:
        """Return an equal call that is under way, that may have gone through, or that has only just been made."""
        made = self.where(calls.c.subject == call.subject, calls.c.state.not_in(["proposed", "dropped"]))
        for other in reversed(made):
            is_open = other.state in ("waiting", "approved", "running")
            is_doubtful = other.state == "unknown" and other.time > now() - UNKNOWN_FOR
            is_here = other.session == call.session or not (other.has_session or call.has_session)
            is_repeat = other is made[-1] and is_here and other.time > now() - RECENT
            if (other.name, other.arguments) == (call.name, call.arguments) and (is_open or is_doubtful or is_repeat):
                return other
        return None

    def where(self, *conditions: sql.ColumnElement[bool]) -> list[ActionCall]:
        """Return the calls, the oldest first. One that was not confirmed in time counts as dropped."""
        rows = self.database.rows(sql.select(calls).where(*conditions).order_by(calls.c.time))
        found = (ActionCall(**row._mapping) for row in rows)
        return [replace(call, state="dropped") if _has_lapsed(call) else call for call in found]


def _has_lapsed(call: ActionCall) -> bool:
    return call.state == "proposed" and not (call.due and call.due > now())
