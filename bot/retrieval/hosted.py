"""A host's own LangChain retriever, in place of the index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, SupportsFloat
from zlib import crc32

from bot.answer import Source
from bot.retrieval.query import MAX_SUGGESTIONS, Place, Query, Retrieved, Section
from bot.tracing import Span
from knowledge.base.errors import StoreError
from knowledge.base.text import storable
from knowledge.index.entities import Entities
from knowledge.links import WEB
from knowledge.passage import Passage

if TYPE_CHECKING:
    from langchain_core.documents import Document
    from langchain_core.retrievers import RetrieverLike

MIN_CONFIDENCE = 0.5  # In a document's metadata, from which it is quoted as the answer.


@dataclass(frozen=True)
class HostRetriever:
    retriever: RetrieverLike
    locales: Sequence[str]
    entities: Entities = field(default_factory=lambda: Entities([]))
    closed_paths: frozenset[str] = frozenset()
    generation: None = None
    encoder: None = None
    version: str = "host"

    def retrieve(self, query: Query, span: Span) -> Retrieved:
        try:
            with span.langchain_call() as config:
                documents = self.retriever.invoke(query.question, config)
        except Exception as error:  # The host's code may raise anything, with anything in its message.
            raise StoreError(f"The retriever failed ({type(error).__name__}).") from error
        found = [(_passage(document, number), document) for number, document in enumerate(documents, 1)]
        found = [(passage, document) for passage, document in found if passage.text and passage.id not in query.seen]
        if not (found := [pair for pair in found if query.place in (None, Place.of(pair[0]))]):
            return Retrieved()
        passages = tuple(passage for passage, _ in found)
        by_path = {passage.path: passage for passage in reversed(passages)}
        confidence = found[0][1].metadata.get("confidence")
        return Retrieved(
            passages=passages,
            section=Section((Source.of(passages[0]),), (passages[0].id,)),
            margin=(float(confidence) if isinstance(confidence, SupportsFloat) else 0) - MIN_CONFIDENCE,
            suggestions=tuple(passage for passage in passages if by_path[passage.path] is passage)[:MAX_SUGGESTIONS],
            sources=tuple(map(Source.of, passages)),
        )

    def locate(self, label: str, text: str) -> None:
        return None

    def titles(self, locale: str | None = None) -> Sequence[str]:
        return ()

    def headings_near(self, text: str, count: int) -> Sequence[str]:
        return ()

    def mentions(self, words: str) -> bool:
        return False


def _passage(document: Document, number: int) -> Passage:
    fields = {name: storable(str(value)) for name, value in document.metadata.items() if value is not None}
    path = fields.get("source") or fields.get("path") or f"document-{number}"
    url = fields.get("url", path)
    return Passage(
        id=crc32(document.page_content.encode(errors="replace")),
        text=storable(document.page_content).strip(),
        path=path,
        title=fields.get("title", path),
        section=fields.get("section", ""),
        url=url if WEB.match(url) else None,
        date=fields.get("date"),
    )
