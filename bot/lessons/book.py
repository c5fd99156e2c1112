"""The lessons that staff have taught, and which of them apply to a question."""

import hashlib
import re
import uuid
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

import sqlalchemy as sql

from bot.answer import Source
from bot.store.tables import lessons, misses
from knowledge.base.database import Database, now
from knowledge.base.errors import NotFoundError
from knowledge.base.fitted import FITTED
from knowledge.base.text import fold, storable
from knowledge.encoders import Encoder
from knowledge.language.terms import terms
from knowledge.passage import Passage

PATH_PREFIX = "lesson:"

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
        passage = Passage(text=self.text, path=PATH_PREFIX + self.id, title=self.wordings[0])
        return replace(Source.of(passage), kind="lesson")

    def as_passages(self) -> list[Passage]:
        """An answer competes in the search as a FAQ entry under each wording. Its negative id is in no index."""
        number, path = -1 - zlib.crc32(self.id.encode()), PATH_PREFIX + self.id
        wordings = self.wordings if self.kind == "answer" else []
        return [Passage(id=number, text=self.text, path=path, title=wording) for wording in wordings]

    def lists(self, questions: Sequence[str]) -> bool:
        return any(_bare(question) == _bare(wording) for question in questions if question for wording in self.wordings)

    def applies_to(self, questions: Sequence[str], encoder: Encoder) -> bool:
        """An answer applies only to a listed wording. Other lessons merely steer, so a similar question will do."""
        if self.lists(questions):
            return True
        if self.kind == "answer" or self.excludes(questions[-1], encoder):
            return False
        return bool(_likeness(questions[-1], self.wordings, encoder) >= FITTED["lessons"]["similar"])

    def excludes(self, question: str, encoder: Encoder) -> bool:
        """Whether the question is nearer to a wording that staff have excluded than to any that they have listed."""
        excluded = _lines(self.excluded or "")
        return bool(excluded) and _likeness(question, excluded, encoder) >= _likeness(question, self.wordings, encoder)


@dataclass(frozen=True)
class LessonBook:
    database: Database

    def approved(self) -> list[Lesson]:
        return self.having("approved")

    def having(self, status: str, limit: int | None = None) -> list[Lesson]:
        """Return the lessons with that status, the newest first."""
        query = sql.select(lessons).where(lessons.c.status == status).order_by(lessons.c.time.desc()).limit(limit)
        return [Lesson(**row._mapping) for row in self.database.rows(query)]

    def get(self, lesson_id: str) -> Lesson:
        if rows := self.database.rows(sql.select(lessons).where(lessons.c.id == storable(lesson_id))):
            return Lesson(**rows[0]._mapping)
        raise NotFoundError(f"There is no lesson {lesson_id}.")

    def save(self, lesson: Lesson) -> None:
        edited = {name: value for name, value in vars(lesson).items() if name != "uses"}
        with self.database.write() as connection:
            _delete_duplicates(connection, lesson.id)
            self.database.put(lessons, vars(lesson), edited)
            connection.execute(_reopen_gaps(lesson.id))

    def delete(self, lesson_id: str) -> None:
        self.get(lesson_id)
        with self.database.write() as connection:
            _delete_duplicates(connection, lesson_id)
            connection.execute(lessons.delete().where(lessons.c.id == lesson_id))
            connection.execute(_reopen_gaps(lesson_id))


def _reopen_gaps(lesson_id: str) -> sql.Executable:
    """Have the gaps that this lesson closed checked again."""
    return misses.update().filter_by(nearest=PATH_PREFIX + lesson_id).values(covered=False, checked="", nearest=None)


def _delete_duplicates(connection: sql.Connection, lesson_id: str) -> None:
    """When a draft is dealt with, delete the other drafts about the same question."""
    if question := connection.scalar(sql.select(lessons.c.question).filter_by(id=lesson_id, status="draft")):
        connection.execute(
            lessons.delete().filter_by(status="draft", question=question).where(lessons.c.id != lesson_id)
        )


def knowledge_version(generation_token: str, approved: Sequence[Lesson]) -> str:
    """Return a hash that changes whenever the documents or the approved lessons do."""
    stamps = [(lesson.id, lesson.time.isoformat()) for lesson in approved]
    return hashlib.sha256(repr((generation_token, stamps)).encode()).hexdigest()[:16]


def asks_the_same(question: str, wording: str, encoder: Encoder) -> bool:
    """To an encoder, a question on Sweden is much like one on Norway, so the names and numbers must match too."""
    names = re.findall(r"(?<= )[A-Z]\w+|\d+", wording)
    is_alike = _likeness(question, [wording], encoder) >= FITTED["lessons"]["similar"]
    return is_alike and set(terms(" ".join(names))) <= set(terms(question))


def _likeness(question: str, wordings: Sequence[str], encoder: Encoder) -> float:
    return float(encoder.likeness(encoder.vectors(wordings) @ encoder.vector(question)).max())


def _bare(question: str) -> str:
    return re.sub(r"\W+", "", fold(question))


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
