"""The console's pages for mending the documents: pages that disagree, and a new page for a gap."""

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response

from bot.desk import articles
from bot.web.admin.access import ADMINS_ONLY, Field, Me, TheDesk
from bot.web.admin.documents import start_sync
from bot.web.admin.jobs import TheJobs
from bot.web.admin.rendering import HEADERS, in_plain_words, page, redirect
from bot.web.dependencies import ThisSite
from ingest.sources import uploads
from knowledge.base.errors import InputError

router = APIRouter()


@router.get("/conflicts")
def conflicts(
    request: Request, desk: TheDesk, site: ThisSite, jobs: TheJobs, decided: bool = False, live: bool = False
) -> Response:
    # A page that refreshes itself waits for the job that it started, and starts no other.
    job = jobs.last.get("conflicts") if live else None
    job = job or jobs.start("conflicts", lambda progress: len(desk.conflicts(progress=progress)))
    if is_done := job.is_done_soon():
        job.outcome.result()
    pairs = desk.conflicts(decided=decided, refresh=False)
    has_llm = bool(site.services.condense_llm)
    return page(request, "conflicts", pairs=pairs, decided=decided, job=job, is_done=is_done, has_llm=has_llm)


@router.post("/conflicts/{conflict_id}")
def decide(
    request: Request,
    desk: TheDesk,
    conflict_id: str,
    decision: Annotated[Literal["first", "second", "dismissed", "undo"], Form()],
) -> Response:
    desk.decide_conflict(conflict_id, None if decision == "undo" else decision)
    return redirect(request, "/conflicts")


@router.post("/gaps/draft")
def draft(request: Request, desk: TheDesk, gap: Field) -> Response:
    return page(request, "article", text=desk.draft_article(gap), fault="")


@router.post("/gaps/download")
def download(request: Request, text: Field = "") -> Response:
    try:
        name = quote(articles.file_name(text))
    except InputError as error:
        return page(request, "article", 400, text=text, fault=in_plain_words(error))
    headers = HEADERS | {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(text.replace("\r\n", "\n"), media_type="text/markdown", headers=headers)


@router.post("/gaps/publish", dependencies=ADMINS_ONLY)
def publish(request: Request, site: ThisSite, me: Me, text: Field = "") -> Response:
    try:
        path = articles.save(site.services, text)
    except InputError as error:  # what was typed stays in the form
        return page(request, "article", 400, text=text, fault=in_plain_words(error))
    site.staff.record(me.name, f"Published the page {path}")
    return start_sync(request, uploads.SOURCE)
