"""The SQL database: transactions, locks and migrations. dialects/ has what differs between its kinds."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from knowledge.base.dialects import dialect_for, sqlite
from knowledge.base.errors import StoreError, first_line
from knowledge.base.locks import KeyedLocks
from knowledge.base.settings import KnowledgeSettings

LARGEST = 2**31 - 1  # that every database takes as an integer
TRIES = 3  # of a transaction that met a deadlock or a dropped connection
LOCK_POLL_S = 0.02
SCRUB_PAUSE_S = 2
UNHURRIED_S = 86_400

T = TypeVar("T")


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


class _Passing(StoreError):
    """Nothing was committed, and another try may well succeed."""


class _Thread(threading.local):
    connection: sql.Connection | None = None  # of the transaction that it is in
    afterwards: list[Callable[[], None]]
    is_unhurried = False


class Database:
    def __init__(self, settings: KnowledgeSettings) -> None:
        self._home, self._patience, self._pid = settings.home, settings.database_timeout, os.getpid()
        self.is_embedded = not settings.database_url.get_secret_value()
        self.dialect = dialect_for(settings)
        self._thread, self._locks = _Thread(), KeyedLocks()
        self._scrubbing: threading.Timer | None = None
        with self.explained():
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def read(self) -> Iterator[sql.Connection]:
        if self._pid != os.getpid():  # a forked child must not share its parent's connections
            self.dialect.close(in_this_process=False)
            self._pid = os.getpid()
        joined = self._thread.connection
        with self.explained(), nullcontext(joined) if joined else self.dialect.engine.connect() as connection:
            self.dialect.set_patience(connection, UNHURRIED_S if self._thread.is_unhurried else self._patience)
            yield connection

    @contextmanager
    def write(self, about: str | None = None) -> Iterator[sql.Connection]:
        """One transaction, which the reads and writes inside it join. Those `about` one thing run in turn."""
        joined = self._thread.connection
        with nullcontext(joined) if joined else self._begin() as connection:
            if about:
                self.dialect.take_turn(connection, about)
            yield connection

    def retried(self, job: Callable[[], T]) -> T:
        """For a job that is one transaction, or only reads."""
        for _ in range(0 if self._thread.connection else TRIES - 1):
            with suppress(_Passing):
                return job()
        return job()

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        """For work on whole tables, over which a server may rightly be silent for long."""
        before, self._thread.is_unhurried = self._thread.is_unhurried, True
        try:
            yield
        finally:
            self._thread.is_unhurried = before

    def after_commit(self, job: Callable[[], None]) -> None:
        """For what can't be rolled back. Call it inside a transaction."""
        self._thread.afterwards.append(job)

    @contextmanager
    def frozen(self) -> Iterator[sql.Connection]:
        """Reads that all see one moment, while others go on writing."""
        with self.unhurried(), self.read() as connection:
            _execute(connection, self.dialect.begin_snapshot)
            yield connection

    def rows(self, query: sql.Executable, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        def fetch() -> list[Any]:
            with self.read() as connection:
                return list(connection.execute(query, parameters).all())

        return self.retried(fetch)

    def change(self, statement: sql.Executable, rows: Sequence[Mapping[str, Any]] | None = None) -> int:
        """Returns how many rows it touched."""

        def run() -> int:
            with self.write() as connection:
                return connection.execute(statement, rows, execution_options={"preserve_rowcount": True}).rowcount

        return self.retried(run)

    def add_new(self, table: sql.Table, *rows: Mapping[str, Any]) -> bool:
        """Those whose keys are not taken. For a single row, returns whether it was added."""
        return bool(rows and self.change(self.dialect.insert(table, None), rows))

    def put(self, table: sql.Table, row: Mapping[str, Any], or_update: Mapping[str, Any] | None = None) -> None:
        """Add the row, or update the one that has its key."""
        self.change(self.dialect.insert(table, or_update or row).values(row))

    @contextmanager
    def lock(self, name: str, patience: float = math.inf) -> Iterator[bool]:
        """Against every thread and process that uses this database. Says whether it came within the `patience`."""
        deadline, release = time.monotonic() + patience, None
        with self._locks.hold(name, patience) as is_first_here:
            with self.explained():
                while is_first_here and not (release := self.dialect.try_lock(name)) and time.monotonic() < deadline:
                    time.sleep(LOCK_POLL_S)
            try:
                yield bool(release)
            finally:
                if release:
                    release()

    def migrate(self, owner: str, migrations: Path, to: str | None = None) -> None:
        """Bring `owner`'s tables up to date, or only as far as version `to`."""
        known = versions_in(migrations)
        # The lock also covers the switch of a new file to WAL mode, which fails rather than waits.
        with self.lock("migrate"):
            version = self.version(owner)
            if version is not None and version not in known:
                raise StoreError(f"A newer supportbot wrote {self.dialect.name}. Upgrade to open it.")
            if version != (to or known[-1]):
                with self.unhurried(), self.write() as connection:
                    _upgrade(connection, migrations, f"{owner}_version", to or "head")

    def version(self, owner: str) -> str | None:
        table = sql.table(f"{owner}_version", sql.column("version_num"))
        with self.read() as connection:
            return connection.scalar(sql.select(table)) if sql.inspect(connection).has_table(table.name) else None

    def scrub(self) -> None:
        """Leave nothing of what was deleted in the files: now, or as soon as a long reader, such as a backup, ends."""
        with self.read() as connection:
            if not self.dialect.scrub(connection) and not self._scrubbing:
                self._scrubbing = timer = threading.Timer(SCRUB_PAUSE_S, self._scrub_again)
                timer.daemon = True
                timer.start()

    def close(self) -> None:
        if self._scrubbing:
            self._scrubbing.cancel()
        self.dialect.close(in_this_process=self._pid == os.getpid())

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except (DBAPIError, PoolTimeout) as error:
            kind = _Passing if isinstance(error, DBAPIError) and self.dialect.is_passing(error) else StoreError
            explanation = self.dialect.explanation(getattr(error, "orig", error))
            raise kind(f"Can't use {self.dialect.name}: {explanation}") from error
        except OSError as error:
            raise StoreError(f"Can't use {self._home}: {first_line(error)}. {sqlite.ADVICE}") from error

    @contextmanager
    def _begin(self) -> Iterator[sql.Connection]:
        thread, is_committing = self._thread, False
        try:
            with self.read() as connection:
                _execute(connection, self.dialect.begin_write)
                thread.connection, thread.afterwards = connection, []
                try:
                    yield connection
                    is_committing = True
                    connection.commit()
                finally:
                    thread.connection = None
                    connection.rollback()
                    self.dialect.end_turns(connection)
            for job in thread.afterwards:
                job()
        except _Passing as error:
            if is_committing:  # it may have got through
                raise StoreError(*error.args) from error
            raise

    def _scrub_again(self) -> None:
        self._scrubbing = None
        with suppress(StoreError):
            self.scrub()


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
