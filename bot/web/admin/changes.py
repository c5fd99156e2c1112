"""The console's pages about changes to the documents: before they are published, and after."""

from fastapi import APIRouter, Request, Response

from bot.desk.outdated import as_csv, mark_done
from bot.desk.preview import still_asked
from bot.web.admin.access import ADMINS_ONLY, Field, Me, TheDesk
from bot.web.admin.jobs import TheJobs
from bot.web.admin.rendering import download, page, redirect
from bot.web.dependencies import ThisSite

MAX_ROWS = 200

router = APIRouter()


@router.get("/preview", dependencies=ADMINS_ONLY)
def preview(request: Request, site: ThisSite, jobs: TheJobs) -> Response:
    job = jobs.last.get("preview")
    is_running = job and not job.is_done_soon()
    result = still_asked(site.services, job.outcome.result()) if job and not is_running and not job.fault else None
    folder = site.settings.draft_folder
    return page(request, "preview", folder=folder, job=job, is_running=is_running, preview=result, pages=site.pages())


@router.post("/preview", dependencies=ADMINS_ONLY)
def start_preview(request: Request, desk: TheDesk, site: ThisSite, jobs: TheJobs) -> Response:
    folder = site.settings.draft_folder  # A form must never name the folder, or it could read the server's files.
    jobs.start("preview", lambda progress: desk.preview(folder, progress=progress))
    return redirect(request, "/preview")


@router.get("/outdated")
def outdated(request: Request, desk: TheDesk, site: ThisSite) -> Response:
    entries = desk.outdated(limit=MAX_ROWS)
    return page(request, "outdated", entries=entries, has_more=len(entries) == MAX_ROWS, pages=site.pages())


@router.post("/outdated")
def mark_outdated_done(request: Request, site: ThisSite, me: Me, conversation: Field, sentence: Field) -> Response:
    mark_done(site.services, conversation, sentence)
    site.staff.record(me.name, "Marked an outdated answer as dealt with")
    return redirect(request, "/outdated")


@router.get("/outdated.csv")
def outdated_csv(desk: TheDesk) -> Response:
    return download("outdated.csv", "text/csv", as_csv(desk.outdated()))
