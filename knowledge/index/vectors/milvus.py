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

BATCH_SIZE = 2000
WRITE_TIMEOUT_S = 300
# By default, a read may miss what has just been written. This level costs a server 0.2 s or more, so only counts and
# lists ask for it. A generation is counted before its first search, which brings the server up to date.
STRONG_CONSISTENCY = {"consistency_level": "Strong"}


class Milvus(ClientIndex):
    product, local_form = "Milvus", "/FILE.db"

    def count(self) -> int:
        with self._using() as client:
            if not client.has_collection(self._name, **self._timeout_option):
                return 0
            # After a restart, Milvus answers no query until the collection is loaded.
            client.load_collection(self._name, timeout=WRITE_TIMEOUT_S)
            return int(
                client.query(self._name, "", ["count(*)"], **STRONG_CONSISTENCY, **self._timeout_option)[0]["count(*)"]
            )

    def ids(self) -> set[int]:
        passage_ids = set[int]()
        if self.count():
            with (
                self._using() as client,
                closing(
                    client.query_iterator(
                        self._name, BATCH_SIZE, output_fields=["id"], timeout=WRITE_TIMEOUT_S, **STRONG_CONSISTENCY
                    )
                ) as pages,
            ):
                while page := pages.next():
                    passage_ids.update(row["id"] for row in page)
        return passage_ids

    def add(self, vectors: Mapping[int, Vectors]) -> None:
        for ids in batches(list(vectors), BATCH_SIZE):
            with self._using() as client:
                if not client.has_collection(self._name, **self._timeout_option):
                    size = len(vectors[ids[0]])
                    client.create_collection(self._name, size, metric_type="COSINE", timeout=WRITE_TIMEOUT_S)
                rows = [{"id": passage_id, "vector": vectors[passage_id].tolist()} for passage_id in ids]
                client.upsert(self._name, rows, timeout=WRITE_TIMEOUT_S)

    def remove(self, ids: Sequence[int]) -> None:
        for batch in batches(ids, BATCH_SIZE):
            with self._using() as client:
                client.delete(self._name, list(batch), timeout=WRITE_TIMEOUT_S)

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        with self._using() as client:
            (hits,) = client.search(
                self._name, [vector.tolist()], limit=count, consistency_level="Bounded", **self._timeout_option
            )
        return [hit["id"] for hit in hits]

    def drop(self) -> None:
        with self._using() as client:
            client.drop_collection(self._name, timeout=WRITE_TIMEOUT_S)

    @property
    def _timeout_option(self) -> dict[str, float]:
        return {"timeout": WRITE_TIMEOUT_S if self._local_key else self._settings.vector_timeout}

    def _connect(self, origin: str, path: str, user: str, password: str) -> Any:
        tls_options = {"server_pem_path": str(self._settings.vector_ca)} if self._settings.vector_ca else {}
        token = ":".join(filter(None, [user, password]))
        return MilvusClient(origin, db_name=path, token=token, **self._timeout_option, **tls_options)

    def _connect_local(self, path: Path, stack: ExitStack) -> Any:
        from milvus_lite.server_manager import server_manager_instance

        stack.callback(server_manager_instance.release_server, str(path))  # Otherwise its lock is held until exit.
        return stack.enter_context(closing(MilvusClient(str(path))))
