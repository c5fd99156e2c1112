"""Keep work in order: the turns that wait for a core, and the jobs that follow a turn."""

import asyncio
import logging
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from knowledge.base.errors import SupportBotError

MAX_WAIT_S = 15  # A turn that has waited this long for a slot goes ahead without it.
USUAL_TURN_S = 0.1  # This is assumed until some turns have been timed.

# The event loop of the async code that asked for the turn, on which its async tools must run.
CALLERS_LOOP: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)

log = logging.getLogger("supportbot")


class Semaphore:
    """Limit concurrent turns, first come first served, so that latency stays bounded under load."""

    def __init__(self, slots: int) -> None:
        self._slots, self._guard, self._held = slots, threading.Lock(), threading.local()
        self._queue: list[threading.Event] = []  # The first `slots` of these are at work.
        self._times = deque([USUAL_TURN_S] * 8, maxlen=32)

    @property
    def wait_s(self) -> float:
        """How long a turn that came now could expect to wait."""
        with self._guard:
            return max(0, len(self._queue) / self._slots - 1) * statistics.median(self._times)

    @contextmanager
    def slot(self) -> Iterator[None]:
        self._acquire(is_returning=False)
        try:
            yield
        finally:
            self._release()

    @contextmanager
    def released(self) -> Iterator[None]:
        """Release this thread's slot, if it has one, while it waits on an LLM. It then skips the queue."""
        was_held = self._release()
        try:
            yield
        finally:
            if was_held:
                self._acquire(is_returning=True)

    def _acquire(self, is_returning: bool) -> None:
        admitted = threading.Event()
        with self._guard:
            self._queue.insert(self._slots if is_returning else len(self._queue), admitted)
            self._admit()
        admitted.wait(MAX_WAIT_S)
        self._held.slot = admitted, time.monotonic()

    def _release(self) -> bool:
        if not (slot := vars(self._held).pop("slot", None)):
            return False
        with self._guard:
            self._times.append(time.monotonic() - slot[1])
            self._queue.remove(slot[0])
            self._admit()
        return True

    def _admit(self) -> None:
        for admitted in self._queue[: self._slots]:
            admitted.set()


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
        """Wait for one subject's jobs, or for everyone's."""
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
