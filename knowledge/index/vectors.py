"""Embedded Chroma. A folder opened here must belong to this process alone: see files.py."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from knowledge.catalogue import batches
from knowledge.encoders.runtime import Vectors

BATCH = 5000  # Chroma refuses more than 5,461

# Chroma's clients share unguarded state, so one mutex covers every call in the process.
_mutex = threading.RLock()


class VectorIndex:
    def __init__(self, folder: Path) -> None:
        import chromadb

        # Without _env_file, Chroma would obey the host application's .env.
        settings = chromadb.Settings(_env_file=None, anonymized_telemetry=False)  # type: ignore[call-arg]
        with _mutex:
            self._client: Any = chromadb.PersistentClient(folder, settings)
            self._collection = self._client.get_or_create_collection(
                "passages", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
            )

    def add(self, vectors: Mapping[int, Vectors]) -> None:
        for ids in batches(list(vectors), BATCH):
            with _mutex:
                self._collection.add(ids=list(map(str, ids)), embeddings=np.stack([vectors[i] for i in ids]))

    def remove(self, ids: Sequence[int]) -> None:
        for batch in batches(ids, BATCH):
            with _mutex:
                self._collection.delete(ids=list(map(str, batch)))

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        with _mutex:
            found = self._collection.query(query_embeddings=[vector], n_results=count, include=[])
        return list(map(int, found["ids"][0]))

    def close(self) -> None:
        with _mutex:
            self._client.close()
