"""The console's pages about gaps and lessons."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from bot.desk import Desk
from bot.desk.gaps import questions_of
from bot.desk.teaching import applies, rivals_of
from bot.lessons.book import Kind, Lesson
from bot.web.admin.access import Field, TheDesk
from bot.web.admin.jobs import Jobs, TheJobs
from bot.web.admin.rendering import in_plain_words, page, redirect
from bot.web.site import Site, ThisSite
from ingest.report import Progress
from knowledge.base.errors import SupportBotError

NEW = "new"

router = APIRouter()


@router.get("/gaps")
def gaps(request: Request, desk: TheDesk, site: ThisSite, jobs: TheJobs, live: bool = False) -> Response:
    # A page that refreshes itself waits for the job that it started, and starts no other.
    job = (jobs.last.get("gaps") if live else None) or jobs.start("gaps", lambda _: len(desk.gaps()))
    if is_done := job.is_done_soon():
        job.outcome.result()
    return page(request, "gaps", gaps=desk.gaps(refresh=False), is_done=is_done, pages=site.pages())


@router.get("/lessons")
def lessons(request: Request, desk: TheDesk, site: ThisSite) -> Response:
    return page(request, "lessons", lessons=desk.lessons(), pages=site.pages())


@router.get("/lessons/saving")
def saving(request: Request, site: ThisSite, jobs: TheJobs) -> Response:
    if not (job := jobs.last.get(_saving(request))):
        return redirect(request, "/lessons")
    if not job.is_done_soon():
        return page(request, "saving", job=job)
    lesson, fault, is_shown = job.outcome.result()
    if fault:  # what was typed stays in the form
        return lesson_form(request, site, lesson, fault)
    return redirect(request, f"/lessons/{lesson.id}?saved=true" if is_shown else "/lessons")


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
    """A new lesson can start from a gap, a turn or a `wording`. One in use is tried with the `wording`."""
    if lesson_id != NEW:
        found = site.chain.lessons.get(lesson_id)
        is_used = wording.strip() and applies(site.chain, found, wording)
        rivals = rivals_of(site.chain, found) if found.status == "approved" else []
        return lesson_form(request, site, found, wording=wording.strip(), is_used=is_used, rivals=rivals, saved=saved)
    questions = questions_of(site.chain.database, gap) if gap else [wording] * bool(wording)
    turns = desk.conversation(turn).turns if turn else []
    questions += [one.answer.query or one.message for one in turns if one.answer.id == turn]
    return lesson_form(request, site, Lesson(id=NEW, question="\n".join(" ".join(one.split()) for one in questions)))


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
) -> Response:
    held = Lesson(id=NEW, question="") if lesson_id == NEW else site.chain.lessons.get(lesson_id)
    edited = replace(held, question=question, text=text, kind=kind, path=path, excluded=excluded)
    return save_in_background(request, desk, site, edited)


@router.post("/lessons/{lesson_id}/wording")
def sort_wording(
    request: Request, desk: TheDesk, site: ThisSite, lesson_id: str, wording: Field, wanted: Annotated[bool, Form()]
) -> Response:
    """It moves to the wordings that the lesson is for, or to those that it is not for."""
    held, wording = site.chain.lessons.get(lesson_id), " ".join(wording.split())
    question, excluded = (
        "\n".join([*(line for line in lines.splitlines() if line != wording), *[wording] * is_its_place])
        for lines, is_its_place in [(held.question, wanted), (held.excluded or "", not wanted)]
    )
    return save_in_background(request, desk, site, replace(held, question=question, excluded=excluded), then_show=True)


@router.post("/lessons/{lesson_id}/delete")
def delete_lesson(request: Request, desk: TheDesk, lesson_id: str) -> Response:
    desk.delete_lesson(lesson_id)
    return redirect(request, "/lessons")


def save_in_background(request: Request, desk: Desk, site: Site, lesson: Lesson, then_show: bool = False) -> Response:
    """The first lesson downloads the model that compares questions."""

    def save(progress: Progress) -> tuple[Lesson, str, bool]:
        progress("Saving. The first lesson also downloads a model, which can take some minutes.", 0, 0)
        kind, path, excluded = lesson.kind, lesson.path or "", lesson.excluded or ""
        try:
            if lesson.id == NEW:
                saved = desk.teach(lesson.question, lesson.text, kind=kind, path=path, excluded=excluded)
            else:
                saved = desk.approve(
                    lesson.id, question=lesson.question, text=lesson.text, kind=kind, path=path, excluded=excluded
                )
        except SupportBotError as error:
            return lesson, in_plain_words(error), True
        return saved, "", then_show or bool(rivals_of(site.chain, saved))

    jobs: Jobs = request.app.state.jobs
    job = jobs.queue(_saving(request), save)
    return saving(request, site, jobs) if job.is_done_soon() else redirect(request, "/lessons/saving")


def lesson_form(request: Request, site: Site, lesson: Lesson, fault: str = "", **more: object) -> Response:
    shown = {"lesson": lesson, "pages": site.pages(), "fault": fault, "has_llm": bool(site.chain.llm)}
    return page(request, "lesson", 400 if fault else 200, **shown, **more)


def _saving(request: Request) -> str:
    return f"lesson of {request.state.csrf}"
