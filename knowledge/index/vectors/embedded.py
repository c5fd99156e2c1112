"""Embedded Chroma. A folder opened here must belong to this process alone: see index/files.py."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from knowledge.base.errors import StoreError, first_line
from knowledge.index.vectors.chroma import Chroma, chroma_settings

# Chroma's clients share unguarded state, so one mutex covers every call in the process.
_mutex = threading.RLock()
_opened_by: set[int] = set()


def can_open() -> bool:
    """Chroma's threads don't survive a fork, and any call to it would wait for them for ever."""
    return _opened_by <= {os.getpid()}


class Embedded(Chroma):
    def __init__(self, folder: Path) -> None:
        super().__init__("passages")
        self._folder = folder

    def close(self) -> None:
        with _mutex:
            super().close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        import chromadb

        if not can_open():
            raise StoreError("This process was forked after Chroma was opened. Run the ingest in one of its own.")
        with _mutex:
            try:
                if self._collection is None:
                    _opened_by.add(os.getpid())
                    self._client = self._client or chromadb.PersistentClient(self._folder, chroma_settings())
                    self._open_collection()
                yield
            except chromadb.errors.ChromaError as error:
                raise StoreError(
                    f"Can't use the index in {self._folder}: {first_line(error)}. Check the disk's free space."
                ) from error
