"""Pairs of pages that disagree, and which of the two the bot goes by."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import sqlalchemy as sql

from knowledge.base.database import Database, now
from knowledge.base.fitted import FITTED
from knowledge.catalogue import Catalogue, batches
from knowledge.passage import Audiences
from knowledge.tables import conflicts

UNDATED_AGE = timedelta(days=365)  # A page with no date counts as this old.

Decision = Literal["first", "second", "dismissed"]


@dataclass(frozen=True)
class Statement:
    """A sentence, list item or table row of a page."""

    path: str
    label: str
    text: str  # Without the addresses of its links.
    date: str | None = None


@dataclass(frozen=True)
class Conflict:
    first: Statement
    second: Statement
    score: float  # From 0 up, the likelier without an LLM's word.
    confirmed: bool | None = None  # The LLM's verdict, once it has been asked.
    decision: Decision | None = None  # The staff's.

    @property
    def id(self) -> str:
        """It stays the same for as long as both pages keep their words."""
        sides = sorted((side.path, side.text) for side in (self.first, self.second))
        return hashlib.sha256(repr(sides).encode()).hexdigest()[:10]

    @property
    def is_open(self) -> bool:
        is_likely = self.score >= FITTED["conflicts"]["likely"] if self.confirmed is None else self.confirmed
        return is_likely and not self.decision

    @property
    def preferred(self) -> Statement | None:
        """The statement that staff have chosen, or until then the newer one, if that is known."""
        if not self.is_open:
            return {"first": self.first, "second": self.second}.get(self.decision or "")
        undated = (now() - UNDATED_AGE).date().isoformat()
        first, second = (side.date or undated for side in (self.first, self.second))
        return None if first == second else self.first if first > second else self.second

    @property
    def overruled(self) -> Statement:
        return self.second if self.preferred is self.first else self.first


@dataclass(frozen=True)
class ConflictStore:
    database: Database
    catalogue: Catalogue

    def all(self) -> list[Conflict]:
        """Return the unlikely, dismissed and decided pairs too, the likeliest first."""
        return [
            Conflict(Statement(**row.sides[0]), Statement(**row.sides[1]), row.score, row.confirmed, row.decision)
            for row in self.database.rows(sql.select(conflicts).order_by(conflicts.c.score.desc(), conflicts.c.id))
        ]

    def current(self, pages: Mapping[str, Audiences]) -> list[Conflict]:
        """Leave out the pairs for different audiences, and those of a statement that staff have already rejected."""
        pairs = [pair for pair in self.all() if pages.get(pair.first.path) == pages.get(pair.second.path)]
        rejected = {pair.overruled for pair in pairs if pair.decision and pair.preferred}
        return [pair for pair in pairs if pair.decision or rejected.isdisjoint((pair.first, pair.second))]

    def overruling(self, pages: Mapping[str, Audiences]) -> list[Conflict]:
        """Return the pairs that the bot goes by. A date never overrules a statement that staff have chosen."""
        pairs = [pair for pair in self.current(pages) if pair.preferred]
        chosen = {pair.preferred for pair in pairs if pair.decision}
        return [pair for pair in pairs if pair.decision or pair.overruled not in chosen]

    def replace(self, gone: Collection[str], found: Sequence[Conflict]) -> None:
        """Delete the pairs with these ids, and store those found. A pair that is known keeps its verdicts."""
        with self.catalogue.revising() as connection:
            for ids in batches(list(gone), 5000):
                connection.execute(conflicts.delete().where(conflicts.c.id.in_(ids)))
            for conflict in found:
                row = {"sides": [vars(conflict.first), vars(conflict.second)], "score": conflict.score}
                self.database.put(conflicts, {"id": conflict.id, **row}, row)

    def confirm(self, verdicts: dict[str, bool]) -> None:
        with self.catalogue.revising() as connection:
            for conflict_id, verdict in verdicts.items():
                connection.execute(conflicts.update().filter_by(id=conflict_id).values(confirmed=verdict))

    def decide(self, conflict_id: str, decision: Decision | None) -> None:
        with self.catalogue.revising() as connection:
            connection.execute(conflicts.update().filter_by(id=conflict_id).values(decision=decision))
