"""BM25 over the passages' terms."""

import logging
from collections.abc import Sequence
from pathlib import Path

import bm25s
import numpy as np
from numpy.typing import NDArray

from knowledge.base.terms import terms
from knowledge.passage import Passage

logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG


class KeywordIndex:
    def __init__(self, folder: Path) -> None:
        self._bm25 = bm25s.BM25.load(folder, show_progress=False)
        self.ids: NDArray[np.int64] = np.load(folder / "ids.npy")  # ascending

    @staticmethod
    def write(folder: Path, passages: Sequence[Passage]) -> None:
        bm25 = bm25s.BM25(k1=1.2, b=0.75)
        # bm25s can't index nothing, so a passage without terms gets one that no query has.
        bm25.index([terms(passage.with_heading) or ["_"] for passage in passages] or [["_"]], show_progress=False)
        bm25.save(folder, show_progress=False)
        np.save(folder / "ids.npy", np.array([passage.id for passage in passages], dtype=np.int64))

    def scores(self, text: str) -> NDArray[np.float32]:
        """One for each of `ids`."""
        known = self._bm25.get_tokens_ids(list(dict.fromkeys(terms(text))))
        return np.asarray(self._bm25.get_scores_from_ids(known)[: len(self.ids)], dtype=np.float32)

    def rarity(self, term: str) -> float:
        """Inverse document frequency: highest for a term that no passage has."""
        return float(np.log((len(self.ids) + 1) / (self.frequency(term) + 0.5)))

    def frequency(self, term: str) -> int:
        """How many passages have the term."""
        column, starts = self._bm25.vocab_dict.get(term), self._bm25.scores["indptr"]
        return 0 if column is None else int(starts[column + 1] - starts[column])
