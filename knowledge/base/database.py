"""The SQL database: connections, transactions and migrations."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from knowledge.base.engines import Postgres, Sqlite
from knowledge.base.errors import StoreError, first_line
from knowledge.base.settings import KnowledgeSettings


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
    def __init__(self, settings: KnowledgeSettings) -> None:
        self._home, self._pid = settings.home, os.getpid()
        url = settings.database_url.get_secret_value()
        self.is_embedded = not url
        self._kind = Postgres(url) if url else Sqlite(settings.home)
        with self.explained():
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def read(self) -> Iterator[sql.Connection]:
        if self._pid != os.getpid():  # a forked child must not share its parent's connections
            self._kind.engine.dispose(close=False)
            self._pid = os.getpid()
        with self.explained(), self._kind.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sql.Connection]:
        """One transaction."""
        with self.read() as connection:
            _execute(connection, self._kind.begin_write)
            yield connection
            connection.commit()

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
