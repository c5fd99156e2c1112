"""The nearest passages of one generation, whatever holds the vectors and however it fares."""

import logging
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from knowledge.base.breaker import Breaker
from knowledge.base.errors import StoreError
from knowledge.catalogue import Catalogue, Generation
from knowledge.encoders.runtime import Vectors
from knowledge.index.vectors import VectorIndex

COOLDOWN_S = 5  # For which a server that failed is left alone.
MAX_FETCHED = 300  # Chroma Cloud returns no more.

Ids = NDArray[np.int64]  # Ascending.

log = logging.getLogger("supportbot")


class Indexed:
    def __init__(self, index: VectorIndex, size: int, refill: Callable[[], None], exact: "Exact") -> None:
        self._index, self._size, self._refill, self._exact = index, size, refill, exact
        self._breaker, self._is_checked = Breaker(), False

    def nearest(self, vector: Vectors, count: int, among: Ids) -> list[int]:
        """Return no ids while the index can't be used. The keywords alone then find the candidates."""
        if not self._breaker.allows_call():
            return []
        try:
            self.check()
            ids = self._filtered(vector, count, among)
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
            if self._index.count() < self._size:
                self._refill()
            self._is_checked = True

    def _filtered(self, vector: Vectors, count: int, among: Ids) -> list[int]:
        """The index also holds other audiences' pages, and a shared one the generations before and after."""
        fetched = count
        while True:
            found = np.array(self._index.nearest(vector, fetched), dtype=np.int64)
            if not len(found):
                raise StoreError("The vector index is empty, and will be filled again.")
            wanted: list[int] = found[among[np.searchsorted(among, found).clip(max=len(among) - 1)] == found].tolist()
            if len(wanted) >= min(count, len(among)) or len(found) < fetched:
                return wanted[:count]
            if fetched >= MAX_FETCHED:  # The others would crowd these out.
                return self._exact.nearest(vector, count, among)
            fetched = min(4 * fetched, MAX_FETCHED)


class Exact:
    """A scan of all vectors, for a process that asks one question, or whose parent had opened embedded Chroma."""

    def __init__(self, generation: Generation, catalogue: Catalogue) -> None:
        self._generation, self._catalogue = generation, catalogue

    @cached_property
    def _matrix(self) -> tuple[Ids, Vectors]:
        ids, vectors = self._catalogue.matrix(self._generation)
        return np.array(ids, dtype=np.int64), vectors

    def nearest(self, vector: Vectors, count: int, among: Ids) -> list[int]:
        ids, vectors = self._matrix
        ranked = ids[np.argsort(-np.vecdot(vectors, vector))]
        return list(map(int, ranked[np.isin(ranked, among)][:count]))

    def check(self, again: bool = False) -> None:
        pass
