"""Where the passages' vectors are searched. Every back end raises StoreError when it can't be used."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Protocol

from knowledge.base.errors import SettingsError
from knowledge.base.settings import KnowledgeSettings
from knowledge.encoders.runtime import Vectors

# Maps a prefix of `vector_url` to "module.Class". The class takes the settings and a collection's name.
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
        """Add the vectors, replacing any that have the same ids."""

    def remove(self, ids: Sequence[int]) -> None: ...

    def nearest(self, vector: Vectors, count: int) -> list[int]: ...

    def drop(self) -> None: ...

    def close(self) -> None: ...


def shared_index(settings: KnowledgeSettings, name: str) -> VectorIndex | None:
    """Return the index that `vector_url` names, or None if it is unset. The index connects on first use."""
    if not (url := settings.vector_url.get_secret_value()):
        return None
    for prefix, class_path in SERVERS.items():
        if url.startswith(prefix) and "://" in url:
            module, class_name = class_path.split(".")
            index: VectorIndex = getattr(import_module(f"{__name__}.{module}"), class_name)(settings, name)
            return index
    raise SettingsError(
        "Write SUPPORTBOT_VECTOR_URL as https://HOST for Chroma, qdrant+https://HOST, milvus+https://HOST "
        "or postgresql://USER:PASSWORD@HOST/DATABASE."
    )
