"""Mirror documents into the index: sources -> readers -> blocks -> passages -> sync."""

from importlib import import_module
from typing import TYPE_CHECKING

from ingest.report import IngestReport, Problem

if TYPE_CHECKING:
    from ingest.api import (
        ingest_all,
        ingest_documents,
        ingest_folder,
        ingest_site,
        ingest_zendesk,
        remove_source,
        watch_all,
        watch_folder,
    )

__all__ = [
    "IngestReport",
    "Problem",
    "ingest_all",
    "ingest_documents",
    "ingest_folder",
    "ingest_site",
    "ingest_zendesk",
    "remove_source",
    "watch_all",
    "watch_folder",
]


def __getattr__(name: str) -> object:
    """Import the API on first use, because the process that reads files needs neither the database nor the models."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.api"), name)
