"""Bring the index in line with a folder."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ingest import chunking
from ingest.document import Document, UnreadableError
from ingest.folder import Listing, list_folder, load
from ingest.readers import READERS, has_ocr
from ingest.report import IngestReport, Problem
from ingest.worker import Worker
from knowledge.base.errors import FolderError
from knowledge.base.settings import KnowledgeSettings
from knowledge.base.text import language_of, storable
from knowledge.catalogue import DocumentRecord
from knowledge.encoders import SearchModels, load_encoder, load_reranker
from knowledge.publisher import IndexConfiguration, Publisher

Progress = Callable[[str, int, int], None]  # the stage, how much is done, and of how much

MOST_REMOVALS = 10
LEAST_LANGUAGE_SHARE = 0.01  # a stray page doesn't make a large folder take the slower multilingual models


def ingest_folder(
    folder: str | Path,
    home: str | Path | None = None,
    *,
    force: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> IngestReport:
    """Make the index in `home` mirror `folder`. Running bots see the result on their next question."""
    loaded = KnowledgeSettings.load(home=home, **settings)
    root = Path(folder).expanduser().resolve()
    with Publisher.open(loaded) as publisher:
        listing = list_folder(root, loaded.home) if root.exists() or not force else Listing()
        return _Sync(root, listing, publisher, loaded, progress or (lambda *_: None)).run(force)


class _Sync:
    def __init__(
        self, root: Path, listing: Listing, publisher: Publisher, settings: KnowledgeSettings, progress: Progress
    ) -> None:
        self.root, self.listing, self.publisher = root, listing, publisher
        self.settings, self.progress = settings, progress
        self.known = publisher.catalogue.documents()
        self.fresh: dict[str, tuple[DocumentRecord, Document]] = {}
        self.failed: dict[str, str] = {}

    def run(self, force: bool) -> IngestReport:
        unopened = tuple(f"{problem.path}/" for problem in self.listing.problems)
        removed = [path for path in self.known if path not in self.listing.files and not path.startswith(unopened)]
        if not force:
            self._refuse_accidents(removed)
        self._read(everything=False)
        configuration = self._configuration(removed)
        before = IndexConfiguration.of(self.publisher.current) if self.publisher.current else None
        rebuilt = _why_rebuild(before, configuration)
        if rebuilt:
            self._read(everything=True)
            self._keep_last_good(removed)
        embedded = 0
        if self.fresh or (before and (removed or configuration != before)):
            embedded = self._publish(configuration, removed)
        else:
            self.publisher.mend()
        return self._report(removed, embedded, rebuilt)

    def _refuse_accidents(self, removed: list[str]) -> None:
        """A wrong path or an unmounted drive must not empty the index."""
        if not self.listing.files:
            kinds = ", ".join(sorted(READERS))
            way_out = ", or pass --force to empty the index" if self.known else ""
            raise FolderError(f"{self.root} holds no documents ({kinds}). Check the path{way_out}.")
        if len(removed) > MOST_REMOVALS and 2 * len(removed) > len(self.known):
            raise FolderError(
                f"Mirroring {self.root} would remove {len(removed)} of the {len(self.known)} documents. "
                "Check the path, use another home for another folder, or pass --force."
            )

    def _read(self, everything: bool) -> None:
        with closing(Worker(self.settings.file_seconds)) as worker:
            for done, (name, path) in enumerate(self.listing.files.items(), 1):
                if name not in self.fresh and name not in self.failed:
                    try:
                        self._read_file(name, path, worker, everything)
                    except UnreadableError as error:
                        self.failed[name] = storable(str(error))
                self.progress("Reading", done, len(self.listing.files))

    def _read_file(self, name: str, path: Path, worker: Worker, even_if_unchanged: bool) -> None:
        data = load(path, self.settings.file_megabytes)
        digest = hashlib.sha256(data).hexdigest()
        if even_if_unchanged or name not in self.known or self.known[name].digest != digest:
            document = worker.read(path.suffix.lower(), data)
            language = language_of("\n".join(block.text for block in document.blocks))
            self.fresh[name] = DocumentRecord(name, digest, language, list(map(storable, document.warnings))), document

    def _keep_last_good(self, removed: list[str]) -> None:
        """A rebuild must cut even the documents that can't be read now, so they are made from their passages."""
        assert self.publisher.current
        for name in self.known.keys() - self.fresh.keys() - set(removed):
            passages = [entry.passage for entry in self.publisher.catalogue.entries(self.publisher.current, [name])]
            # With no digest, it is read again as soon as it can be.
            self.fresh[name] = replace(self.known[name], digest=""), Document.of(passages)

    def _records(self, removed: list[str]) -> list[DocumentRecord]:
        gone = set(removed)
        records = self.known | {name: record for name, (record, _) in self.fresh.items()}
        return [record for name, record in sorted(records.items()) if name not in gone]

    def _configuration(self, removed: list[str]) -> IndexConfiguration:
        settings = self.settings
        languages = sorted(set(settings.languages) or _languages_of(self._records(removed)))
        usual = SearchModels.for_languages(languages)
        models = SearchModels(settings.encoder or usual.encoder, settings.reranker or usual.reranker)
        return IndexConfiguration(
            storable(str(self.root)),
            languages,
            models,
            f"{chunking.VERSION}/{settings.passage_tokens}" + "/ocr" * has_ocr(),
        )

    def _publish(self, configuration: IndexConfiguration, removed: list[str]) -> int:
        encoder = load_encoder(configuration.models.encoder, self.settings.device)
        load_reranker(configuration.models.reranker, self.settings.device)  # fail now, not at a customer's question
        chunker = chunking.Chunker(encoder.count_tokens, min(encoder.token_limit, self.settings.passage_tokens))
        passages = []
        for done, (name, (_, document)) in enumerate(self.fresh.items(), 1):
            passages += chunker.passages(name, document)
            self.progress("Splitting", done, len(self.fresh))
        embedded = self.publisher.embed(passages, encoder, partial(self.progress, "Embedding"))
        self.progress("Indexing", 0, 1)
        self.publisher.publish(configuration, [record for record, _ in self.fresh.values()], passages, removed)
        self.progress("Indexing", 1, 1)
        return embedded

    def _report(self, removed: list[str], embedded: int, rebuilt: str | None) -> IngestReport:
        records, current = self._records(removed), self.publisher.current
        kept = {record.path for record in records}
        problems = self.listing.problems + [
            Problem(name, reason + (" (the last good version stays in use)" if name in kept else ""))
            for name, reason in self.failed.items()
        ]
        problems += [Problem(record.path, warning) for record in records for warning in record.warnings]
        old = [record for record in records if record.path in self.known and record.path not in self.failed]
        return IngestReport(
            added=[record.path for record in records if record.path not in self.known],
            changed=[record.path for record in old if record.digest != self.known[record.path].digest],
            unchanged=[record.path for record in old if record.digest == self.known[record.path].digest],
            removed=sorted(removed),
            unsupported=self.listing.unsupported,
            problems=sorted(problems, key=lambda problem: problem.path),
            passages=self.publisher.catalogue.count_passages(current) if current else 0,
            embedded=embedded,
            rebuilt=rebuilt,
        )


def _languages_of(records: Iterable[DocumentRecord]) -> set[str]:
    pages = Counter(record.language for record in records)
    return {language for language, count in pages.items() if count >= LEAST_LANGUAGE_SHARE * pages.total()}


def _why_rebuild(before: IndexConfiguration | None, after: IndexConfiguration) -> str | None:
    if before and before.models.encoder != after.models.encoder:
        return f"the encoder changed from {before.models.encoder} to {after.models.encoder}"
    if before and before.chunking != after.chunking:
        return "the way documents are read or cut into passages changed"
    return None
