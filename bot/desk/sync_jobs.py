"""The syncs that staff start in the console. They are stored, so each has its result and outlasts a restart."""

import logging
import threading
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sql

from bot.services import Services
from bot.store.jobs import Poller
from bot.store.tables import sync_jobs as jobs
from ingest.report import IngestReport, Progress
from ingest.sync import remove, sync, sync_each
from ingest.watch import stopping
from knowledge.base.database import now
from knowledge.base.errors import SupportBotError
from knowledge.catalogue import SourceRecord

SHOWN_FOR = timedelta(hours=24)
MAX_SHOWN = 5
MAX_ATTEMPTS = 3  # A job that has ended so many processes is given up.
STAGE_INTERVAL_S = 0.5

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class SyncJob:
    source: str  # Empty for all of them.
    time: datetime
    stage: list[Any] | None  # Its name, the count done and the total. None until it starts.
    results: list[dict[str, Any]] | None  # One for each source, with its counts or its error. None until it ends.


class SyncJobs:
    """Whichever replica holds the lock runs them, one after another. A lock ends with its process."""

    def __init__(self, services: Services) -> None:
        self._services, self._database, self._stop = services, services.database, threading.Event()
        self._poller = Poller("console", self._work)
        services.on_close.append(self._close)
        if self._unfinished():
            self._poller.start()

    def add(self, source: SourceRecord | None, force: bool = False, removes: bool = False) -> None:
        """Queue a sync or the removal of a source, or with none a sync of all."""
        named = source and {"kind": source.kind, "location": source.location, "options": source.options}
        task = {"source": named, "force": force, "removes": removes}
        with self._database.write() as connection:
            connection.execute(jobs.delete().where(jobs.c.ended < now() - SHOWN_FOR))
            connection.execute(jobs.insert().values(id=uuid.uuid4().hex, time=now(), task=task, attempts=0))
        self._poller.start(at_once=True)

    def recent(self) -> list[SyncJob]:
        """Return the unfinished jobs and the last that have ended, the newest first."""
        rows = self._database.rows(sql.select(jobs).order_by(jobs.c.time.desc()))
        ended = [row for row in rows if row.ended and row.ended > now() - SHOWN_FOR][:MAX_SHOWN]
        if unfinished := [row for row in rows if not row.ended]:
            self._poller.start()  # The replica that took them may have gone.
        return [SyncJob(_location(row), row.time, row.stage, row.results) for row in [*unfinished, *ended]]

    def _unfinished(self) -> list[Any]:
        return self._database.rows(sql.select(jobs).where(jobs.c.ended.is_(None)).order_by(jobs.c.time).limit(1))

    def _work(self) -> None:
        with self._database.lock("sync jobs", 0) as is_ours:
            while is_ours and not self._stop.is_set() and (waiting := self._unfinished()):
                with stopping(self._stop) as check:
                    self._run(waiting[0], check)

    def _run(self, job: Any, check: Progress) -> None:
        update, stored_at = jobs.update().filter_by(id=job.id), 0.0

        def progress(stage: str, done: int, total: int) -> None:
            nonlocal stored_at
            check(stage, done, total)
            if time.monotonic() > stored_at + STAGE_INTERVAL_S:
                stored_at = time.monotonic()
                self._database.change(update.values(stage=[stage, done, total]))

        self._database.change(update.values(attempts=job.attempts + 1, stage=["Starting", 0, 0]))
        try:
            if job.attempts >= MAX_ATTEMPTS:
                raise SupportBotError("The server stopped each time that this ran. Its log may say why.")
            reports = list(self._reports(job.task, progress))
            if any(report.passages for report in reports):
                self._services.warm_up()
        except Exception as error:
            is_known = isinstance(error, SupportBotError)
            log.warning("A sync from the console failed. %s", error, exc_info=not is_known)
            reports = [
                IngestReport(
                    source=_location(job), error=str(error) if is_known else "That failed. The server's log says why."
                )
            ]
        self._database.change(update.values(ended=now(), results=[*map(_counted, reports)]))

    def _reports(self, task: dict[str, Any], progress: Progress) -> Iterable[IngestReport]:
        settings = self._services.settings
        if not task["source"]:
            return sync_each(settings, task["force"], progress)
        source = SourceRecord(**task["source"])
        return [remove(source, settings) if task["removes"] else sync(source, settings, task["force"], progress)]

    def _close(self) -> None:
        self._stop.set()
        self._poller.stop(timeout=5)


def _location(job: Any) -> str:
    return str(job.task["source"]["location"]) if job.task["source"] else ""


def _counted(report: IngestReport) -> dict[str, Any]:
    counts = {name: len(getattr(report, name)) for name in ("added", "changed", "removed", "unchanged")}
    counts["problems"] = len({problem.path for problem in report.problems})
    return counts | {"source": report.source, "error": report.error, "is_cut_short": report.is_cut_short}
