"""Change one customer's data in step with their turns and tickets, and keep a session's turns in order."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass, replace
from typing import Any

import sqlalchemy as sql

from bot.answer import Fact
from bot.handoff.tickets import Tickets
from bot.memory.erasure import Erased, Eraser, personal_tables
from bot.memory.facts import Profiles
from bot.memory.retention import Retention
from bot.store import erasure_log, tables
from bot.store.concurrency import Background
from bot.store.erasure_log import Erasure
from bot.store.subjects import prefix_of_browsers
from knowledge.base.database import Database
from knowledge.base.text import fold

SESSION_WAIT_S = 120  # A stream that is left open and unread must not block its session for good.


@dataclass(frozen=True)
class Customers:
    database: Database
    profiles: Profiles
    eraser: Eraser
    retention: Retention
    tickets: Tickets
    background: Background

    def session_lock(self, subject: str, session: str) -> AbstractContextManager[bool]:
        """Make a session's turns run one after another, whichever replicas they reach. After a long wait, go ahead."""
        return self.database.lock(repr((subject, session)), SESSION_WAIT_S)

    def catch_up(self, subject: str) -> None:
        """Wait for the subject's background jobs, and now and then delete whatever has expired, anyone's."""
        self.background.wait(subject)
        self.retention.tidy()

    def remember(self, subject: str, concept: str, value: str, **options: Any) -> Fact:
        with self.database.write(about=subject):
            fact = self.profiles.set(subject, concept, value, **options)
            self.tickets.update_facts(subject, self.profiles.current(subject))
        return fact

    def forget(self, subject: str, concept: str | None = None) -> Erased:
        prefix = prefix_of_browsers(subject)
        erased = [self._forget(own, concept) for own in [subject, *(self._subjects(prefix) if prefix else ())]]
        return Erased(*map(sum, zip(*map(astuple, erased), strict=True)))

    def erase_again(self, erasures: Sequence[Erasure]) -> int:
        """Apply the erasures that this store has not had, as after a restore. Return how many there were."""
        known = {erasure.id for erasure in erasure_log.recorded(self.database)}
        subjects = {erasure_log.key_of(subject): subject for subject in self._subjects()}
        new = [erasure for erasure in dict.fromkeys(erasures) if erasure.id not in known]
        for erasure in new:
            with self.database.write():
                subject, ids = subjects.get(erasure.key), erasure.what.split(",")
                if subject and erasure.what in (erasure_log.ALL, erasure_log.STATED):
                    self.eraser.erase(subject, keep_host_facts=erasure.what == erasure_log.STATED)
                elif subject:
                    self.forget_facts(subject, [fact for fact in self.profiles.store.load(subject) if fact.id in ids])
                erasure_log.record(self.database, erasure)
        return len(new)

    def _subjects(self, prefix: str = "") -> list[str]:
        columns = [table.c.subject for table in [*personal_tables(), tables.facts]]
        query = sql.union(*(sql.select(column).where(column.startswith(prefix)) for column in columns))
        with self.database.no_timeout():
            return [subject for (subject,) in self.database.rows(query)]

    def _forget(self, subject: str, concept: str | None) -> Erased:
        self.catch_up(subject)
        if concept is None:
            return self.eraser.erase(subject)
        facts = [fact for fact in self.profiles.store.load(subject) if fold(fact.concept) == fold(concept)]
        self.forget_facts(subject, facts)
        return Erased(facts=len(facts))

    def forget_facts(self, subject: str, facts: Sequence[Fact]) -> None:
        with self.database.write(about=subject):
            self.eraser.erase_facts(subject, facts)
            self.tickets.update_facts(subject, [fact for fact in self.profiles.current(subject) if fact not in facts])

    def merge_session(self, visitor: str, user: str, session: str) -> None:
        """When a visitor signs in, give the user what they have said so far.

        The user's existing facts win, since anyone may have been at the keyboard before.
        """
        with self.database.write(about=visitor), self.database.write(about=user) as connection:
            connection.execute(tables.summaries.delete().filter_by(subject=visitor))
            for table in personal_tables():
                moved: dict[str, object] = {"subject": user} | ({"session": session} if "session" in table.c else {})
                moved |= {"version": table.c.version + 1} if table is tables.tickets else {}
                connection.execute(sql.update(table).filter_by(subject=visitor).values(moved))
            facts, known = self.profiles.store.load(visitor), {fact.concept for fact in self.profiles.current(user)}
            self.profiles.store.delete([fact.id for fact in facts])
            if new := [replace(fact, subject=user) for fact in facts if fact.concept not in known]:
                self.profiles.store.save(new)
