"""Keep work in order: the turns that wait for a core, and the jobs that follow a turn."""

import logging
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from knowledge.base.errors import SupportBotError

LONGEST_WAIT_S = 15  # for a place: those who have one may be downloading a model
USUAL_TURN_S = 0.1  # until some have been timed

log = logging.getLogger("supportbot")


class Queue:
    """Only a few turns compute at once, in order of arrival. All at once, each would take as long as all."""

    def __init__(self, places: int) -> None:
        self._places, self._guard = places, threading.Lock()
        self._line: list[threading.Event] = []  # the first `places` of it are at work
        self._times = deque([USUAL_TURN_S] * 8, maxlen=32)

    @property
    def wait_s(self) -> float:
        """What a turn that came now could expect."""
        with self._guard:
            return max(0, len(self._line) / self._places - 1) * statistics.median(self._times)

    @contextmanager
    def place(self, is_returning: bool = False) -> Iterator[None]:
        """A turn that `is_returning` from the LLM has queued once already."""
        turn = threading.Event()
        with self._guard:
            self._line.insert(self._places if is_returning else len(self._line), turn)
            self._admit()
        turn.wait(LONGEST_WAIT_S)
        started = time.monotonic()
        try:
            yield
        finally:
            with self._guard:
                self._times.append(time.monotonic() - started)
                self._line.remove(turn)
                self._admit()

    def _admit(self) -> None:
        for turn in self._line[: self._places]:
            turn.set()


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
