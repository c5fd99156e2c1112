"""What an embedded Chroma and a Chroma server have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from knowledge.catalogue import batches
from knowledge.encoders.runtime import Vectors

BATCH = 5000  # Chroma refuses more than 5,461


class Chroma(ABC):
    def __init__(self, name: str) -> None:
        self._name = name
        self._client: Any = None
        self._collection: Any = None

    @abstractmethod
    def _using(self) -> AbstractContextManager[None]:
        """Connect if need be, and translate Chroma's errors."""

    def ids(self) -> set[int]:
        with self._using():
            starts = range(0, self._collection.count(), BATCH)
            pages = [self._collection.get(include=[], limit=BATCH, offset=start)["ids"] for start in starts]
        return {int(one) for page in pages for one in page}

    def add(self, vectors: Mapping[int, Vectors]) -> None:
        for ids in batches(list(vectors), BATCH // 5):
            with self._using():
                self._collection.upsert(ids=list(map(str, ids)), embeddings=np.stack([vectors[i] for i in ids]))

    def remove(self, ids: Sequence[int]) -> None:
        for batch in batches(ids, BATCH):
            with self._using():
                self._collection.delete(ids=list(map(str, batch)))

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        with self._using():
            found = self._collection.query(query_embeddings=[vector], n_results=count, include=[])
        return list(map(int, found["ids"][0]))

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
