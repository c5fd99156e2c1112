"""What a turn returns."""

from collections.abc import Generator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

from bot.memory.facts import Fact
from knowledge.passage import Passage

Status = Literal["answered", "declined", "chat", "handoff"]
SourceKind = Literal["document", "lesson", "tool"]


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

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return vars(self) | {
            "sources": [passage_as_dict(source) for source in self.sources],
            "passages": [passage_as_dict(passage) for passage in self.passages],
            "facts": [fact_as_dict(fact) for fact in self.facts],
        }


def passage_as_dict(passage: Passage) -> dict[str, Any]:
    return {name: value for name, value in asdict(passage).items() if name != "id"}


def fact_as_dict(fact: Fact) -> dict[str, Any]:
    return asdict(fact) | {"time": fact.time.isoformat(), "ended": fact.ended and fact.ended.isoformat()}


Pieces = Generator[str, None, Answer]  # the answer's `text` is left to the caller, who joins the pieces
