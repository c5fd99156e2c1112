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
from bot.store.counters import Counters
from bot.store.redis import Redis
from bot.store.tables import cached_answers
from knowledge.base.database import Database, now


@dataclass(frozen=True)
class AnswerCache:
    database: Database
    redis: Redis
    counters: Counters
    settings: Settings
    model: str

    def get(self, brief: Brief) -> tuple[str, list[Source]] | None:
        if not (self.settings.cache_size and brief.found.cache_key):
            return None
        keys = [self._key(brief, private=True), self._key(brief, private=bool(brief.facts))]
        entry = next(filter(None, map(self._in_redis, dict.fromkeys(keys))), None) or self._in_sql(keys)
        return (entry["text"], list(map(Source.from_dict, entry["sources"]))) if entry else None

    def entries(self, brief: Brief, answer: Answer) -> tuple[dict[str, Any], ...]:
        """Whatever a model saw of a customer may show in its answer, which then serves that customer alone."""
        if not (self.settings.cache_size and brief.found.cache_key):
            return ()
        is_shaped = brief.facts or brief.history.rounds or brief.history.summary
        key = self._key(brief, private=bool(is_shaped or (brief.known and brief.found.command.queries)))
        sources = list(map(passage_as_dict, answer.sources))
        return ({"key": key, "subject": brief.subject, "text": answer.text, "sources": sources},)

    def _in_redis(self, key: str) -> dict[str, Any] | None:
        entry: dict[str, Any] | None = self.redis.find(key)
        is_fresh = entry and entry["time"] > _oldest(self.settings).timestamp()
        return (
            entry if entry and is_fresh and {*entry["erasures"]} == self.counters.erasures(entry["subject"]) else None
        )

    def _in_sql(self, keys: list[str]) -> dict[str, Any] | None:
        columns = cached_answers.c
        fresh = sql.select(cached_answers).where(columns.key.in_(keys), columns.time > _oldest(self.settings))
        for row in self.database.rows(fresh):
            entry = dict(row._mapping) | {"time": row.time.timestamp()}
            if self.redis.is_named:
                erasures = self.counters.erasures(row.subject)
                if self.database.rows(fresh.where(columns.subject == row.subject)):  # so it is newer than those
                    self.redis.share(row.subject, row.key, entry | {"erasures": [*erasures]})
            return entry
        return None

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
    columns = cached_answers.c
    cut_off = sql.select(columns.time).order_by(columns.time.desc()).offset(settings.cache_size).limit(1)
    with database.write() as connection:
        database.put(cached_answers, {**entry, "time": now()})
        oldest = max([_oldest(settings), *connection.scalars(cut_off)])
        connection.execute(cached_answers.delete().where(columns.time <= oldest))


def _oldest(settings: Settings) -> datetime:
    return now() - timedelta(hours=settings.cache_hours)
