"""The console's pages about changes to the documents: before they are published, and after."""

from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from bot.desk.outdated import as_csv, mark_done
from bot.desk.preview import Preview, still_asked
from bot.web.admin.access import ADMINS_ONLY, Field, Me, TheDesk
from bot.web.admin.documents import publish_files, uploaded_files
from bot.web.admin.jobs import TheJobs
from bot.web.admin.rendering import download, page, redirect
from bot.web.dependencies import Site, ThisSite
from ingest.report import Progress
from knowledge.base.errors import InputError

MAX_ROWS = 200

router = APIRouter()


@dataclass(frozen=True)
class _Previewed:
    preview: Preview
    files: dict[str, bytes]  # That were previewed in place of the sources.
    generation: int  # Of the documents that it was compared with.


@router.get("/preview", dependencies=ADMINS_ONLY)
def preview(request: Request, site: ThisSite, jobs: TheJobs) -> Response:
    job, generation = jobs.last.get("preview"), _generation(site)
    is_running = job and not job.is_done_soon()
    done: _Previewed | None = job.outcome.result() if job and not is_running and not job.fault else None
    is_stale = done and done.generation != generation
    return page(
        request,
        "preview",
        folder=site.settings.draft_folder,
        megabytes=site.settings.upload_megabytes,
        job=job,
        is_running=is_running,
        is_stale=is_stale,
        preview=still_asked(site.services, done.preview) if done and not is_stale else None,
        files=list(done.files) if done else [],
        pages=site.pages(),
    )


@router.post("/preview", dependencies=ADMINS_ONLY)
async def start_preview(request: Request, desk: TheDesk, site: ThisSite, jobs: TheJobs) -> Response:
    files, generation = await uploaded_files(request), await run_in_threadpool(_generation, site)
    folder = site.settings.draft_folder  # A form must never name the folder, or it could read the server's files.

    def work(progress: Progress) -> _Previewed:
        return _Previewed(desk.preview(None if files else folder, files=files, progress=progress), files, generation)

    jobs.start("preview", work)
    return redirect(request, "/preview")


@router.post("/preview/publish", dependencies=ADMINS_ONLY)
def publish(request: Request, site: ThisSite, jobs: TheJobs, me: Me) -> Response:
    job = jobs.last.get("preview")
    if not (job and job.outcome.done() and not job.fault and (files := job.outcome.result().files)):
        raise InputError("That preview is no longer at hand. Upload the files under Documents.")
    return publish_files(request, site, me, files)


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


def _generation(site: Site) -> int:
    return site.services.knowledge_base.generation().id
