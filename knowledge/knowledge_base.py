"""The reader's way in: always the generation that is current, opened for searching."""

import ctypes
import logging
import os
import threading
import time
import weakref
from functools import cached_property, partial

import numpy as np

from knowledge.base.database import Database
from knowledge.base.errors import NoIndexError, StoreError
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import Catalogue, Generation
from knowledge.encoders import Reranker, load_encoder, load_reranker
from knowledge.encoders.runtime import Vectors
from knowledge.index.build import ENTITIES, KEYWORDS, SAMPLE, VECTORS, build_files
from knowledge.index.entities import Entities
from knowledge.index.files import IndexFiles, PrivateCopy
from knowledge.index.keywords import KeywordIndex
from knowledge.index.vector_search import Exact, Indexed
from knowledge.index.vectors import VectorIndex, chroma, shared_index
from knowledge.language.identify import CHINESE, DEFAULT_LOCALE, usual_script
from knowledge.passage import Passage
from knowledge.publisher import Publisher

CROSS_SECTION = 12
MAX_SCANNED = 30_000  # passages, up to which reading their vectors is quicker than opening Chroma
OPENING_WAIT_S = 5  # For another thread that is opening a new generation.

log = logging.getLogger("supportbot")


class Snapshot:
    """One generation. It closes itself once the last question lets go, so a switch never cuts one short."""

    def __init__(
        self,
        generation: Generation,
        database: Database,
        catalogue: Catalogue,
        settings: KnowledgeSettings,
        is_one_shot: bool,
    ) -> None:
        self.generation, self.catalogue, self.process = generation, catalogue, os.getpid()
        self.encoder = load_encoder(generation.encoder, settings.device)
        self._device = settings.device
        files, index = IndexFiles(settings), shared_index(settings, generation.collection)
        is_scanned = is_one_shot and catalogue.count_passages(generation) <= MAX_SCANNED
        opens_chroma = not index and chroma.can_open() and not is_scanned
        if not (copy := files.copy(generation.token, without="" if opens_chroma else VECTORS)):
            copy = files.blank()  # they are damaged, or on another machine
            build_files(copy.path, catalogue.entries(generation), catalogue, with_vectors=opens_chroma)
        if opens_chroma:
            index = chroma.Embedded(copy.path / VECTORS)
        weakref.finalize(self, _close, index, copy, self.process)
        self.keywords = KeywordIndex(copy.path / KEYWORDS)
        self.entities = Entities.read(copy.path / ENTITIES)
        self.sample: Vectors = np.load(copy.path / SAMPLE)
        refill = partial(_refill, database, settings)
        self.vectors = Indexed(index, self.keywords.ids, refill) if index else Exact(generation, catalogue)

    def around(self, passage: Passage, reach: int) -> list[Passage]:
        """Return the passages of its page, up to `reach` before and after it."""
        ids, place = self.keywords.ids, int(np.searchsorted(self.keywords.ids, passage.id))
        near = self.catalogue.fetch(ids[max(0, place - reach) : place + reach + 1].tolist())
        return [entry.passage for entry in near if entry.passage.path == passage.path]

    @property
    def reranker(self) -> Reranker:
        """It is loaded on first use, since a bot with an LLM needs none."""
        return load_reranker(self.generation.reranker, self._device)

    @cached_property
    def titles(self) -> list[str]:
        return self.catalogue.titles(self.generation)

    @cached_property
    def locales(self) -> list[str]:
        """The locales that the documents are written in, the commonest first."""
        languages = [language for language in self.keywords.languages if language in self.generation.languages]
        script = usual_script(passage.text for passage in self.cross_section)
        languages = list(dict.fromkeys([*languages, *self.generation.languages])) or [DEFAULT_LOCALE]
        return [script if language == CHINESE else language for language in languages]

    @cached_property
    def cross_section(self) -> list[Passage]:
        """A few passages from across the documents."""
        ids = self.keywords.ids[:: max(1, len(self.keywords.ids) // CROSS_SECTION)]
        return [entry.passage for entry in self.catalogue.fetch(ids.tolist())]


def _refill(database: Database, settings: KnowledgeSettings) -> None:
    with database.lock("ingest", timeout=0) as is_ours:
        if not is_ours:
            raise StoreError("The vector index lacks passages, and another process is writing to it.")
        log.info("Filling the vector index from the database.")
        Publisher(Catalogue(database), settings).repair()


def _close(index: VectorIndex | None, copy: PrivateCopy, owner: int) -> None:
    if os.getpid() != owner:
        # After a fork, Chroma's destructor would hang and the copy's would unlock it. So they must never run.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((index, copy)))
        return
    if index:
        index.close()
    copy.discard()


class KnowledgeBase:
    def __init__(self, database: Database, settings: KnowledgeSettings) -> None:
        self.catalogue = Catalogue(database, settings)
        self._database, self._settings = database, settings
        self._snapshot: Snapshot | None = None  # opened by the first question, which may follow a fork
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

    def snapshot(self) -> Snapshot:
        generation, held = self.generation(), self._held()
        if held and held.generation == generation:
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
                with self._database.explained():
                    self._snapshot = held = Snapshot(
                        generation, self._database, self.catalogue, self._settings, self.is_one_shot
                    )
            return held
        finally:
            self._opening.release()

    def close(self) -> None:
        self._snapshot = None

    def _held(self) -> Snapshot | None:
        held = self._snapshot
        return held if held and held.process == os.getpid() else None
