"""One generation's indexes, open in this process. They hold every page, whoever it is for."""

import ctypes
import os
import weakref
from collections.abc import Callable

import numpy as np

from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import Catalogue, Generation
from knowledge.encoders import load_encoder
from knowledge.encoders.runtime import Vectors
from knowledge.index.build import ENTITIES, KEYWORDS, SAMPLE, VECTORS, build_files
from knowledge.index.entities import Entities
from knowledge.index.files import IndexFiles, PrivateCopy
from knowledge.index.keywords import KeywordIndex
from knowledge.index.vector_search import Exact, Indexed
from knowledge.index.vectors import VectorIndex, chroma, shared_index

MAX_SCANNED = 30_000  # passages, up to which reading their vectors is quicker than opening Chroma


class OpenIndex:
    """It closes itself once the last question lets go, so a switch to the next generation never cuts one short."""

    def __init__(
        self,
        generation: Generation,
        catalogue: Catalogue,
        settings: KnowledgeSettings,
        refill: Callable[[], None],
        is_one_shot: bool,
    ) -> None:
        self.generation, self.catalogue, self.process = generation, catalogue, os.getpid()
        self.encoder, self.device = load_encoder(generation.encoder, settings.device), settings.device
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
        exact = Exact(generation, catalogue)
        self.vectors = Indexed(index, len(self.keywords.ids), refill, exact) if index else exact


def _close(index: VectorIndex | None, copy: PrivateCopy, owner: int) -> None:
    if os.getpid() != owner:
        # After a fork, Chroma's destructor would hang and the copy's would unlock it. So they must never run.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((index, copy)))
        return
    if index:
        index.close()
    copy.discard()
