"""Approve a lesson, and tell when the page under it has changed."""

from dataclasses import dataclass, replace
from typing import get_args

from bot.chain import Chain
from bot.lessons.book import Kind, Lesson, Matcher
from knowledge.base.database import now
from knowledge.base.errors import InputError
from knowledge.base.text import storable
from knowledge.search import Query, search

LONGEST_LESSON = 4000  # characters in its question or its text


@dataclass(frozen=True, kw_only=True)
class ReviewedLesson(Lesson):
    flagged: bool  # the passage that it rests on has changed or gone


def approve(chain: Chain, lesson: Lesson) -> Lesson:
    """From here on it is the staff's own: nothing ties it to the customer whose turn it came from."""
    question, text = (storable(one).replace("\r\n", "\n").strip() for one in (lesson.question, lesson.text))
    lesson = replace(lesson, question=question, text=text, path=storable(lesson.path or "").strip() or None)
    if lesson.kind not in get_args(Kind):
        raise InputError(f"A lesson's kind is one of: {', '.join(get_args(Kind))}.")
    if not question or max(len(question), len(text)) > LONGEST_LESSON:
        raise InputError(f"A lesson needs a question. It and the text may each have {LONGEST_LESSON:,} characters.")
    if lesson.kind in ("answer", "guidance") and not text:
        raise InputError(f"Write the {lesson.kind} that the bot should use.")
    if lesson.kind in ("prefer", "avoid") and not lesson.path:
        raise InputError(f"Choose the page to {lesson.kind}.")
    rests_on = []
    if lesson.path:
        if lesson.path not in chain.knowledge_base.catalogue.documents():
            raise InputError(f"There is no page {lesson.path}. Give its path within the folder, or its address.")
        query = Query(f"{lesson.wordings[0]} {text}", preferred=[lesson.path])
        rests_on = [
            hit.passage.text
            for hit in search(chain.knowledge_base.snapshot(), query, 1)
            if hit.passage.path == lesson.path
        ]
    approved = replace(lesson, status="approved", rests_on=rests_on, subject=None, turn=None, went_wrong="", time=now())
    Matcher(chain.packs, chain.settings).prepare([approved], chain.knowledge_base.generation().languages)
    chain.lessons.save(approved)
    return approved


def reviewed(chain: Chain, lessons: list[Lesson]) -> list[ReviewedLesson]:
    paths = {lesson.path for lesson in lessons if lesson.path and lesson.rests_on}
    entries = chain.knowledge_base.catalogue.entries(chain.knowledge_base.generation(), paths) if paths else []
    standing = {(entry.passage.path, entry.passage.text) for entry in entries}
    return [
        ReviewedLesson(**vars(lesson), flagged=any((lesson.path, text) not in standing for text in lesson.rests_on))
        for lesson in lessons
    ]
