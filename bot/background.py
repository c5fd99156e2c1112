"""Work that follows a turn without delaying its answer."""

import logging
import threading
from collections.abc import Callable

from knowledge.base.errors import SupportBotError

log = logging.getLogger("supportbot")


class Background:
    """One subject's jobs run in order, and that subject's next turn waits for them."""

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
