"""Milvus, at milvus+https://[USER:PASSWORD@ or TOKEN@]HOST[:PORT][/DATABASE], or Milvus Lite in a file."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from knowledge.base.errors import needing
from knowledge.catalogue import batches
from knowledge.encoders.runtime import Vectors
from knowledge.index.vectors.client import ClientIndex

with needing("Milvus", "milvus"):
    from pymilvus import MilvusClient

BATCH = 2000
WRITE_TIMEOUT_S = 300
EXACT = {"consistency_level": "Strong"}  # by default, a read may miss what has just been published


class Milvus(ClientIndex):
    product, local_form = "Milvus", "/FILE.db"

    def count(self) -> int:
        with self._using() as client:
            if not client.has_collection(self._name, **self._in_time):
                return 0
            client.load_collection(self._name, timeout=WRITE_TIMEOUT_S)  # after a restart it answers nothing until then
            return int(client.query(self._name, "", ["count(*)"], **EXACT, **self._in_time)[0]["count(*)"])

    def ids(self) -> set[int]:
        found = set[int]()
        if self.count():
            with (
                self._using() as client,
                closing(
                    client.query_iterator(self._name, BATCH, output_fields=["id"], timeout=WRITE_TIMEOUT_S, **EXACT)
                ) as pages,
            ):
                while page := pages.next():
                    found.update(row["id"] for row in page)
        return found

    def add(self, vectors: Mapping[int, Vectors]) -> None:
        for ids in batches(list(vectors), BATCH):
            with self._using() as client:
                if not client.has_collection(self._name, **self._in_time):
                    size = len(vectors[ids[0]])
                    client.create_collection(self._name, size, metric_type="COSINE", timeout=WRITE_TIMEOUT_S, **EXACT)
                rows = [{"id": one, "vector": vectors[one].tolist()} for one in ids]
                client.upsert(self._name, rows, timeout=WRITE_TIMEOUT_S)

    def remove(self, ids: Sequence[int]) -> None:
        for batch in batches(ids, BATCH):
            with self._using() as client:
                client.delete(self._name, list(batch), timeout=WRITE_TIMEOUT_S)

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        with self._using() as client:
            (found,) = client.search(self._name, [vector.tolist()], limit=count, **EXACT, **self._in_time)
        return [hit["id"] for hit in found]

    def drop(self) -> None:
        with self._using() as client:
            client.drop_collection(self._name, timeout=WRITE_TIMEOUT_S)

    @property
    def _in_time(self) -> dict[str, float]:
        return {"timeout": WRITE_TIMEOUT_S if self._place else self._settings.vector_timeout}

    def _connect(self, origin: str, path: str, user: str, password: str) -> Any:
        trust = {"server_pem_path": str(self._settings.vector_ca)} if self._settings.vector_ca else {}
        token = ":".join(filter(None, [user, password]))
        return MilvusClient(origin, db_name=path, token=token, **self._in_time, **trust)

    def _connect_local(self, path: Path, stack: ExitStack) -> Any:
        from milvus_lite.server_manager import server_manager_instance

        stack.callback(server_manager_instance.release_server, str(path))  # or it keeps its lock until exit
        return stack.enter_context(closing(MilvusClient(str(path))))
