"""Label a text by its likeness to example phrases, in meaning and in wording."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from knowledge.base.terms import words
from knowledge.encoders import Encoder
from knowledge.encoders.runtime import Vectors

SHARPNESS = 2.0
WORDING_WEIGHT = 1.0  # against 1 for meaning: encoders see topics, but "I am" against "am I" is grammar
RIDGE = 0.1


class Likeness:
    """How like each of the examples a text is."""

    def __init__(self, examples: Sequence[str], encoder: Encoder) -> None:
        self._vectors = _cached_vectors(examples, encoder)
        grams = [_grams(example) for example in examples]
        counts = Counter(gram for own in grams for gram in own)
        self._columns = {gram: column for column, gram in enumerate(counts)}
        self._rarity = np.sqrt(np.log(len(examples) / np.array([*counts.values()], dtype=np.float32)))
        self._wordings = np.stack([self._wording(own) for own in grams])
        self.among_examples = self._kernel(self._vectors, self._wordings)

    def to(self, text: str, vector: Vectors) -> Vectors:
        return self._kernel(vector, self._wording(_grams(text)))

    def _kernel(self, vectors: Vectors, wordings: Vectors) -> Vectors:
        meaning = np.exp(SHARPNESS * (vectors @ self._vectors.T - 1))
        return np.asarray(meaning + WORDING_WEIGHT * (wordings @ self._wordings.T))

    def _wording(self, grams: set[str]) -> Vectors:
        known = [self._columns[gram] for gram in grams if gram in self._columns]
        row = np.zeros(len(self._columns), dtype=np.float32)
        row[known] = self._rarity[known]
        return np.asarray(row / np.sqrt(row @ row + len(grams) - len(known) + 1e-9), dtype=np.float32)


class Classifier:
    """Kernel ridge regression: every example has a say, which is steadier than asking the nearest."""

    def __init__(self, likeness: Likeness, labels: Sequence[str | None]) -> None:
        """`labels` has one entry for each example, None for those to leave out."""
        self._rows = [row for row, label in enumerate(labels) if label]
        self._labels = sorted({label for label in labels if label})
        kernel = likeness.among_examples[np.ix_(self._rows, self._rows)]
        targets = np.array([[labels[row] == label for label in self._labels] for row in self._rows])
        self._weights = np.linalg.solve(kernel + RIDGE * np.eye(len(kernel)), targets)

    def scores(self, likeness: Vectors) -> dict[str, float]:
        """The best label first. Scores run from about 0 to about 1."""
        scores = zip(self._labels, (likeness[self._rows] @ self._weights).tolist(), strict=True)
        return dict(sorted(scores, key=lambda pair: -pair[1]))


def _grams(text: str) -> set[str]:
    said = [word.text for word in words(text)]
    return {*said, *map(" ".join, pairwise(["^", *said, "$"]))}


def _cached_vectors(examples: Sequence[str], encoder: Encoder) -> Vectors:
    path = encoder.folder / f"examples-{hashlib.sha256(repr(examples).encode()).hexdigest()[:16]}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(path))
    vectors = encoder.encode_queries(examples)
    with suppress(OSError):  # a read-only cache costs only time
        draft = path.with_suffix(f".{os.getpid()}.npy")
        np.save(draft, vectors)
        draft.replace(path)
    return vectors
