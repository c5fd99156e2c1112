"""The reader's way in: always the generation that is current, as an audience may see it."""

import logging
import os
import threading
import time
from collections.abc import Collection
from functools import partial

from knowledge.audiences import AccessRules, may_read
from knowledge.base.database import Database
from knowledge.base.errors import NoIndexError, StoreError
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import Catalogue, Generation
from knowledge.conflicts import ConflictStore
from knowledge.index.opened import OpenIndex
from knowledge.publisher import Publisher
from knowledge.snapshot import Snapshot

OPENING_WAIT_S = 5  # For another thread that is opening a new generation.
MAX_SNAPSHOTS = 64  # That are kept, each for one combination of audiences.

log = logging.getLogger("supportbot")


class _Snapshots:
    """The snapshots of one generation, under one revision of its audiences and conflicts."""

    def __init__(self, index: OpenIndex, revision: int, rules: AccessRules, conflicts: ConflictStore) -> None:
        self.index, self.revision = index, revision
        self._pages = {path: access.audiences for path, access in rules.pages().items()}
        self._restricted = rules.restricted_passages(index.generation, self._pages)
        self.audiences = frozenset(name for audiences in self._restricted.values() for name in audiences)
        self._conflicts = conflicts.overruling(self._pages)
        self._made: dict[frozenset[str], Snapshot] = {}

    def seen_by(self, audiences: Collection[str]) -> Snapshot:
        readers = self.audiences.intersection(audiences)
        if not (snapshot := self._made.get(readers)):
            hidden = frozenset(number for number, own in self._restricted.items() if not may_read(readers, own))
            closed = frozenset(path for path, own in self._pages.items() if not may_read(readers, own))
            if len(self._made) >= MAX_SNAPSHOTS:
                self._made.clear()
            snapshot = self._made[readers] = Snapshot(self.index, hidden, closed, self._conflicts)
        return snapshot


class KnowledgeBase:
    def __init__(self, database: Database, settings: KnowledgeSettings) -> None:
        self.catalogue = Catalogue(database, settings)
        self._database, self._settings = database, settings
        self.access, self.conflicts = AccessRules(database, self.catalogue), ConflictStore(database, self.catalogue)
        self._index: OpenIndex | None = None  # opened by the first question, which may follow a fork
        self._snapshots: _Snapshots | None = None
        self._opening = threading.Lock()
        self._wait_until = 0.0
        self.is_one_shot = False  # the process ends after one question

    def generation(self) -> Generation:
        if generation := self.catalogue.current():
            return generation
        raise NoIndexError(
            f"There is no index in {self._database.dialect.name} yet. "
            "Run `supportbot ingest FOLDER` or `supportbot ingest URL`, or try `supportbot chat --demo`."
        )

    def snapshot(self, audiences: Collection[str] = ()) -> Snapshot:
        """Return the pages that are for everyone, and those for any of the `audiences`."""
        return self._current().seen_by(audiences)

    def unrestricted(self) -> Snapshot:
        """Return every page. This is for staff alone."""
        snapshots = self._current()
        return snapshots.seen_by(snapshots.audiences)

    def check_vectors(self) -> None:
        self._current().index.vectors.check(again=True)

    def close(self) -> None:
        self._index = self._snapshots = None

    def _current(self) -> _Snapshots:
        generation = self.generation()
        index, snapshots = self._opened(generation), self._snapshots
        if not (snapshots and snapshots.index is index and snapshots.revision == generation.revision):
            snapshots = self._snapshots = _Snapshots(index, generation.revision, self.access, self.conflicts)
        return snapshots

    def _opened(self, generation: Generation) -> OpenIndex:
        if (held := self._held()) and held.generation == generation:
            return held
        if not self._opening.acquire(blocking=False):
            # Deriving a large index takes a while, and the generation before still stands meanwhile.
            has_fallback = held and held.generation.id == generation.id - 1
            if not self._opening.acquire(timeout=max(self._wait_until - time.monotonic(), 0) if has_fallback else -1):
                assert held
                return held
        try:
            self._wait_until = time.monotonic() + OPENING_WAIT_S
            generation, held = self.generation(), self._held()
            if not held or held.generation != generation:
                refill = partial(_refill, self._database, self._settings)
                with self._database.explained():
                    self._index = held = OpenIndex(generation, self.catalogue, self._settings, refill, self.is_one_shot)
            return held
        finally:
            self._opening.release()

    def _held(self) -> OpenIndex | None:
        held = self._index
        return held if held and held.process == os.getpid() else None


def _refill(database: Database, settings: KnowledgeSettings) -> None:
    with database.lock("ingest", timeout=0) as is_ours:
        if not is_ours:
            raise StoreError("The vector index lacks passages, and another process is writing to it.")
        log.info("Filling the vector index from the database.")
        Publisher(database, settings).repair()
