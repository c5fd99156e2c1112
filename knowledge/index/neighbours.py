"""The nearest passages of one generation, whatever holds the vectors and however it fares."""

import logging
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from knowledge.base.errors import StoreError
from knowledge.catalogue import Catalogue, Generation
from knowledge.encoders.runtime import Vectors
from knowledge.index.vectors import VectorIndex

REST_S = 5  # for which a server that failed is left alone
MOST_FETCHED = 1000

log = logging.getLogger("supportbot")


class Indexed:
    def __init__(self, index: VectorIndex, current: NDArray[np.int64], refill: Callable[[], None]) -> None:
        self._index, self._current, self._refill = index, current, refill
        self._retry_at, self._is_checked = 0.0, False

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        """None while the index can't be used: the keywords alone then find the candidates."""
        if time.monotonic() < self._retry_at:
            return []
        try:
            self.check()
            return self._of_this_generation(vector, count)
        except StoreError as error:
            log.warning("Searching by keywords alone. %s", error)
            self._retry_at, self._is_checked = time.monotonic() + REST_S, False
            return []

    def check(self, again: bool = False) -> None:
        """A server may be new, or have come back empty."""
        if again or not self._is_checked:
            if self._index.count() < len(self._current):
                self._refill()
            self._is_checked = True

    def _of_this_generation(self, vector: Vectors, count: int) -> list[int]:
        """A shared index also holds the generation before, and the one being written."""
        fetched = count
        while True:
            found = np.array(self._index.nearest(vector, fetched), dtype=np.int64)
            if not len(found):
                raise StoreError("The vector index is empty, and will be filled again.")
            places = np.searchsorted(self._current, found).clip(max=len(self._current) - 1)
            current: list[int] = found[self._current[places] == found].tolist()
            if len(current) >= count or len(found) < fetched or fetched >= MOST_FETCHED:
                return current[:count]
            fetched = min(4 * fetched, MOST_FETCHED)


class Exact:
    """For a process that asks one question, or that was forked from one that had opened embedded Chroma."""

    def __init__(self, generation: Generation, catalogue: Catalogue) -> None:
        self._ids, self._vectors = catalogue.matrix(generation)

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        return [self._ids[row] for row in np.argsort(-np.vecdot(self._vectors, vector))[:count]]

    def check(self, again: bool = False) -> None:
        pass
