"""The truth about what has been ingested. The indexes are derived from it."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import sqlalchemy as sql

from knowledge import tables
from knowledge.base.database import Database, now
from knowledge.base.errors import StoreError
from knowledge.base.settings import KnowledgeSettings
from knowledge.base.text import whole_words
from knowledge.encoders.runtime import Vectors
from knowledge.links import page_url, with_links
from knowledge.passage import Passage

MIGRATIONS = Path(__file__).with_name("migrations")
PASSAGE_FIELDS = ("id", "path", "title", "section", "page", "url", "text", "language", "date")

# Made once, since making a query takes longer than running these.
_ENTRIES = sql.select(*tables.passages.c[(*PASSAGE_FIELDS, "vector_key")]).order_by(tables.passages.c.id)
_ENTRIES_BY_ID = _ENTRIES.where(tables.passages.c.id.in_(sql.bindparam("ids")))
_VECTORS_BY_KEY = sql.select(tables.vectors).where(tables.vectors.c.key.in_(sql.bindparam("keys")))

T = TypeVar("T")
SourceKind = Literal["folder", "site", "zendesk", "uploads"]


@dataclass(frozen=True)
class Generation:
    """One published state of the documents."""

    id: int
    token: str  # names its index files, and is never used twice
    time: datetime
    languages: list[str]
    encoder: str
    reranker: str
    chunking: str
    last_passage: int
    collection: str  # names its vectors on a server, for as long as the encoder stays


@dataclass(frozen=True)
class SourceRecord:
    """Where documents come from. Its options hold no secret."""

    kind: SourceKind
    location: str
    options: dict[str, Any] = field(default_factory=dict)
    synced: datetime = field(default_factory=now)
    problems: dict[str, str] = field(default_factory=dict)  # that its last sync met, by path

    @property
    def id(self) -> str:
        """All folders share one id: a home mirrors one folder, and a new one replaces it."""
        return self.kind if self.kind == "folder" else hashlib.sha256(self.location.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class DocumentRecord:
    path: str
    digest: str
    language: str
    warnings: list[str]
    source: str = "folder"  # its id


@dataclass(frozen=True)
class Page:
    title: str
    passages: int


@dataclass(frozen=True)
class Entry:
    passage: Passage
    vector_key: str


class Catalogue:
    def __init__(self, database: Database, publishing: KnowledgeSettings | None = None) -> None:
        """Without the settings for `publishing`, passages come as they are stored, with their links unresolved."""
        self._database, self._publishing = database, publishing
        database.migrate("knowledge", MIGRATIONS)

    def current(self) -> Generation | None:
        return next(iter(self.newest(1)), None)

    def newest(self, count: int) -> list[Generation]:
        query = sql.select(tables.generations).order_by(tables.generations.c.id.desc()).limit(count)
        return [Generation(**row._mapping) for row in self._database.rows(query)]

    def sources(self) -> list[SourceRecord]:
        columns = tables.sources.c["kind", "location", "options", "synced", "problems"]
        return [SourceRecord(*row) for row in self._database.rows(sql.select(*columns).order_by(*columns[:2]))]

    def state_of(self, source: SourceRecord) -> dict[str, Any]:
        query = sql.select(tables.sources.c.state).where(tables.sources.c.id == source.id)
        return next((row.state for row in self._database.rows(query)), {})

    def save_source(self, source: SourceRecord, state: dict[str, Any] | None) -> None:
        """Store the source with its sync state. A state of None deletes the source."""
        with self._database.write() as connection:
            connection.execute(tables.sources.delete().where(tables.sources.c.id == source.id))
            if state is not None:
                connection.execute(tables.sources.insert(), vars(source) | {"id": source.id, "state": state})

    def documents(self) -> dict[str, DocumentRecord]:
        return {row.path: DocumentRecord(*row) for row in self._database.rows(sql.select(tables.documents))}

    def count_passages(self, generation: Generation) -> int:
        return int(self._database.rows(sql.select(sql.func.count()).where(_current_in(generation)))[0][0])

    def titles(self, generation: Generation) -> list[str]:
        title, path = tables.passages.c.title, tables.passages.c.path
        query = sql.select(title).where(_current_in(generation)).group_by(title).order_by(sql.func.min(path), title)
        return [row.title for row in self._database.rows(query)]

    def pages(self, generation: Generation) -> dict[str, Page]:
        title, path = tables.passages.c.title, tables.passages.c.path
        query = sql.select(path, sql.func.min(title), sql.func.count()).where(_current_in(generation)).group_by(path)
        return {path: Page(*rest) for path, *rest in self._database.rows(query)}

    def entries(self, generation: Generation, paths: Collection[str] | None = None) -> list[Entry]:
        of_paths = sql.true() if paths is None else tables.passages.c.path.in_(paths)
        return self._entries(self._database.rows(_ENTRIES.where(_current_in(generation) & of_paths)))

    def fetch(self, ids: Collection[int]) -> list[Entry]:
        return self._entries(self._database.rows(_ENTRIES_BY_ID, {"ids": list(ids)}))

    def titled(self, generation: Generation, titles: Collection[str]) -> list[Entry]:
        query = _ENTRIES.where(_current_in(generation), tables.passages.c.title.in_(titles))
        return self._entries(self._database.rows(query))

    def mentions(self, words: str) -> bool:
        """Whether any passage has these whole words, in any letter case or inflection."""
        text = tables.passages.c.title + " " + tables.passages.c.section + " " + tables.passages.c.text
        found = self._database.rows(sql.select(text).where(text.icontains(words, autoescape=True)).limit(200))
        return any(re.search(whole_words(re.escape(words) + "(?:s|ed|ing)?"), row[0], re.IGNORECASE) for row in found)

    def vectors(self, keys: Iterable[str]) -> dict[str, Vectors]:
        return {
            key: np.frombuffer(vector, dtype="<f4")
            for batch in batches(list(keys), 5000)
            for key, vector in self._database.rows(_VECTORS_BY_KEY, {"keys": batch})
        }

    def matrix(self, generation: Generation) -> tuple[list[int], Vectors]:
        """Return the passages' ids, and a matrix with each one's vector as a row."""
        query = sql.select(tables.passages.c.id, tables.vectors.c.vector).where(_current_in(generation))
        rows = self._database.rows(query.where(tables.passages.c.vector_key == tables.vectors.c.key))
        numbers = np.frombuffer(b"".join(vector for _, vector in rows), dtype="<f4")
        return [number for number, _ in rows], numbers.reshape(len(rows), -1 if rows else 0)

    def vector_keys(self) -> set[str]:
        return {row.key for row in self._database.rows(sql.select(tables.vectors.c.key))}

    def save_vectors(self, vectors: Mapping[str, Vectors]) -> None:
        rows = [{"key": key, "vector": vector.astype("<f4").tobytes()} for key, vector in vectors.items()]
        self._database.add_new(tables.vectors, *rows)

    def publish(
        self,
        generation: Generation,
        documents: Sequence[DocumentRecord],
        entries: Sequence[Entry],
        retired_paths: Collection[str],
        alongside: Callable[[], None],
    ) -> None:
        """Make `generation` current, in one commit with what `alongside` writes."""
        passages = tables.passages
        passage_rows = [
            {name: getattr(entry.passage, name) for name in PASSAGE_FIELDS}
            | {"born": generation.id, "vector_key": entry.vector_key}
            for entry in entries
        ]
        with self._database.no_timeout(), self._database.write() as connection:
            if not self._database.add_new(tables.generations, asdict(generation)):
                # The lock on ingesting is lost when the database restarts.
                raise StoreError("Another ingest was published meanwhile. Run this one again.")
            # Passages outlive their generation by one, for the questions that are being answered from it.
            connection.execute(passages.delete().where(passages.c.died.is_not(None)))
            for paths in batches(list(retired_paths), 5000):
                connection.execute(tables.documents.delete().where(tables.documents.c.path.in_(paths)))
                connection.execute(passages.update().where(passages.c.path.in_(paths)).values(died=generation.id))
            if documents:
                connection.execute(tables.documents.insert(), [asdict(record) for record in documents])
            if passage_rows:
                connection.execute(passages.insert(), passage_rows)
            unused = sql.select(tables.vectors.c.key).except_(sql.select(passages.c.vector_key))
            for keys in batches(connection.scalars(unused).all(), 5000):
                connection.execute(tables.vectors.delete().where(tables.vectors.c.key.in_(keys)))
            alongside()

    def _entries(self, rows: Sequence[Any]) -> list[Entry]:
        entries = []
        for number, path, title, section, page, url, text, language, date, vector_key in rows:
            if settings := self._publishing:
                spell = str.lower if settings.lowercase_urls else str
                url = page_url(spell(path), url, str(settings.base_url or ""))
                url = f"{url}#page={page}" if url and page and "#" not in url else url
                text = with_links(text, url, spell)
            place = {"path": path, "title": title, "section": section, "page": page, "url": url}
            passage = Passage(id=number, text=text, language=language, date=date, **place)
            entries.append(Entry(passage, vector_key))
        return entries


def _current_in(generation: Generation) -> sql.ColumnElement[bool]:
    born, died = tables.passages.c.born, tables.passages.c.died
    return (born <= generation.id) & (died.is_(None) | (died > generation.id))


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
