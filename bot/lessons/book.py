"""The lessons that staff have taught, and which of them apply to a question."""

import hashlib
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import sqlalchemy as sql

from bot.answer import Source
from bot.language.grammar import LANGUAGES
from bot.language.numbers import literals
from bot.language.pack import Pack, Packs
from bot.store.tables import lessons, misses
from knowledge.base.database import Database, now
from knowledge.base.errors import NotFoundError
from knowledge.base.fitted import FITTED
from knowledge.base.terms import STOP_WORDS, words
from knowledge.base.text import fold, split_sentences, storable, widest_language
from knowledge.index.names import Name, Names

FIT = FITTED["lessons"]
MOST_JUDGED = 4  # wordings, for one question

Kind = Literal["answer", "prefer", "avoid", "guidance"]


@dataclass(frozen=True, kw_only=True)
class Lesson:
    question: str  # one wording on each line
    kind: Kind = "answer"
    text: str = ""  # the answer, or the guidance for the LLM
    path: str | None = None  # the page to prefer or avoid, or that the text rests on
    went_wrong: str = ""
    status: Literal["draft", "approved"] = "draft"
    rests_on: list[str] = field(default_factory=list)  # passages of that page, as they read on approval
    uses: int = 0
    subject: str | None = None
    turn: str | None = None
    time: datetime = field(default_factory=now)
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:10])
    excluded: str | None = None  # wordings that it must not apply to, one on each line
    author: str | None = None  # who approved it

    @property
    def wordings(self) -> list[str]:
        return _lines(self.question)

    def as_source(self) -> Source:
        support = tuple(sentence.strip() for sentence in split_sentences(self.text))
        return Source(text=self.text, path=f"lesson:{self.id}", title=self.wordings[0], kind="lesson", support=support)


@dataclass(frozen=True)
class LessonBook:
    database: Database

    def approved(self) -> list[Lesson]:
        return self.having("approved")

    def having(self, status: str, limit: int | None = None) -> list[Lesson]:
        """The newest first."""
        query = sql.select(lessons).where(lessons.c.status == status).order_by(lessons.c.time.desc()).limit(limit)
        return [Lesson(**row._mapping) for row in self.database.rows(query)]

    def get(self, lesson_id: str) -> Lesson:
        if rows := self.database.rows(sql.select(lessons).where(lessons.c.id == storable(lesson_id))):
            return Lesson(**rows[0]._mapping)
        raise NotFoundError(f"There is no lesson {lesson_id}.")

    def save(self, lesson: Lesson) -> None:
        edited = {name: value for name, value in vars(lesson).items() if name != "uses"}
        with self.database.write() as connection:
            _delete_twins(connection, lesson.id)
            self.database.put(lessons, vars(lesson), edited)
            connection.execute(_reopen_gaps(lesson.id))

    def delete(self, lesson_id: str) -> None:
        self.get(lesson_id)
        with self.database.write() as connection:
            _delete_twins(connection, lesson_id)
            connection.execute(lessons.delete().where(lessons.c.id == lesson_id))
            connection.execute(_reopen_gaps(lesson_id))


def _reopen_gaps(lesson_id: str) -> sql.Executable:
    """Those that it closed are tried again."""
    return misses.update().filter_by(nearest=f"lesson:{lesson_id}").values(covered=False, checked="", nearest=None)


def _delete_twins(connection: sql.Connection, lesson_id: str) -> None:
    """Dealing with one draft deals with the others about the same question."""
    if question := connection.scalar(sql.select(lessons.c.question).filter_by(id=lesson_id, status="draft")):
        connection.execute(
            lessons.delete().filter_by(status="draft", question=question).where(lessons.c.id != lesson_id)
        )


