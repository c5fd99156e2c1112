"""The nearest passages of one generation, whatever holds the vectors and however it fares."""

import logging
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from knowledge.base.breaker import Breaker
from knowledge.base.errors import StoreError
from knowledge.catalogue import Catalogue, Generation
from knowledge.encoders.runtime import Vectors
from knowledge.index.vectors import VectorIndex

COOLDOWN_S = 5  # For which a server that failed is left alone.
MAX_FETCHED = 1000

log = logging.getLogger("supportbot")


class Indexed:
    def __init__(self, index: VectorIndex, current: NDArray[np.int64], refill: Callable[[], None]) -> None:
        self._index, self._current, self._refill = index, current, refill
        self._breaker, self._is_checked = Breaker(), False

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        """Return no ids while the index can't be used. The keywords alone then find the candidates."""
        if not self._breaker.allows_call():
            return []
        try:
            self.check()
            ids = self._of_this_generation(vector, count)
        except StoreError as error:
            log.warning("Searching by keywords alone. %s", error)
            self._breaker.record_failure(COOLDOWN_S)
            self._is_checked = False
            return []
        self._breaker.record_success()
        return ids

    def check(self, again: bool = False) -> None:
        """Fill the index again if it lacks passages: a server may be new, or have come back empty."""
        if again or not self._is_checked:
            if self._index.count() < len(self._current):
                self._refill()
            self._is_checked = True

    def _of_this_generation(self, vector: Vectors, count: int) -> list[int]:
        """Filter the results: a shared index also holds the generation before, and the one being written."""
        fetched = count
        while True:
            found = np.array(self._index.nearest(vector, fetched), dtype=np.int64)
            if not len(found):
                raise StoreError("The vector index is empty, and will be filled again.")
            places = np.searchsorted(self._current, found).clip(max=len(self._current) - 1)
            current: list[int] = found[self._current[places] == found].tolist()
            if len(current) >= count or len(found) < fetched or fetched >= MAX_FETCHED:
                return current[:count]
            fetched = min(4 * fetched, MAX_FETCHED)


class Exact:
    """A scan of all vectors, for a process that asks one question, or whose parent had opened embedded Chroma."""

    def __init__(self, generation: Generation, catalogue: Catalogue) -> None:
        self._ids, self._vectors = catalogue.matrix(generation)

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        return [self._ids[row] for row in np.argsort(-np.vecdot(self._vectors, vector))[:count]]

    def check(self, again: bool = False) -> None:
        pass
