"""Keep the LLM's accepted replies by their whole prompt, so that a repeated question costs no call.

A reply is thus shared only with a customer for whom the model would have been sent the very same words.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sql

from bot.settings import Settings
from bot.store.counters import Counters
from bot.store.redis import Redis
from bot.store.tables import cached_answers
from knowledge.base.database import Database, now


@dataclass(frozen=True)
class PromptCache:
    database: Database
    redis: Redis
    counters: Counters
    settings: Settings

    def key(self, *prompt: object) -> str:
        settings = self.settings.model_dump_json(exclude={"home"})  # Replicas differ in that alone.
        return hashlib.sha256((repr(prompt).lower() + settings).encode()).hexdigest()

    def get(self, key: str) -> dict[str, Any] | None:
        """Return the entry, with its `text` and its `sources`."""
        return (self._in_redis(key) or self._in_sql(key)) if self.settings.cache_size else None

    def put(self, entry: Mapping[str, Any], subject: str) -> None:
        """The entry is erased with the subject who asked first."""
        if not self.settings.cache_size:
            return
        time = cached_answers.c.time
        cut_off = sql.select(time).order_by(time.desc()).offset(self.settings.cache_size).limit(1)
        with self.database.write() as connection:
            self.database.put(cached_answers, {**entry, "subject": subject, "time": now()})
            connection.execute(cached_answers.delete().where(time <= max([self._oldest, *connection.scalars(cut_off)])))

    @property
    def _oldest(self) -> datetime:
        return now() - timedelta(hours=self.settings.cache_hours)

    def _in_redis(self, key: str) -> dict[str, Any] | None:
        entry: dict[str, Any] | None = self.redis.find(key)
        if not entry or entry["time"] <= self._oldest.timestamp():
            return None
        return entry if set(entry["erasures"]) == self.counters.erasures(entry["subject"]) else None

    def _in_sql(self, key: str) -> dict[str, Any] | None:
        fresh = sql.select(cached_answers).filter_by(key=key).where(cached_answers.c.time > self._oldest)
        for row in self.database.rows(fresh):
            entry = dict(row._mapping) | {"time": row.time.timestamp()}
            if self.redis.is_named:
                erasures = self.counters.erasures(row.subject)
                if self.database.rows(fresh.filter_by(subject=row.subject)):  # So it is newer than those erasures.
                    self.redis.share(row.subject, key, entry | {"erasures": list(erasures)})
            return entry
        return None
