"""One generation, opened for searching."""

import ctypes
import os
import weakref

import numpy as np

from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import Catalogue, Generation
from knowledge.encoders import load_encoder, load_reranker
from knowledge.encoders.runtime import Vectors
from knowledge.index.build import KEYWORDS, NAMES, SAMPLE, VECTORS, build_files
from knowledge.index.files import IndexFiles, PrivateCopy
from knowledge.index.keywords import KeywordIndex
from knowledge.index.names import Names
from knowledge.index.neighbours import Exact, Indexed
from knowledge.index.vectors import VectorIndex, embedded, shared_index


class Snapshot:
    """It closes itself once the last question that uses it lets go, so a switch never cuts one short."""

    def __init__(self, generation: Generation, catalogue: Catalogue, settings: KnowledgeSettings) -> None:
        self.generation, self.catalogue, self.process = generation, catalogue, os.getpid()
        self.encoder = load_encoder(generation.encoder, settings.device)
        self.reranker = load_reranker(generation.reranker, settings.device)
        files, index = IndexFiles(settings), shared_index(settings, generation.collection)
        opens_chroma = not index and embedded.can_open()
        if not (copy := files.copy(generation.token)):  # they are damaged, or on another machine
            copy = files.blank()
            build_files(copy.path, catalogue.entries(generation), catalogue, with_vectors=opens_chroma)
        if opens_chroma:
            index = embedded.Embedded(copy.path / VECTORS)
        weakref.finalize(self, _close, index, copy, self.process)
        self.keywords = KeywordIndex(copy.path / KEYWORDS)
        self.names = Names.read(copy.path / NAMES)
        self.sample: Vectors = np.load(copy.path / SAMPLE)
        self.vectors = Indexed(index, self.keywords.ids) if index else Exact(catalogue.entries(generation), catalogue)


def _close(index: VectorIndex | None, copy: PrivateCopy, owner: int) -> None:
    if os.getpid() != owner:
        # After a fork, Chroma's destructor would hang and the copy's would unlock it. So they must never run.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((index, copy)))
        return
    if index:
        index.close()
    copy.discard()
