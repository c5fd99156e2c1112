"""Derive a generation's index files from the catalogue."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from knowledge.catalogue import Catalogue, Entry
from knowledge.index.keywords import KeywordIndex
from knowledge.index.names import Names
from knowledge.index.vectors import VectorIndex

VECTORS, KEYWORDS, NAMES, SAMPLE = "chroma", "keywords", "names.json", "sample.npy"
SAMPLE_SIZE = 400  # vectors, which tell how far a similarity stands out from the usual


def build_indexes(folder: Path, entries: Sequence[Entry], catalogue: Catalogue) -> None:
    """Make `folder`, which is blank or holds an earlier generation, index exactly `entries`."""
    held = set(KeywordIndex(folder / KEYWORDS).ids.tolist()) if (folder / KEYWORDS).exists() else set()
    passages = [entry.passage for entry in entries]
    new = [entry for entry in entries if entry.passage.id not in held]
    vectors = catalogue.vectors({entry.vector_key for entry in new})
    with closing(VectorIndex(folder / VECTORS)) as index:
        index.remove(sorted(held - {passage.id for passage in passages}))
        index.add({entry.passage.id: vectors[entry.vector_key] for entry in new})
    KeywordIndex.write(folder / KEYWORDS, passages)
    Names.write(folder / NAMES, passages)
    # Keys are hashes, so the lowest are a fair sample, and the same one however the index came about.
    sample = catalogue.vectors(sorted({entry.vector_key for entry in entries})[:SAMPLE_SIZE])
    np.save(folder / SAMPLE, np.array([sample[key] for key in sorted(sample)], dtype=np.float32))
