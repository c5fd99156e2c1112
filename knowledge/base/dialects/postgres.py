"""PostgreSQL, through psycopg."""

from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError

from knowledge.base.dialects import Dialect, digest
from knowledge.base.dialects.server import GREETING_S, Server, parsed
from knowledge.base.errors import needing
from knowledge.base.settings import KnowledgeSettings

with needing("PostgreSQL", "postgres"):
    import psycopg

DEADLOCK = "40P01"


class _Connection(psycopg.Connection[Any]):
    """A frozen server's kernel still acknowledges packets, so only the client can tell that it is silent."""

    patience: float = GREETING_S

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.patience)
        except psycopg.errors._WaitTimeout:
            self.close()
            raise psycopg.OperationalError(f"it was silent for {self.patience:g} s") from None


class Postgres(Server):
    begin_snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, address: str, setting: str) -> None:
        url = parsed(address, setting, "postgresql")
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": str(GREETING_S)} | dict(url.query))
        super().__init__(url)
        for engine in (self.engine, self._locker):
            sql.event.listen(engine, "do_connect", lambda _, __, given, named: _Connection.connect(*given, **named))

    def take_turn(self, connection: sql.Connection, name: str) -> None:
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_key(name))))

    def resume_numbering(self, connection: sql.Connection, column: sql.Column[int]) -> None:
        sequence = sql.func.pg_get_serial_sequence(column.table.name, column.name)
        connection.execute(sql.select(sql.func.setval(sequence, sql.func.max(column))))

    def is_passing(self, error: DBAPIError) -> bool:
        return super().is_passing(error) or getattr(error.orig, "sqlstate", None) == DEADLOCK

    def _be_patient(self, raw: Any, seconds: float) -> None:
        raw.patience = seconds

    def _lock_and_unlock(self, name: str) -> tuple[sql.Executable, sql.Executable]:
        return sql.select(sql.func.pg_try_advisory_lock(_key(name))), sql.select(
            sql.func.pg_advisory_unlock(_key(name))
        )


def connect(settings: KnowledgeSettings) -> Dialect:
    return Postgres(settings.database_url.get_secret_value(), "SUPPORTBOT_DATABASE_URL")


def _key(name: str) -> sql.Cast[int]:
    return sql.cast(int.from_bytes(digest(name)[:8], signed=True), sql.BigInteger)
