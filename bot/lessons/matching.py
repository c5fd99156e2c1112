"""Whether two questions mean the same. A near miss can read more alike than a paraphrase does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bot.lessons.book import Lesson
from bot.understanding.reading import Reader
from knowledge.base.text import has_chinese
from knowledge.index.names import Names

SAME = 0.7
_PROPER_NAME = re.compile(r"(?<=[\w,] )(?:[A-Z][A-Za-z]+|[a-z][A-Z][A-Za-z]+)|(?<=[^\x00-\x7f])[A-Za-z]{2,}")


@dataclass(frozen=True)
class Matcher:
    reader: Reader
    names: Names

    def applying(self, lessons: Sequence[Lesson], wordings: Sequence[str]) -> list[Lesson]:
        """The closest first. `wordings` are one question as it was asked and, last, with what it left unsaid."""
        likeness = {
            lesson.id: max(self._likeness(theirs, wordings) for theirs in lesson.wordings) for lesson in lessons
        }
        return sorted((lesson for lesson in lessons if likeness[lesson.id] >= SAME), key=lambda one: -likeness[one.id])

    def _likeness(self, taught: str, wordings: Sequence[str]) -> float:
        book = self.reader.book_for("zh" if has_chinese(taught + wordings[0]) else "en")
        cosine = max(float(book.vector(taught) @ book.vector(asked)) for asked in wordings)
        return 0 if cosine < SAME or self._differ(taught, wordings[-1]) else cosine

    def _differ(self, taught: str, asked: str) -> bool:
        return False