def knowledge_version(generation_token: str, approved: Sequence[Lesson]) -> str:
    """It changes whenever the documents or the approved lessons do."""
    stamps = [(lesson.id, lesson.time.isoformat()) for lesson in approved]
    return hashlib.sha256(repr((generation_token, stamps)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Matcher:
    """Whether two questions mean the same.

    "Do you ship to Mexico?" reads more like "Do you ship to Canada?" than most paraphrases do. So likeness only
    picks the candidates, and an entailment model decides.
    """

    packs: Packs

    def applying(
        self, lessons: Sequence[Lesson], question: str, names: Names, assumed: Sequence[Name] = ()
    ) -> list[Lesson]:
        """The closest first. `assumed` are the variants that the customer means without naming them."""
        meant = {mention.name for mention in names.variants_in(question)}.union(assumed)
        near = [(self._cosine(taught, question), taught, lesson) for lesson in lessons for taught in lesson.wordings]
        near = [one for one in near if one[0] >= FIT["near"] and not _name_others(one[1], question, meant, names)]
        found: dict[str, Lesson] = {}
        for cosine, taught, lesson in sorted(near, key=lambda one: -one[0])[:MOST_JUDGED]:
            # Of what staff have included and excluded, the nearer wording decides.
            is_excluded = any(self._cosine(one, question) >= cosine for one in _lines(lesson.excluded or ""))
            if lesson.id not in found and not is_excluded and self._mean_the_same(taught, question, cosine):
                found[lesson.id] = lesson
        return list(found.values())

    def _mean_the_same(self, taught: str, question: str, cosine: float) -> bool:
        if fold(taught) == fold(question):
            return True
        language = widest_language(taught, question)
        ways = [
            way["entailment"] for way in self.packs.judge(language).chances([(taught, question), (question, taught)])
        ]
        # Of two that are very near, it is enough that one entails the other.
        least = min(FIT["same"][language], FIT["one_way"] if cosine >= FIT["very_near"] else 1)
        is_doubtful = min(ways) < FIT["beyond_doubt"] and _swap_a_word(taught, question, self.packs[language])
        return sum(ways) / 2 >= least and not is_doubtful

    def prepare(self, lessons: Sequence[Lesson], languages: Collection[str]) -> None:
        """Download and load now what a customer would otherwise wait for."""
        if lessons:
            needed = {widest_language(), *languages, *(widest_language(lesson.question) for lesson in lessons)}
            for language in filter(needed.__contains__, LANGUAGES):
                self.packs.judge(language)

    def _cosine(self, taught: str, question: str) -> float:
        pack = self.packs[widest_language(taught, question)]
        return float(pack.vector(taught) @ pack.vector(question))


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _swap_a_word(one: str, other: str, pack: Pack) -> bool:
    """Whether they are much the same but for words that mean different things, as "pause" and "cancel" do."""
    ours, theirs = (
        {word.stem: word.text for word in words(fold(text)) if word.stem not in STOP_WORDS} for text in (one, other)
    )
    shared = ours.keys() & theirs.keys()
    swapped = [(" " * pack.is_spelt).join(own[stem] for stem in own if stem not in shared) for own in (ours, theirs)]
    is_alike = all(swapped) and len(shared) >= FIT["alike"] * len(ours | theirs)
    return is_alike and bool(pack.vector(swapped[0]) @ pack.vector(swapped[1]) < FIT["synonyms"])


def _name_others(taught: str, question: str, meant: set[Name], names: Names) -> bool:
    """Whether the lesson is about a plan, product, code or amount that the question is not."""
    about = {mention.name for mention in names.variants_in(taught)}
    if widest_language(taught) == widest_language(question):
        if about and about.isdisjoint(meant):
            return True
    elif any(name not in meant and not meant.isdisjoint(names.rivals(name)) for name in about):
        return True
    return not all(one.stands_in(literals(question, as_source=True)) for one in literals(taught))


def steering(lessons: Sequence[Lesson]) -> list[set[str]]:
    """The pages to prefer, and those to avoid."""
    return [{one.path for one in lessons if one.kind == kind and one.path} for kind in ("prefer", "avoid")]
