"""What Qdrant and Milvus share: a client for NAME+http(s)://[USER:KEY@]HOST, or for a local store at NAME:///PATH."""

import os
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote

from filelock import FileLock, Timeout
from pydantic import HttpUrl

from knowledge.base.errors import SettingsError, StoreError, first_line
from knowledge.base.settings import KnowledgeSettings

# A local store allows only one client, so a process's readers and its writer share it, one call at a time.
_mutex = threading.RLock()
_local_clients: dict[tuple[int, Path], tuple[Any, ExitStack]] = {}
_user_counts = Counter[tuple[int, Path]]()


class ClientIndex(ABC):
    product: ClassVar[str]
    local_form: ClassVar[str]

    def __init__(self, settings: KnowledgeSettings, name: str) -> None:
        self._settings, self._name, self._connecting = settings, name, threading.Lock()
        self._client: Any = None
        self._local_key: tuple[int, Path] | None = None
        scheme, url = self.product.lower(), settings.vector_url.get_secret_value()
        if url.startswith(f"{scheme}:///") and url.endswith(Path(self.local_form).suffix) and url.partition(":///")[2]:
            self._open_local(Path(unquote(url.partition("://")[2])))
            return
        try:
            self._url = HttpUrl(url.removeprefix(f"{scheme}+"))
        except ValueError:
            forms = f"{scheme}+https://HOST, or for a trial as {scheme}://{self.local_form}"
            raise SettingsError(f"Write SUPPORTBOT_VECTOR_URL as {forms}.") from None

    @abstractmethod
    def _connect(self, origin: str, path: str, user: str, password: str) -> Any: ...

    @abstractmethod
    def _connect_local(self, path: Path, stack: ExitStack) -> Any: ...

    def close(self) -> None:
        client, self._client = self._client, None
        if client and not self._local_key:
            client.close()
        elif client and self._local_key:
            with _mutex:
                _user_counts[self._local_key] -= 1
                if not _user_counts[self._local_key]:
                    _local_clients.pop(self._local_key)[1].close()

    @contextmanager
    def _using(self) -> Iterator[Any]:
        # After a local store is deleted, its client would go on reading from memory, and fail to write.
        if self._local_key and not self._local_key[1].exists():
            raise StoreError(f"{self._local_key[1]} was deleted while in use. Restart, and it is filled again.")
        with self._translated_errors(), _mutex if self._local_key else nullcontext():
            with self._connecting:
                if not self._client:
                    url, secrets = self._url, (unquote(part or "") for part in (self._url.username, self._url.password))
                    self._client = self._connect(
                        f"{url.scheme}://{url.host}:{url.port}", (url.path or "").strip("/"), *secrets
                    )
            yield self._client

    def _open_local(self, path: Path) -> None:
        self._local_key = key = os.getpid(), path
        with _mutex:
            if key not in _local_clients:
                with self._translated_errors(), ExitStack() as stack:
                    stack.enter_context(FileLock(f"{path}.lock", blocking=False, thread_local=False))
                    _local_clients[key] = self._connect_local(path, stack), stack.pop_all()
            self._client = _local_clients[key][0]
            _user_counts[key] += 1

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except Timeout as error:
            raise StoreError(
                f"Another process is using the local {self.product} store, which takes only one. "
                f"Stop that process, or name a {self.product} server in SUPPORTBOT_VECTOR_URL."
            ) from error
        except Exception as error:  # both clients let their transports' errors through
            check = f"that {self._local_key[1]} is a folder for it alone" if self._local_key else "that it is up"
            raise StoreError(
                f"Can't use {self.product}: {first_line(error)}. Check {check}, and SUPPORTBOT_VECTOR_URL."
            ) from error
