"""The input and the result of scanning a source."""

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
    known: Mapping[str, str]  # The digest of each indexed document of this source, by path.
    state: dict[str, Any]  # What the last scan stored.
    settings: KnowledgeSettings
    worker: Worker
    progress: Progress
    force: bool
    given: Mapping[str, Any]  # The pages themselves, for a source that can't fetch them.


@dataclass
class Changes:
    """A known document that is neither fresh nor gone stays as it is."""

    fresh: dict[str, tuple[str, Document]] = field(default_factory=dict)  # Digest and document, by path.
    gone: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # The reason, by path.
    unsupported: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)
    is_cut_short: bool = False
