"""Locks between the threads of one process."""

import threading
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager


class KeyedLocks:
    """A lock for each key, granted in order of arrival. A key that nobody holds takes no memory."""

    def __init__(self) -> None:
        self._queues: dict[Hashable, deque[threading.Event]] = {}
        self._guard = threading.RLock()  # the garbage collector may release a lock at any point

    @contextmanager
    def hold(self, key: Hashable, timeout: float) -> Iterator[bool]:
        """Wait for the lock on `key`, and yield whether it was acquired within the `timeout`."""
        granted = threading.Event()
        with self._guard:
            queue = self._queues.setdefault(key, deque())
            queue.append(granted)
            queue[0].set()
        try:
            yield granted.wait(min(timeout, threading.TIMEOUT_MAX))
        finally:
            with self._guard:
                queue.remove(granted)
                if queue:
                    queue[0].set()
                else:
                    del self._queues[key]
