"""What a turn returns: the answer, with the sources and the facts behind it."""

import uuid
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, Self

from knowledge.base.database import now
from knowledge.passage import Passage

Status = Literal["answered", "declined", "chat", "handoff"]
SourceKind = Literal["document", "lesson", "tool"]


@dataclass(frozen=True, kw_only=True)
class Fact:
    concept: str
    value: str
    quote: str  # the customer's own words; empty if the host set it
    subject: str
    scope: str
    time: datetime = field(default_factory=now)
    by_host: bool = False
    ended: datetime | None = None  # when it was replaced or stopped being true
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True, kw_only=True)
class Source(Passage):
    kind: SourceKind = "document"
    support: tuple[str, ...] = ()  # the sentences, rows or items of `text` that the answer rests on

    @classmethod
    def of(cls, passage: Passage, support: tuple[str, ...]) -> Self:
        return replace(cls(**vars(passage)), support=support)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), support=tuple(fields["support"]))


@dataclass(frozen=True, kw_only=True)
class Answer:
    text: str
    status: Status
    sources: list[Source] = field(default_factory=list)  # a marker [n] in the text is sources[n - 1]
    query: str | None = None
    facts: list[Fact] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)  # what the search found, cited or not
    lessons: list[str] = field(default_factory=list)  # the ids of the staff's lessons that applied
    id: str = ""
    fallback: str | None = None  # why the LLM's answer was not used, if it wasn't
    cached: bool = False
    tokens: int = 0
    suggestions: list[Passage] = field(default_factory=list)  # pages that may help, if it is declined

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return vars(self) | {
            "sources": [passage_as_dict(source) for source in self.sources],
            "passages": [passage_as_dict(passage) for passage in self.passages],
            "suggestions": [passage_as_dict(passage) for passage in self.suggestions],
            "facts": [fact_as_dict(fact) for fact in self.facts],
        }


def passage_as_dict(passage: Passage) -> dict[str, Any]:
    return {name: value for name, value in asdict(passage).items() if name != "id"}


def fact_as_dict(fact: Fact) -> dict[str, Any]:
    return asdict(fact) | {"time": fact.time.isoformat(), "ended": fact.ended and fact.ended.isoformat()}
