"""The pages to write next: declined and down-rated questions, grouped by meaning."""

import uuid
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import sqlalchemy as sql

from bot.answer import Answer
from bot.desk.dry_run import dry_run
from bot.dialogue.request import Request
from bot.lessons.book import PATH_PREFIX, knowledge_version
from bot.services import Services
from bot.store.tables import misses, turns
from knowledge.base.database import Database, now
from knowledge.base.text import storable
from knowledge.catalogue import batches
from knowledge.encoders import Encoder
from knowledge.language.identify import DEFAULT_LOCALE, identify
from knowledge.passage import lines_of

MIN_COSINE = 0.62  # A question joins a gap if it is this similar to the gap's first question.
MAX_SHOWN_WORDINGS = 5  # Only these wordings of a gap are asked again when the documents change.
MAX_LESSON_WORDINGS = 30


@dataclass(frozen=True)
class Gap:
    id: str
    customers: int
    times: int
    last_asked: datetime
    questions: list[str]  # the most asked first
    nearest: str | None  # the path of the page that came closest


def questions_of(database: Database, gap: str) -> list[str]:
    """Return the gap's wordings to start a lesson with, the most asked first."""
    query = sql.select(misses.c.question).filter_by(gap=storable(gap), covered=False).group_by(misses.c.question)
    order = sql.func.count().desc(), sql.func.min(misses.c.time)
    return [row.question for row in database.rows(query.order_by(*order).limit(MAX_LESSON_WORDINGS))]


