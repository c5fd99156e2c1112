"""Forget a fact or a whole customer, export what is held about one, and expire what is old."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sql

from bot import tables
from bot.memory.facts import Fact, FactStore
from knowledge.base.database import Database

FORGOTTEN = "[forgotten]"


@dataclass(frozen=True)
class Erased:
    """How many of each thing went."""

    facts: int = 0
    turns: int = 0
    summaries: int = 0
    members: int = 0


def _personal_tables() -> list[sql.Table]:
    """Any table with a subject, so that a new one can't be overlooked. Facts go through their store."""
    found = [table for table in reversed(tables.metadata.sorted_tables) if "subject" in table.c]
    return [table for table in found if table is not tables.facts]


def redacted(text: str, values: Collection[str]) -> str:
    for value in sorted(values, key=len, reverse=True):
        text = re.sub(
            rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])", FORGOTTEN, text, flags=re.IGNORECASE
        )
    return text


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
        return Erased(len(facts), **counts)

    def erase_facts(self, subject: str, facts: Sequence[Fact], values: Collection[str]) -> None:
        """`values` leave the transcripts too, or the next prompt's history would bring them back."""
        ids = {fact.id for fact in facts}
        self.store.delete(ids)
        turns, summaries = tables.turns, tables.summaries
        with self.database.write() as connection:
            for row in (
                connection.execute(sql.select(turns).where(turns.c.subject == subject)).mappings().all()
            ):
                clean: dict[str, Any] = {
                    name: row[name] and redacted(row[name], values) for name in ("message", "reply", "query")
                }
                clean["record"] = row["record"] | {
                    "facts": [used for used in row["record"]["facts"] if used["id"] not in ids]
                }
                if any(clean[name] != row[name] for name in clean):
                    connection.execute(turns.update().where(turns.c.id == row["id"]).values(clean))
            # A summary may put it in other words. It is written again from the cleaned turns.
            connection.execute(summaries.delete().where(summaries.c.subject == subject))
        if shared := [
            fact for fact in self.store.load(subject) if redacted(fact.quote, values) != fact.quote
        ]:
            self.store.save([Fact(**vars(fact) | {"quote": redacted(fact.quote, values)}) for fact in shared])
        self.database.scrub()

    def expire(self, before: datetime) -> None:
        self.store.expire(before)
        with self.database.write() as connection:
            # A summary holds the words of its session's oldest turns, so it goes when they do.
            sessions = sql.select(tables.turns.c.subject, tables.turns.c.session).where(
                tables.turns.c.time < before
            )
            summaries = tables.summaries
            connection.execute(
                summaries.delete().where(sql.tuple_(summaries.c.subject, summaries.c.session).in_(sessions))
            )
            for table in _personal_tables():
                if "time" in table.c:
                    connection.execute(table.delete().where(table.c.time < before))
        self.database.scrub()

    def export(self, subject: str) -> dict[str, list[dict[str, Any]]]:
        held = {"facts": [vars(fact) for fact in self.store.load(subject)]}
        with self.database.read() as connection:
            for table in _personal_tables():
                query = sql.select(table).where(table.c.subject == subject).order_by(*table.primary_key)
                held[table.name] = [dict(row) for row in connection.execute(query).mappings()]
        return {
            name: [
                {
                    key: value.isoformat() if isinstance(value, datetime) else value
                    for key, value in row.items()
                }
                for row in rows
            ]
            for name, rows in held.items()
        }
