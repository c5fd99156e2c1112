"""BM25 over the passages' terms. bm25s works out each term's weight in each passage; a search only adds them up."""

import json
import logging
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from knowledge.base.terms import terms
from knowledge.passage import Passage


class KeywordIndex:
    def __init__(self, folder: Path) -> None:
        self._columns: dict[str, int] = json.loads((folder / "terms.json").read_bytes())
        with np.load(folder / "weights.npz") as stored:  # a sparse matrix, column by column
            self._weights, self._rows, self._starts = stored["data"], stored["indices"], stored["indptr"]
            self.ids: NDArray[np.int64] = stored["ids"]  # ascending

    @staticmethod
    def write(folder: Path, passages: Sequence[Passage]) -> None:
        import bm25s

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
        bm25 = bm25s.BM25(k1=1.2, b=0.75)
        # bm25s can't index nothing, so a passage without terms gets one that no query has.
        bm25.index([terms(passage.searched) or ["_"] for passage in passages] or [["_"]], show_progress=False)
        folder.mkdir(exist_ok=True)
        (folder / "terms.json").write_text(json.dumps(bm25.vocab_dict), encoding="ascii")
        matrix = {part: bm25.scores[part] for part in ("data", "indices", "indptr")}
        np.savez(folder / "weights.npz", ids=np.array([passage.id for passage in passages], dtype=np.int64), **matrix)

    def scores(self, text: str) -> NDArray[np.float32]:
        """One for each of `ids`."""
        scores = np.zeros(len(self.ids), dtype=np.float32)
        for column in map(self._column, dict.fromkeys(terms(text))):
            scores[self._rows[column]] += self._weights[column]
        return scores

    def rarity(self, term: str) -> float:
        """Inverse document frequency: highest for a term that no passage has."""
        return math.log((len(self.ids) + 1) / (self.frequency(term) + 0.5))

    def coverage(self, asked: Iterable[str], text: str) -> float:
        """The share of the asked terms that the text has, the rare ones counting most."""
        rarities, held = {term: self.rarity(term) for term in asked}, set(terms(text))
        return sum(rarity for term, rarity in rarities.items() if term in held) / (sum(rarities.values()) or 1)

    def coverages(self, asked: Iterable[str]) -> NDArray[np.float64]:
        """The same for each of `ids`."""
        rarities, held = {term: self.rarity(term) for term in asked}, np.zeros(len(self.ids))
        for term, rarity in rarities.items():
            held[self._rows[self._column(term)]] += rarity
        return held / (sum(rarities.values()) or 1)

    def frequency(self, term: str) -> int:
        """How many passages have the term."""
        return len(self._rows[self._column(term)])

    def _column(self, term: str) -> slice:
        number = self._columns.get(term)
        return slice(0) if number is None else slice(self._starts[number], self._starts[number + 1])
