"""Where the passages' vectors are searched. Every back end raises StoreError when it can't be used."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from knowledge.base.errors import SettingsError
from knowledge.base.settings import KnowledgeSettings
from knowledge.encoders.runtime import Vectors


class VectorIndex(Protocol):
    def ids(self) -> set[int]: ...

    def add(self, vectors: Mapping[int, Vectors]) -> None:
        """Each in place of any with its id."""

    def remove(self, ids: Sequence[int]) -> None: ...

    def nearest(self, vector: Vectors, count: int) -> list[int]: ...

    def drop(self) -> None: ...

    def close(self) -> None: ...


def shared_index(settings: KnowledgeSettings, name: str) -> VectorIndex | None:
    """The index on the server that `vector_url` names, if it names one. Nothing connects until it is used."""
    url = settings.vector_url.get_secret_value()
    if url.startswith(("http://", "https://")):
        from knowledge.index.vectors.chroma_server import ChromaServer

        return ChromaServer(settings, name)
    if url.startswith("postgres"):
        from knowledge.index.vectors.pgvector import Pgvector

        return Pgvector(settings, name)
    if url:
        raise SettingsError("Write SUPPORTBOT_VECTOR_URL as http(s)://HOST:PORT for Chroma, or as postgresql://....")
    return None
