"""Which models serve which languages, and what they do."""

import os
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self, TypeVar, cast

import numpy as np

from knowledge.base.text import for_models
from knowledge.encoders.runtime import Runtime, Vectors, folder_of, on_every_core, open_runtime
from knowledge.language.identify import DEFAULT_LOCALE

MAX_QUERY_CHARACTERS = 1200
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
    def choices(cls, languages: Collection[str]) -> tuple[Self, Self]:
        """Return the quick models for these languages, and the best, which take 3 to 8 times as long to embed."""
        if set(languages) - {DEFAULT_LOCALE}:
            reranker, encoder = (
                "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
                "ibm-granite/granite-embedding-{}-multilingual-r2",
            )
            return cls(encoder.format("97m"), reranker), cls(encoder.format("311m"), reranker)
        reranker, encoder = "cross-encoder/ms-marco-MiniLM-L6-v2", "sentence-transformers/all-{}-v2"
        return cls(encoder.format("MiniLM-L6"), reranker), cls(encoder.format("mpnet-base"), reranker)


def phrase_encoder(language: str) -> str:
    """Name the model that tells whether two sentences say the same, which is not what a search asks."""
    name = "all-MiniLM-L6-v2" if language == DEFAULT_LOCALE else "paraphrase-multilingual-MiniLM-L12-v2"
    return f"sentence-transformers/{name}"


def phrase_encoder_at_hand(language: str, index_encoder: str | None) -> str:
    """Name the best model for that language's phrases that is on this machine, so that no message downloads one."""
    names = [phrase_encoder(own) for own in (language, DEFAULT_LOCALE, "any other")]
    return next((name for name in names if folder_of(name, "encoder").exists()), index_encoder or names[0])


class Encoder:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.name = runtime.card.name
        self.folder = runtime.folder
        self._prompts = runtime.card.prompts
        # Several steps of a turn want the same question's vector, and so does the next turn.
        self.vector = lru_cache(maxsize=8192)(lambda query: self.encode_queries([query]).ravel())
        self.passage_vector = lru_cache(maxsize=8192)(lambda text: self.encode_passages([text]).ravel())
        # How many of a passage's tokens are read before the model silently stops.
        self.token_limit = runtime.card.max_tokens - runtime.special_tokens
        self.token_limit -= self.count_tokens(self._prompts["document"])

    def vectors(self, queries: Sequence[str]) -> Vectors:
        return np.stack(on_every_core(self.vector, queries))

    def likeness(self, cosines: Vectors) -> Vectors:
        """Put cosines on one scale for every model: 0 for unrelated texts, and 1 for equal ones."""
        return (cosines - self._unrelated) / (1 - self._unrelated)

    @cached_property
    def _unrelated(self) -> float:
        questions, passages = zip(*UNRELATED, strict=True)
        return float((self.encode_queries(questions) @ self.encode_passages(passages).T).mean())

    def count_tokens(self, text: str) -> int:
        return self._runtime.count_tokens(for_models(text))

    def encode_passages(self, texts: Sequence[str]) -> Vectors:
        return self._encode(self._prompts["document"], texts)

    def encode_queries(self, texts: Sequence[str]) -> Vectors:
        return self._encode(self._prompts["query"], [text[:MAX_QUERY_CHARACTERS] for text in texts])

    def _encode(self, prompt: str, texts: Sequence[str]) -> Vectors:
        vectors = self._runtime.run([(prompt + for_models(text),) for text in texts])
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), dtype=np.float32)


class Reranker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def score(self, question: str, texts: Sequence[str]) -> list[float]:
        """One logit for each text: above zero, it more likely answers the question than not."""
        if not texts:
            return []
        question = for_models(question)
        return [float(row[-1]) for row in self._runtime.run([(question, for_models(text)) for text in texts])]


Model = TypeVar("Model", Encoder, Reranker)
_models: dict[object, object] = {}
_loading: dict[object, threading.Lock] = {}


def load_encoder(name: str, device: str = "cpu") -> Encoder:
    return _loaded(Encoder, name, device)


def load_reranker(name: str, device: str = "cpu") -> Reranker:
    return _loaded(Reranker, name, device)


def _loaded(kind: type[Model], name: str, device: str) -> Model:
    """Load each model once, however many turns need it at the same moment."""
    key: tuple[object, ...] = (kind, name, device)
    if key not in _models:
        with _loading.setdefault((os.getpid(), *key), threading.Lock()):  # a lock doesn't survive a fork
            if key not in _models:
                _models[key] = kind(open_runtime(name, "encoder" if kind is Encoder else "reranker", device))
    return cast(Model, _models[key])
