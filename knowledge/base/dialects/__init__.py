"""What differs between SQLite, PostgreSQL and MySQL. Only the dialect in use is imported."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from json import dumps
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError

from knowledge.base.errors import SettingsError, first_line
from knowledge.base.settings import KnowledgeSettings

ENGINE_OPTIONS: dict[str, Any] = {
    "json_serializer": partial(dumps, ensure_ascii=False),
    "hide_parameters": True,  # Parameters hold customers' words, and errors are logged.
}
SCHEMES = {"": "sqlite", "postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}


class Dialect(ABC):
    engine: sql.Engine
    name: str  # What error messages call the database.
    advice: str
    begin_write = begin_snapshot = ""

    @abstractmethod
    def try_lock(self, name: str) -> Callable[[], None] | None:
        """Return a function that releases the lock, or None if another process holds it. A crash releases it too."""

    @abstractmethod
    def take_advisory_lock(self, connection: sql.Connection, name: str) -> None:
        """Wait for an advisory lock, which is held until the connection's transaction ends."""

    def require_sessions(self) -> None:
        """Refuse a pooler that shares a server's session among clients, since locks belong to a session."""
        return

    def release_advisory_locks(self, connection: sql.Connection) -> None:
        """Release the advisory locks, on a database where they would outlast the transaction."""
        return

    def set_timeout(self, connection: sql.Connection, seconds: float) -> None:
        """Set the socket timeout."""
        return

    def scrub(self, connection: sql.Connection) -> bool:
        """Erase deleted rows from the files, where a client can do so. Return False if it must be tried again."""
        return True

    def resume_numbering(self, connection: sql.Connection, column: sql.Column[int]) -> None:
        """Advance the column's sequence past the rows that were inserted with explicit numbers."""
        return

    def explanation(self, error: BaseException) -> str:
        """Describe the error's cause and how to fix it."""
        return f"{first_line(error)}. {self.advice}"

    def is_transient(self, error: DBAPIError) -> bool:
        """Tell whether an immediate retry of the transaction is likely to succeed."""
        return error.connection_invalidated

    def insert(self, table: sql.Table, or_update: Mapping[str, Any] | None) -> sql.Insert:
        """Build an insert that, on a duplicate key, applies `or_update` to that row or else does nothing."""
        insert: Any = import_module(f"sqlalchemy.dialects.{self.engine.name}").insert(table)
        if or_update:
            insert = insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=or_update)
        else:
            insert = insert.on_conflict_do_nothing()
        statement: sql.Insert = insert
        return statement

    def close(self, in_this_process: bool = True) -> None:
        self.engine.dispose(close=in_this_process)


def dialect_for(settings: KnowledgeSettings) -> Dialect:
    url = settings.database_url.get_secret_value()
    scheme = url.partition("://")[0].partition("+")[0]
    if scheme not in SCHEMES or (url and not scheme):
        raise SettingsError(
            "Write SUPPORTBOT_DATABASE_URL as postgresql://USER:PASSWORD@HOST/DATABASE, or with mysql://."
        )
    dialect: Dialect = import_module(f"{__name__}.{SCHEMES[scheme]}").connect(settings)
    return dialect


def digest(name: str) -> bytes:
    """Hash a lock's name, because it may hold a user's id."""
    return hashlib.sha256(f"supportbot {name}".encode()).digest()
