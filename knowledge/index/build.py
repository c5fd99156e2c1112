"""Derive a generation's indexes from the catalogue."""

from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from knowledge.catalogue import Catalogue, Entry
from knowledge.index.entities import Entities
from knowledge.index.keywords import KeywordIndex
from knowledge.index.vectors import VectorIndex
from knowledge.index.vectors.chroma import Embedded

VECTORS, KEYWORDS, ENTITIES, SAMPLE = "chroma", "keywords", "entities.json", "sample.npy"
SAMPLE_SIZE = 400  # vectors, which tell how far a similarity stands out from the usual


def build_files(folder: Path, entries: Sequence[Entry], catalogue: Catalogue, with_vectors: bool) -> None:
    """Make `folder`, which is blank or holds an earlier generation, index exactly `entries`."""
    passages = [entry.passage for entry in entries]
    if with_vectors:
        with closing(Embedded(folder / VECTORS)) as index:
            update_vectors(index, entries, catalogue)
    KeywordIndex.write(folder / KEYWORDS, passages)
    Entities.write(folder / ENTITIES, passages)
    # Keys are hashes, so the lowest are a fair sample, and the same one however the index came about.
    sample = catalogue.vectors(sorted({entry.vector_key for entry in entries})[:SAMPLE_SIZE])
    np.save(folder / SAMPLE, np.array([sample[key] for key in sorted(sample)], dtype=np.float32))


def update_vectors(
    index: VectorIndex, entries: Sequence[Entry], catalogue: Catalogue, spared: Collection[int] = ()
) -> None:
    held = index.ids()
    index.remove(sorted(held.difference(spared, (entry.passage.id for entry in entries))))
    missing = [entry for entry in entries if entry.passage.id not in held]
    vectors = catalogue.vectors({entry.vector_key for entry in missing})
    index.add({entry.passage.id: vectors[entry.vector_key] for entry in missing})
