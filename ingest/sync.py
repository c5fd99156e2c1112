"""Bring the index in line with one source, and leave the others alone."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

from ingest import chunking
from ingest.compare import find_conflicts, is_compare_due
from ingest.document import Document
from ingest.marks import internal_notice
from ingest.readers import has_ocr
from ingest.readers.dates import date_in_text
from ingest.refine import refine
from ingest.report import IngestReport, Problem, Progress, silent
from ingest.sources import uploads
from ingest.sources.naming import fetchable_sources, stored_sources
from ingest.sources.scan import Changes, Job
from ingest.worker import Worker
from knowledge.audiences import Access, applies_to
from knowledge.base.database import now
from knowledge.base.errors import FolderError, InputError, NoIndexError, NotFoundError, SourceError, SupportBotError
from knowledge.base.settings import KnowledgeSettings
from knowledge.base.text import storable
from knowledge.catalogue import DocumentRecord, SourceRecord
from knowledge.encoders import SearchModels, load_encoder, load_reranker
from knowledge.encoders.models import phrase_encoder
from knowledge.encoders.runtime import prepare
from knowledge.language.identify import identify, language_part
from knowledge.links import without_links
from knowledge.publisher import IndexConfiguration, Publisher

MAX_REMOVALS = 10
MAX_PAGES_COMPARED_AT_ONCE = 300  # If a sync adds more, the search for conflicts is left for later.
MIN_LANGUAGE_SHARE = 0.01  # a stray page doesn't make a large folder take the slower multilingual models

log = logging.getLogger("supportbot")


def sync(
    source: SourceRecord,
    settings: KnowledgeSettings,
    force: bool,
    progress: Progress,
    *,
    guarded: bool = True,
    refines: bool = True,
    given: Mapping[str, Any] | None = None,
) -> IngestReport:
    """A preview is not `guarded` against removals: it is there to show them. See refine.py for `refines`."""
    with Publisher.open(settings) as publisher:
        stored = next((held for held in publisher.catalogue.sources() if held.id == source.id), source)
        source = replace(source, options=stored.options | source.options)
        if source.kind == "documents" and given is None:
            raise SourceError(f"{source.location} is synced by your own code. Call ingest_documents again.")
        try:
            report = _Sync(source, publisher, settings, progress, given or {}).run(force, guarded)
        except SupportBotError as error:
            if stored.location == source.location:
                publisher.catalogue.note_failure(source, storable(str(error)))
            raise
        if len(report.added) <= MAX_PAGES_COMPARED_AT_ONCE or report.changed or report.removed:
            find_conflicts(publisher, settings, progress)
        if guarded and refines:
            refine(publisher, settings, progress)
            if is_compare_due(publisher):
                log.info("The pages are not compared yet. `serve`, `conflicts` or the next sync does that.")
        pages = {path: access.audiences for path, access in publisher.access.pages().items()}
        return replace(report, conflicts=sum(pair.is_open for pair in publisher.conflicts.current(pages)))


def sync_each(
    settings: KnowledgeSettings, force: bool, progress: Progress, refines: bool = True
) -> Iterator[IngestReport]:
    if not stored_sources(settings):
        raise NoIndexError("The bot has no source yet. Name a folder or an address to ingest.")
    for source in fetchable_sources(settings):
        try:
            yield sync(source, settings, force, progress, refines=refines)
        except SourceError as error:
            yield IngestReport(source=source.location, error=str(error))


def remove(source: SourceRecord, settings: KnowledgeSettings) -> IngestReport:
    with Publisher.open(settings) as publisher:
        if source.location not in (held := [one.location for one in publisher.catalogue.sources()]):
            raise NotFoundError(f"{source.location} is no source here. The sources are: {', '.join(held) or 'none'}.")
        report = _Sync(source, publisher, settings, silent, {}).remove()
        find_conflicts(publisher, settings, silent)
        return report


class _Sync:
    def __init__(
        self,
        source: SourceRecord,
        publisher: Publisher,
        settings: KnowledgeSettings,
        progress: Progress,
        given: Mapping[str, Any],
    ) -> None:
        self.given = given
        self.source, self.publisher, self.settings, self.progress = source, publisher, settings, progress
        self.before = IndexConfiguration.of(publisher.current) if publisher.current else None
        self.held = publisher.catalogue.documents()
        self.known = {path: record for path, record in self.held.items() if record.source == source.id}
        self.fresh: dict[str, tuple[DocumentRecord, Document]] = {}

    def run(self, force: bool, guarded: bool) -> IngestReport:
        changes = self._scan({path: record.digest for path, record in self.known.items()}, force)
        if guarded and not force:
            self._refuse_accidents(changes.gone)
            self._refuse_mistyped_patterns()
        configuration = self._configuration(changes.gone)
        if rebuilt := _why_rebuild(self.before, configuration):
            if self.known.keys() - self.fresh.keys() - {*changes.gone}:
                read = {path: record.digest for path, (record, _) in self.fresh.items()}
                changes = replace(self._scan(dict.fromkeys(self.known, "") | read, force), gone=changes.gone)
            self._keep_last_good(changes.gone)
        problems = {path: storable(reason) for path, reason in changes.failed.items()}
        for problem in changes.problems:
            problems[problem.path] = "; ".join(filter(None, [problems.get(problem.path), problem.reason]))
        source = replace(
            self.source,
            location=storable(self.source.location),
            synced=now(),
            problems=problems,
            attempted=None,
            error=None,
        )
        save = partial(self.publisher.catalogue.save_source, source, changes.state)
        embedded = 0
        if self.fresh or (self.before and (changes.gone or configuration != self.before)):
            embedded = self._publish(configuration, changes.gone, save)
        else:
            self.publisher.repair()
            save()
        return self._report(changes, embedded, rebuilt)

    def remove(self) -> IngestReport:
        """The models stay as they are until the next sync, so nothing is read or embedded."""
        drop = partial(self.publisher.catalogue.save_source, self.source, None)
        if self.source.kind == "uploads":
            uploads.delete(self.settings, None)
        if self.before:
            self.publisher.publish(self.before, [], [], self.known, drop)
        else:
            drop()
        return self._report(Changes(gone=[*self.known]), 0, None)

    def _scan(self, digests: dict[str, str], force: bool) -> Changes:
        scan = import_module(f"ingest.sources.{self.source.kind}").scan
        state = self.publisher.catalogue.state_of(self.source)
        with closing(Worker(self.settings.file_seconds)) as worker:
            changes: Changes = scan(
                Job(self.source, digests, state, self.settings, worker, self.progress, force, self.given)
            )
        for path, (digest, document) in changes.fresh.items():
            if path in self.known or path not in self.held:  # where two sources overlap, the first keeps the page
                prose = "\n".join(without_links(block.text) for block in document.blocks[:200] if block.kind != "code")
                language = language_part(identify(prose))
                record = DocumentRecord(path, digest, language, [*map(storable, document.warnings)], self.source.id)
                self._add(replace(record, audiences=document.audiences), document)
            elif self.source.kind == "documents":
                changes.failed[path] = 'another source has a page of that name; give it another metadata["source"]'
        return changes

    def _add(self, record: DocumentRecord, document: Document) -> None:
        notice = record.internal_notice or internal_notice(document)
        record = replace(record, internal_notice=notice and storable(notice), compared=0)
        self.fresh[record.path] = record, replace(document, date=document.date or date_in_text(document, record.path))

    def _refuse_accidents(self, removed: list[str]) -> None:
        """A wrong path, an unmounted drive or a broken deploy must not empty the index."""
        if self.source.kind == "uploads":  # each was deleted on purpose
            return
        is_emptied = len(removed) == len(self.known) > 0 and not self.fresh
        if is_emptied or (len(removed) > MAX_REMOVALS and 2 * len(removed) > len(self.known)):
            is_folder = self.source.kind == "folder"
            check = "the path, use another home for another folder" if is_folder else "that its pages are there"
            raise (FolderError if is_folder else SourceError)(
                f"Mirroring {self.source.location} would remove {len(removed)} of the {len(self.known)} documents. "
                f"Check {check}, or pass --force."
            )

    def _refuse_mistyped_patterns(self) -> None:
        """New rules replace the old, so a typo in one would open the pages that the old one closed."""
        stored = next((held for held in self.publisher.catalogue.sources() if held.id == self.source.id), self.source)
        old, new = ({*source.options.get("audience", [])} for source in (stored, self.source))
        for rule in sorted(new - old) if old - new else ():
            if not any(applies_to(rule, path, self.source) for path in [*self.known, *self.fresh]):
                raise InputError(f"The audience's pattern {rule} matches no page. Correct it, or pass --force.")

    def _keep_last_good(self, removed: list[str]) -> None:
        """A rebuild must cut even the documents that aren't read now, so they are made from their passages."""
        assert self.publisher.current
        for name in sorted(self.held.keys() - self.fresh.keys() - set(removed)):
            passages = [entry.passage for entry in self.publisher.catalogue.entries(self.publisher.current, [name])]
            # With no digest, it is read again as soon as it can be.
            self._add(replace(self.held[name], digest=""), Document.of(passages))

    def _records(self, removed: list[str]) -> list[DocumentRecord]:
        gone = set(removed)
        records = self.held | {name: record for name, (record, _) in self.fresh.items()}
        return [record for name, record in sorted(records.items()) if name not in gone]

    def _configuration(self, removed: list[str]) -> IndexConfiguration:
        settings = self.settings
        languages = sorted(set(settings.languages) or _languages_of(self._records(removed)))
        quick, best = SearchModels.choices(languages)
        has_best = self.before and self.before.models.encoder == best.encoder
        usual = best if has_best and settings.search_quality == "best" else quick
        models = SearchModels(settings.encoder or usual.encoder, settings.reranker or usual.reranker)
        chunking_version = f"{chunking.VERSION}/{settings.passage_tokens}{'/ocr' if has_ocr() else ''}"
        return IndexConfiguration(languages, models, chunking_version)

    def _publish(self, configuration: IndexConfiguration, removed: list[str], save: Callable[[], None]) -> int:
        models = configuration.models
        phrase_encoders = [] if self.settings.encoder else [*map(phrase_encoder, configuration.languages)]
        prepare((models.reranker, "reranker"), *((name, "encoder") for name in [models.encoder, *phrase_encoders]))
        encoder = load_encoder(models.encoder, self.settings.device)
        load_reranker(models.reranker, self.settings.device)  # fail now, not at a customer's question
        chunker = chunking.Chunker(encoder.count_tokens, min(encoder.token_limit, self.settings.passage_tokens))
        passages = []
        for done, (name, (record, document)) in enumerate(self.fresh.items(), 1):
            cut = chunker.passages(name, document)
            passages += [replace(passage, language=record.language, date=document.date) for passage in cut]
            self.progress("Splitting", done, len(self.fresh))
        embedded = self.publisher.embed(passages, encoder, partial(self.progress, "Embedding"))
        self.progress("Indexing", 0, 1)
        self.publisher.publish(configuration, [record for record, _ in self.fresh.values()], passages, removed, save)
        self.progress("Indexing", 1, 1)
        return embedded

    def _report(self, changes: Changes, embedded: int, rebuilt: str | None) -> IngestReport:
        records = [record for record in self._records(changes.gone) if record.source == self.source.id]
        kept, current = {record.path for record in records}, self.publisher.current
        problems = changes.problems + [
            Problem(name, storable(reason) + (" (the last good version stays in use)" if name in kept else ""))
            for name, reason in changes.failed.items()
        ]
        problems += [Problem(record.path, warning) for record in records for warning in record.warnings]
        pages = {path: access for path, access in self.publisher.access.pages().items() if path in kept}
        problems += self._access_problems(records, pages)
        problems += self._restricted_records()
        old = [record for record in records if record.path in self.known and record.path not in changes.failed]
        empty = {path for path, (_, document) in self.fresh.items() if not document.blocks}
        return IngestReport(
            added=[record.path for record in records if record.path not in self.known and record.path not in empty],
            changed=[record.path for record in old if record.digest != self.known[record.path].digest],
            unchanged=[record.path for record in old if record.digest == self.known[record.path].digest],
            removed=sorted(changes.gone),
            unsupported=changes.unsupported,
            problems=sorted(problems, key=lambda problem: problem.path),
            passages=self.publisher.catalogue.count_passages(current) if current else 0,
            embedded=embedded,
            rebuilt=rebuilt,
            source=self.source.location,
            restricted={path: [*access.audiences] for path, access in pages.items() if access.audiences},
            is_cut_short=changes.is_cut_short,
        )

    def _access_problems(self, records: Sequence[DocumentRecord], pages: Mapping[str, Access]) -> Iterator[Problem]:
        for record in records:
            if pages[record.path].origin == "notice":
                advice = "if customers may read it, open it in the console or with `supportbot audience`"
                yield Problem(record.path, f"it is held back, because it says “{record.internal_notice}”; {advice}")
        for rule in self.source.options.get("audience", []) if records else ():
            if not any(applies_to(rule, record.path, self.source) for record in records):
                yield Problem(self.source.location, f"the audience's pattern {rule} matches no page")

    def _restricted_records(self) -> Iterator[Problem]:
        for path, (_, document) in self.fresh.items():
            if names := sorted({name for block in document.blocks for name in block.audiences}):
                yield Problem(path, f"some of its records are only for {', '.join(names)}")


def _languages_of(records: Iterable[DocumentRecord]) -> set[str]:
    pages = Counter(record.language for record in records)
    return {language for language, count in pages.items() if count >= MIN_LANGUAGE_SHARE * pages.total()}


def _why_rebuild(before: IndexConfiguration | None, after: IndexConfiguration) -> str | None:
    if before and before.models.encoder != after.models.encoder:
        return f"the encoder changed from {before.models.encoder} to {after.models.encoder}"
    if before and before.chunking != after.chunking:
        return "the way documents are read or cut into passages changed"
    return None
