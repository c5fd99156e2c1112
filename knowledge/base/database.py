"""The SQL database: transactions, locks and migrations. What differs between databases is in dialects/."""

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

MAX_INTEGER = 2**31 - 1  # The largest value that every database accepts in an integer column.
MAX_ATTEMPTS = 3  # For a transaction that meets a deadlock or a dropped connection.
LOCK_POLL_S = 0.02
SCRUB_PAUSE_S = 2
NO_TIMEOUT_S = 86_400  # The drivers need a number, so "no timeout" is a day.

T = TypeVar("T")
_migrating = threading.Lock()  # Alembic keeps its context in globals, so even two databases can't migrate at once.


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


class _TransientError(StoreError):
    """Nothing was committed, and a retry is likely to succeed."""


class _ThreadState(threading.local):
    connection: sql.Connection | None = None  # Set while the thread is in a transaction.
    commit_callbacks: list[Callable[[], None]]
    has_no_timeout = False


class Database:
    def __init__(self, settings: KnowledgeSettings) -> None:
        self._home, self._timeout, self._pid = settings.home, settings.database_timeout, os.getpid()
        self.is_embedded = not settings.database_url.get_secret_value()
        self.dialect = dialect_for(settings)
        self._thread, self._locks = _ThreadState(), KeyedLocks()
        self._scrub_timer: threading.Timer | None = None
        with self.explained():
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def read(self) -> Iterator[sql.Connection]:
        if self._pid != os.getpid():  # a forked child must not share its parent's connections
            self.dialect.close(in_this_process=False)
            self._pid = os.getpid()
        open_connection = self._thread.connection
        with (
            self.explained(),
            nullcontext(open_connection) if open_connection else self.dialect.engine.connect() as connection,
        ):
            self.dialect.set_timeout(connection, NO_TIMEOUT_S if self._thread.has_no_timeout else self._timeout)
            yield connection

    @contextmanager
    def write(self, about: str | None = None) -> Iterator[sql.Connection]:
        """Open a transaction that nested reads and writes join. Writes `about` the same name run one at a time."""
        open_connection = self._thread.connection
        with nullcontext(open_connection) if open_connection else self._begin() as connection:
            if about:
                self.dialect.take_advisory_lock(connection, about)
            yield connection

    def retried(self, job: Callable[[], T]) -> T:
        """Run `job`, and retry it after a transient error. It must be a single transaction, or only read."""
        for _ in range(0 if self._thread.connection else MAX_ATTEMPTS - 1):
            with suppress(_TransientError):
                return job()
        return job()

    @contextmanager
    def no_timeout(self) -> Iterator[None]:
        """Lift this thread's socket timeout, for work on whole tables that may keep the server silent for long."""
        before, self._thread.has_no_timeout = self._thread.has_no_timeout, True
        try:
            yield
        finally:
            self._thread.has_no_timeout = before

    def after_commit(self, job: Callable[[], None]) -> None:
        """Run `job` once the current transaction has committed. Use it for effects that can't be rolled back."""
        self._thread.commit_callbacks.append(job)

    @contextmanager
    def frozen(self) -> Iterator[sql.Connection]:
        """Open a snapshot: every read sees the same moment, while other connections go on writing."""
        with self.no_timeout(), self.read() as connection:
            _execute(connection, self.dialect.begin_snapshot)
            yield connection

    def rows(self, query: sql.Executable, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        def fetch() -> list[Any]:
            with self.read() as connection:
                return list(connection.execute(query, parameters).all())

        return self.retried(fetch)

    def change(self, statement: sql.Executable, rows: Sequence[Mapping[str, Any]] | None = None) -> int:
        """Run a statement in a transaction, and return how many rows it affected."""

        def run() -> int:
            with self.write() as connection:
                return connection.execute(statement, rows, execution_options={"preserve_rowcount": True}).rowcount

        return self.retried(run)

    def add_new(self, table: sql.Table, *rows: Mapping[str, Any]) -> bool:
        """Insert the rows whose keys are not taken. For a single row, return whether it was added."""
        return bool(rows and self.change(self.dialect.insert(table, None), rows))

    def put(self, table: sql.Table, row: Mapping[str, Any], or_update: Mapping[str, Any] | None = None) -> None:
        """Add the row, or update the one that has its key."""
        self.change(self.dialect.insert(table, or_update or row).values(row))

    @contextmanager
    def lock(self, name: str, timeout: float = math.inf) -> Iterator[bool]:
        """Lock `name` against every thread and process that uses this database. Yield False after the `timeout`."""
        deadline, release = time.monotonic() + timeout, None
        with self._locks.hold(name, timeout) as has_local_lock:
            with self.explained():
                while has_local_lock and not (release := self.dialect.try_lock(name)) and time.monotonic() < deadline:
                    time.sleep(LOCK_POLL_S)
            try:
                yield bool(release)
            finally:
                if release:
                    release()

    def migrate(self, owner: str, migrations: Path, to: str | None = None) -> None:
        """Bring `owner`'s tables up to date, or only as far as version `to`."""
        with self.explained():
            self.dialect.require_sessions()
        # The lock also covers the switch of a new file to WAL mode, which fails rather than waits.
        with self.lock("migrate"):
            if self.known_version(owner, migrations) != (to or versions_in(migrations)[-1]):
                with self.no_timeout(), self.write() as connection:
                    _upgrade(connection, migrations, f"{owner}_version", to or "head")

    def known_version(self, owner: str, migrations: Path) -> str | None:
        if (version := self.version(owner)) not in (None, *versions_in(migrations)):
            raise StoreError(f"A newer supportbot wrote {self.dialect.name}. Upgrade to open it.")
        return version

    def version(self, owner: str) -> str | None:
        table = sql.table(f"{owner}_version", sql.column("version_num"))
        with self.read() as connection:
            return connection.scalar(sql.select(table)) if sql.inspect(connection).has_table(table.name) else None

    def scrub(self) -> None:
        """Erase deleted rows from the files. If a long reader such as a backup prevents that, retry on a timer."""
        with self.read() as connection:
            if not self.dialect.scrub(connection) and not self._scrub_timer:
                self._scrub_timer = timer = threading.Timer(SCRUB_PAUSE_S, self._scrub_again)
                timer.daemon = True
                timer.start()

    def close(self) -> None:
        if self._scrub_timer:
            self._scrub_timer.cancel()
        self.dialect.close(in_this_process=self._pid == os.getpid())

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Translate driver and file errors into a StoreError that names the fix."""
        try:
            yield
        except IntegrityError:
            raise
        except (DBAPIError, PoolTimeout) as error:
            error_type = (
                _TransientError if isinstance(error, DBAPIError) and self.dialect.is_transient(error) else StoreError
            )
            explanation = self.dialect.explanation(getattr(error, "orig", error))
            raise error_type(f"Can't use {self.dialect.name}: {explanation}") from error
        except OSError as error:
            raise StoreError(f"Can't use {self._home}: {first_line(error)}. {sqlite.ADVICE}") from error

    @contextmanager
    def _begin(self) -> Iterator[sql.Connection]:
        thread, is_committing = self._thread, False
        try:
            with self.read() as connection:
                _execute(connection, self.dialect.begin_write)
                thread.connection, thread.commit_callbacks = connection, []
                try:
                    yield connection
                    is_committing = True
                    connection.commit()
                finally:
                    thread.connection = None
                    connection.rollback()
                    self.dialect.release_advisory_locks(connection)
            for job in thread.commit_callbacks:
                job()
        except _TransientError as error:
            if is_committing:  # The commit may have succeeded, so a retry is not safe.
                raise StoreError(*error.args) from error
            raise

    def _scrub_again(self) -> None:
        self._scrub_timer = None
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
    with _migrating:
        command.upgrade(config, to)
