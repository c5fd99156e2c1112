"""What PostgreSQL and MySQL share: a pool, bounded waits, and locks that live on a connection."""

import os
import threading
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from knowledge.base.dialects import ENGINE_OPTIONS, Dialect
from knowledge.base.errors import SettingsError

MAX_CONNECTIONS = 10  # Per process, not counting the connection that holds its locks.
CONNECT_TIMEOUT_S = 3  # For opening a connection, and for pinging a pooled one.
POOL_TIMEOUT_S = 10


def parse_url(address: str, setting: str, scheme: str) -> sql.URL:
    with suppress(ArgumentError, ValueError):
        if "@" not in ((url := sql.make_url(address)).host or ""):  # Otherwise errors would show part of the password.
            return url
    raise SettingsError(
        f"Write {setting} as {scheme}://USER:PASSWORD@HOST:PORT/DATABASE, with any @ in the password as %40."
    )


class Server(Dialect):
    advice = "Check that the server is up, and SUPPORTBOT_DATABASE_URL."

    def __init__(self, url: sql.URL, **options: Any) -> None:
        self.name = f"the database {url.database}"
        pool = {"pool_pre_ping": True, "pool_size": MAX_CONNECTIONS, "max_overflow": 0, "pool_timeout": POOL_TIMEOUT_S}
        self.engine = sql.create_engine(url, **pool, **ENGINE_OPTIONS, **options)
        self._lock_engine = sql.create_engine(
            url, poolclass=sql.NullPool, **options | {"isolation_level": "AUTOCOMMIT"}
        )
        self._locks: dict[int, _Locks] = {}
        sql.event.listen(
            self.engine, "checkin", lambda raw, _: raw and self._set_socket_timeout(raw, CONNECT_TIMEOUT_S)
        )

    @abstractmethod
    def _set_socket_timeout(self, driver_connection: Any, seconds: float) -> None: ...

    @abstractmethod
    def _lock_and_unlock(self, name: str) -> tuple[sql.Executable, sql.Executable]: ...

    def set_timeout(self, connection: sql.Connection, seconds: float) -> None:
        self._set_socket_timeout(connection.connection.dbapi_connection, seconds)

    def try_lock(self, name: str) -> Callable[[], None] | None:
        locks = self._locks.setdefault(os.getpid(), _Locks(self._lock_engine))
        lock, unlock = self._lock_and_unlock(name)
        return (lambda: locks.release(unlock)) if locks.take(lock) else None

    def close(self, in_this_process: bool = True) -> None:
        super().close(in_this_process)
        if locks := self._locks.pop(os.getpid(), None):
            locks.close()


class _Locks:
    """All of a process's locks share one connection, so that a turn that waits for an LLM uses no pooled one."""

    def __init__(self, engine: sql.Engine) -> None:
        self._engine, self._guard = engine, threading.Lock()
        self._connection: sql.Connection | None = None
        self._unlocks: deque[sql.Executable] = deque()

    def take(self, lock: sql.Executable) -> bool:
        if not self._guard.acquire(timeout=CONNECT_TIMEOUT_S):
            raise PoolTimeout("it doesn't answer")
        try:
            with suppress(DBAPIError):  # The server may have closed the idle connection.
                if self._connection:
                    return self._run(lock)
            self._connection = self._engine.connect()
            return self._run(lock)
        finally:
            self._guard.release()
            self._drain()

    def release(self, unlock: sql.Executable) -> None:
        """Queue the unlock and never block, because the garbage collector may end an abandoned turn at any point."""
        self._unlocks.append(unlock)
        self._drain()

    def close(self) -> None:
        if connection := self._connection:
            self._connection = None
            connection.invalidate()

    def _drain(self) -> None:
        while self._unlocks and self._guard.acquire(blocking=False):
            with suppress(DBAPIError, IndexError):  # A lost connection has released its locks already.
                unlock = self._unlocks.popleft()
                if self._connection:
                    self._run(unlock)
            self._guard.release()

    def _run(self, statement: sql.Executable) -> bool:
        assert self._connection
        try:
            return bool(self._connection.scalar(statement))
        except DBAPIError:
            self.close()
            raise
