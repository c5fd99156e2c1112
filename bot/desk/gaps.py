"""The pages to write next: declined and down-rated questions, grouped by meaning."""

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import sqlalchemy as sql

from bot.answer import Answer
from bot.chain import Chain
from bot.desk.dry_run import dry_run
from bot.lessons.book import knowledge_version
from bot.store.tables import misses
from bot.turn import Request
from knowledge.base.database import Database, now
from knowledge.base.text import Language, storable, widest_language
from knowledge.catalogue import batches

SAME_TOPIC = 0.62  # cosine with the question that stands for a gap
WORDINGS = 5  # that are shown of a gap, and tried again when the documents change
MOST_WORDINGS = 30  # that a lesson starts with


@dataclass(frozen=True)
class Gap:
    id: str
    customers: int
    times: int
    last_asked: datetime
    questions: list[str]  # the most asked first
    nearest: str | None  # the path of the page that came closest


def questions_of(database: Database, gap: str) -> list[str]:
    """The most asked first."""
    query = sql.select(misses.c.question).filter_by(gap=storable(gap), covered=False).group_by(misses.c.question)
    order = sql.func.count().desc(), sql.func.min(misses.c.time)
    return [row.question for row in database.rows(query.order_by(*order).limit(MOST_WORDINGS))]


@dataclass(frozen=True)
class Gaps:
    chain: Chain
    days: int
    limit: int

    def listed(self) -> list[Gap]:
        """As last worked out, the gap with the most customers first."""
        customers = sql.func.count(misses.c.subject.distinct())
        query = sql.select(misses.c.gap, customers, sql.func.count(), sql.func.max(misses.c.time))
        query = query.where(self._open(), misses.c.gap.is_not(None)).group_by(misses.c.gap)
        gaps = []
        for row in self.chain.database.rows(query.order_by(customers.desc(), misses.c.gap).limit(self.limit)):
            wordings = self._wordings(row.gap)
            nearest = Counter(wording.nearest for wording in wordings if wording.nearest).most_common(1)
            questions = [wording.question for wording in wordings]
            gaps.append(Gap(row[0], row[1], row[2], row[3], questions, nearest[0][0] if nearest else None))
        return gaps

    def refresh(self) -> None:
        """Group the new questions, then close the gaps that are now covered. Both keep their work."""
        with self.chain.database.lock("gaps"):
            self._group()
            version = knowledge_version(self.chain.knowledge_base.generation().token, self.chain.lessons.approved())
            while questions := self._unchecked(version):
                with dry_run(self.chain) as chain:
                    for question in questions:
                        self._settle(question, chain.ask(Request.of(chain.settings, question)), version)

    def _open(self) -> sql.ColumnElement[bool]:
        return ~misses.c.covered & (misses.c.time > now() - timedelta(days=self.days))

    def _wordings(self, gap: str) -> list[Any]:
        nearest, checked = sql.func.max(misses.c.nearest), misses.c.checked
        query = sql.select(misses.c.question, nearest.label("nearest"), sql.func.min(checked), sql.func.max(checked))
        query = query.where(self._open(), misses.c.gap == gap).group_by(misses.c.question)
        return self.chain.database.rows(
            query.order_by(sql.func.count().desc(), sql.func.min(misses.c.time)).limit(WORDINGS)
        )

    def _unchecked(self, version: str) -> list[str]:
        wordings = (wording for gap in self.listed() for wording in self._wordings(gap.id))
        return list(dict.fromkeys(question for question, _, *checked in wordings if set(checked) != {version}))

    def _settle(self, question: str, answer: Answer, version: str) -> None:
        """An answer covers a question unless it is the very text that was found wanting."""
        support = [line for source in answer.sources for line in source.support]
        vouched_for = bool(answer.lessons) and all(source.kind == "document" for source in answer.sources)
        with self.chain.database.write() as connection:
            rejections = sql.select(misses.c.rejected).where(misses.c.question == question).distinct()
            for rejected in connection.scalars(rejections).all():
                is_new = vouched_for or any(line not in rejected for line in support)
                state = {"checked": version, "covered": answer.status == "answered" and is_new}
                state |= {"nearest": answer.passages[0].path if answer.passages else None}
                state |= {"nearest": f"lesson:{answer.lessons[0]}"} if answer.lessons and state["covered"] else {}
                connection.execute(misses.update().filter_by(question=question, rejected=rejected).values(state))

    def _group(self) -> None:
        """Each new question joins the nearest gap, or stands for a new one."""
        database = self.chain.database
        standing = sql.select(misses.c.gap).where(misses.c.vector.is_not(None))
        # A gap whose first asker was erased is grouped afresh.
        orphans = [row.gap for row in database.rows(sql.select(misses.c.gap).except_(standing)) if row.gap]
        for some in batches(orphans, 5000):
            database.change(misses.update().where(misses.c.gap.in_(some)).values(gap=None))
        if not (new := self._ungrouped()):
            return
        leaders = database.rows(standing.add_columns(misses.c.vector, misses.c.question))
        # One encoder must read every question, and a gap's id records whose it was.
        language = widest_language(*(row.question for row in [*new, *leaders]))
        if any(not row.gap.startswith(language) for row in leaders):
            database.change(misses.update().values(gap=None, vector=None))
            new, leaders = self._ungrouped(), []
        self._assign(new, leaders, language)

    def _ungrouped(self) -> list[Any]:
        query = sql.select(misses.c.turn, misses.c.question).where(self._open(), misses.c.gap.is_(None))
        return self.chain.database.rows(query.order_by(misses.c.time))

    def _assign(self, new: Sequence[Any], leaders: Sequence[Any], language: Language) -> None:
        pack = self.chain.packs[language]
        gaps = [row.gap for row in leaders]
        vectors = np.zeros((len(leaders) + len(new), len(pack.vector(new[0].question))), dtype=np.float32)
        for index, row in enumerate(leaders):
            vectors[index] = np.frombuffer(row.vector, dtype="<f4")
        for batch in batches(new, 200):
            places = []
            for row in batch:
                vector = pack.vector(row.question)
                cosines = vectors[: len(gaps)] @ vector
                if gaps and cosines.max() >= SAME_TOPIC:
                    places.append({"id": row.turn, "gap": gaps[cosines.argmax()], "vector": None})
                else:
                    vectors[len(gaps)] = vector
                    gaps.append(f"{language}-{uuid.uuid4().hex[:10]}")
                    places.append({"id": row.turn, "gap": gaps[-1], "vector": vector.astype("<f4").tobytes()})
            with self.chain.database.write() as connection:
                connection.execute(misses.update().where(misses.c.turn == sql.bindparam("id")), places)
