"""Keep a customer's work in order: the turns of a session, and the jobs that follow a turn."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from knowledge.base.errors import SupportBotError

LONGEST_WAIT_S = 120  # a stream that is left open and unread must not block its session for good

log = logging.getLogger("supportbot")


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


class Background:
    """Work that must not delay an answer. One subject's jobs run in order, and their next turn waits."""

    def __init__(self) -> None:
        self._last: dict[str, threading.Thread] = {}
        self._guard = threading.Lock()

    def start(self, subject: str, job: Callable[[], None]) -> None:
        with self._guard:
            self._last[subject] = threading.Thread(target=self._run, args=(subject, job, self._last.get(subject)))
            self._last[subject].start()

    def wait(self, subject: str | None = None) -> None:
        """For one subject's jobs, or for all."""
        with self._guard:
            threads = [self._last.get(subject)] if subject else list(self._last.values())
        for thread in filter(None, threads):
            thread.join()

    def _run(self, subject: str, job: Callable[[], None], earlier: threading.Thread | None) -> None:
        if earlier:
            earlier.join()
        try:
            job()
        except SupportBotError as error:
            log.warning("Memory was not updated after a turn. %s", error)
        except Exception:
            log.exception("Memory was not updated after a turn.")
        finally:
            with self._guard:
                if self._last.get(subject) is threading.current_thread():
                    del self._last[subject]
