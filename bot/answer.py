"""What a turn returns: the answer, with the sources and the facts behind it."""

import uuid
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, Self

from knowledge.base.database import now
from knowledge.language.identify import DEFAULT_LOCALE
from knowledge.passage import Passage, lines_of

Status = Literal["answered", "declined", "chat", "handoff"]
SourceKind = Literal["document", "lesson", "tool"]
ActionState = Literal["proposed", "dropped", "waiting", "approved", "rejected", "running", "done", "failed", "unknown"]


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
    is_signed: bool = False  # it came in the site's token, which sets it again with each message


@dataclass(frozen=True, kw_only=True)
class Source(Passage):
    kind: SourceKind = "document"
    support: tuple[str, ...] = ()  # the sentences, rows or items of `text` that the answer rests on

    @classmethod
    def of(cls, passage: Passage) -> Self:
        """Make a source of a passage that is shown whole."""
        return replace(cls(**vars(passage)), support=tuple(lines_of(passage.text)))

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), support=tuple(fields["support"]))


@dataclass(frozen=True, kw_only=True)
class ActionCall:
    """An action with its exact arguments, from the model's proposal to its receipt."""

    name: str
    title: str
    arguments: dict[str, Any]  # Without those that identify the customer.
    state: ActionState = "proposed"
    result: Any = None  # What the tool returned, or why it failed.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)  # It is the idempotency key too.
    subject: str = ""
    session: str = ""
    has_session: bool = True  # If not, the caller keeps the conversation.
    time: datetime = field(default_factory=now)
    locale: str = DEFAULT_LOCALE
    has_more: bool = False  # The model has further actions to propose after this one.
    approver: str | None = None  # The staff member who decided on it.
    ticket: str | None = None
    # Once it has ended: its outcome is "owed" to the customer, is "posted" to their transcript, or they were "told".
    delivery: Literal["owed", "posted", "told"] | None = None
    due: datetime | None = None  # When a proposal lapses, or when another process should look after the call.

    @property
    def user(self) -> str:
        return self.subject.partition(":")[2]

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("id", "name", "title", "arguments", "state", "result")}


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a turn's calls to the LLM took, as its provider counts."""

    input_tokens: int = 0
    cached_tokens: int = 0  # Those of the input that the provider had in its cache.
    output_tokens: int = 0
    cost: float | None = None  # If the model's price is known.

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Self) -> Self:
        costs = [usage.cost for usage in (self, other) if usage.cost is not None]
        return replace(
            self,
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=sum(costs) if costs else None,
        )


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
    suggestions: list[Passage] = field(default_factory=list)  # If it is declined: the section shown, and other pages.
    language: str = DEFAULT_LOCALE  # The customer's.
    usage: Usage = field(default_factory=Usage)
    pending: ActionCall | None = None  # The action that waits for the customer's yes.
    receipts: list[ActionCall] = field(default_factory=list)  # The actions that this reply reports as done.

    def as_dict(self) -> dict[str, Any]:
        """Return the fields, ready for JSON."""
        return vars(self) | {
            "sources": [passage_as_dict(source) for source in self.sources],
            "passages": [passage_as_dict(passage) for passage in self.passages],
            "suggestions": [passage_as_dict(passage) for passage in self.suggestions],
            "facts": [fact_as_dict(fact) for fact in self.facts],
            "usage": asdict(self.usage),
            "pending": self.pending and self.pending.as_dict(),
            "receipts": [call.as_dict() for call in self.receipts],
        }


def passage_as_dict(passage: Passage) -> dict[str, Any]:
    return {name: value for name, value in asdict(passage).items() if name not in ("id", "language", "audiences")}


def fact_as_dict(fact: Fact) -> dict[str, Any]:
    return asdict(fact) | {"time": fact.time.isoformat(), "ended": fact.ended and fact.ended.isoformat()}
