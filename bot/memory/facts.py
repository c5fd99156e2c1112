"""A fact, and the places where facts can be kept."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Protocol

import sqlalchemy as sql

from bot import tables
from knowledge.base.database import Database, now
from knowledge.catalogue import batches


@dataclass(frozen=True, kw_only=True)
class Fact:
    concept: str
    value: str
    quote: str  # the customer's own words; empty if the host set it
    subject: str
    scope: str
    time: datetime = field(default_factory=now)
    by_host: bool = False
    ended: datetime | None = None  # when it was replaced or stopped being true
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


class FactStore(Protocol):
    def load(self, subject: str) -> list[Fact]:
        """Every fact of the subject, the ended ones too."""

    def save(self, facts: Sequence[Fact]) -> None:
        """Store all of them or none, each in place of any with its id."""

    def delete(self, ids: Collection[str]) -> None: ...

    def expire(self, before: datetime) -> None:
        """Delete what customers stated before that time."""


class NoFactStore:
    def load(self, subject: str) -> list[Fact]:
        return []

    def save(self, facts: Sequence[Fact]) -> None:
        pass

    def delete(self, ids: Collection[str]) -> None:
        pass

    def expire(self, before: datetime) -> None:
        pass


class SqlFactStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def load(self, subject: str) -> list[Fact]:
        with self._database.read() as connection:
            rows = connection.execute(sql.select(tables.facts).where(tables.facts.c.subject == subject))
            return [Fact(**row) for row in rows.mappings()]

    def save(self, facts: Sequence[Fact]) -> None:
        with self._database.write() as connection:
            _delete(connection, [fact.id for fact in facts])
            connection.execute(tables.facts.insert(), [asdict(fact) for fact in facts])

    def delete(self, ids: Collection[str]) -> None:
        with self._database.write() as connection:
            _delete(connection, ids)

    def expire(self, before: datetime) -> None:
        columns = tables.facts.c
        with self._database.write() as connection:
            lapsed = (columns.time < before) & (~columns.by_host | columns.ended.is_not(None))
            connection.execute(tables.facts.delete().where(lapsed))


def _delete(connection: sql.Connection, ids: Collection[str]) -> None:
    for batch in batches(list(ids), 5000):
        connection.execute(tables.facts.delete().where(tables.facts.c.id.in_(batch)))
