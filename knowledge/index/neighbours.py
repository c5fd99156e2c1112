"""The nearest passages of one generation, whatever holds the vectors and however it fares."""

import logging
import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from knowledge.base.errors import StoreError
from knowledge.catalogue import Catalogue, Entry
from knowledge.encoders.runtime import Vectors
from knowledge.index.vectors import VectorIndex

REST_S = 5  # for which a server that failed is left alone
MOST_FETCHED = 1000

log = logging.getLogger("supportbot")


class Indexed:
    def __init__(self, index: VectorIndex, current: NDArray[np.int64]) -> None:
        self._index, self._current = index, current
        self._retry_at = 0.0

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        """None while the index can't be used: the keywords alone then find the candidates."""
        if time.monotonic() < self._retry_at:
            return []
        try:
            return self._of_this_generation(vector, count)
        except StoreError as error:
            log.warning("Searching by keywords alone. %s", error)
            self._retry_at = time.monotonic() + REST_S
            return []

    def _of_this_generation(self, vector: Vectors, count: int) -> list[int]:
        """A shared index also holds the generation before, and the one being written."""
        fetched = count
        while True:
            found = np.array(self._index.nearest(vector, fetched), dtype=np.int64)
            if not len(found):
                raise StoreError("The vector index is empty. Run `supportbot ingest` to fill it again.")
            places = np.searchsorted(self._current, found).clip(max=len(self._current) - 1)
            current: list[int] = found[self._current[places] == found].tolist()
            if len(current) >= count or len(found) < fetched or fetched >= MOST_FETCHED:
                return current[:count]
            fetched = min(4 * fetched, MOST_FETCHED)


class Exact:
    """For a process that can't open embedded Chroma, because it was forked from one that had."""

    def __init__(self, entries: Sequence[Entry], catalogue: Catalogue) -> None:
        stored = catalogue.vectors({entry.vector_key for entry in entries})
        self._ids = [entry.passage.id for entry in entries]
        self._vectors = np.array([stored[entry.vector_key] for entry in entries])

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        return [self._ids[row] for row in np.argsort(-(self._vectors @ vector))[:count]]
