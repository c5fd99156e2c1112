"""BM25 over the passages' terms. bm25s works out each term's weight in each passage; a search only adds them up."""

import copy
import json
import logging
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from knowledge.language.terms import terms
from knowledge.passage import Passage

K1, B = 1.2, 0.75


class KeywordIndex:
    def __init__(self, folder: Path) -> None:
        stored = json.loads((folder / "terms.json").read_bytes())
        self._columns: dict[str, int] = stored["columns"]
        self._mean_length: float = stored["mean_length"]
        self.languages: list[str] = stored["languages"]  # Those of the passages, the commonest first.
        with np.load(folder / "weights.npz") as matrix:  # A sparse matrix, column by column.
            self._weights, self._rows, self._starts = matrix["data"], matrix["indices"], matrix["indptr"]
            self.ids: NDArray[np.int64] = matrix["ids"]  # Ascending.
        self._all_ids, self._is_shown = self.ids, np.ones(len(self.ids), dtype=bool)

    def without(self, hidden: Collection[int]) -> Self:
        """Return an index of the other passages, which shares this one's weights."""
        narrowed = copy.copy(self)
        narrowed._is_shown = ~np.isin(self._all_ids, list(hidden))
        narrowed.ids = self._all_ids[narrowed._is_shown]
        return narrowed

    @staticmethod
    def write(folder: Path, passages: Sequence[Passage]) -> None:
        import bm25s

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets itself to DEBUG.
        # bm25s can't index nothing, so a passage without terms gets one that no query has.
        texts = [terms(passage.searched, passage.language) or ["_"] for passage in passages] or [["_"]]
        bm25 = bm25s.BM25(k1=K1, b=B)
        bm25.index(texts, show_progress=False)
        languages = [language for language, _ in Counter(passage.language for passage in passages).most_common()]
        stored = {"columns": bm25.vocab_dict, "mean_length": sum(map(len, texts)) / len(texts), "languages": languages}
        folder.mkdir(exist_ok=True)
        (folder / "terms.json").write_text(json.dumps(stored), encoding="ascii")
        matrix = {part: bm25.scores[part] for part in ("data", "indices", "indptr")}
        np.savez(folder / "weights.npz", ids=np.array([passage.id for passage in passages], dtype=np.int64), **matrix)

    def scores(self, text: str, extra: Sequence[Passage] = ()) -> NDArray[np.float32]:
        """Return a score for each of `ids`, and then for each `extra` passage as if it were indexed."""
        asked = dict.fromkeys(term for language in self.languages for term in terms(text, language))
        scores = np.zeros(len(self._all_ids), dtype=np.float32)
        for column in map(self._column, asked):
            scores[self._rows[column]] += self._weights[column]
        scores = np.pad(scores[self._is_shown], (0, len(extra)))
        for row, passage in enumerate(extra, len(self.ids)):
            counts = Counter(terms(passage.searched, passage.language))
            damping = K1 * (1 - B + B * counts.total() / self._mean_length)
            scores[row] = sum(self.rarity(term) * counts[term] / (counts[term] + damping) for term in asked)
        return scores

    def sharing(self, asked: Iterable[str], count: int, max_frequency: int) -> list[int]:
        """Return the ids of the best passages by the rarer terms alone, which takes no longer in a larger index."""
        columns = [column for column in map(self._column, asked) if len(self._rows[column]) <= max_frequency]
        rows, weights = (
            np.concatenate([part[:0], *(part[own] for own in columns)]) for part in (self._rows, self._weights)
        )
        found, places = np.unique(rows, return_inverse=True)
        best = found[np.argsort(-np.bincount(places, weights))]
        return list(map(int, self._all_ids[best[self._is_shown[best]][:count]]))

    def rarity(self, term: str) -> float:
        """Return the inverse document frequency, which is highest for a term that no passage has."""
        return math.log((len(self._all_ids) + 1) / (self.frequency(term) + 0.5))

    def coverage(self, question: str, text: str, language: str) -> float:
        """Return the share of the question's terms that the text has, with the rare ones counting most."""
        rarities, held = {term: self.rarity(term) for term in terms(question, language)}, set(terms(text, language))
        return sum(rarity for term, rarity in rarities.items() if term in held) / (sum(rarities.values()) or 1)

    def frequency(self, term: str) -> int:
        """Return the number of passages that have the term."""
        return len(self._rows[self._column(term)])

    def _column(self, term: str) -> slice:
        number = self._columns.get(term)
        return slice(0) if number is None else slice(self._starts[number], self._starts[number + 1])
