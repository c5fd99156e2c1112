"""Counts over fixed periods, shared by every process: rate limits, the day's tokens, and erasures."""

import secrets
import time

import sqlalchemy as sql

from bot.store.erasure_log import key_of
from bot.store.redis import Redis
from bot.store.tables import counters
from knowledge.base.database import Database
from knowledge.base.errors import LimitError

PERIODS = {"minute": 60, "hour": 3600, "day": 86400}


class Counters:
    def __init__(self, database: Database, redis: Redis) -> None:
        self._database, self._redis = database, redis

    def count(self, name: str, period: str) -> int:
        rows = self._database.rows(sql.select(counters.c["count"]).filter_by(**_row_of(name, period)))
        return int(rows[0][0]) if rows else 0

    def add(self, name: str, period: str, amount: int = 1) -> int:
        count, place = counters.c["count"], _row_of(name, period)

        def add() -> int:
            with self._database.write() as connection:
                self._database.put(counters, place | {"count": amount}, {"count": count + amount})
                return int(connection.execute(sql.select(count).filter_by(**place)).scalar_one())

        return self._database.retried(add)

    def limit(self, what: str, who: str, maximum: int, period: str) -> None:
        """Count one more of `what`, and refuse it if that makes too many. A limit of 0 is none."""
        name, seconds = f"{what} {who}", PERIODS[period]
        if (
            maximum
            and (self._redis.count(f"{name} {int(time.time()) // seconds}", seconds) or self.add(name, period))
            > maximum
        ):
            wait = seconds - int(time.time()) % seconds
            raise LimitError(f"Too many {what}: the limit is {maximum} per {period}. Try again in {wait} s.", wait)

    def stamp_erasure(self, subject: str) -> None:
        """Record the erasure for a day, which is longer than a turn or anything in Redis lasts."""
        self._redis.erase(subject)
        row = _row_of(f"erased {subject}", "day") | {
            "ends": int(time.time()) + PERIODS["day"],
            "count": secrets.randbits(62),
        }
        self._database.put(counters, row)

    def erasures(self, subject: str) -> frozenset[int]:
        """Return a value that changes with each erasure, so that a turn in flight or a copy can be found stale."""
        query = sql.select(counters.c["count"]).filter_by(key=_row_of(f"erased {subject}", "day")["key"])
        return frozenset(row[0] for row in self._database.rows(query))

    def sweep(self) -> None:
        self._database.change(counters.delete().where(counters.c.ends < int(time.time())))


def _row_of(name: str, period: str) -> dict[str, str | int]:
    """A name may hold a user's id or address, so only its hash is stored."""
    seconds = PERIODS[period]
    return {"key": key_of(name), "ends": (int(time.time()) // seconds + 1) * seconds}
