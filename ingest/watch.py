"""Keep the index in line with its sources: the folder as it changes, and the others at intervals."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from ingest.chunking import VERSION
from ingest.report import IngestReport, Problem, Progress
from ingest.sources.folder import fingerprint
from ingest.sync import sync
from knowledge.base.database import Database, now
from knowledge.base.errors import SupportBotError
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import Catalogue, SourceRecord

DEBOUNCE_MS = 300  # Wait this long after the last event, so that an editor that saves by renaming is done.
POLL_MS = 3000  # Poll too, because a network drive or a folder that is swapped whole sends no event.
REMOTE = ("site", "zendesk")  # The kinds of source that change without a sign.

log = logging.getLogger("supportbot")


class _Stopped(BaseException):
    """Ends a long sync between two of its steps."""


def _check_stop(stop: threading.Event, _stage: str, _done: int, _total: int) -> None:
    if stop.is_set():
        raise _Stopped


@contextmanager
def stopping(stop: threading.Event) -> Iterator[Progress]:
    """Give a callback for progress that ends the block once `stop` is set."""
    with suppress(_Stopped):
        yield partial(_check_stop, stop)


@dataclass
class _SourceState:
    """The state of a source at its last sync."""

    files: object = None
    problems: list[Problem] | None = None

    def refresh(
        self, source: SourceRecord, settings: KnowledgeSettings, stop: threading.Event, is_outdated: bool
    ) -> Iterator[IngestReport]:
        files = fingerprint(Path(source.location), settings) if source.kind == "folder" else None
        is_due = is_outdated or (
            settings.sync_minutes and source.kind in REMOTE and next_sync(source, settings) <= now()
        )
        if files == self.files and not is_due:
            return
        with closing(Database(settings)) as database, database.lock("watch", timeout=0) as is_our_turn:
            # Another replica may be syncing, or may just have synced.
            if files is None and not (is_our_turn and source in Catalogue(database).sources()):
                return
            report = sync(source, settings, False, partial(_check_stop, stop))
        has_changes = report.added or report.changed or report.removed or self.problems not in (None, report.problems)
        self.files, self.problems = files, report.problems
        if has_changes:
            yield report


def next_sync(source: SourceRecord, settings: KnowledgeSettings) -> datetime:
    """Return when a site or a Help Center is due. A failed attempt counts, so that an outage is not hammered."""
    return max(source.synced, source.attempted or source.synced) + timedelta(minutes=settings.sync_minutes)


def outdated_sources(catalogue: Catalogue) -> list[SourceRecord]:
    """Return the sources that an earlier release read, whose pages may have marks that it didn't know."""
    if not (generation := catalogue.current()):
        return []
    is_current = generation.chunking.startswith(f"{VERSION}/")
    unread = {record.source for record in catalogue.documents().values() if not (is_current and record.digest)}
    return [source for source in catalogue.sources() if source.id in unread and source.kind != "documents"]


def watch(
    sources: Callable[[], Sequence[SourceRecord]],
    settings: KnowledgeSettings,
    stop: threading.Event | None,
    outdated: Sequence[SourceRecord] = (),
) -> Iterator[IngestReport]:
    """Sync until `stop` is set. `sources` is called before each pass, because other processes may change the list.

    The `outdated` sources are synced once, first of all.
    """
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
        for source in outdated:
            with logged_once(source.id):
                yield from _SourceState().refresh(source, settings, stop, is_outdated=True)
        for _ in _wakeups(current, stop):
            with logged_once("store"):
                current[:] = sources()
            for source in current:
                with logged_once(source.id):
                    for report in watched.setdefault(source.id, _SourceState()).refresh(source, settings, stop, False):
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
