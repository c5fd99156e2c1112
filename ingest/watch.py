"""Keep the index in line with a folder as it changes."""

import logging
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ingest.folder import list_folder
from ingest.report import IngestReport
from ingest.sync import ingest_folder
from knowledge.base.errors import SupportBotError
from knowledge.base.settings import KnowledgeSettings

QUIET_MS = 300  # after the last event: an editor that saves by renaming is done by then
LOOK_MS = 3000  # without an event: a network drive sends none, nor a folder that is swapped whole

log = logging.getLogger("supportbot")


def watch_folder(
    folder: str | Path, home: str | Path | None = None, *, stop: threading.Event | None = None, **settings: Any
) -> Iterator[IngestReport]:
    """Sync until `stop` is set, and yield each report that has news. A failed sync is logged and tried again."""
    root, own = Path(folder).expanduser().absolute(), KnowledgeSettings.load(home=home, **settings).home
    synced: object = None
    problems, failure = None, ""
    for _ in _wakings(root, stop or threading.Event()):
        try:
            if (state := _state(root.resolve(), own)) != synced:
                report = ingest_folder(root, home, **settings)
                has_news = report.added or report.changed or report.removed or problems not in (None, report.problems)
                synced, problems, failure = state, report.problems, ""
                if has_news:
                    yield report
        except SupportBotError as error:
            if str(error) != failure:
                log.warning("The index stays as it was. %s", failure := str(error))


def _wakings(root: Path, stop: threading.Event) -> Iterator[object]:
    from watchfiles import watch

    while not stop.is_set():
        yield None
        with suppress(OSError, RuntimeError):  # the folder is gone, or the system has no watches left
            yield from watch(root, step=QUIET_MS, rust_timeout=LOOK_MS, yield_on_timeout=True, stop_event=stop)
        stop.wait(LOOK_MS / 1000)


def _state(root: Path, home: Path) -> dict[str, object]:
    state: dict[str, object] = {}
    for name, path in list_folder(root, home).files.items():
        with suppress(OSError):
            status = path.stat()
            state[name] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return state
