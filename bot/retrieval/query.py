"""What a retriever is asked, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

from bot.answer import Source
from bot.lessons.book import Lesson
from bot.tracing import Span
from knowledge.encoders import Encoder
from knowledge.index.entities import Entities, Entity
from knowledge.language.identify import DEFAULT_LOCALE
from knowledge.language.terms import terms
from knowledge.passage import Passage

MAX_SECTION_BYTES = 1400
MAX_SUGGESTIONS = 3


@dataclass(frozen=True)
class Place:
    """A section of a page. Unlike a passage's id, it outlasts an ingest."""

    path: str
    title: str
    section: str = ""

    @classmethod
    def of(cls, passage: Passage) -> Self:
        return cls(passage.path, passage.title, passage.section)

    @property
    def label(self) -> str:
        return Passage(text="", **vars(self)).label


@dataclass(frozen=True)
class Query:
    text: str
    locale: str = DEFAULT_LOCALE
    context: Mapping[str, float] = field(default_factory=dict)  # Earlier turns, each weighed against 1 for the text.
    rewrites: tuple[str, ...] = ()  # An LLM's searches for it, in the pages' own terms.
    said: str = ""  # The customer's own words, if the text is an LLM's.
    assumed: tuple[Entity, ...] = ()  # The plan or product that is meant, where the text names none.
    topic: tuple[str, ...] = ()  # The phrases of the last question that a follow-up leaves unsaid.
    place: Place | None = None  # Read on from this section instead of searching.
    seen: frozenset[int] = frozenset()  # The ids of passages to leave out.
    max_bytes: int = MAX_SECTION_BYTES

    @property
    def question(self) -> str:
        """The text with what it leaves unsaid, so that staff can read it alone."""
        unsaid = dict.fromkeys([*(entity.text for entity in self.assumed), *self.topic])
        return f"{self.text} ({', '.join(unsaid)})" if unsaid else self.text

    def borne_out_by(self, answer: str) -> Self:
        """Drop what was assumed or carried over, if the answer turns out not to be about it."""
        held = set(terms(answer))
        assumed = tuple(entity for entity in self.assumed if held.issuperset(terms(entity.text)))
        return replace(
            self, assumed=assumed, topic=tuple(phrase for phrase in self.topic if held.intersection(terms(phrase)))
        )


@dataclass(frozen=True)
class Section:
    """The part of a page that is shown for a hit."""

    sources: tuple[Source, ...]  # One for each heading.
    passage_ids: tuple[int, ...] = ()
    is_cut: bool = False


@dataclass(frozen=True, kw_only=True)
class Retrieved:
    passages: tuple[Passage, ...] = ()  # The best hits.
    section: Section | None = None  # Round the best hit.
    margin: float = -1  # The log-odds that the section answers, less the threshold for saying so.
    signals: Mapping[str, float] = field(default_factory=dict)  # From which the margin was worked out.
    suggestions: tuple[Passage, ...] = ()  # The best hit and those of other pages, unless nothing is near.
    choices: tuple[str, ...] = ()  # Plans or products that fit equally, and whose figures differ.
    sources: tuple[Source, ...] = ()  # The sections round all the hits, for an LLM.
    lessons: tuple[Lesson, ...] = ()  # Those that applied.
    is_verbatim: bool = False  # Staff have written the answer to exactly this question.

    @property
    def best_text(self) -> str:
        return self.passages[0].searched if self.passages else ""

    @property
    def is_sure(self) -> bool:
        return self.margin >= 0


class Retriever(Protocol):
    """The documents as they are for the length of one turn."""

    @property
    def generation(self) -> int | None: ...

    @property
    def version(self) -> str:
        """It changes whenever the documents or the lessons do."""

    @property
    def locales(self) -> Sequence[str]:
        """The documents' locales, the main one first."""

    @property
    def closed_paths(self) -> frozenset[str]:
        """The pages that are not for this customer."""

    @property
    def entities(self) -> Entities: ...

    @property
    def encoder(self) -> Encoder | None: ...

    def retrieve(self, query: Query, span: Span) -> Retrieved: ...

    def locate(self, label: str, text: str) -> tuple[Place, tuple[int, ...]] | None:
        """Find the section with this label, and the ids of its page's passages that the text holds."""

    def titles(self, locale: str | None = None) -> Sequence[str]:
        """Return all the pages' titles, or a few in that locale."""

    def headings_near(self, text: str, count: int) -> Sequence[str]: ...

    def mentions(self, words: str) -> bool: ...
