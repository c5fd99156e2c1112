"""Work that may take longer than a page should, and that changes no source."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, Request

from bot.web.admin.rendering import in_plain_words
from ingest.report import Progress
from knowledge.base.errors import SupportBotError

TIMEOUT_S = 0.5

log = logging.getLogger("supportbot")


@dataclass
class Job:
    outcome: Future[Any] = field(default_factory=Future)
    stage: tuple[str, int, int] = ("Starting", 0, 0)

    @property
    def fault(self) -> str:
        """Why the job failed, or "" if it succeeded. Read this only once the job is done."""
        error = self.outcome.exception()
        if error is None or isinstance(error, SupportBotError):
            return in_plain_words(error or "")
        return "That failed. The server's log says why."

    def is_done_soon(self) -> bool:
        return bool(wait([self.outcome], TIMEOUT_S).done)


class Jobs:
    """The last job of each name, in this process."""

    def __init__(self) -> None:
        self.last: dict[str, Job] = {}
        self._guard = threading.Lock()

    def start(self, name: str, work: Callable[[Progress], object]) -> Job:
        """Start a job, unless a job of that name is still running. Return whichever runs."""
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


async def _jobs(request: Request) -> Jobs:
    jobs: Jobs = request.app.state.jobs
    return jobs


TheJobs = Annotated[Jobs, Depends(_jobs)]
