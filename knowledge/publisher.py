"""The writer's way in: embed passages, then publish them as the next generation."""

import hashlib
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

from filelock import FileLock

from knowledge.base.database import Database, now
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import Catalogue, DocumentRecord, Entry, Generation, batches
from knowledge.encoders import Encoder, SearchModels
from knowledge.index.files import IndexFiles
from knowledge.passage import Passage

EMBEDDING_BATCH = 128  # saved together, so an interrupted ingest loses no more than this


@dataclass(frozen=True)
class Recipe:
    """How a generation is made."""

    folder: str
    languages: list[str]
    models: SearchModels
    chunking: str

    @classmethod
    def of(cls, generation: Generation) -> Self:
        models = SearchModels(generation.encoder, generation.reranker)
        return cls(generation.folder, generation.languages, models, generation.chunking)


class Publisher:
    def __init__(self, catalogue: Catalogue, files: IndexFiles) -> None:
        self.catalogue, self._files = catalogue, files
        self.current = catalogue.current()

    @classmethod
    @contextmanager
    def open(cls, settings: KnowledgeSettings) -> Iterator[Self]:
        """Waits for its turn: there is one writer at a time."""
        database = Database(settings.home)
        try:
            with database.explained(), FileLock(settings.home / "ingest.lock"):
                yield cls(Catalogue(database), IndexFiles(settings.home))
        finally:
            database.close()

    def index_is_whole(self) -> bool:
        return self.current is not None and self._files.is_whole(self.current.token)

    def embed(
        self, passages: Sequence[Passage], encoder: Encoder, progress: Callable[[int, int], None]
    ) -> int:
        """Store a vector for each passage that has none, and return how many that was."""
        stored = self.catalogue.vector_keys()
        texts = {_vector_key(encoder.name, passage): passage.with_heading for passage in passages}
        missing, done = [key for key in texts if key not in stored], 0
        for keys in batches(missing, EMBEDDING_BATCH):
            vectors = encoder.encode_passages([texts[key] for key in keys])
            self.catalogue.save_vectors(dict(zip(keys, vectors, strict=True)))
            done += len(keys)
            progress(done, len(missing))
        return done

    def publish(
        self,
        recipe: Recipe,
        documents: Sequence[DocumentRecord],
        passages: Sequence[Passage],
        removed: Collection[str],
    ) -> None:
        """Replace `documents` by their embedded `passages`, and drop the `removed` paths."""
        from knowledge.index.build import build_indexes  # a sync with nothing to do never gets here

        current = self.current
        last_id = current.last_passage if current else 0
        new = [
            Entry(replace(passage, id=number), _vector_key(recipe.models.encoder, passage))
            for number, passage in enumerate(passages, last_id + 1)
        ]
        retired = {*removed, *(record.path for record in documents)}
        before = self.catalogue.entries(current) if current else []
        kept = [entry for entry in before if entry.passage.path not in retired]
        generation = Generation(
            id=current.id + 1 if current else 1,
            token=uuid.uuid4().hex,
            time=now(),
            folder=recipe.folder,
            languages=recipe.languages,
            encoder=recipe.models.encoder,
            reranker=recipe.models.reranker,
            chunking=recipe.chunking,
            last_passage=last_id + len(new),
        )
        # Chroma never frees what is deleted, so a large change starts from nothing.
        reusable = self._files.copy(current.token) if current and 2 * len(kept) > len(before) else None
        copy = reusable or self._files.blank()
        try:
            build_indexes(copy.path, kept + new, self.catalogue)
            self._files.publish(copy, generation.token)
        finally:
            copy.discard()
        self.catalogue.publish(generation, documents, new, retired)
        self._files.retire_all_but(generation.token)
        self.current = generation


def _vector_key(encoder: str, passage: Passage) -> str:
    return hashlib.sha256(f"{encoder}\n{passage.with_heading}".encode()).hexdigest()[:32]