@dataclass(frozen=True)
class Gaps:
    services: Services
    days: int
    limit: int

    def listed(self) -> list[Gap]:
        """Return the gaps as of the last refresh, the gap with the most customers first."""
        customers = sql.func.count(misses.c.subject.distinct())
        query = sql.select(misses.c.gap, customers, sql.func.count(), sql.func.max(misses.c.time))
        query = query.where(self._open(), misses.c.gap.is_not(None)).group_by(misses.c.gap)
        gaps = []
        for row in self.services.database.rows(query.order_by(customers.desc(), misses.c.gap).limit(self.limit)):
            wordings = self._wordings(row.gap)
            nearest = Counter(wording.nearest for wording in wordings if wording.nearest).most_common(1)
            questions = [wording.question for wording in wordings]
            gaps.append(Gap(row[0], row[1], row[2], row[3], questions, nearest[0][0] if nearest else None))
        return gaps

    def refresh(self) -> None:
        """Group the new questions, then close the gaps that are now covered. Both results are stored."""
        with self.services.database.lock("gaps"):
            self._reopen()
            self._group()
            version = knowledge_version(
                self.services.knowledge_base.generation().token, self.services.lessons.approved()
            )
            while questions := self._unchecked(version):
                with dry_run(self.services) as services:
                    for question in questions:
                        self._settle(question, services.chain.ask(Request.of(services.settings, question)), version)

    def _reopen(self) -> None:
        """A question is open again once the page that covered it has gone."""
        database, pages = self.services.database, self.services.knowledge_base.catalogue.documents()
        covering = [
            row.nearest for row in database.rows(sql.select(misses.c.nearest).where(misses.c.covered).distinct())
        ]
        for gone in (path for path in covering if path and path not in pages and not path.startswith(PATH_PREFIX)):
            database.change(misses.update().filter_by(nearest=gone).values(covered=False, checked="", nearest=None))

    def _open(self) -> sql.ColumnElement[bool]:
        return ~misses.c.covered & (misses.c.time > now() - timedelta(days=self.days))

    def _wordings(self, gap: str) -> list[Any]:
        nearest, checked = sql.func.max(misses.c.nearest), misses.c.checked
        query = sql.select(misses.c.question, nearest.label("nearest"), sql.func.min(checked), sql.func.max(checked))
        query = query.where(self._open(), misses.c.gap == gap).group_by(misses.c.question)
        return self.services.database.rows(
            query.order_by(sql.func.count().desc(), sql.func.min(misses.c.time)).limit(MAX_SHOWN_WORDINGS)
        )

    def _unchecked(self, version: str) -> list[str]:
        wordings = (wording for gap in self.listed() for wording in self._wordings(gap.id))
        return list(dict.fromkeys(question for question, _, *checked in wordings if set(checked) != {version}))

    def _settle(self, question: str, answer: Answer, version: str) -> None:
        """An answer covers a question unless its best passage is text that has already failed to answer it."""
        best = [*answer.passages, *answer.sources][:1]
        lines = [line for passage in best for line in lines_of(passage.text)]
        vouched_for = bool(answer.lessons) and all(source.kind == "document" for source in answer.sources)
        with self.services.database.write() as connection:
            rejections = sql.select(misses.c.rejected, sql.func.min(misses.c.turn)).filter_by(question=question)
            for rejected, turn_id in connection.execute(rejections.group_by(misses.c.rejected)).all():
                # An LLM's answer rests on a few lines, though it was written from their whole section.
                record = connection.scalar(sql.select(turns.c.record).filter_by(id=turn_id)) or {"sources": []}
                tried = "\n".join([rejected, *(source["text"] for source in record["sources"])])
                is_new = vouched_for or any(line not in tried for line in lines)
                state = {"checked": version, "covered": answer.status == "answered" and is_new}
                state |= {"nearest": answer.passages[0].path if answer.passages else None}
                state |= {"nearest": f"lesson:{answer.lessons[0]}"} if answer.lessons and state["covered"] else {}
                connection.execute(misses.update().filter_by(question=question, rejected=rejected).values(state))

    def _group(self) -> None:
        """Each new question joins the nearest gap, or stands for a new one."""
        database = self.services.database
        standing = sql.select(misses.c.gap).where(misses.c.vector.is_not(None))
        # A gap whose first asker was erased is grouped afresh.
        orphans = [row.gap for row in database.rows(sql.select(misses.c.gap).except_(standing)) if row.gap]
        for batch in batches(orphans, 5000):
            database.change(misses.update().where(misses.c.gap.in_(batch)).values(gap=None))
        if not (new := self._ungrouped()):
            return
        leaders = database.rows(standing.add_columns(misses.c.vector, misses.c.question))
        # One encoder must read every question, and a gap's id records whose it was.
        locales = {identify(row.question) for row in [*new, *leaders]} - {DEFAULT_LOCALE}
        packs = [self.services.packs.for_locale(locale) for locale in [*sorted(locales), DEFAULT_LOCALE]]
        encoder = next((pack for pack in packs if pack.language != DEFAULT_LOCALE), packs[-1]).encoder
        if any(not row.gap.startswith(_prefix(encoder)) for row in leaders):
            database.change(misses.update().values(gap=None, vector=None))
            new, leaders = self._ungrouped(), []
        self._assign(new, leaders, encoder)

    def _ungrouped(self) -> list[Any]:
        query = sql.select(misses.c.turn, misses.c.question).where(self._open(), misses.c.gap.is_(None))
        return self.services.database.rows(query.order_by(misses.c.time))

    def _assign(self, new: Sequence[Any], leaders: Sequence[Any], encoder: Encoder) -> None:
        gaps = [row.gap for row in leaders]
        vectors = np.zeros((len(leaders) + len(new), len(encoder.vector(new[0].question))), dtype=np.float32)
        for index, row in enumerate(leaders):
            vectors[index] = np.frombuffer(row.vector, dtype="<f4")
        for batch in batches(new, 200):
            places = []
            for row in batch:
                vector = encoder.vector(row.question)
                cosines = vectors[: len(gaps)] @ vector
                if gaps and cosines.max() >= MIN_COSINE:
                    places.append({"id": row.turn, "gap": gaps[cosines.argmax()], "vector": None})
                else:
                    vectors[len(gaps)] = vector
                    gaps.append(f"{_prefix(encoder)}-{uuid.uuid4().hex[:10]}")
                    places.append({"id": row.turn, "gap": gaps[-1], "vector": vector.astype("<f4").tobytes()})
            with self.services.database.write() as connection:
                connection.execute(misses.update().where(misses.c.turn == sql.bindparam("id")), places)


def _prefix(encoder: Encoder) -> str:
    return f"{zlib.crc32(encoder.name.encode()):08x}"
