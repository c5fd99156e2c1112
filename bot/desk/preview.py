"""Replay past questions against edited documents, before they are published."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import sqlalchemy as sql

from bot.answer import Answer
from bot.desk.dry_run import dry_run
from bot.desk.teaching import outdated_lines
from bot.dialogue.request import Request
from bot.services import Services
from bot.store.backup import copy_tables
from bot.store.tables import turns
from ingest.report import Problem, Progress
from ingest.sources import uploads
from ingest.sync import sync
from knowledge.base.database import Database, now
from knowledge.base.settings import EMBEDDED, KnowledgeSettings
from knowledge.catalogue import SourceRecord
from knowledge.knowledge_base import KnowledgeBase
from knowledge.tables import metadata


@dataclass(frozen=True)
class Change:
    kind: Literal["lost", "changed", "gained"]
    question: str
    times: int  # that it was asked
    old: str
    new: str
    old_source: str | None
    new_source: str | None


@dataclass(frozen=True)
class Preview:
    replayed: int
    changes: list[Change]
    edited: list[str]  # the paths that were added, changed or removed
    problems: list[Problem]


@dataclass(frozen=True)
class Edits:
    sources: Sequence[SourceRecord]  # to sync
    settings: KnowledgeSettings
    files: Mapping[str, bytes]  # to upload first


def preview(
    live: Services,
    edits: Edits,
    days: int,
    limit: int,
    progress: Progress,
) -> Preview:
    """Replay without an LLM on both sides, so that any difference comes from the documents."""
    query = sql.select(turns.c.query, sql.func.count()).group_by(turns.c.query)
    query = query.where(turns.c.query.is_not(None), turns.c.time > now() - timedelta(days=days))
    asked = live.database.rows(query.order_by(sql.func.count().desc(), sql.func.max(turns.c.time).desc()).limit(limit))
    with (
        _copied(live, edits.settings) as (knowledge_base, apart),
        dry_run(live) as old,
        dry_run(live, knowledge_base) as new,
    ):
        uploads.save(apart, edits.files)
        reports = [sync(source, apart, False, progress, guarded=False) for source in edits.sources]
        published, draft = live.knowledge_base.catalogue.documents(), knowledge_base.catalogue.documents()
        edited = sorted(path for path in published | draft if published.get(path) != draft.get(path))
        changes = []
        for done, (question, times) in enumerate(asked, 1):
            before, after = (
                side.chain.ask(Request.of(side.settings, question[: side.settings.longest_message]))
                for side in (old, new)
            )
            changes += _change(question, times, before, after)
            progress("Replaying", done, len(asked))
        changes += _outdated_lessons(live, knowledge_base, edited)
    changes.sort(key=lambda change: ("lost", "changed", "gained").index(change.kind))
    return Preview(len(asked), changes, edited, [problem for report in reports for problem in report.problems])


def still_asked(services: Services, kept: Preview) -> Preview:
    """Drop from a preview the questions that have been erased since it was made."""
    stored = sql.select(turns.c.query).where(turns.c.query.in_([change.question for change in kept.changes]))
    standing = {row.query for row in services.database.rows(stored.distinct())}
    standing |= {lesson.wordings[0] for lesson in services.lessons.approved()}
    return replace(kept, changes=[change for change in kept.changes if change.question in standing])


@contextmanager
def _copied(live: Services, settings: KnowledgeSettings) -> Iterator[tuple[KnowledgeBase, KnowledgeSettings]]:
    """Copy the catalogue to a temporary home, so that a sync there fetches and embeds only the edits."""
    with TemporaryDirectory(prefix="supportbot-") as scratch:
        settings = settings.model_copy(update=EMBEDDED | {"home": Path(scratch)})
        with closing(Database(settings)) as database, closing(KnowledgeBase(database, settings)) as knowledge_base:
            with database.write() as connection:
                copy_tables(live.database, connection, metadata.sorted_tables)
            yield knowledge_base, settings


def _outdated_lessons(live: Services, draft: KnowledgeBase, edited: list[str]) -> Iterator[Change]:
    """Yield the lessons that repeat an edited figure. A replay misses them, since a lesson's own text is unchanged."""
    for lesson in live.lessons.approved():
        if lesson.path in edited:
            page = [entry.passage for entry in draft.catalogue.entries(draft.generation(), [lesson.path])]
            for old, new in outdated_lines(lesson, page).items():
                source = lesson.as_source().path
                yield Change("changed", lesson.wordings[0], lesson.uses, old, new or "", source, lesson.path)


def _change(question: str, times: int, before: Answer, after: Answer) -> list[Change]:
    if before.text == after.text or "answered" not in (before.status, after.status):
        return []
    old_source, new_source = (answer.sources[0].path if answer.sources else None for answer in (before, after))
    kind: Literal["lost", "changed", "gained"] = "lost" if not new_source else "changed" if old_source else "gained"
    return [Change(kind, question, times, before.text, after.text, old_source, new_source)]
