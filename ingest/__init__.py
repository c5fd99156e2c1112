"""Mirror a folder of documents into the index: folder -> readers -> blocks -> passages -> sync."""

from importlib import import_module
from typing import TYPE_CHECKING

from ingest.report import IngestReport, Problem

if TYPE_CHECKING:
    from ingest.sync import ingest_folder
    from ingest.watch import watch_folder

__all__ = ["IngestReport", "Problem", "ingest_folder", "watch_folder"]

_HOMES = {"ingest_folder": "sync", "watch_folder": "watch"}


def __getattr__(name: str) -> object:
    """Imported on first use, since the process that reads files needs neither the database nor the models."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
