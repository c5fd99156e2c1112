"""The SQL database: connections, transactions and migrations, and what differs between SQLite and PostgreSQL."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from json import dumps
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from filelock import FileLock
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from knowledge.base.errors import SettingsError, StoreError, first_line
from knowledge.base.settings import KnowledgeSettings

FILE_NAME = "supportbot.db"
BUSY_TIMEOUT_S = 60
CONNECT_TIMEOUT_S = 5
CONNECTIONS = 10  # to PostgreSQL, from one process

_OPTIONS: dict[str, Any] = {
    "json_serializer": partial(dumps, ensure_ascii=False),
    "hide_parameters": True,  # they hold customers' words, and errors get logged
}


class Timestamp(sql.TypeDecorator[datetime]):
    """A time in UTC. SQLite alone would hand it back without its zone."""

    impl = sql.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sql.Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: sql.Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


def now() -> datetime:
    return datetime.now(UTC)


class _Transaction(threading.local):
    """The one that this thread is in, if any."""

    connection: sql.Connection | None = None
    afterwards: list[Callable[[], None]]


class Database:
    def __init__(self, settings: KnowledgeSettings) -> None:
        self._home, self._pid = settings.home, os.getpid()
        url = settings.database_url.get_secret_value()
        self.is_embedded = not url
        self._kind = Postgres(url) if url else Sqlite(settings.home)
        self._transaction = _Transaction()
        with self.explained():
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def read(self) -> Iterator[sql.Connection]:
        if self._pid != os.getpid():  # a forked child must not share its parent's connections
            self._kind.engine.dispose(close=False)
            self._pid = os.getpid()
        joined = self._transaction.connection
        with self.explained(), nullcontext(joined) if joined else self._kind.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, about: str | None = None) -> Iterator[sql.Connection]:
        """One transaction, which the reads and writes inside it join. Those `about` one thing run in turn."""
        transaction = self._transaction
        with nullcontext(transaction.connection) if transaction.connection else self._begin() as connection:
            if about:
                self._kind.take_turn(connection, about)
            yield connection

    def after_commit(self, job: Callable[[], None]) -> None:
        """For what can't be rolled back. Call it inside a transaction."""
        self._transaction.afterwards.append(job)

    @contextmanager
    def frozen(self) -> Iterator[sql.Connection]:
        """Reads that all see one moment, while others go on writing."""
        with self.read() as connection:
            _execute(connection, self._kind.begin_snapshot)
            yield connection

    def rows(self, query: sql.Executable) -> list[Any]:
        with self.read() as connection:
            return list(connection.execute(query))

    def change(self, statement: sql.Executable) -> int:
        """Returns how many rows it touched."""
        with self.write() as connection:
            return connection.execute(statement).rowcount

    def insert(self, table: sql.Table) -> Any:
        """An INSERT that takes ON CONFLICT, which both dialects have and SQLAlchemy's own lacks."""
        return import_module(f"sqlalchemy.dialects.{self._kind.engine.name}").insert(table)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Held against every process that uses this database."""
        with self.explained(), self._kind.lock(name):
            yield

    def migrate(self, owner: str, migrations: Path, to: str | None = None) -> None:
        """Bring `owner`'s tables up to date, or only as far as version `to`."""
        known = versions_in(migrations)
        # The lock also covers the switch of a new file to WAL mode, which fails rather than waits.
        with self.lock("migrate"):
            version = self.version(owner)
            if version is not None and version not in known:
                raise StoreError(f"A newer supportbot wrote {self._kind.name}. Upgrade to open it.")
            if version != (to or known[-1]):
                with self.write() as connection:
                    _upgrade(connection, migrations, f"{owner}_version", to or "head")

    def version(self, owner: str) -> str | None:
        table = sql.table(f"{owner}_version", sql.column("version_num"))
        with self.read() as connection:
            return connection.scalar(sql.select(table)) if sql.inspect(connection).has_table(table.name) else None

    def scrub(self) -> None:
        """Leave nothing of what was deleted in the files, where that is in our hands."""
        with self.read() as connection:
            _execute(connection, self._kind.scrub)

    def close(self) -> None:
        self._kind.engine.dispose(close=self._pid == os.getpid())

    @contextmanager
    def _begin(self) -> Iterator[sql.Connection]:
        transaction = self._transaction
        with self.read() as connection:
            _execute(connection, self._kind.begin_write)
            transaction.connection, transaction.afterwards = connection, []
            try:
                yield connection
                connection.commit()
            finally:
                transaction.connection = None
        for job in transaction.afterwards:
            job()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except (DBAPIError, PoolTimeout) as error:
            cause = first_line(getattr(error, "orig", error))
            raise StoreError(f"Can't use {self._kind.name}: {cause}. {self._kind.advice}") from error
        except OSError as error:
            raise StoreError(f"Can't use {self._home}: {first_line(error)}. {Sqlite.advice}") from error


def versions_in(migrations: Path) -> list[str]:
    """Migrations are named NNNN_topic.py."""
    return sorted(script.name[:4] for script in migrations.glob("[0-9]*.py"))


def _execute(connection: sql.Connection, statement: str) -> None:
    if statement:
        connection.exec_driver_sql(statement)


def _upgrade(connection: sql.Connection, migrations: Path, version_table: str, to: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": version_table})
    config.set_main_option("script_location", "knowledge.base:alembic")
    config.set_main_option("path_separator", "newline")
    config.set_main_option("version_locations", str(migrations).replace("%", "%%"))
    command.upgrade(config, to)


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

    def take_turn(self, connection: sql.Connection, name: str) -> None:
        """SQLite has one writer at a time already."""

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
        with self._locks.connect() as connection:  # the lock ends with the connection, however that ends
            connection.execute(sql.select(sql.func.pg_advisory_lock(_lock_key(name))))
            connection.commit()
            yield

    def take_turn(self, connection: sql.Connection, name: str) -> None:
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_lock_key(name))))


def _lock_key(name: str) -> sql.Cast[int]:
    key = int.from_bytes(hashlib.sha256(f"supportbot {name}".encode()).digest()[:8], signed=True)
    return sql.cast(key, sql.BigInteger)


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
