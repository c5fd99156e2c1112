"""The SQL database: connections, transactions and migrations."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from json import dumps
from pathlib import Path

import sqlalchemy as sql
from filelock import FileLock
from sqlalchemy.exc import DatabaseError, IntegrityError

from knowledge.base.errors import StoreError, first_line

FILE_NAME = "supportbot.db"
BUSY_TIMEOUT_S = 60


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


class Database:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._pid = os.getpid()
        self._engine = sql.create_engine(
            sql.URL.create("sqlite", database=str(home / FILE_NAME)),
            connect_args={"timeout": BUSY_TIMEOUT_S},
            json_serializer=partial(dumps, ensure_ascii=False),
            hide_parameters=True,  # they hold customers' words, and errors get logged
            max_overflow=-1,
        )
        sql.event.listen(self._engine, "connect", _configure_sqlite)
        with self.explained():
            home.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def read(self) -> Iterator[sql.Connection]:
        if self._pid != os.getpid():  # a forked child must not share its parent's connections
            self._engine.dispose(close=False)
            self._pid = os.getpid()
        with self.explained(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sql.Connection]:
        """One transaction, which takes the write lock first, so what it reads can't go stale."""
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def migrate(self, owner: str, migrations: Path) -> None:
        """Bring `owner`'s tables up to date. Its migrations are named NNNN_topic.py."""
        known = sorted(script.name[:4] for script in migrations.glob("[0-9]*.py"))
        version_table = f"{owner}_version"
        # The lock also covers the switch of a new file to WAL mode, which fails rather than waits.
        with self.explained(), FileLock(self.home / "migrate.lock"):
            version = self._version(version_table)
            if version == known[-1]:
                return
            if version is not None and version not in known:
                raise StoreError(f"{self.home} was written by a newer supportbot. Upgrade to open it.")
            with self.write() as connection:
                _upgrade(connection, migrations, version_table)

    def scrub(self) -> None:
        """Deleted rows are overwritten in the database, but their old pages linger in the log until this."""
        with self.read() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    def _version(self, table: str) -> str | None:
        with self.read() as connection:
            if not sql.inspect(connection).has_table(table):
                return None
            return connection.scalar(sql.select(sql.column("version_num")).select_from(sql.table(table)))

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except (DatabaseError, OSError) as error:
            raise StoreError(
                f"Can't use the store in {self.home}: {first_line(getattr(error, 'orig', error))}. "
                "Check that it is a writable folder with free space, or set SUPPORTBOT_HOME."
            ) from error


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # Database.write begins transactions itself
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _upgrade(connection: sql.Connection, migrations: Path, version_table: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": version_table})
    config.set_main_option("script_location", "knowledge.base:alembic")
    config.set_main_option("path_separator", "newline")
    config.set_main_option("version_locations", str(migrations).replace("%", "%%"))
    command.upgrade(config, "head")
