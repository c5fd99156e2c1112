"""SQLite: one file in the home."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sql
from filelock import FileLock, Timeout

from knowledge.base.dialects import ENGINE_OPTIONS, Dialect, digest
from knowledge.base.settings import KnowledgeSettings

FILE_NAME = "supportbot.db"
BUSY_TIMEOUT_S = 60
SCRUB_TIMEOUT_S = 0.2  # How long a scrub may keep other writers waiting.
ADVICE = "Check that it is a writable folder with free space, or set SUPPORTBOT_HOME."


class Sqlite(Dialect):
    begin_write = "BEGIN IMMEDIATE"  # Take the write lock first, so that what the transaction reads can't go stale.
    begin_snapshot = "BEGIN"
    advice = ADVICE

    def __init__(self, home: Path) -> None:
        self._home, self.name = home, f"the store in {home}"
        url = sql.URL.create("sqlite", database=str(home / FILE_NAME))
        self.engine = sql.create_engine(
            url, connect_args={"timeout": BUSY_TIMEOUT_S}, max_overflow=-1, **ENGINE_OPTIONS
        )
        sql.event.listen(self.engine, "connect", _configure)

    def try_lock(self, name: str) -> Callable[[], None] | None:
        path = self._home / "locks" / digest(name).hex()[:32]
        lock = FileLock(path, blocking=False, thread_local=False)

        def release() -> None:
            with suppress(OSError):
                path.unlink()  # Otherwise every session would leave a lock file behind.
            lock.release()

        try:
            lock.acquire()
        except Timeout:
            return None
        return release

    def take_advisory_lock(self, connection: sql.Connection, name: str) -> None:
        """Do nothing: SQLite allows only one writer at a time."""

    def scrub(self, connection: sql.Connection) -> bool:
        """Truncate the write-ahead log, which keeps old copies of the pages of deleted rows."""
        connection.exec_driver_sql(f"PRAGMA busy_timeout={1000 * SCRUB_TIMEOUT_S:.0f}")
        try:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={1000 * BUSY_TIMEOUT_S}")


def connect(settings: KnowledgeSettings) -> Dialect:
    return Sqlite(settings.home)


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # Database begins transactions itself
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
