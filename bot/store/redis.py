"""Redis, where one is named. SQL stays the truth, so whatever happens to Redis costs only time."""

import hashlib
import json
import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

import sqlalchemy as sql

from bot.settings import Settings
from bot.store.tables import erasures
from knowledge.base.database import Database, now
from knowledge.base.errors import SettingsError, StoreError, first_line, needing

LIFETIME_S = 3600  # of anything about a customer, from when its first part was stored
TIMEOUT_S = 0.5
REST_S = 3  # for which a server that failed is left alone; also the pause between sweeps

log = logging.getLogger("supportbot")


class Redis:
    """With no server named, it acts as one that is down. What is about a customer is in one hash, for erasure."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self.listeners: list[Callable[[], None]] = []  # told when a ticket changes on any replica
        self._database, self._retry_at, self._is_down = database, 0.0, False
        # Several bots can share a server, and a database's replicas may know it by different hosts.
        self._prefix = f"supportbot:{_hashed(str(database.dialect.engine.url.database))[:8]}:"
        self._thread: threading.Thread | None = None
        self._guard, self._stopping = threading.Lock(), threading.Event()
        url = settings.redis_url.get_secret_value()
        self._client: Any
        self._failure: type[Exception]
        self._client, self._failure = _connect(url) if url else (None, OSError)

    @property
    def is_named(self) -> bool:
        return self._client is not None

    def get(self, subject: str, field: str) -> Any:
        return self._read(_hashed(subject), field)

    def put(self, subject: str, field: str, value: object) -> None:
        key, text = self._prefix + _hashed(subject), json.dumps(value, ensure_ascii=False)
        self._call(
            lambda redis: redis.pipeline().hset(key, _hashed(field), text).expire(key, LIFETIME_S, nx=True).execute()
        )

    def find(self, field: str) -> Any:
        """What was shared, whoever's it is."""
        owner = self._call(lambda redis: redis.get(f"{self._prefix}shared:{field}"))
        return owner and self._read(owner.decode(), field)

    def share(self, subject: str, field: str, value: object) -> None:
        self.put(subject, field, value)
        self._call(lambda redis: redis.set(f"{self._prefix}shared:{field}", _hashed(subject), LIFETIME_S))

    def count(self, name: str, seconds: int) -> int | None:
        """One more, under a name that is in use for that long."""
        key = f"{self._prefix}count:{_hashed(name)}"
        counted = self._call(lambda redis: redis.pipeline().incr(key).expire(key, seconds).execute())
        return counted[0] if counted else None

    def announce(self) -> None:
        self._call(lambda redis: redis.publish(self._prefix, ""))

    def erase(self, subject: str) -> None:
        """Call it in the erasing transaction. Its record lets any replica finish, even if this one has no Redis."""
        self._database.put(erasures, {"key": _hashed(subject), "time": now()})
        self._database.after_commit(partial(self._delete, [_hashed(subject)]))

    def check(self) -> None:
        try:
            if self._client:
                self._client.expire(self._prefix, 1, nx=True)  # an older server lacks this
        except self._failure as error:
            raise StoreError(_explained(error)) from error

    def start(self) -> None:
        """Unless it is running. A thread doesn't survive a fork, so each turn calls this."""
        with self._guard:
            if self._client and not (self._thread and self._thread.is_alive()):
                self._stopping.clear()
                self._thread = threading.Thread(target=self._run, name="supportbot-redis", daemon=True)
                self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()
        if self._client:
            self._client.close()

    def tidy(self) -> None:
        self._database.change(erasures.delete().where(erasures.c.time < now() - timedelta(seconds=2 * LIFETIME_S)))

    def _run(self) -> None:
        swept_at = -math.inf
        while not self._stopping.is_set():
            with suppress(self._failure), self._client.pubsub(ignore_subscribe_messages=True) as news:
                news.subscribe(self._prefix)
                while True:
                    if time.monotonic() > swept_at + REST_S:
                        self._sweep()
                        swept_at = time.monotonic()
                    if self._stopping.is_set():
                        return
                    for listener in self.listeners if news.get_message(timeout=0.2) else ():
                        listener()
            self._stopping.wait(REST_S)

    def _sweep(self) -> None:
        """Again and again: it may have been down, be back from an old dump, or have been written to a moment late."""
        with suppress(StoreError):
            if keys := [row.key for row in self._database.rows(sql.select(erasures.c.key))]:
                self._delete(keys)

    def _delete(self, keys: list[str]) -> None:
        self._call(lambda redis: redis.delete(*(self._prefix + key for key in keys)))

    def _read(self, owner: str, field: str) -> Any:
        text = self._call(lambda redis: redis.hget(self._prefix + owner, _hashed(field)))
        return text and json.loads(text)

    def _call(self, command: Callable[[Any], Any]) -> Any:
        if not self._client or time.monotonic() < self._retry_at:
            return None
        try:
            result, self._is_down = command(self._client), False
        except self._failure as error:
            if not self._is_down:
                log.warning("Going on without Redis. %s", _explained(error))
            result, self._retry_at, self._is_down = None, time.monotonic() + REST_S, True
        return result


def _connect(url: str) -> tuple[Any, type[Exception]]:
    """A client, and what it raises."""
    with needing("Redis", "redis"):
        import redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry
    waits: dict[str, Any] = dict.fromkeys(["socket_timeout", "socket_connect_timeout"], TIMEOUT_S)
    try:
        client = redis.Redis.from_url(url, retry=Retry(NoBackoff(), 1), **waits)
        client.connection_pool.connection_class(**client.connection_pool.connection_kwargs)  # checks the options
    except (ValueError, TypeError):
        raise SettingsError(
            "Write SUPPORTBOT_REDIS_URL as redis://:PASSWORD@HOST:PORT, or with rediss:// for TLS. "
            "Percent-encode the password, and give only options that redis-py knows."
        ) from None
    return client, redis.RedisError


def _explained(error: Exception) -> str:
    if type(error).__name__ == "AuthenticationError":
        return "Redis wants a password, or another one. Give it in SUPPORTBOT_REDIS_URL, as redis://:PASSWORD@HOST."
    return (
        f"Can't use Redis: {first_line(error)}. "
        "Check that version 7 or newer is up, and SUPPORTBOT_REDIS_URL, where rediss:// means TLS."
    )


def _hashed(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:32]
