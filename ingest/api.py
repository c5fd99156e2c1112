"""The ways to ingest. Keyword arguments that aren't named here are settings."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ingest.report import IngestReport, Progress, silent
from ingest.sources.documents import by_source
from ingest.sources.naming import fetchable_sources, folder_at, source_at, with_headers
from ingest.sync import remove, sync, sync_each
from ingest.watch import watch
from knowledge.base.settings import KnowledgeSettings

if TYPE_CHECKING:
    from langchain_core.documents import Document

Home = str | Path | None
Rules = str | Sequence[str] | None  # Each is "AUDIENCE" or "PATTERN=AUDIENCE". They are kept for later syncs.


def ingest_folder(
    folder: str | Path,
    home: Home = None,
    *,
    audience: Rules = None,
    force: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> IngestReport:
    """Make the index in `home` mirror `folder`, in place of any other. Running bots see it on their next question."""
    loaded = KnowledgeSettings.load(home=home, **settings)
    return sync(source_at(folder, loaded, "folder", audience=audience), loaded, force, progress or silent)


def ingest_site(
    url: str,
    home: Home = None,
    *,
    include: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    headers: Mapping[str, str] | None = None,
    audience: Rules = None,
    force: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> IngestReport:
    """Mirror the pages under `url`. The patterns are kept for later syncs, and the headers never are."""
    loaded = with_headers(KnowledgeSettings.load(home=home, **settings), url, headers or {})
    return sync(
        source_at(url, loaded, "site", include=include, exclude=exclude, audience=audience),
        loaded,
        force,
        progress or silent,
    )


def ingest_zendesk(
    url: str,
    home: Home = None,
    *,
    locales: Sequence[str] | None = None,
    drafts: bool | None = None,
    restricted: bool | None = None,
    audience: Rules = None,
    force: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> IngestReport:
    """Mirror the articles of the Help Center at `url`. The options are kept for later syncs."""
    loaded = KnowledgeSettings.load(home=home, **settings)
    source = source_at(url, loaded, "zendesk", locales=locales, drafts=drafts, restricted=restricted, audience=audience)
    return sync(source, loaded, force, progress or silent)


def ingest_documents(
    name: str,
    documents: Iterable["Document"],
    home: Home = None,
    *,
    audience: Rules = None,
    force: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> IngestReport:
    """Make the source called `name` mirror these LangChain Documents, which are keyed by their metadata["source"]."""
    loaded = KnowledgeSettings.load(home=home, **settings)
    source = source_at(name, loaded, "documents", audience=audience)
    return sync(source, loaded, force, progress or silent, given=by_source(documents))


def ingest_all(
    home: Home = None, *, force: bool = False, progress: Progress | None = None, **settings: Any
) -> list[IngestReport]:
    """Sync every source that can be fetched. One that fails stops no other, and has the `error` in its report."""
    return list(sync_each(KnowledgeSettings.load(home=home, **settings), force, progress or silent))


def remove_source(source: str | Path, home: Home = None, **settings: Any) -> IngestReport:
    """Take a source out of the index, by its folder, address or name."""
    loaded = KnowledgeSettings.load(home=home, **settings)
    return remove(source_at(source, loaded), loaded)


def watch_folder(
    folder: str | Path, home: Home = None, *, stop: threading.Event | None = None, **settings: Any
) -> Iterator[IngestReport]:
    """Sync until `stop` is set, and yield a report after each change. A failed sync is logged and tried again."""
    path = Path(folder).expanduser().absolute()  # Not resolved: a deploy may repoint a symlink.
    return watch(lambda: [folder_at(path)], KnowledgeSettings.load(home=home, **settings), stop)


def watch_all(home: Home = None, *, stop: threading.Event | None = None, **settings: Any) -> Iterator[IngestReport]:
    """Like `watch_folder`, for every source: sync the folder as it changes, and the others every `sync_minutes`."""
    loaded = KnowledgeSettings.load(home=home, **settings)
    return watch(lambda: fetchable_sources(loaded), loaded, stop)
