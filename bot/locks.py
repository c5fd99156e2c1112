"""Keep the turns of one session in order."""

import threading
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

LONGEST_WAIT_S = 120  # a stream that is left open and unread must not block its session for good


class KeyedLocks:
    """A lock for each key, granted in order of arrival. A key that nobody holds takes no memory."""

    def __init__(self) -> None:
        self._queues: dict[Hashable, deque[threading.Event]] = {}
        self._guard = threading.RLock()  # the garbage collector may release a lock at any point

    @contextmanager
    def hold(self, key: Hashable) -> Iterator[None]:
        turn = threading.Event()
        with self._guard:
            queue = self._queues.setdefault(key, deque())
            queue.append(turn)
            queue[0].set()
        try:
            turn.wait(LONGEST_WAIT_S)
            yield
        finally:
            with self._guard:
                queue.remove(turn)
                if queue:
                    queue[0].set()
                else:
                    del self._queues[key]
