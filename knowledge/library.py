"""The reader's way in: always the generation that is current."""

import os
import threading
import time

from knowledge.base.database import Database
from knowledge.base.errors import NoIndexError
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import Catalogue, Generation
from knowledge.index.snapshot import Snapshot

PATIENCE_S = 5  # with another thread that is opening a new generation


class Library:
    def __init__(self, database: Database, settings: KnowledgeSettings) -> None:
        self.catalogue = Catalogue(database)
        self._database, self._settings = database, settings
        self._snapshot: Snapshot | None = None  # opened by the first question, which may follow a fork
        self._opening = threading.Lock()
        self._patient_until = 0.0

    def generation(self) -> Generation:
        if generation := self.catalogue.current():
            return generation
        raise NoIndexError(
            f"There is no index in {self._settings.home} yet. "
            "Run `supportbot ingest FOLDER`, or try `supportbot chat --demo`."
        )

    def snapshot(self) -> Snapshot:
        generation, held = self.generation(), self._held()
        if held and held.generation == generation:
            return held
        if not self._opening.acquire(blocking=False):
            # Deriving a large index takes a while, and the generation before still stands meanwhile.
            has_fallback = held and held.generation.id == generation.id - 1
            if not self._opening.acquire(
                timeout=max(self._patient_until - time.monotonic(), 0) if has_fallback else -1
            ):
                assert held
                return held
        try:
            self._patient_until = time.monotonic() + PATIENCE_S
            generation, held = self.generation(), self._held()
            if not held or held.generation != generation:
                with self._database.explained():
                    self._snapshot = held = Snapshot(generation, self.catalogue, self._settings)
            return held
        finally:
            self._opening.release()

    def close(self) -> None:
        self._snapshot = None

    def _held(self) -> Snapshot | None:
        held = self._snapshot
        return held if held and held.process == os.getpid() else None
