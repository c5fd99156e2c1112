"""One generation, opened for searching."""

import os
import weakref

import numpy as np

from knowledge.catalogue import Catalogue, Generation
from knowledge.encoders import load_encoder, load_reranker
from knowledge.encoders.runtime import Vectors
from knowledge.index.build import KEYWORDS, NAMES, SAMPLE, VECTORS, build_indexes
from knowledge.index.files import IndexFiles, PrivateCopy
from knowledge.index.keywords import KeywordIndex
from knowledge.index.names import Names
from knowledge.index.vectors import VectorIndex


class Snapshot:
    """It closes itself once the last question that uses it lets go, so a switch never cuts one short."""

    def __init__(self, generation: Generation, catalogue: Catalogue, files: IndexFiles, device: str) -> None:
        self.generation, self.catalogue = generation, catalogue
        self.encoder = load_encoder(generation.encoder, device)
        self.reranker = load_reranker(generation.reranker, device)
        copy = files.copy(generation.token)
        if copy is None:
            copy = files.blank()
            build_indexes(copy.path, catalogue.entries(generation), catalogue)
        self.keywords = KeywordIndex(copy.path / KEYWORDS)
        self.names = Names.read(copy.path / NAMES)
        self.sample: Vectors = np.load(copy.path / SAMPLE)
        self.vectors = VectorIndex(copy.path / VECTORS)
        weakref.finalize(self, _close, self.vectors, copy, os.getpid())


def _close(vectors: VectorIndex, copy: PrivateCopy, owner: int) -> None:
    if os.getpid() == owner:  # a forked child leaves its parent's copy alone
        vectors.close()
        copy.discard()
