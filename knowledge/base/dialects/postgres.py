"""PostgreSQL, through psycopg."""

from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError

from knowledge.base.dialects import Dialect, digest
from knowledge.base.dialects.server import CONNECT_TIMEOUT_S, Server, parse_url
from knowledge.base.errors import SettingsError, first_line, needing
from knowledge.base.settings import KnowledgeSettings

with needing("PostgreSQL", "postgres"):
    import psycopg

DEADLOCK, NOT_PERMITTED = "40P01", "42501"


class _Connection(psycopg.Connection[Any]):
    """A connection with a client-side timeout. TCP can't detect a frozen server, whose kernel still answers."""

    socket_timeout: float = CONNECT_TIMEOUT_S

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.socket_timeout)
        except psycopg.errors._WaitTimeout:
            self.close()
            raise psycopg.OperationalError(f"it was silent for {self.socket_timeout:g} s") from None


class Postgres(Server):
    begin_snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, address: str, setting: str) -> None:
        url = parse_url(address, setting, "postgresql")
        url = url.set(
            drivername="postgresql+psycopg", query={"connect_timeout": str(CONNECT_TIMEOUT_S)} | dict(url.query)
        )
        super().__init__(url)
        for engine in (self.engine, self._lock_engine):
            sql.event.listen(engine, "do_connect", lambda _, __, args, kwargs: _Connection.connect(*args, **kwargs))

    def take_advisory_lock(self, connection: sql.Connection, name: str) -> None:
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_key(name))))

    def require_sessions(self) -> None:
        """Behind a pooler in transaction mode, two connections share a server process, or one changes its process."""
        session = sql.select(sql.func.pg_backend_pid())
        with self._lock_engine.connect() as idle:
            first = idle.scalar(session)
            with self.engine.connect() as busy:
                if busy.scalar(session) == first or idle.scalar(session) != first:
                    raise SettingsError(
                        "SUPPORTBOT_DATABASE_URL names a pooler in transaction mode, in which locks don't hold. "
                        "Name the database itself, or set PgBouncer's pool_mode to session."
                    )

    def explanation(self, error: BaseException) -> str:
        if getattr(error, "sqlstate", None) != NOT_PERMITTED:
            return super().explanation(error)
        url = self.engine.url
        return f'{first_line(error)}. As a superuser, run: ALTER DATABASE "{url.database}" OWNER TO "{url.username}";'

    def resume_numbering(self, connection: sql.Connection, column: sql.Column[int]) -> None:
        sequence = sql.func.pg_get_serial_sequence(column.table.name, column.name)
        connection.execute(sql.select(sql.func.setval(sequence, sql.func.max(column))))

    def is_transient(self, error: DBAPIError) -> bool:
        return super().is_transient(error) or getattr(error.orig, "sqlstate", None) == DEADLOCK

    def _set_socket_timeout(self, driver_connection: Any, seconds: float) -> None:
        driver_connection.socket_timeout = seconds

    def _lock_and_unlock(self, name: str) -> tuple[sql.Executable, sql.Executable]:
        key = _key(name)
        return sql.select(sql.func.pg_try_advisory_lock(key)), sql.select(sql.func.pg_advisory_unlock(key))


def connect(settings: KnowledgeSettings) -> Dialect:
    return Postgres(settings.database_url.get_secret_value(), "SUPPORTBOT_DATABASE_URL")


def _key(name: str) -> sql.Cast[int]:
    return sql.cast(int.from_bytes(digest(name)[:8], signed=True), sql.BigInteger)
