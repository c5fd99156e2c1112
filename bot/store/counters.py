"""Counts over fixed periods, shared by every process: rate limits, the day's tokens, and erasures."""

import hashlib
import secrets
import time

import sqlalchemy as sql

from bot.store.tables import counters
from knowledge.base.database import Database
from knowledge.base.errors import LimitError

PERIODS = {"minute": 60, "hour": 3600, "day": 86400}


class Counters:
    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self, name: str, period: str) -> int:
        rows = self._database.rows(sql.select(counters.c["count"]).filter_by(**_place(name, period)))
        return int(rows[0][0]) if rows else 0

    def add(self, name: str, period: str, amount: int = 1) -> int:
        count = counters.c["count"]
        insert = self._database.insert(counters).values(**_place(name, period), count=amount)
        upsert = insert.on_conflict_do_update(index_elements=["key", "ends"], set_={"count": count + amount})
        with self._database.write() as connection:
            return int(connection.execute(upsert.returning(count)).scalar_one())

    def limit(self, what: str, who: str, most: int, period: str) -> None:
        """Count one more of `what`, and refuse it if that makes too many. A limit of 0 is none."""
        if most and self.add(f"{what} {who}", period) > most:
            wait = PERIODS[period] - int(time.time()) % PERIODS[period]
            raise LimitError(f"Too many {what}: the limit is {most} per {period}. Try again in {wait} s.", wait)

    def stamp(self, name: str) -> None:
        """Leave word, for a day, that something has happened."""
        row = _place(name, "day") | {"ends": int(time.time()) + PERIODS["day"], "count": secrets.randbits(62)}
        insert = self._database.insert(counters).values(row)
        self._database.change(insert.on_conflict_do_update(index_elements=["key", "ends"], set_=row))

    def stamps(self, name: str) -> frozenset[int]:
        query = sql.select(counters.c["count"]).filter_by(key=_place(name, "day")["key"])
        return frozenset(row[0] for row in self._database.rows(query))

    def sweep(self) -> None:
        self._database.change(counters.delete().where(counters.c.ends < int(time.time())))


def _place(name: str, period: str) -> dict[str, str | int]:
    """A name may hold a user's id or address, so only its hash is stored."""
    seconds = PERIODS[period]
    return {"key": hashlib.sha256(name.encode()).hexdigest()[:32], "ends": (int(time.time()) // seconds + 1) * seconds}
