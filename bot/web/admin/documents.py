"""The console's pages about changes to the documents: before they are published, and after."""

from pathlib import Path

from fastapi import APIRouter, Request, Response

from bot.desk.outdated import as_csv
from bot.web.admin.jobs import Jobs
from bot.web.admin.rendering import TheDesk, download, page, redirect
from bot.web.site import Site, ThisSite

MOST_SHOWN = 200

router = APIRouter()


@router.get("/preview")
def preview(request: Request, site: ThisSite) -> Response:
    jobs: Jobs = request.app.state.jobs
    job = jobs.last.get("preview")
    if job and job.is_done_soon():
        del jobs.last["preview"]  # it holds customers' questions, which erasure could not reach here
        return page(request, "preview", folder=_folder(site), running=None, preview=job.outcome.result())
    return page(request, "preview", folder=_folder(site), running=job, preview=None)


@router.post("/preview")
def start_preview(request: Request, desk: TheDesk, site: ThisSite) -> Response:
    folder = _folder(site)
    request.app.state.jobs.start("preview", lambda progress: desk.preview(folder, progress=progress))
    return redirect(request, "/preview")


@router.get("/outdated")
def outdated(request: Request, desk: TheDesk) -> Response:
    found = desk.outdated(limit=MOST_SHOWN)
    return page(request, "outdated", found=found, has_more=len(found) == MOST_SHOWN)


@router.get("/outdated.csv")
def outdated_csv(desk: TheDesk) -> Response:
    return download("outdated.csv", "text/csv", as_csv(desk.outdated()))


def _folder(site: Site) -> Path | None:
    """Never one that a form names: the console must not read the server's other files."""
    return site.settings.draft_folder
