"""Keep the index in line with its sources: the folder as it changes, and the others at intervals."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from ingest.report import IngestReport, Problem
from ingest.sources.folder import fingerprint
from ingest.sync import sync
from knowledge.base.database import now
from knowledge.base.errors import SupportBotError
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import SourceRecord

DEBOUNCE_MS = 300  # Wait this long after the last event, so that an editor that saves by renaming is done.
POLL_MS = 3000  # Poll too, because a network drive or a folder that is swapped whole sends no event.

log = logging.getLogger("supportbot")


class _Stopped(BaseException):
    """Ends a long sync between two of its steps."""


@dataclass
class _SourceState:
    """The state of a source at its last sync."""

    files: object = None
    last_attempt: datetime | None = None
    problems: list[Problem] | None = None

    def refresh(
        self, source: SourceRecord, settings: KnowledgeSettings, stop: threading.Event
    ) -> Iterator[IngestReport]:
        def check_stop(_stage: str, _done: int, _total: int) -> None:
            if stop.is_set():
                raise _Stopped

        files = fingerprint(Path(source.location), settings.home) if source.kind == "folder" else None
        last = max(source.synced, self.last_attempt or source.synced)  # another replica's sync counts too
        if files == self.files and (files is not None or now() - last < timedelta(minutes=settings.sync_minutes)):
            return
        self.last_attempt = now()
        report = sync(source, settings, False, check_stop)
        has_changes = report.added or report.changed or report.removed or self.problems not in (None, report.problems)
        self.files, self.problems = files, report.problems
        if has_changes:
            yield report


def watch(
    sources: Callable[[], Sequence[SourceRecord]], settings: KnowledgeSettings, stop: threading.Event | None
) -> Iterator[IngestReport]:
    """Sync until `stop` is set. `sources` is called before each pass, because other processes may change the list."""
    stop, watched, failures = stop or threading.Event(), dict[str, _SourceState](), dict[str, str]()
    current: list[SourceRecord] = []

    @contextmanager
    def logged_once(name: str) -> Iterator[None]:
        try:
            yield
        except SupportBotError as error:
            if str(error) != failures.get(name):
                log.warning("The index stays as it was. %s", error)
            failures[name] = str(error)

    with suppress(_Stopped):
        for _ in _wakeups(current, stop):
            with logged_once("store"):
                current[:] = sources()
            for source in current:
                with logged_once(source.id):
                    for report in watched.setdefault(source.id, _SourceState()).refresh(source, settings, stop):
                        failures.clear()
                        yield report


def _wakeups(sources: list[SourceRecord], stop: threading.Event) -> Iterator[object]:
    import watchfiles

    while not stop.is_set():
        yield None
        with suppress(OSError, RuntimeError):  # the folder is gone, or the system has no watches left
            if root := next((source.location for source in sources if source.kind == "folder"), None):
                yield from watchfiles.watch(
                    root, step=DEBOUNCE_MS, rust_timeout=POLL_MS, yield_on_timeout=True, stop_event=stop
                )
        stop.wait(POLL_MS / 1000)
