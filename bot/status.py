"""What a home holds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from bot.llm import LLM
from bot.settings import Settings
from knowledge.library import Library


@dataclass(frozen=True)
class Status:
    home: str
    folder: str
    ingested: datetime
    documents: int
    passages: int
    languages: list[str]
    encoder: str
    reranker: str
    llm: str | None

    @classmethod
    def of(cls, library: Library, llm: LLM | None, settings: Settings) -> Self:
        generation, catalogue = library.generation(), library.catalogue
        return cls(
            str(settings.home),
            generation.folder,
            generation.time,
            len(catalogue.documents()),
            catalogue.count_passages(generation),
            generation.languages,
            generation.encoder,
            generation.reranker,
            llm.name if llm else None,
        )
