"""The models that read text: encoders make vectors, rerankers score a text against a question."""

from knowledge.encoders.models import Encoder, Reranker, SearchModels, load_encoder, load_reranker

__all__ = ["Encoder", "Reranker", "SearchModels", "load_encoder", "load_reranker"]
