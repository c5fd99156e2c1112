"""What differs between SQLite, PostgreSQL and MySQL. Only the one that is named is imported."""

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
    "hide_parameters": True,  # they hold customers' words, and errors get logged
}
SCHEMES = {"": "sqlite", "postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}


class Dialect(ABC):
    engine: sql.Engine
    name: str  # for messages
    advice: str
    begin_write = begin_snapshot = ""

    @abstractmethod
    def try_lock(self, name: str) -> Callable[[], None] | None:
        """Returns what releases it, unless another process has it. It ends with this process, however that ends."""

    @abstractmethod
    def take_turn(self, connection: sql.Connection, name: str) -> None:
        """Wait for a lock that the connection's transaction holds to its end."""

    def end_turns(self, connection: sql.Connection) -> None:
        """Where the transaction's end doesn't."""
        return

    def set_patience(self, connection: sql.Connection, seconds: float) -> None:
        """With a server that says nothing."""
        return

    def scrub(self, connection: sql.Connection) -> bool:
        """Whether nothing of what was deleted is left in the files, as far as that is in our hands."""
        return True

    def resume_numbering(self, connection: sql.Connection, column: sql.Column[int]) -> None:
        """After rows were inserted with their numbers."""
        return

    def explanation(self, error: BaseException) -> str:
        """The cause and the fix."""
        return f"{first_line(error)}. {self.advice}"

    def is_passing(self, error: DBAPIError) -> bool:
        """Whether the same transaction may well succeed at once."""
        return error.connection_invalidated

    def insert(self, table: sql.Table, or_update: Mapping[str, Any] | None) -> sql.Insert:
        """Where the key is taken, it updates that row or does nothing."""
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
    """A lock's name may hold a user's id."""
    return hashlib.sha256(f"supportbot {name}".encode()).digest()
