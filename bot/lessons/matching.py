"""Whether two questions mean the same.

"Do you ship to Mexico?" reads more like "Do you ship to Canada?" than most paraphrases do. So likeness only
picks the candidates, and an inference model judges them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.answer.literals import literals
from bot.lessons.book import Lesson
from bot.settings import Settings
from bot.understanding.reading import Reader
from knowledge.base.text import Language, has_chinese
from knowledge.encoders.models import Judge, load_judge
from knowledge.index.names import Name, Names

NEAR, VERY_NEAR = 0.5, 0.8  # cosine
SAME = {"en": 0.3, "zh": 0.6}  # by the judge of each language
ONE_WAY = 0.45  # one question entails the other, which is enough if they are very near
MOST_JUDGED = 4  # wordings, for one question


@dataclass(frozen=True)
class Matcher:
    reader: Reader
    settings: Settings

    def applying(
        self, lessons: Sequence[Lesson], question: str, names: Names, assumed: Sequence[Name] = ()
    ) -> list[Lesson]:
        """The closest first. `assumed` are the variants that the customer means without naming them."""
        meant = {mention.name for mention in names.variants_in(question)}.union(assumed)
        near = [(self._cosine(taught, question), taught, lesson) for lesson in lessons for taught in lesson.wordings]
        near = [one for one in near if one[0] >= NEAR and not _name_others(one[1], question, meant, names)]
        found: dict[str, Lesson] = {}
        for cosine, taught, lesson in sorted(near, key=lambda one: -one[0])[:MOST_JUDGED]:
            language = _language(taught, question)
            least = min(SAME[language], ONE_WAY) if cosine >= VERY_NEAR else SAME[language]
            if lesson.id not in found and self.judge(language).agreement(taught, question) >= least:
                found[lesson.id] = lesson
        return list(found.values())

    def judge(self, language: Language) -> Judge:
        return load_judge(self.settings.judge or Judge.usual_for(language), self.settings.device)

    def prepare(self, lessons: Sequence[Lesson], languages: Collection[str]) -> None:
        """Download and load now what a customer would otherwise wait for."""
        if lessons:
            self.judge("en")
        if lessons and ("zh" in languages or any(has_chinese(lesson.question) for lesson in lessons)):
            self.judge("zh")

    def _cosine(self, taught: str, question: str) -> float:
        book = self.reader.book_for(_language(taught, question))
        return float(book.vector(taught) @ book.vector(question))


def _language(*texts: str) -> Language:
    return "zh" if any(map(has_chinese, texts)) else "en"


def _name_others(taught: str, question: str, meant: set[Name], names: Names) -> bool:
    """Whether the lesson is about a plan, product, code or amount that the question is not."""
    about = {mention.name for mention in names.variants_in(taught)}
    if _language(taught) == _language(question):
        if about and about.isdisjoint(meant):
            return True
    elif any(name not in meant and not meant.isdisjoint(names.rivals(name)) for name in about):
        return True
    return not all(one.stands_in(literals(question, as_source=True)) for one in literals(taught))
