"""Replay past questions against an edited folder, before it is published."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import sqlalchemy as sql

from bot.answer import Answer
from bot.chain import Chain
from bot.desk.dry_run import dry_run
from bot.store.tables import turns
from bot.turn import Request
from ingest import IngestReport, Problem, ingest_folder
from knowledge.base.database import Database, now
from knowledge.base.settings import EMBEDDED, KnowledgeSettings
from knowledge.catalogue import batches
from knowledge.knowledge_base import KnowledgeBase

Progress = Callable[[str, int, int], None]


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


def preview(live: Chain, folder: Path, days: int, limit: int, progress: Progress) -> Preview:
    """Both sides are quoted, so a difference comes from the documents and never from an LLM's mood."""
    query = sql.select(turns.c.query, sql.func.count()).group_by(turns.c.query)
    query = query.where(turns.c.query.is_not(None), turns.c.time > now() - timedelta(days=days))
    asked = live.database.rows(query.order_by(sql.func.count().desc(), sql.func.max(turns.c.time).desc()).limit(limit))
    with (
        _drafted(live, folder, progress) as (knowledge_base, report),
        dry_run(live) as old,
        dry_run(live, knowledge_base) as new,
    ):
        published, draft = live.knowledge_base.catalogue.documents(), knowledge_base.catalogue.documents()
        edited = sorted(path for path in published | draft if published.get(path) != draft.get(path))
        changes = []
        for done, (question, times) in enumerate(asked, 1):
            before, after = (
                side.ask(Request.of(side.settings, question[: side.settings.longest_message])) for side in (old, new)
            )
            changes += _change(question, times, before, after)
            progress("Replaying", done, len(asked))
    changes.sort(key=lambda change: ("lost", "changed", "gained").index(change.kind))
    return Preview(len(asked), changes, edited, report.problems)


@contextmanager
def _drafted(live: Chain, folder: Path, progress: Progress) -> Iterator[tuple[KnowledgeBase, IngestReport]]:
    """The folder in an index of its own. It starts with the live vectors, so only the edits are embedded."""
    with TemporaryDirectory(prefix="supportbot-") as scratch:
        settings = live.settings.model_copy(update=EMBEDDED | {"home": Path(scratch)})
        with closing(Database(settings)) as database, closing(KnowledgeBase(database, settings)) as knowledge_base:
            for keys in batches(list(live.knowledge_base.catalogue.vector_keys()), 5000):
                knowledge_base.catalogue.save_vectors(live.knowledge_base.catalogue.vectors(keys))
            shared = {name: getattr(settings, name) for name in KnowledgeSettings.model_fields}
            yield knowledge_base, ingest_folder(folder, progress=progress, **shared)


def _change(question: str, times: int, before: Answer, after: Answer) -> list[Change]:
    if before.text == after.text or "answered" not in (before.status, after.status):
        return []
    old_source, new_source = (answer.sources[0].path if answer.sources else None for answer in (before, after))
    kind: Literal["lost", "changed", "gained"] = "lost" if not new_source else "changed" if old_source else "gained"
    return [Change(kind, question, times, before.text, after.text, old_source, new_source)]
