"""Keep the LLM's checked answers, so that a repeated question costs no call."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sql

from bot.answer import Answer, Source, passage_as_dict
from bot.response.prompt import Brief
from bot.settings import Settings
from bot.store.tables import cached_answers
from knowledge.base.database import Database, now


@dataclass(frozen=True)
class AnswerCache:
    database: Database
    settings: Settings
    model: str

    def get(self, brief: Brief) -> tuple[str, list[Source]] | None:
        if not (self.settings.cache_size and brief.found.cache_key):
            return None
        keys = [self._key(brief, private=True), self._key(brief, private=bool(brief.facts))]
        columns = cached_answers.c
        rows = self.database.rows(
            sql.select(cached_answers).where(columns.key.in_(keys), columns.time > _oldest(self.settings))
        )
        return (rows[0].text, list(map(Source.from_dict, rows[0].sources))) if rows else None

    def entries(self, brief: Brief, answer: Answer) -> tuple[dict[str, Any], ...]:
        """Whatever a model saw of a customer may show in its answer, which then serves that customer alone."""
        if not (self.settings.cache_size and brief.found.cache_key):
            return ()
        is_shaped = brief.facts or brief.history.rounds or brief.history.summary
        key = self._key(brief, private=bool(is_shaped or (brief.known and brief.found.command.queries)))
        sources = list(map(passage_as_dict, answer.sources))
        return ({"key": key, "subject": brief.subject, "text": answer.text, "sources": sources},)

    def _key(self, brief: Brief, private: bool) -> str:
        parts = (
            brief.found.knowledge_version,
            self.settings.model_dump_json(exclude={"home"}),  # replicas differ in that alone
            self.model,
            brief.locale,
            brief.found.cache_key,
            (brief.subject, sorted(brief.known)) if private else None,
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()


def keep(entry: Mapping[str, Any], database: Database, settings: Settings) -> None:
    row = {**entry, "time": now()}
    insert = database.insert(cached_answers).values(row)
    columns = cached_answers.c
    cut_off = sql.select(columns.time).order_by(columns.time.desc()).offset(settings.cache_size).limit(1)
    with database.write() as connection:
        connection.execute(insert.on_conflict_do_update(index_elements=["key"], set_=row))
        stale = (columns.time <= _oldest(settings)) | (columns.time <= cut_off.scalar_subquery())
        connection.execute(cached_answers.delete().where(stale))


def _oldest(settings: Settings) -> datetime:
    return now() - timedelta(hours=settings.cache_hours)
