"""What a source is asked, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ingest.document import Document
from ingest.report import Problem, Progress
from ingest.worker import Worker
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import SourceRecord


@dataclass(frozen=True)
class Job:
    source: SourceRecord
    known: Mapping[str, str]  # each of its documents' digests, by path
    state: dict[str, Any]  # as the last scan left it
    settings: KnowledgeSettings
    worker: Worker
    progress: Progress
    force: bool


@dataclass
class Changes:
    """A known document that is neither fresh nor gone stays as it is."""

    fresh: dict[str, tuple[str, Document]] = field(default_factory=dict)  # each with its digest
    gone: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # each with the reason
    unsupported: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)
