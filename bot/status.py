"""What a home holds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from bot.parts import Parts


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
    def of(cls, parts: Parts) -> Self:
        generation, catalogue = parts.library.generation(), parts.library.catalogue
        return cls(
            str(parts.settings.home),
            generation.folder,
            generation.time,
            len(catalogue.documents()),
            catalogue.count_passages(generation),
            generation.languages,
            generation.encoder,
            generation.reranker,
            parts.llm.name if parts.llm else None,
        )
