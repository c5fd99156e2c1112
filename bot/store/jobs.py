"""A queue of leased jobs in a table that all replicas share, and a thread that polls for the jobs that are due."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sql

from knowledge.base.database import Database, now
from knowledge.base.errors import StoreError

POLL_S = 2
MAX_PAUSE_S = 3600

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class JobQueue:
    database: Database
    table: sql.Table  # With the columns `id`, `attempts` and `due`, which is empty once the job is done.
    lease_s: float  # A job that is unfinished after this time is taken over, since its process may have died.

    def claim(self, job: Any) -> bool:
        """Return False if another process has claimed the job since its row was read."""
        untouched = self.table.update().filter_by(id=job.id, attempts=job.attempts)
        lease = {"attempts": job.attempts + 1, "due": now() + timedelta(seconds=self.lease_s)}
        return bool(self.database.change(untouched.values(lease)))

    def postpone(self, job: Any, **values: object) -> int:
        """Double the pause with each attempt, and return it in seconds."""
        pause: int = min(2 ** (job.attempts + 1), MAX_PAUSE_S)
        self.update(job, due=now() + timedelta(seconds=pause), **values)
        return pause

    def update(self, job: Any, **values: object) -> None:
        self.database.change(self.table.update().filter_by(id=job.id).values(values))


class Poller:
    def __init__(self, name: str, poll: Callable[[], None]) -> None:
        self._name, self._poll = name, poll
        self._thread: threading.Thread | None = None
        self._guard, self._stopping, self._woken = threading.Lock(), threading.Event(), threading.Event()

    def start(self, at_once: bool = False) -> None:
        """Start the thread unless it is running. It doesn't survive a fork, so call this whenever there is work."""
        if at_once:
            self._woken.set()
        with self._guard:
            if not (self._thread and self._thread.is_alive()):
                self._stopping.clear()
                self._thread = threading.Thread(target=self._run, name=f"supportbot-{self._name}", daemon=True)
                self._thread.start()

    def stop(self, timeout: float) -> None:
        """Poll once more, so that a short-lived process does its own jobs. What is left waits in the database."""
        self._stopping.set()
        self._woken.set()
        if self._thread:
            self._thread.join(timeout)

    def _run(self) -> None:
        is_stopping = False
        while not is_stopping:
            self._woken.wait(POLL_S)
            self._woken.clear()
            is_stopping = self._stopping.is_set()
            try:
                self._poll()
            except StoreError as error:
                log.warning("The %s's jobs are waiting. %s", self._name, error)
