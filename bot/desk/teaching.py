"""Approve a lesson, and tell when the page under it has changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import get_args

from bot.chain import Chain
from bot.language.numbers import Literal, literals
from bot.lessons.book import Kind, Lesson, Matcher
from knowledge.base.database import now
from knowledge.base.errors import InputError
from knowledge.base.text import storable
from knowledge.passage import Passage, units_of
from knowledge.search import Query, search

LONGEST_LESSON = 4000  # characters in its question or its text
MOST_COMPARED = 5  # wordings of a new lesson, with those of the others


@dataclass(frozen=True, kw_only=True)
class ReviewedLesson(Lesson):
    flagged: bool  # the passage that it rests on has changed or gone


def approve(chain: Chain, lesson: Lesson) -> Lesson:
    """From here on it is the staff's own: nothing ties it to the customer whose turn it came from."""
    question, text = (storable(one).replace("\r\n", "\n").strip() for one in (lesson.question, lesson.text))
    path, excluded = (
        storable(one or "").replace("\r\n", "\n").strip() or None for one in (lesson.path, lesson.excluded)
    )
    lesson = replace(lesson, question=question, text=text, path=path, excluded=excluded)
    if lesson.kind not in get_args(Kind):
        raise InputError(f"A lesson's kind is one of: {', '.join(get_args(Kind))}.")
    if not question or max(len(question), len(text), len(excluded or "")) > LONGEST_LESSON:
        raise InputError(f"A lesson needs a question. It and the text may each have {LONGEST_LESSON:,} characters.")
    if lesson.kind in ("answer", "guidance") and not text:
        raise InputError(f"Write the {lesson.kind} that the bot should use.")
    if lesson.kind in ("prefer", "avoid") and not lesson.path:
        raise InputError(f"Choose the page to {lesson.kind}.")
    rests_on = []
    if not lesson.path and (repeated := _repeated_by(chain, lesson)):
        lesson, rests_on = replace(lesson, path=repeated.path), [repeated.text]
    elif lesson.path:
        if lesson.path not in chain.knowledge_base.catalogue.documents():
            raise InputError(f"There is no page {lesson.path}. Give its path within the folder, or its address.")
        query = Query(f"{lesson.wordings[0]} {text}", preferred=[lesson.path])
        rests_on = [
            hit.passage.text
            for hit in search(chain.knowledge_base.snapshot(), query, 1)
            if hit.passage.path == lesson.path
        ]
    approved = replace(lesson, status="approved", rests_on=rests_on, subject=None, turn=None, went_wrong="", time=now())
    Matcher(chain.packs).prepare([approved], chain.knowledge_base.generation().languages)
    chain.lessons.save(approved)
    return approved


def applies(chain: Chain, lesson: Lesson, wording: str) -> bool:
    return bool(Matcher(chain.packs).applying([lesson], storable(wording), chain.knowledge_base.snapshot().names))


def rivals_of(chain: Chain, lesson: Lesson) -> list[Lesson]:
    """The other lessons that give an answer to one of its wordings."""
    others = [one for one in chain.lessons.approved() if one.id != lesson.id and one.kind == lesson.kind == "answer"]
    applying = partial(Matcher(chain.packs).applying, others, names=chain.knowledge_base.snapshot().names)
    return [*{one.id: one for wording in lesson.wordings[:MOST_COMPARED] for one in applying(wording)}.values()]


def outdated_lines(lesson: Lesson, page: Sequence[Passage]) -> dict[str, str | None]:
    """Its sentences with a figure that its page had and has no more, each with what the page says in its place."""
    now = [line for passage in page for unit in units_of(passage.text) for line in unit.lines]
    found: dict[str, str | None] = {}
    for was in (line for text in lesson.rests_on for unit in units_of(text) for line in unit.lines if line not in now):
        new = next(iter(get_close_matches(was, now, 1, 0.5)), None)
        for sentence in lesson.as_source().support:
            if _figures_shared(sentence, was) - _figures_shared(sentence, new or "\n".join(now)):
                found[sentence] = new
    return found


def _repeated_by(chain: Chain, lesson: Lesson) -> Passage | None:
    """The passage that its figures come from, so that a change to them is noticed though staff named no page."""
    if not literals(lesson.text):
        return None
    hits = search(chain.knowledge_base.snapshot(), Query(f"{lesson.wordings[0]} {lesson.text}"), 4)
    return next((hit.passage for hit in hits if _figures_shared(lesson.text, hit.passage.text)), None)


def _figures_shared(text: str, source: str) -> set[Literal]:
    held = literals(source, as_source=True)
    return {one for one in literals(text) if one.stands_in(held)}


def reviewed(chain: Chain, lessons: list[Lesson]) -> list[ReviewedLesson]:
    paths = {lesson.path for lesson in lessons if lesson.path and lesson.rests_on}
    entries = chain.knowledge_base.catalogue.entries(chain.knowledge_base.generation(), paths) if paths else []
    standing = {(entry.passage.path, entry.passage.text) for entry in entries}
    return [
        ReviewedLesson(**vars(lesson), flagged=any((lesson.path, text) not in standing for text in lesson.rests_on))
        for lesson in lessons
    ]
