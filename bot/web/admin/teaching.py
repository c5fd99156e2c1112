"""The console's pages about gaps and lessons."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from bot.lessons.book import Kind, Lesson
from bot.web.admin.jobs import Jobs
from bot.web.admin.rendering import TheDesk, page, redirect
from bot.web.site import Site, ThisSite
from knowledge.base.errors import InputError

NEW = "new"

router = APIRouter()


@router.get("/gaps")
def gaps(request: Request, desk: TheDesk, waiting: bool = False) -> Response:
    jobs: Jobs = request.app.state.jobs
    # A page that reloads itself waits for the job that it started, and starts no other.
    job = (jobs.last.get("gaps") if waiting else None) or jobs.start("gaps", lambda _: len(desk.gaps()))
    if is_done := job.is_done_soon():
        job.outcome.result()
    return page(request, "gaps", gaps=desk.gaps(refresh=False), is_done=is_done)


@router.get("/lessons")
def lessons(request: Request, desk: TheDesk) -> Response:
    return page(request, "lessons", lessons=desk.lessons())


@router.get("/lessons/{lesson_id}")
def lesson_form(
    request: Request, desk: TheDesk, site: ThisSite, lesson_id: str, gap: str = "", turn: str = ""
) -> Response:
    """A new lesson can start from a gap's or a turn's question."""
    if lesson_id != NEW:
        return _form(request, site, site.chain.lessons.get(lesson_id))
    questions = [one.questions[0] for one in desk.gaps(refresh=False) if one.id == gap] if gap else []
    questions += (
        [one.answer.query or one.message for one in desk.conversation(turn).turns if one.answer.id == turn]
        if turn
        else []
    )
    return _form(request, site, Lesson(id=NEW, question=" ".join("".join(questions).split())))


@router.post("/lessons/{lesson_id}")
def save_lesson(
    request: Request,
    desk: TheDesk,
    site: ThisSite,
    lesson_id: str,
    kind: Annotated[Kind, Form()],
    question: Annotated[str, Form()] = "",
    text: Annotated[str, Form()] = "",
    path: Annotated[str, Form()] = "",
) -> Response:
    lesson = Lesson(id=NEW, question="") if lesson_id == NEW else site.chain.lessons.get(lesson_id)
    try:
        if lesson_id == NEW:
            desk.teach(question, text, kind=kind, path=path)
        else:
            desk.approve(lesson_id, question=question, text=text, kind=kind, path=path)
    except InputError as error:  # what was typed stays in the form
        return _form(request, site, replace(lesson, question=question, text=text, kind=kind, path=path), str(error))
    return redirect(request, "/lessons")


@router.post("/lessons/{lesson_id}/delete")
def delete_lesson(request: Request, desk: TheDesk, lesson_id: str) -> Response:
    desk.delete_lesson(lesson_id)
    return redirect(request, "/lessons")


def _form(request: Request, site: Site, lesson: Lesson, fault: str = "") -> Response:
    pages = sorted(site.chain.knowledge_base.catalogue.documents())
    return page(
        request, "lesson", 400 if fault else 200, lesson=lesson, pages=pages, fault=fault, has_llm=bool(site.chain.llm)
    )
