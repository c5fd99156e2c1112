"""Which models serve which languages, and the three things they do."""

import os
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self, TypeVar, cast

import numpy as np

from knowledge.base.errors import ModelError
from knowledge.base.text import normalise
from knowledge.encoders.runtime import Runtime, Vectors, folder_of, on_every_core, open_runtime

LONGEST_QUERY = 1200  # characters
UNRELATED = [
    ("why is my bread so flat", "Delivery\nParcels leave the warehouse on the next working day."),
    ("Who won the match last night?", "Password\nOpen Settings, choose Security and enter a new one."),
    ("when do swallows migrate", "Invoices\nA late payment carries a charge of 2%."),
]


@dataclass(frozen=True)
class SearchModels:
    encoder: str
    reranker: str

    @classmethod
    def for_languages(cls, languages: Collection[str]) -> Self:
        if set(languages) - {"en"}:
            return cls(
                "ibm-granite/granite-embedding-97m-multilingual-r2",
                "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
            )
        return cls("sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2")


class Encoder:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.name = runtime.card.name
        self.folder = runtime.folder
        self._prompts = runtime.card.prompts
        # Several steps of a turn want the same question's vector, and so does the next turn.
        self.vector = lru_cache(maxsize=8192)(lambda query: self.encode_queries([query]).ravel())
        # How many of a passage's tokens are read before the model silently stops.
        self.token_limit = runtime.card.max_tokens - runtime.special_tokens
        self.token_limit -= self.count_tokens(self._prompts["document"])

    @staticmethod
    def for_phrases(language: str, own: str | None = None) -> str:
        """A model that tells whether two sentences say the same, which is not what a search asks.

        Whoever has their `own` encoder in a folder may have no network, so that serves unless the usual one is here.
        """
        usual = "sentence-transformers/" + (
            "all-MiniLM-L6-v2" if language == "en" else "paraphrase-multilingual-MiniLM-L12-v2"
        )
        return own if own and Path(own).is_dir() and not folder_of(usual, "encoder").exists() else usual

    def vectors(self, queries: Sequence[str]) -> Vectors:
        return np.stack(on_every_core(self.vector, queries))

    def likeness(self, cosines: Vectors) -> Vectors:
        """Cosines on one scale for every model: 0 for texts that have nothing to do with each other, 1 for the same."""
        return (cosines - self._unrelated) / (1 - self._unrelated)

    @cached_property
    def _unrelated(self) -> float:
        questions, passages = zip(*UNRELATED, strict=True)
        return float((self.encode_queries(questions) @ self.encode_passages(passages).T).mean())

    def count_tokens(self, text: str) -> int:
        return self._runtime.count_tokens(normalise(text))

    def encode_passages(self, texts: Sequence[str]) -> Vectors:
        return self._encode(self._prompts["document"], texts)

    def encode_queries(self, texts: Sequence[str]) -> Vectors:
        return self._encode(self._prompts["query"], [text[:LONGEST_QUERY] for text in texts])

    def _encode(self, prompt: str, texts: Sequence[str]) -> Vectors:
        vectors = self._runtime.run([(prompt + normalise(text),) for text in texts])
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), dtype=np.float32)


class Reranker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def score(self, question: str, texts: Sequence[str]) -> list[float]:
        """One logit for each text: above zero, it more likely answers the question than not."""
        if not texts:
            return []
        question = normalise(question)
        return [float(row[-1]) for row in self._runtime.run([(question, normalise(text)) for text in texts])]


class EntailmentModel:
    """A cross-encoder for natural language inference."""

    def __init__(self, runtime: Runtime) -> None:
        if "entailment" not in runtime.card.labels:
            raise ModelError(f"{runtime.card.name} can't judge entailment. Set SUPPORTBOT_JUDGE to an NLI model.")
        self._runtime = runtime

    @staticmethod
    def usual_for(language: str) -> str:
        """Smaller ones take pausing for cancelling, and many a true paraphrase for a contradiction."""
        return "MoritzLaurer/" + (
            "DeBERTa-v3-base-mnli-fever-anli" if language == "en" else "mDeBERTa-v3-base-mnli-xnli"
        )

    def chances(self, pairs: Sequence[tuple[str, str]]) -> list[dict[str, float]]:
        """For each premise and hypothesis, by label: "entailment", and usually "neutral" and "contradiction"."""
        odds = np.exp(self._runtime.run([(normalise(premise), normalise(claim)) for premise, claim in pairs]))
        return [dict(zip(self._runtime.card.labels, (row / row.sum()).tolist(), strict=True)) for row in odds]


Model = TypeVar("Model", Encoder, Reranker, EntailmentModel)
_models: dict[object, object] = {}
_loading: dict[object, threading.Lock] = {}


def load_entailment_model(name: str, device: str = "cpu") -> EntailmentModel:
    return _loaded(EntailmentModel, name, device)


def load_encoder(name: str, device: str = "cpu") -> Encoder:
    return _loaded(Encoder, name, device)


def load_reranker(name: str, device: str = "cpu") -> Reranker:
    return _loaded(Reranker, name, device)


def _loaded(kind: type[Model], name: str, device: str) -> Model:
    """Once: if each of the turns that need it at one moment loaded its own, memory would run out."""
    key: tuple[object, ...] = (kind, name, device)
    if key not in _models:
        with _loading.setdefault((os.getpid(), *key), threading.Lock()):  # a lock doesn't survive a fork
            if key not in _models:
                _models[key] = kind(open_runtime(name, "encoder" if kind is Encoder else "reranker", device))
    return cast(Model, _models[key])
