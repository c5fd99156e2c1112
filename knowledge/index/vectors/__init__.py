"""Where the passages' vectors are searched. Every back end raises StoreError when it can't be used."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Protocol

from knowledge.base.errors import SettingsError
from knowledge.base.settings import KnowledgeSettings
from knowledge.encoders.runtime import Vectors

# By the start of `vector_url`: the module, and the class in it that takes the settings and a collection's name.
SERVERS = {
    "http": "chroma_server.ChromaServer",
    "postgres": "pgvector.Pgvector",
    "qdrant": "qdrant.Qdrant",
    "milvus": "milvus.Milvus",
}


class VectorIndex(Protocol):
    def count(self) -> int: ...

    def ids(self) -> set[int]: ...

    def add(self, vectors: Mapping[int, Vectors]) -> None:
        """Each in place of any with its id."""

    def remove(self, ids: Sequence[int]) -> None: ...

    def nearest(self, vector: Vectors, count: int) -> list[int]: ...

    def drop(self) -> None: ...

    def close(self) -> None: ...


def shared_index(settings: KnowledgeSettings, name: str) -> VectorIndex | None:
    """The index that `vector_url` names, if it names one. Nothing connects to a server until it is used."""
    if not (url := settings.vector_url.get_secret_value()):
        return None
    for start, place in SERVERS.items():
        if url.startswith(start) and "://" in url:
            module, kind = place.split(".")
            index: VectorIndex = getattr(import_module(f"{__name__}.{module}"), kind)(settings, name)
            return index
    raise SettingsError(
        "Write SUPPORTBOT_VECTOR_URL as https://HOST for Chroma, qdrant+https://HOST, milvus+https://HOST "
        "or postgresql://USER:PASSWORD@HOST/DATABASE."
    )
