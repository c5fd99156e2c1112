"""The optional Redis cache. SQL stays the source of truth, so a failure of Redis costs only time."""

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

from bot.settings import Settings
from bot.store.erasure_log import key_of, recorded
from knowledge.base.breaker import Breaker
from knowledge.base.database import Database, now
from knowledge.base.errors import SettingsError, StoreError, first_line, needing

LIFETIME_S = 3600  # A customer's hash expires this long after its first field was stored.
TIMEOUT_S = 0.5
COOLDOWN_S = 3  # A server that has failed is left alone this long. It is also the pause between sweeps.

log = logging.getLogger("supportbot")


class Redis:
    """Without a URL, every call acts as if Redis were down. Each customer's data is in one hash, for erasure."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self.listeners: list[Callable[[], None]] = []  # told when a ticket changes on any replica
        self._database, self._breaker = database, Breaker()
        # Several bots can share a server, and a database's replicas may know it by different hosts.
        self._prefix = f"supportbot:{key_of(str(database.dialect.engine.url.database))[:8]}:"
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
        return self._read(key_of(subject), field)

    def put(self, subject: str, field: str, value: object) -> None:
        key, text = self._prefix + key_of(subject), json.dumps(value, ensure_ascii=False)
        self._call(
            lambda redis: redis.pipeline().hset(key, key_of(field), text).expire(key, LIFETIME_S, nx=True).execute()
        )

    def find(self, field: str) -> Any:
        """Return a shared value, whichever subject it is stored under."""
        owner = self._call(lambda redis: redis.get(f"{self._prefix}shared:{field}"))
        return owner and self._read(owner.decode(), field)

    def share(self, subject: str, field: str, value: object) -> None:
        self.put(subject, field, value)
        self._call(lambda redis: redis.set(f"{self._prefix}shared:{field}", key_of(subject), LIFETIME_S))

    def count(self, name: str, seconds: int) -> int | None:
        """Add one to a counter that expires after that many seconds."""
        key = f"{self._prefix}count:{key_of(name)}"
        counted = self._call(lambda redis: redis.pipeline().incr(key).expire(key, seconds).execute())
        return counted[0] if counted else None

    def announce(self) -> None:
        self._call(lambda redis: redis.publish(self._prefix, ""))

    def erase(self, subject: str) -> None:
        """Call this in the erasing transaction. If Redis is down, any replica completes it from the erasure log."""
        self._database.after_commit(partial(self._delete, [key_of(subject)]))

    def check(self) -> None:
        if not self._client:
            return
        try:
            if (
                self._client.info("cluster").get("cluster_enabled")
                and int(self._client.cluster("info")["cluster_size"]) > 1
            ):
                raise StoreError(
                    "Can't use a Redis cluster of several shards. Name one server in SUPPORTBOT_REDIS_URL."
                )
            self._client.expire(self._prefix, 1, nx=True)  # an older server lacks this
        except self._failure as error:
            raise StoreError(_explained(error)) from error

    def start(self) -> None:
        """Start the listener unless it is running. A thread doesn't survive a fork, so each turn calls this."""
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

    def _run(self) -> None:
        swept_at = -math.inf
        while not self._stopping.is_set():
            with suppress(self._failure), self._client.pubsub(ignore_subscribe_messages=True) as news:
                news.subscribe(self._prefix)
                while True:
                    if time.monotonic() > swept_at + COOLDOWN_S:
                        self._sweep()
                        swept_at = time.monotonic()
                    if self._stopping.is_set():
                        return
                    for listener in self.listeners if news.get_message(timeout=0.2) else ():
                        listener()
            self._stopping.wait(COOLDOWN_S)

    def _sweep(self) -> None:
        """Delete erased subjects again: Redis may have been down, restored from a dump, or written to late."""
        with suppress(StoreError):
            if recent := recorded(self._database, since=now() - timedelta(seconds=2 * LIFETIME_S)):
                self._delete([erasure.key for erasure in recent])

    def _delete(self, keys: list[str]) -> None:
        """Each command has one key, since a server in cluster mode refuses keys of different slots."""
        if self._client:
            pipeline = self._client.pipeline(transaction=False)
            for key in set(keys):
                pipeline.delete(self._prefix + key)
            self._call(lambda _: pipeline.execute())

    def _read(self, owner: str, field: str) -> Any:
        text = self._call(lambda redis: redis.hget(self._prefix + owner, key_of(field)))
        return text and json.loads(text)

    def _call(self, command: Callable[[Any], Any]) -> Any:
        if not self._client or not self._breaker.allows_call():
            return None
        try:
            result = command(self._client)
        except self._failure as error:
            if not self._breaker.failures:
                log.warning("Going on without Redis. %s", _explained(error))
            self._breaker.record_failure(COOLDOWN_S)
            return None
        self._breaker.record_success()
        return result


def _connect(url: str) -> tuple[Any, type[Exception]]:
    """Return a client, and the base class of its errors."""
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
