"""Qdrant, at qdrant+https://[:KEY@]HOST[:PORT][/PREFIX], or in its client's local mode."""

import math
import ssl
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from knowledge.base.errors import needing
from knowledge.catalogue import batches
from knowledge.encoders.runtime import Vectors
from knowledge.index.vectors.client import ClientIndex

with needing("Qdrant", "qdrant"):
    from qdrant_client import QdrantClient, models

BATCH_SIZE = 256  # Points per request, which may be 32 MB at most.
PAGE_SIZE = 10_000
WRITE_TIMEOUT_S = 300


class Qdrant(ClientIndex):
    product, local_form = "Qdrant", "/FOLDER"

    def count(self) -> int:
        with self._using() as client:
            return int(client.count(self._name).count) if client.collection_exists(self._name) else 0

    def ids(self) -> set[int]:
        passage_ids, offset = set[int](), 0 if self.count() else None
        while offset is not None:
            with self._using() as client:
                points, offset = client.scroll(self._name, limit=PAGE_SIZE, offset=offset, with_payload=False)
            passage_ids.update(point.id for point in points)
        return passage_ids

    def add(self, vectors: Mapping[int, Vectors]) -> None:
        for ids in batches(list(vectors), BATCH_SIZE):
            with self._using() as client:
                if not client.collection_exists(self._name):
                    shape = models.VectorParams(size=len(vectors[ids[0]]), distance=models.Distance.COSINE)
                    client.create_collection(self._name, shape, timeout=WRITE_TIMEOUT_S)
                client.upsert(
                    self._name,
                    models.Batch(ids=list(ids), vectors=[vectors[passage_id].tolist() for passage_id in ids]),
                    timeout=WRITE_TIMEOUT_S,
                )

    def remove(self, ids: Sequence[int]) -> None:
        for batch in batches(ids, PAGE_SIZE):
            with self._using() as client:
                client.delete(self._name, list(batch), timeout=WRITE_TIMEOUT_S)

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        with self._using() as client:
            result = client.query_points(self._name, vector.tolist(), limit=count, with_payload=False)
        return [point.id for point in result.points]

    def drop(self) -> None:
        with self._using() as client:
            client.delete_collection(self._name, timeout=WRITE_TIMEOUT_S)

    def _connect(self, origin: str, path: str, user: str, password: str) -> Any:
        settings = self._settings
        warnings.filterwarnings("ignore", "Api key is used with an insecure")  # the operator chose http
        return QdrantClient(
            origin,
            prefix=path or None,
            api_key=password or user or None,
            timeout=math.ceil(settings.vector_timeout),
            check_compatibility=False,
            verify=ssl.create_default_context(cafile=settings.vector_ca),
        )

    def _connect_local(self, path: Path, stack: ExitStack) -> Any:
        return stack.enter_context(closing(QdrantClient(path=str(path), force_disable_check_same_thread=True)))
