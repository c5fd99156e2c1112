"""What differs between SQLite and PostgreSQL: connecting, beginning a transaction, and locking."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from json import dumps
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from filelock import FileLock
from sqlalchemy.exc import ArgumentError

from knowledge.base.errors import SettingsError

FILE_NAME = "supportbot.db"
BUSY_TIMEOUT_S = 60
CONNECT_TIMEOUT_S = 5
CONNECTIONS = 10  # to PostgreSQL, from one process

_OPTIONS: dict[str, Any] = {
    "json_serializer": partial(dumps, ensure_ascii=False),
    "hide_parameters": True,  # they hold customers' words, and errors get logged
}


class Sqlite:
    begin_write = "BEGIN IMMEDIATE"  # takes the write lock first, so what it reads can't go stale
    begin_snapshot = "BEGIN"
    # Deleted rows are overwritten in the database, but their old pages linger in the log until this.
    scrub = "PRAGMA wal_checkpoint(TRUNCATE)"
    advice = "Check that it is a writable folder with free space, or set SUPPORTBOT_HOME."

    def __init__(self, home: Path) -> None:
        self._home, self.name = home, f"the store in {home}"
        url = sql.URL.create("sqlite", database=str(home / FILE_NAME))
        self.engine = sql.create_engine(url, connect_args={"timeout": BUSY_TIMEOUT_S}, max_overflow=-1, **_OPTIONS)
        sql.event.listen(self.engine, "connect", self._configure)

    def lock(self, name: str) -> AbstractContextManager[object]:
        return FileLock(self._home / "locks" / name)

    @staticmethod
    def _configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.isolation_level = None  # Database begins transactions itself
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")


class Postgres:
    begin_write = scrub = ""
    begin_snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
    advice = "Check that the server is up, and SUPPORTBOT_DATABASE_URL."

    def __init__(self, address: str) -> None:
        self.engine = postgres_engine(address, "SUPPORTBOT_DATABASE_URL", CONNECT_TIMEOUT_S)
        self.name = f"the database {self.engine.url.database}"
        # A lock's holder needs a second connection, so those who wait must not be able to drain the pool.
        self._locks = sql.create_engine(self.engine.url, poolclass=sql.NullPool)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        key = int.from_bytes(hashlib.sha256(f"supportbot {name}".encode()).digest()[:8], signed=True)
        with self._locks.connect() as connection:  # the lock ends with the connection, however that ends
            connection.execute(sql.select(sql.func.pg_advisory_lock(sql.cast(key, sql.BigInteger))))
            connection.commit()
            yield


def postgres_engine(address: str, setting: str, timeout: float) -> sql.Engine:
    try:
        url = sql.make_url(address)
        if url.get_backend_name() not in ("postgres", "postgresql"):
            raise ValueError
    except (ArgumentError, ValueError):
        raise SettingsError(f"Write {setting} as postgresql://USER:PASSWORD@HOST/DATABASE.") from None
    limits = {"connect_timeout": str(max(2, round(timeout))), "tcp_user_timeout": str(round(4000 * timeout))}
    url = url.set(drivername="postgresql+psycopg", query=limits | dict(url.query))
    try:
        return sql.create_engine(url, pool_pre_ping=True, pool_size=CONNECTIONS, max_overflow=0, **_OPTIONS)
    except ImportError as error:
        raise SettingsError("PostgreSQL needs a driver. Run `pip install '.[postgres]'` in the checkout.") from error
