"""Forget a fact or a whole customer, export what is held about one, and expire what is old."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar, cast

import sqlalchemy as sql

from bot import tables
from bot.memory.facts import Fact, FactStore
from knowledge.base.database import Database

FORGOTTEN = "[forgotten]"
_NOT_THEIR_WORDS = frozenset({"id", "role", "kind", "path", "concept", "noted", "lessons"})
# Where a forgotten value may stand. What is derived from it in other words is dropped instead.
_QUOTING = {
    tables.turns: ("message", "reply", "query", "comment", "record"),
    tables.tickets: ("contact", "transcript", "facts"),
    tables.lessons: ("question", "went_wrong", "text"),
    tables.misses: ("question", "rejected"),
}

T = TypeVar("T")


@dataclass(frozen=True)
class Erased:
    """How many of each thing went."""

    facts: int = 0
    turns: int = 0
    summaries: int = 0
    tickets: int = 0
    derived: int = 0  # cached answers, draft lessons, memberships and the support desk's records


def _personal_tables() -> list[sql.Table]:
    """Any table with a subject, so that a new one can't be overlooked. Facts go through their store."""
    found = [table for table in reversed(tables.metadata.sorted_tables) if "subject" in table.c]
    return [table for table in found if table is not tables.facts]


def redacted(content: T, values: Collection[str]) -> T:
    """A text, or anything that JSON can hold, with each of the values blotted out."""
    clean: Any = content
    if isinstance(content, dict):
        clean = {key: part if key in _NOT_THEIR_WORDS else redacted(part, values) for key, part in content.items()}
    elif isinstance(content, list):
        clean = [redacted(part, values) for part in content]
    elif isinstance(content, str):
        for value in sorted(values, key=len, reverse=True):
            clean = re.sub(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])", FORGOTTEN, clean, flags=re.IGNORECASE)
    return cast(T, clean)


@dataclass(frozen=True)
class Eraser:
    database: Database
    store: FactStore

    def erase(self, subject: str, keep_hosts: bool = False) -> Erased:
        """With `keep_hosts`, what the host set stays: a customer can't undo it by asking to be forgotten."""
        facts = [fact.id for fact in self.store.load(subject) if not (keep_hosts and fact.by_host)]
        self.store.delete(facts)
        with self.database.write() as connection:
            counts = {
                table.name: connection.execute(table.delete().where(table.c.subject == subject)).rowcount
                for table in _personal_tables()
                if not (keep_hosts and table is tables.members)
            }
        self.database.scrub()
        named = {name: counts.pop(name) for name in ("turns", "summaries", "tickets")}
        return Erased(len(facts), **named, derived=sum(counts.values()))

    def erase_facts(self, subject: str, facts: Sequence[Fact], values: Collection[str]) -> None:
        """`values` leave the transcripts too, or the next prompt's history would bring them back."""
        self.store.delete([fact.id for fact in facts])
        with self.database.write() as connection:
            for table, columns in _QUOTING.items():
                (key,) = table.primary_key
                for row in connection.execute(sql.select(table).where(table.c.subject == subject)).mappings().all():
                    held = {name: row[name] for name in columns}
                    if (clean := redacted(held, values)) != held:
                        clean |= {"gap": None, "vector": None} if table is tables.misses else {}
                        connection.execute(table.update().where(key == row[key]).values(clean))
            for table in (tables.summaries, tables.cached_answers):
                connection.execute(table.delete().where(table.c.subject == subject))
        if shared := [fact for fact in self.store.load(subject) if redacted(fact.quote, values) != fact.quote]:
            self.store.save([replace(fact, quote=redacted(fact.quote, values)) for fact in shared])
        self.database.scrub()

    def expire(self, before: datetime) -> None:
        self.store.expire(before)
        with self.database.write() as connection:
            # A summary holds the words of its session's oldest turns, so it goes when they do.
            sessions = sql.select(tables.turns.c.subject, tables.turns.c.session).where(tables.turns.c.time < before)
            summaries = tables.summaries
            connection.execute(
                summaries.delete().where(sql.tuple_(summaries.c.subject, summaries.c.session).in_(sessions))
            )
            for table in _personal_tables():
                if "time" in table.c:
                    connection.execute(table.delete().where(table.c.time < before, table.c.subject.is_not(None)))
        self.database.scrub()

    def export(self, subject: str) -> dict[str, list[dict[str, Any]]]:
        held = {"facts": [vars(fact) for fact in self.store.load(subject)]}
        with self.database.read() as connection:
            for table in _personal_tables():
                columns = [column for column in table.c if column.name != "vector"]
                query = sql.select(*columns).where(table.c.subject == subject).order_by(*table.primary_key)
                held[table.name] = [dict(row) for row in connection.execute(query).mappings()]
        return {
            name: [
                {key: value.isoformat() if isinstance(value, datetime) else value for key, value in row.items()}
                for row in rows
            ]
            for name, rows in held.items()
        }
