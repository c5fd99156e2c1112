"""A Chroma server, single or distributed, at http(s)://HOST:PORT[/PATH][?tenant=...&database=...]."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import chromadb
import httpx
from chromadb.config import DEFAULT_DATABASE, DEFAULT_TENANT

from knowledge.base.errors import StoreError, first_line
from knowledge.base.settings import KnowledgeSettings
from knowledge.index.vectors.chroma import Chroma, chroma_settings


class ChromaServer(Chroma):
    batch_size = 300  # Chroma Cloud's limit, for a read and for a write.

    def __init__(self, settings: KnowledgeSettings, name: str) -> None:
        super().__init__(name)
        self._settings, self._connecting = settings, threading.Lock()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._connecting:
                self._client = self._client or self._connect()
                if self._collection is None:
                    self._open_collection()
            yield
        except Exception as error:  # Chroma raises bare Exceptions for a proxy's replies
            self._collection = None  # A server that restarts empty gives the collection a new id.
            raise StoreError(
                f"Can't use the Chroma server: {first_line(error)}. Check that it is up, and SUPPORTBOT_VECTOR_URL."
            ) from error

    def _connect(self) -> Any:
        settings = self._settings
        url = httpx.URL(settings.vector_url.get_secret_value())
        base = str(url.copy_with(query=None)).rstrip("/")
        headers = {name: value.get_secret_value() for name, value in settings.vector_headers.items()}
        ca_file = str(settings.vector_ca) if settings.vector_ca else None
        # Chroma's client has no timeout, and calls the server before one can be set. So check the heartbeat first.
        verify = ssl.create_default_context(cafile=ca_file)
        reply = httpx.get(f"{base}/api/v2/heartbeat", headers=headers, timeout=settings.vector_timeout, verify=verify)
        if not reply.is_success:
            raise StoreError(f"it answered {reply.status_code}")
        client: Any = chromadb.HttpClient(
            base,
            url.port or (443 if url.scheme == "https" else 80),
            ssl=url.scheme == "https",
            headers=headers,
            settings=chroma_settings(chroma_server_ssl_verify=ca_file),
            tenant=url.params.get("tenant", DEFAULT_TENANT),
            database=url.params.get("database", DEFAULT_DATABASE),
        )
        client._server._session.timeout = httpx.Timeout(settings.vector_timeout)
        return client
