"""Approve a lesson, and tell when the page under it has changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from typing import get_args

from bot.lessons.book import Kind, Lesson
from bot.retrieval.query import Query
from bot.services import Services
from bot.tracing import Span
from knowledge.base.database import now
from knowledge.base.errors import InputError
from knowledge.base.text import figures_in, storable
from knowledge.language.identify import identify
from knowledge.language.terms import terms
from knowledge.passage import Passage, lines_of, units_of
from knowledge.search import Search, search

MAX_LESSON_CHARACTERS = 4000  # The limit applies to its question and its text separately.


@dataclass(frozen=True, kw_only=True)
class ReviewedLesson(Lesson):
    flagged: bool  # the passage that it rests on has changed or gone


def approve(services: Services, lesson: Lesson, keeps_flag: bool = False) -> Lesson:
    """Check and save a lesson as approved. It loses its link to the customer whose turn it was drafted from."""
    question, text = (storable(field).replace("\r\n", "\n").strip() for field in (lesson.question, lesson.text))
    path, excluded = (
        storable(field or "").replace("\r\n", "\n").strip() or None for field in (lesson.path, lesson.excluded)
    )
    lesson = replace(lesson, question=question, text=text, path=path, excluded=excluded)
    if lesson.kind not in get_args(Kind):
        raise InputError(f"A lesson's kind is one of: {', '.join(get_args(Kind))}.")
    if not question or max(len(question), len(text), len(excluded or "")) > MAX_LESSON_CHARACTERS:
        raise InputError(
            f"A lesson needs a question. It and the text may each have {MAX_LESSON_CHARACTERS:,} characters."
        )
    if lesson.kind in ("answer", "guidance") and not text:
        raise InputError(f"Write the {lesson.kind} that the bot should use.")
    if lesson.kind in ("prefer", "avoid") and not lesson.path:
        raise InputError(f"Choose the page to {lesson.kind}.")
    rests_on = []
    if keeps_flag:
        rests_on = lesson.rests_on
    elif not lesson.path and (repeated := _repeated_by(services, lesson)):
        lesson, rests_on = replace(lesson, path=repeated.path), [repeated.text]
    elif lesson.path:
        if lesson.path not in services.knowledge_base.catalogue.documents():
            raise InputError(f"There is no page {lesson.path}. Give its path within the folder, or its address.")
        query = Search(f"{lesson.wordings[0]} {text}", preferred=[lesson.path])
        rests_on = [
            hit.passage.text
            for hit in search(services.knowledge_base.unrestricted(), query, 1)
            if hit.passage.path == lesson.path
        ]
    approved = replace(lesson, status="approved", rests_on=rests_on, subject=None, turn=None, went_wrong="", time=now())
    services.lessons.save(approved)
    return approved


def applies(services: Services, lesson: Lesson, wording: str) -> bool:
    """Whether a customer who asks this gets the lesson."""
    retriever, wording = services.open_index(), storable(wording)
    retrieved = retriever.retrieve(Query(wording, identify(wording, None, retriever.locales)), Span())
    is_shown = (
        retrieved.section and retrieved.suggestions and retrieved.section.sources[0].path == lesson.as_source().path
    )
    return bool(is_shown) or any(applied.id == lesson.id for applied in retrieved.lessons)


def duplicates_of(services: Services, lesson: Lesson) -> list[Lesson]:
    """Return the other lessons that give an answer to one of its wordings."""
    others = [
        other
        for other in services.lessons.approved()
        if other.id != lesson.id and other.kind == lesson.kind == "answer"
    ]
    return [other for other in others if other.lists(lesson.wordings)]


def outdated_lines(lesson: Lesson, page: Sequence[Passage]) -> dict[str, str | None]:
    """Map each sentence of the lesson that repeats a figure which its page has lost to what the page says now."""
    current = [line for passage in page for unit in units_of(passage.text) for line in unit.lines]
    successors: dict[str, str | None] = {}
    headings = " ".join(dict.fromkeys(passage.heading for passage in page))
    for was in (
        line for text in lesson.rests_on for unit in units_of(text) for line in unit.lines if line not in current
    ):
        new = next(iter(get_close_matches(was, current, 1, 0.5)), None)
        for sentence in lesson.as_source().support:
            is_lost = _figures_shared(sentence, was) - _figures_shared(sentence, new or "\n".join(current))
            if is_lost and _is_about(f"{lesson.wordings[0]} {sentence}", sentence, f"{headings} {was}"):
                successors[sentence] = new
    return successors


def _repeated_by(services: Services, lesson: Lesson) -> Passage | None:
    """Find the passage that the lesson's figures come from, so that a change is noticed though no page was named."""
    if not figures_in(lesson.text):
        return None
    hits = search(services.knowledge_base.snapshot(), Search(f"{lesson.wordings[0]} {lesson.text}"), 4)
    for passage in (hit.passage for hit in hits):
        for sentence, line in product(lines_of(lesson.text), lines_of(passage.text)):
            asked = f"{lesson.wordings[0]} {sentence}"
            if _figures_shared(sentence, line) and _is_about(asked, sentence, f"{passage.heading} {line}"):
                return passage
    return None


def repeats(reply: str, line: str) -> bool:
    """Whether a reply still says what a line does, after whatever editing: its figures, and most of its words."""
    return set(figures_in(line)) <= set(figures_in(reply)) and 2 * len(_words(line) & _words(reply)) >= len(
        _words(line)
    )


def _is_about(asked: str, sentence: str, line: str) -> bool:
    """The same figure ties nothing together: a mug and a plan may both cost $14. Most words must be shared too."""
    return any(2 * len(_words(own) & _words(line)) > len(_words(own)) for own in (sentence, asked))


def _words(text: str) -> set[str]:
    return {term for term in terms(text) if not figures_in(term)}


def _figures_shared(text: str, source: str) -> set[str]:
    return set(figures_in(text)) & set(figures_in(source))


def reviewed(services: Services, lessons: list[Lesson]) -> list[ReviewedLesson]:
    paths = {lesson.path for lesson in lessons if lesson.path and lesson.rests_on}
    entries = services.knowledge_base.catalogue.entries(services.knowledge_base.generation(), paths) if paths else []
    standing = {(entry.passage.path, entry.passage.text) for entry in entries}
    return [
        ReviewedLesson(**vars(lesson), flagged=any((lesson.path, text) not in standing for text in lesson.rests_on))
        for lesson in lessons
    ]
