"""Keep the LLM's checked answers, so that a repeated question costs no call."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sql

from bot.answer.prompting import Brief
from bot.answer.result import Source, passage_as_dict
from bot.settings import Settings
from bot.tables import cached_answers
from bot.turn import Turn
from knowledge.base.database import Database, now
from knowledge.base.text import fold


@dataclass(frozen=True)
class AnswerCache:
    database: Database
    settings: Settings
    model: str

    def get(self, turn: Turn, brief: Brief) -> tuple[str, list[Source]] | None:
        keys = [self._key(turn, brief, private=True), self._key(turn, brief, private=bool(brief.facts))]
        query = sql.select(cached_answers).where(cached_answers.c.key.in_(keys), cached_answers.c.time > self._oldest())
        rows = self.database.rows(query) if self.settings.cache_size else []
        return (rows[0].text, list(map(Source.from_dict, rows[0].sources))) if rows else None

    def put(self, turn: Turn, brief: Brief, text: str, sources: list[Source]) -> None:
        """Whatever the model saw of a customer may show in its answer, which then serves that customer alone."""
        if not self.settings.cache_size:
            return
        key = self._key(turn, brief, private=bool(brief.facts or brief.history.rounds or brief.history.summary))
        row = {
            "subject": turn.request.subject,
            "time": now(),
            "text": text,
            "sources": list(map(passage_as_dict, sources)),
        }
        insert = self.database.insert(cached_answers).values(key=key, **row)
        columns = cached_answers.c
        cut_off = sql.select(columns.time).order_by(columns.time.desc()).offset(self.settings.cache_size).limit(1)
        with self.database.write() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["key"], set_=row))
            stale = (columns.time <= self._oldest()) | (columns.time <= cut_off.scalar_subquery())
            connection.execute(cached_answers.delete().where(stale))

    def _oldest(self) -> datetime:
        return now() - timedelta(hours=self.settings.cache_hours)

    def _key(self, turn: Turn, brief: Brief, private: bool) -> str:
        parts = (
            turn.knowledge_version,
            self.settings.model_dump_json(exclude={"home"}),  # replicas differ in that alone
            self.model,
            brief.locale,
            " ".join(fold(brief.question).rstrip("?!.。 ").split()),
            [passage.id for passage in brief.passages[:1]],
            (turn.request.subject, sorted(fact.id for fact in brief.facts)) if private else None,
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()
