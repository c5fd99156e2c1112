"""Label a text by its likeness to example phrases, in meaning and in wording."""

import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from knowledge.base.cache import cached_arrays
from knowledge.base.fitted import FITTED
from knowledge.catalogue import batches
from knowledge.encoders import Encoder
from knowledge.encoders.runtime import Vectors
from knowledge.language.terms import words

WEIGHTS = FITTED["classifier"]


class Example(NamedTuple):
    text: str
    intent: str
    concept: str | None = None


class Prediction(NamedTuple):
    """Scores by label, the best first. They run from about 0 to about 1."""

    intents: dict[str, float]
    concepts: dict[str, float]


class Classifier:
    """Kernel ridge regression: every example has a say, which is steadier than asking the nearest."""

    def __init__(self, own: Sequence[Example], added: Sequence[Example], encoder: Encoder) -> None:
        examples, self._encoder = [*own, *added], encoder
        self._intents = sorted({example.intent for example in examples})
        self._concepts = sorted({example.concept for example in examples if example.concept})

        def encode(part: Sequence[Example]) -> Vectors:
            texts = [example.text for example in part]
            # In small batches, since other customers' turns share the encoder's threads.
            encoded = (encoder.encode_queries(batch) for batch in batches(texts, 8))
            return np.asarray(cached_arrays(encoder.folder, texts, lambda: [np.concatenate([*encoded])])[0])

        # Apart, so that a change in an operator's few examples doesn't encode our thousands again.
        self._vectors = np.concatenate([encode(part) for part in (own, added) if part])
        fitted = cached_arrays(encoder.folder, (examples, WEIGHTS), lambda: self._fit(examples))
        self._by_example, self._grams, self._rarity, self._by_gram = fitted

    def predict(self, text: str) -> Prediction:
        grams, weights = _grams(text)
        columns = np.searchsorted(self._grams, grams) % len(self._grams)
        known = self._grams[columns] == grams
        wording = weights * np.where(known, self._rarity[columns], 1)
        wording = wording * known / (np.linalg.norm(wording) + 1e-9)
        # A product this large would wake BLAS's threads, which then spin on the cores that the models need.
        meaning = _kernel(np.vecdot(self._vectors, self._encoder.vector(text)))
        scores = (meaning @ self._by_example + wording @ self._by_gram[columns]).tolist()
        return Prediction(_ranked(self._intents, scores), _ranked(self._concepts, scores[len(self._intents) :]))

    def _fit(self, examples: Sequence[Example]) -> list[Any]:
        from scipy import linalg, sparse  # slow to import, and needed once

        grams, weights = zip(*(_grams(example.text) for example in examples), strict=True)
        known, columns, counts = np.unique(np.concatenate(grams), return_inverse=True, return_counts=True)
        rarity = np.sqrt(np.log(len(examples) / counts))
        rows = np.repeat(np.arange(len(examples)), list(map(len, grams)))
        values = np.concatenate(weights) * rarity[columns]
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        wordings = sparse.csr_array((values.astype(np.float32), (rows, columns)), shape=(len(examples), len(known)))
        kernel = _kernel(self._vectors @ self._vectors.T) + WEIGHTS["wording"] * (wordings @ wordings.T).toarray()
        kernel[np.diag_indices(len(kernel))] += WEIGHTS["ridge"]

        def solve(labels: Sequence[str | None], choices: Sequence[str]) -> Vectors:
            used = [row for row, label in enumerate(labels) if label]
            targets = np.array([[label == choice for choice in choices] for label in labels], dtype=np.float32)
            if used:
                targets[used] = linalg.solve(kernel[np.ix_(used, used)], targets[used], assume_a="pos")
            return targets

        _, intents, concepts = zip(*examples, strict=True)
        by_example = np.hstack([solve(intents, self._intents), solve(concepts, self._concepts)])
        return [by_example, known, rarity, WEIGHTS["wording"] * (wordings.T @ by_example)]


def _kernel(cosines: Vectors) -> Vectors:
    return np.asarray(np.exp(WEIGHTS["sharpness"] * (cosines - 1)))


def _grams(text: str) -> tuple[Any, Vectors]:
    """Return the hashes of the words, their pairs and their pieces, and the weight of each."""
    said = [word.text.replace("'", "") for word in words(text)]
    pieces = (f"~{marked[at : at + 3]}" for marked in map("<{}>".format, said) for at in range(len(marked) - 2))
    weights = dict.fromkeys(pieces, WEIGHTS["spelling"])
    weights |= dict.fromkeys([*said, *map(" ".join, pairwise(["^", *said, "$"]))], 1.0)
    return np.array([zlib.crc32(gram.encode()) for gram in weights]), np.array([*weights.values()], dtype=np.float32)


def _ranked(labels: Sequence[str], scores: Sequence[float]) -> dict[str, float]:
    return dict(sorted(zip(labels, scores, strict=False), key=lambda pair: -pair[1]))
