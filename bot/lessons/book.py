"""The stored lessons."""

import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import sqlalchemy as sql

from bot.answer.result import Source
from bot.tables import lessons
from knowledge.base.database import Database, now
from knowledge.base.errors import NotFoundError
from knowledge.base.text import split_sentences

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

    @property
    def wordings(self) -> list[str]:
        return [line.strip() for line in self.question.splitlines() if line.strip()]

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
        if rows := self.database.rows(sql.select(lessons).where(lessons.c.id == lesson_id)):
            return Lesson(**rows[0]._mapping)
        raise NotFoundError(f"There is no lesson {lesson_id}.")

    def save(self, lesson: Lesson) -> None:
        edited = {name: value for name, value in vars(lesson).items() if name != "uses"}
        insert = self.database.insert(lessons).values(vars(lesson))
        with self.database.write() as connection:
            connection.execute(_delete_twins(lesson.id))
            connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=edited))

    def delete(self, lesson_id: str) -> None:
        self.get(lesson_id)
        with self.database.write() as connection:
            connection.execute(_delete_twins(lesson_id))
            connection.execute(lessons.delete().where(lessons.c.id == lesson_id))


def _delete_twins(lesson_id: str) -> sql.Executable:
    """Dealing with one draft deals with the others about the same question."""
    own = lessons.alias()
    question = sql.select(own.c.question).where(own.c.id == lesson_id, own.c.status == "draft").scalar_subquery()
    return lessons.delete().where(
        lessons.c.status == "draft", lessons.c.question == question, lessons.c.id != lesson_id
    )


def knowledge_version(generation_token: str, approved: Sequence[Lesson]) -> str:
    """It changes whenever the documents or the approved lessons do."""
    stamps = [(lesson.id, lesson.time.isoformat()) for lesson in approved]
    return hashlib.sha256(repr((generation_token, stamps)).encode()).hexdigest()[:16]
