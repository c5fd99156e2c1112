"""The reader's way in: always the generation that is current."""

import threading

from knowledge.base.database import Database
from knowledge.base.errors import NoIndexError
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import Catalogue, Generation
from knowledge.index.files import IndexFiles
from knowledge.index.snapshot import Snapshot


class Library:
    def __init__(self, database: Database, settings: KnowledgeSettings) -> None:
        self.catalogue = Catalogue(database)
        self._database, self._settings = database, settings
        self._snapshot: Snapshot | None = None  # opened by the first question, which may follow a fork
        self._lock = threading.Lock()

    def generation(self) -> Generation:
        if generation := self.catalogue.current():
            return generation
        raise NoIndexError(
            f"There is no index in {self._settings.home} yet. "
            "Run `supportbot ingest FOLDER`, or try `supportbot chat --demo`."
        )

    def snapshot(self) -> Snapshot:
        with self._lock, self._database.explained():
            generation = self.generation()
            if self._snapshot is None or self._snapshot.generation != generation:
                files = IndexFiles(self._settings.home)
                self._snapshot = Snapshot(generation, self.catalogue, files, self._settings.device)
            return self._snapshot

    def close(self) -> None:
        with self._lock:
            self._snapshot = None
