"""The writer's way in: embed passages, then publish them as the next generation."""

import hashlib
import logging
import re
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

from knowledge.audiences import AccessRules
from knowledge.base.database import Database, now
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import Catalogue, DocumentRecord, Entry, Generation, batches
from knowledge.conflicts import ConflictStore
from knowledge.encoders import Encoder, SearchModels
from knowledge.index.files import IndexFiles, PrivateCopy
from knowledge.index.vectors import shared_index
from knowledge.passage import Passage

EMBEDDING_BATCH = 128  # saved together, so an interrupted ingest loses no more than this

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class IndexConfiguration:
    """How a generation is made."""

    languages: list[str]
    models: SearchModels
    chunking: str

    @classmethod
    def of(cls, generation: Generation) -> Self:
        models = SearchModels(generation.encoder, generation.reranker)
        return cls(generation.languages, models, generation.chunking)


class Publisher:
    def __init__(self, database: Database, settings: KnowledgeSettings) -> None:
        self.catalogue, self._settings, self._files = Catalogue(database), settings, IndexFiles(settings)
        self.access, self.conflicts = AccessRules(database, self.catalogue), ConflictStore(database, self.catalogue)
        self.current = self.catalogue.current()

    @classmethod
    @contextmanager
    def open(cls, settings: KnowledgeSettings) -> Iterator[Self]:
        """Wait for the ingest lock: there is one writer at a time."""
        with closing(Database(settings)) as database:
            with database.lock("ingest", timeout=1) as is_free:
                if not is_free:
                    log.info("Waiting for another ingest to finish.")
            with database.lock("ingest"):
                yield cls(database, settings)

    def repair(self) -> None:
        """Derive again, from the catalogue, whatever is missing of the current generation's indexes."""
        if not (current := self.current):
            return
        if not self._files.is_whole(current.token):
            self._write_files(current, self.catalogue.entries(current), self._files.blank())
            self._files.retire_all_but(current.token)
        if not self._files.hold_vectors:
            self._write_shared(current, self.catalogue.entries(current), current.last_passage)

    def folder(self) -> Path:
        """Return where the current generation's keywords and entities are. They stay there while the lock is held."""
        assert self.current
        return self._files.folder(self.current.token)

    def embed(self, passages: Sequence[Passage], encoder: Encoder, progress: Callable[[int, int], None]) -> int:
        """Store a vector for each passage that has none, and return how many that was."""
        stored = self.catalogue.vector_keys()
        texts = {_vector_key(encoder.name, passage): passage.searched for passage in passages}
        missing, done = [key for key in texts if key not in stored], 0
        for keys in batches(missing, EMBEDDING_BATCH):
            vectors = encoder.encode_passages([texts[key] for key in keys])
            self.catalogue.save_vectors(dict(zip(keys, vectors, strict=True)))
            done += len(keys)
            progress(done, len(missing))
        return done

    def publish(
        self,
        configuration: IndexConfiguration,
        documents: Sequence[DocumentRecord],
        passages: Sequence[Passage],
        removed: Collection[str],
        alongside: Callable[[], None] = lambda: None,
    ) -> None:
        """Replace `documents` by their embedded `passages`, and drop the `removed` paths."""
        current = self.current
        last_id = current.last_passage if current else 0
        new = [
            Entry(
                replace(passage, id=number, title=passage.title or _title_from(passage.path)),
                _vector_key(configuration.models.encoder, passage),
            )
            for number, passage in enumerate(passages, last_id + 1)
        ]
        retired = {*removed, *(record.path for record in documents)}
        before = self.catalogue.entries(current) if current else []
        kept = [entry for entry in before if entry.passage.path not in retired]
        generation = Generation(
            id=current.id + 1 if current else 1,
            token=uuid.uuid4().hex,
            time=now(),
            languages=configuration.languages,
            encoder=configuration.models.encoder,
            reranker=configuration.models.reranker,
            chunking=configuration.chunking,
            last_passage=last_id + len(new),
            collection=current.collection
            if current and current.encoder == configuration.models.encoder
            else new_collection(),
        )
        # Chroma never frees what is deleted, so a large change starts from nothing.
        reusable = self._files.copy(current.token) if current and 2 * len(kept) > len(before) else None
        self._write_files(generation, kept + new, reusable or self._files.blank())
        self._write_shared(generation, kept + new, last_id, spared={entry.passage.id for entry in before})
        self._drop_unused_collection()
        self.catalogue.publish(generation, documents, new, retired, alongside)
        self._files.retire_all_but(generation.token)
        self.current = generation

    def _write_files(self, generation: Generation, entries: Sequence[Entry], copy: PrivateCopy) -> None:
        from knowledge.index.build import build_files  # a sync with nothing to do never gets here

        try:
            build_files(copy.path, entries, self.catalogue, self._files.hold_vectors)
            self._files.publish(copy, generation.token)
        finally:
            copy.discard()

    def _write_shared(
        self, generation: Generation, entries: Sequence[Entry], last_published: int, spared: Collection[int] = ()
    ) -> None:
        """Readers pick out their own generation's ids, so nothing here shows before the catalogue's commit."""
        from knowledge.index.build import update_vectors

        if index := shared_index(self._settings, generation.collection):
            with closing(index):
                # An ingest that was cut short may have given these ids to other passages.
                index.remove(sorted(number for number in index.ids() if number > last_published))
                update_vectors(index, entries, self.catalogue, spared)

    def _drop_unused_collection(self) -> None:
        """Drop an earlier encoder's vectors, which are kept for one generation more, as passages are."""
        names = [generation.collection for generation in self.catalogue.newest(2)]
        if len(set(names)) == 2 and (index := shared_index(self._settings, names[1])):
            with closing(index):
                index.drop()


def new_collection() -> str:
    return f"passages_{uuid.uuid4().hex}"


def _title_from(path: str) -> str:
    """Make a title of the file's name. It is not embedded, so renaming the file embeds nothing again."""
    return re.sub(r"[-_]+", " ", PurePosixPath(path).stem)


def _vector_key(encoder: str, passage: Passage) -> str:
    return hashlib.sha256(f"{encoder}\n{passage.searched}".encode()).hexdigest()[:32]
