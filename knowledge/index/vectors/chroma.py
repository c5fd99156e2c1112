"""Embedded Chroma, and what a Chroma server shares with it."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from knowledge.base.errors import StoreError, first_line
from knowledge.catalogue import batches
from knowledge.encoders.runtime import Vectors

# Chroma's clients share unguarded state, so one mutex covers every call in the process.
_mutex = threading.RLock()
_opened_by: set[int] = set()


class Chroma(ABC):
    batch_size = 1000  # Records in one call.

    def __init__(self, name: str) -> None:
        self._name = name
        self._client: Any = None
        self._collection: Any = None

    @abstractmethod
    def _using(self) -> AbstractContextManager[None]:
        """Connect if need be, and translate Chroma's errors."""

    def count(self) -> int:
        with self._using():
            return int(self._collection.count())

    def ids(self) -> set[int]:
        with self._using():
            starts = range(0, self._collection.count(), self.batch_size)
            pages = [self._collection.get(include=[], limit=self.batch_size, offset=start)["ids"] for start in starts]
        return {int(passage_id) for page in pages for passage_id in page}

    def add(self, vectors: Mapping[int, Vectors]) -> None:
        for ids in batches(list(vectors), self.batch_size):
            with self._using():
                self._collection.upsert(ids=list(map(str, ids)), embeddings=np.stack([vectors[i] for i in ids]))

    def remove(self, ids: Sequence[int]) -> None:
        for batch in batches(ids, self.batch_size):
            with self._using():
                self._collection.delete(ids=list(map(str, batch)))

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        with self._using():
            result = self._collection.query(query_embeddings=[vector], n_results=count, include=[])
        return list(map(int, result["ids"][0]))

    def drop(self) -> None:
        with self._using():
            self._client.delete_collection(self._name)
        self._collection = None

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = self._collection = None

    def _open_collection(self) -> None:
        self._collection = self._client.get_or_create_collection(
            self._name, configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )


def chroma_settings(**settings: Any) -> Any:
    from chromadb.config import Settings

    # Without _env_file, Chroma would obey the host application's .env.
    return Settings(_env_file=None, anonymized_telemetry=False, **settings)


def can_open() -> bool:
    """Return False in a child forked after Chroma was opened: its threads are gone, so any call would hang."""
    return _opened_by <= {os.getpid()}


class Embedded(Chroma):
    """Chroma in a local folder, which no other process may open: see index/files.py."""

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
