"""The console's pages about gaps and lessons."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from bot.desk import Desk
from bot.desk.gaps import questions_of
from bot.desk.teaching import applies, duplicates_of, reviewed
from bot.lessons.book import Kind, Lesson
from bot.web.admin.access import Field, TheDesk
from bot.web.admin.jobs import TheJobs
from bot.web.admin.rendering import in_plain_words, page, redirect
from bot.web.dependencies import Site, ThisSite
from knowledge.base.errors import SupportBotError

NEW = "new"

router = APIRouter()


@router.get("/gaps")
def gaps(request: Request, desk: TheDesk, site: ThisSite, jobs: TheJobs, live: bool = False) -> Response:
    # A page that refreshes itself waits for the job that it started, and starts no other.
    job = (jobs.last.get("gaps") if live else None) or jobs.start("gaps", lambda _: len(desk.gaps()))
    if is_done := job.is_done_soon():
        job.outcome.result()
    return page(
        request,
        "gaps",
        gaps=desk.gaps(refresh=False),
        is_done=is_done,
        pages=site.pages(),
        has_llm=bool(site.services.condense_llm),
    )


@router.get("/lessons")
def lessons(request: Request, desk: TheDesk, site: ThisSite) -> Response:
    return page(request, "lessons", lessons=desk.lessons(), pages=site.pages())


@router.get("/lessons/{lesson_id}")
def lesson(
    request: Request,
    desk: TheDesk,
    site: ThisSite,
    lesson_id: str,
    gap: str = "",
    turn: str = "",
    wording: Annotated[str, Query(max_length=1000)] = "",
    saved: bool = False,
) -> Response:
    """A new lesson can start from a gap, a turn or a `wording`. A stored lesson is tried against the `wording`."""
    if lesson_id != NEW:
        stored = site.services.lessons.get(lesson_id)
        is_used = wording.strip() and applies(site.services, stored, wording)
        duplicates = duplicates_of(site.services, stored) if stored.status == "approved" else []
        return lesson_form(
            request, site, stored, wording=wording.strip(), is_used=is_used, duplicates=duplicates, saved=saved
        )
    questions = questions_of(site.services.database, gap) if gap else [*filter(None, [wording])]
    turns = desk.conversation(turn).turns if turn else []
    questions += [past.answer.query or past.message for past in turns if past.answer.id == turn]
    # The other questions of a gap may be about something else, such as another country, so staff tick them.
    first, *others = [" ".join(question.split()) for question in questions] or [""]
    return lesson_form(request, site, Lesson(id=NEW, question=first), others=others)


@router.post("/lessons/{lesson_id}")
def save_lesson(
    request: Request,
    desk: TheDesk,
    site: ThisSite,
    lesson_id: str,
    kind: Annotated[Kind, Form()],
    question: Field = "",
    text: Field = "",
    path: Field = "",
    excluded: Field = "",
    also: Annotated[list[str] | None, Form()] = None,
) -> Response:
    question = "\n".join([question.strip(), *(also or ())])
    stored = Lesson(id=NEW, question="") if lesson_id == NEW else site.services.lessons.get(lesson_id)
    edited = replace(stored, question=question, text=text, kind=kind, path=path, excluded=excluded)
    return save(request, desk, site, edited)


@router.post("/lessons/{lesson_id}/wording")
def sort_wording(
    request: Request, desk: TheDesk, site: ThisSite, lesson_id: str, wording: Field, wanted: Annotated[bool, Form()]
) -> Response:
    """Move the wording to the lesson's questions if it is `wanted`, and otherwise to its excluded wordings."""
    stored, wording = site.services.lessons.get(lesson_id), " ".join(wording.split())
    question, excluded = (
        "\n".join([*(line for line in lines.splitlines() if line != wording), *([wording] if is_its_place else [])])
        for lines, is_its_place in [(stored.question, wanted), (stored.excluded or "", not wanted)]
    )
    return save(
        request, desk, site, replace(stored, question=question, excluded=excluded), then_show=True, is_reworded=True
    )


@router.post("/lessons/{lesson_id}/delete")
def delete_lesson(request: Request, desk: TheDesk, lesson_id: str) -> Response:
    desk.delete_lesson(lesson_id)
    return redirect(request, "/lessons")


def save(
    request: Request, desk: Desk, site: Site, lesson: Lesson, then_show: bool = False, is_reworded: bool = False
) -> Response:
    kind, path, excluded = lesson.kind, lesson.path or "", lesson.excluded or ""
    try:
        if lesson.id == NEW:
            saved = desk.teach(lesson.question, lesson.text, kind=kind, path=path, excluded=excluded)
        elif is_reworded:
            saved = desk.approve(lesson.id, question=lesson.question, excluded=excluded)
        else:
            saved = desk.approve(
                lesson.id, question=lesson.question, text=lesson.text, kind=kind, path=path, excluded=excluded
            )
    except SupportBotError as error:
        return lesson_form(request, site, lesson, in_plain_words(error))
    return redirect(
        request, f"/lessons/{saved.id}?saved=true" if then_show or duplicates_of(site.services, saved) else "/lessons"
    )


def lesson_form(request: Request, site: Site, lesson: Lesson, fault: str = "", **more: object) -> Response:
    shown = {"lesson": lesson, "pages": site.pages(), "fault": fault, "has_llm": bool(site.services.llm)}
    shown["is_flagged"] = lesson.status == "approved" and reviewed(site.services, [lesson])[0].flagged
    return page(request, "lesson", 400 if fault else 200, **shown, **more)
