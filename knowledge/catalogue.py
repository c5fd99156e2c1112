"""The truth about what has been ingested. The indexes are derived from it."""

import hashlib
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
from knowledge.passage import Audiences, Passage, audiences_from, audiences_text

MIGRATIONS = Path(__file__).with_name("migrations")
PASSAGE_FIELDS = ("id", "path", "title", "section", "page", "url", "text", "language", "date")

# Made once, since making a query takes longer than running these.
_ENTRIES = sql.select(*tables.passages.c[(*PASSAGE_FIELDS, "vector_key", "audiences")]).order_by(tables.passages.c.id)
_ENTRIES_BY_ID = _ENTRIES.where(tables.passages.c.id.in_(sql.bindparam("ids")))
_VECTORS_BY_KEY = sql.select(tables.vectors).where(tables.vectors.c.key.in_(sql.bindparam("keys")))

T = TypeVar("T")
SourceKind = Literal["folder", "site", "zendesk", "uploads", "documents"]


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
    revision: int = field(default=0, compare=False)  # counts the changes to its audiences and conflicts


@dataclass(frozen=True)
class SourceRecord:
    """Where documents come from. Its options hold no secret."""

    kind: SourceKind
    location: str
    options: dict[str, Any] = field(default_factory=dict)
    synced: datetime = field(default_factory=now)
    problems: dict[str, str] = field(default_factory=dict)  # that its last sync met, by path
    attempted: datetime | None = None  # when a later sync failed
    error: str | None = None  # and why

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
    audiences: Audiences = ()  # that its front matter or its record names
    internal_notice: str | None = None  # the words in which its text says that it is internal
    compared: int = field(default=0, compare=False)  # how deeply it has been searched for conflicts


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
        columns = tables.sources.c["kind", "location", "options", "synced", "problems", "attempted", "error"]
        return [SourceRecord(*row) for row in self._database.rows(sql.select(*columns).order_by(*columns[:2]))]

    def state_of(self, source: SourceRecord) -> dict[str, Any]:
        query = sql.select(tables.sources.c.state).where(tables.sources.c.id == source.id)
        return next((row.state for row in self._database.rows(query)), {})

    def save_source(self, source: SourceRecord, state: dict[str, Any] | None) -> None:
        """Store the source with its sync state. A state of None deletes the source."""
        rules = next((held.options.get("audience") for held in self.sources() if held.id == source.id), None)
        with self._database.write() if rules == source.options.get("audience") else self.revising() as connection:
            connection.execute(tables.sources.delete().where(tables.sources.c.id == source.id))
            if state is not None:
                connection.execute(tables.sources.insert(), vars(source) | {"id": source.id, "state": state})

    def note_failure(self, source: SourceRecord, error: str) -> None:
        self._database.change(tables.sources.update().filter_by(id=source.id).values(attempted=now(), error=error))

    @contextmanager
    def revising(self) -> Iterator[sql.Connection]:
        """Open a transaction after which every process reads the audiences and the conflicts again."""
        with self._database.write(about="generations") as connection:
            yield connection
            if current := self.current():
                connection.execute(
                    tables.generations.update().filter_by(id=current.id).values(revision=current.revision + 1)
                )

    def documents(self) -> dict[str, DocumentRecord]:
        rows = self._database.rows(sql.select(tables.documents))
        return {
            row.path: DocumentRecord(**row._asdict() | {"audiences": audiences_from(row.audiences)}) for row in rows
        }

    def mark_compared(self, paths: Sequence[str], depth: int) -> None:
        self._database.change(
            tables.documents.update().where(tables.documents.c.path.in_(paths)).values(compared=depth)
        )

    def count_passages(self, generation: Generation) -> int:
        return int(self._database.rows(sql.select(sql.func.count()).where(current_in(generation)))[0][0])

    def titles(self, generation: Generation, hidden: Container[int] = ()) -> list[str]:
        query = sql.select(*tables.passages.c["path", "title", "id"]).where(current_in(generation))
        return [*dict.fromkeys(row.title for row in sorted(self._database.rows(query)) if row.id not in hidden)]

    def pages(self, generation: Generation) -> dict[str, Page]:
        title, path = tables.passages.c.title, tables.passages.c.path
        query = sql.select(path, sql.func.min(title), sql.func.count()).where(current_in(generation)).group_by(path)
        return {path: Page(*rest) for path, *rest in self._database.rows(query)}

    def entries(self, generation: Generation, paths: Collection[str] | None = None) -> list[Entry]:
        of_paths = sql.true() if paths is None else tables.passages.c.path.in_(paths)
        return self._entries(self._database.rows(_ENTRIES.where(current_in(generation) & of_paths)))

    def fetch(self, ids: Collection[int]) -> list[Entry]:
        return self._entries(self._database.rows(_ENTRIES_BY_ID, {"ids": list(ids)}))

    def titled(self, generation: Generation, titles: Collection[str]) -> list[Entry]:
        query = _ENTRIES.where(current_in(generation), tables.passages.c.title.in_(titles))
        return self._entries(self._database.rows(query))

    def mentions(self, words: str, hidden: Container[int] = ()) -> bool:
        """Whether any passage has these whole words, in any letter case or inflection."""
        text = tables.passages.c.title + " " + tables.passages.c.section + " " + tables.passages.c.text
        query = (
            sql.select(tables.passages.c.id, text)
            .filter_by(died=None)
            .where(text.icontains(words, autoescape=True))
            .limit(200)
        )
        pattern = re.compile(whole_words(re.escape(words) + "(?:s|ed|ing)?"), re.IGNORECASE)
        return any(pattern.search(held) for number, held in self._database.rows(query) if number not in hidden)

    def vectors(self, keys: Iterable[str]) -> dict[str, Vectors]:
        return {
            key: np.frombuffer(vector, dtype="<f4")
            for batch in batches(list(keys), 5000)
            for key, vector in self._database.rows(_VECTORS_BY_KEY, {"keys": batch})
        }

    def matrix(self, generation: Generation) -> tuple[list[int], Vectors]:
        """Return the passages' ids, and a matrix with each one's vector as a row."""
        query = sql.select(tables.passages.c.id, tables.vectors.c.vector).where(current_in(generation))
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
            | {
                "born": generation.id,
                "vector_key": entry.vector_key,
                "audiences": audiences_text(entry.passage.audiences),
            }
            for entry in entries
        ]
        with self._database.no_timeout(), self._database.write(about="generations") as connection:
            if not self._database.add_new(tables.generations, asdict(generation)):
                # The lock on ingesting is lost when the database restarts.
                raise StoreError("Another ingest was published meanwhile. Run this one again.")
            # Passages outlive their generation by one, for the questions that are being answered from it.
            connection.execute(passages.delete().where(passages.c.died.is_not(None)))
            for paths in batches(list(retired_paths), 5000):
                connection.execute(tables.documents.delete().where(tables.documents.c.path.in_(paths)))
                connection.execute(passages.update().where(passages.c.path.in_(paths)).values(died=generation.id))
            if documents:
                rows = [asdict(record) | {"audiences": audiences_text(record.audiences)} for record in documents]
                connection.execute(tables.documents.insert(), rows)
            if passage_rows:
                connection.execute(passages.insert(), passage_rows)
            unused = sql.select(tables.vectors.c.key).except_(sql.select(passages.c.vector_key))
            for keys in batches(connection.scalars(unused).all(), 5000):
                connection.execute(tables.vectors.delete().where(tables.vectors.c.key.in_(keys)))
            alongside()

    def _entries(self, rows: Sequence[Any]) -> list[Entry]:
        entries = []
        for number, path, title, section, page, url, text, language, date, vector_key, audiences in rows:
            if settings := self._publishing:
                spell = str.lower if settings.lowercase_urls else str
                url = page_url(spell(path), url, str(settings.base_url or ""))
                url = f"{url}#page={page}" if url and page and "#" not in url else url
                text = with_links(text, url, spell, str(settings.base_url or ""))
            place = {"path": path, "title": title, "section": section, "page": page, "url": url}
            passage = Passage(
                id=number, text=text, language=language, date=date, audiences=audiences_from(audiences), **place
            )
            entries.append(Entry(passage, vector_key))
        return entries


def current_in(generation: Generation) -> sql.ColumnElement[bool]:
    born, died = tables.passages.c.born, tables.passages.c.died
    return (born <= generation.id) & (died.is_(None) | (died > generation.id))


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
