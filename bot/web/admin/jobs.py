"""Work that may take longer than a page should."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from ingest.report import Progress
from knowledge.base.errors import SupportBotError

PATIENCE_S = 0.5

log = logging.getLogger("supportbot")


@dataclass
class Job:
    outcome: Future[Any] = field(default_factory=Future)
    stage: tuple[str, int, int] = ("Starting", 0, 1)

    def is_done_soon(self) -> bool:
        return bool(wait([self.outcome], PATIENCE_S).done)


class Jobs:
    """The last job of each name, in this process."""

    def __init__(self) -> None:
        self.last: dict[str, Job] = {}
        self._guard = threading.Lock()

    def start(self, name: str, work: Callable[[Progress], object]) -> Job:
        """Unless one of that name is still running."""
        with self._guard:
            if name not in self.last or self.last[name].outcome.done():
                self.last[name] = Job()
                threading.Thread(target=_run, args=(self.last[name], work), daemon=True).start()
            return self.last[name]


def _run(job: Job, work: Callable[[Progress], object]) -> None:
    try:
        job.outcome.set_result(work(lambda *stage: setattr(job, "stage", stage)))
    except Exception as error:
        log.warning("A job of the console failed. %s", error, exc_info=not isinstance(error, SupportBotError))
        job.outcome.set_exception(error)
