"""The console's pages about the documents: where they come from, and what the bot has read of each."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from bot.web.admin.access import ADMINS_ONLY, Field, Me, TheDesk
from bot.web.admin.jobs import Jobs, TheJobs
from bot.web.admin.rendering import ROWS_PER_PAGE, PageNumber, page, redirect
from bot.web.dependencies import Site, ThisSite
from ingest.readers import READERS
from ingest.report import IngestReport, Progress
from ingest.sources import uploads
from ingest.sources.naming import source_at
from ingest.sources.web import require_public
from ingest.sync import remove, sync, sync_each
from ingest.watch import REMOTE, next_sync
from knowledge.base.errors import InputError, NotFoundError, SourceError
from knowledge.base.text import fold, storable
from knowledge.catalogue import SourceRecord

router = APIRouter(prefix="/documents", dependencies=ADMINS_ONLY)


@router.get("")
def documents(request: Request, site: ThisSite, jobs: TheJobs, q: str = "", number: PageNumber = 1) -> Response:
    job = jobs.last.get("sync")
    is_running = job and not job.is_done_soon()  # asked first, so that a finished sync never shows older documents
    catalogue, pages = site.services.knowledge_base.catalogue, site.pages()
    sources, records = catalogue.sources(), catalogue.documents()
    access = site.services.knowledge_base.access.pages()
    held = {path for path in access if access[path].origin == "notice"}
    problems = {path: "; ".join(record.warnings) for path, record in records.items() if record.warnings}
    problems |= {path: reason for source in sources for path, reason in source.problems.items()}
    titles = {path: pages[path].title if path in pages else "" for path in [*records, *problems]}
    paths = sorted(
        (path for path in titles if fold(q) in fold(f"{path} {titles[path]}")),
        key=lambda path: (path not in held, path not in problems, path),
    )
    return page(
        request,
        "documents",
        job=job,
        is_running=is_running,
        sources=sources,
        due={source.id: next_sync(source, site.settings) for source in sources if site.syncs and source.kind in REMOTE},
        access=access,
        counts=Counter(record.source for record in records.values()),
        pages=pages,
        problems=problems,
        paths=paths[(number - 1) * ROWS_PER_PAGE : number * ROWS_PER_PAGE],
        q=q,
        number=number,
        has_more=len(paths) > number * ROWS_PER_PAGE,
        settings=site.settings,
        suffixes=sorted(READERS),
    )


@router.get("/one")
def document(request: Request, site: ThisSite, path: str) -> Response:
    catalogue = site.services.knowledge_base.catalogue
    record, generation = catalogue.documents().get(path := storable(path)), catalogue.current()
    problems = [source.problems[path] for source in catalogue.sources() if path in source.problems]
    if not record and not problems:
        raise NotFoundError("There is no such document. It may have been removed.")
    passages = [entry.passage for entry in catalogue.entries(generation, [path])] if generation else []
    problems += record.warnings if record else []
    is_uploaded = record.source == uploads.SOURCE.id if record else path.startswith(uploads.PREFIX)
    return page(
        request,
        "document",
        path=path,
        passages=passages,
        problems=problems,
        is_uploaded=is_uploaded,
        record=record,
        access=site.services.knowledge_base.access.pages().get(path),
    )


@router.post("/audience")
def set_audience(
    request: Request,
    desk: TheDesk,
    path: Field,
    choice: Annotated[Literal["own", "everyone", "staff", "named"], Form()],
    names: Field = "",
    shown: Field = "",
) -> Response:
    is_typed = names.strip() and names != shown  # Typing names is as good as choosing that option.
    desk.set_audience(path, names if is_typed else {"own": None, "named": names}.get(choice, choice))
    return redirect(request, f"/documents/one?{urlencode({'path': path})}")


@router.post("/site")
def add_site(
    request: Request, site: ThisSite, jobs: TheJobs, me: Me, address: Field = "", audience: Field = ""
) -> Response:
    address = address.strip() if "://" in address else f"https://{address.strip()}"
    source = (
        source_at(address, site.settings, audience=audience.strip() or None)
        if address.lower().startswith(("http://", "https://"))
        else None
    )
    if not source:
        raise InputError("That is no web address. Write it as https://example.com/help/.")
    try:
        if not site.settings.private_sites:
            require_public(source.location)
    except SourceError as error:
        raise InputError(str(error)) from error
    site.staff.record(me.name, f"Added the site {source.location}")
    return start_sync(request, site, jobs, replace(source, options=source.options | {"public": True}))


@router.post("/upload")
async def upload(request: Request, site: ThisSite, jobs: TheJobs, me: Me) -> Response:
    """The route declares no form field, because FastAPI would then read the files before checking the sign-in."""
    given = [
        field for field in (await request.form()).getlist("files") if isinstance(field, UploadFile) and field.filename
    ]
    if not (files := {str(file.filename): await file.read() for file in given}):
        raise InputError("Choose a file to upload.")
    await run_in_threadpool(uploads.save, site.settings, files)
    await run_in_threadpool(site.staff.record, me.name, f"Uploaded {len(files)} file{'s' if len(files) > 1 else ''}")
    return start_sync(request, site, jobs, uploads.SOURCE)


@router.post("/delete")
def delete_upload(request: Request, site: ThisSite, jobs: TheJobs, me: Me, path: Field) -> Response:
    uploads.delete(site.settings, path)
    site.staff.record(me.name, f"Deleted the file {storable(path).removeprefix(uploads.PREFIX)}")
    return start_sync(request, site, jobs, uploads.SOURCE)


@router.post("/sync")
def sync_all(request: Request, site: ThisSite, jobs: TheJobs, force: Annotated[bool, Form()] = False) -> Response:
    return _start(request, site, jobs, lambda progress: sync_each(site.settings, force, progress))


@router.post("/remove")
def remove_source(request: Request, site: ThisSite, jobs: TheJobs, me: Me, source: Field) -> Response:
    match = next((record for record in site.services.knowledge_base.catalogue.sources() if record.id == source), None)
    if not match:
        raise NotFoundError("That source has been removed already.")
    site.staff.record(me.name, f"Removed the source {match.location}")
    return _start(request, site, jobs, lambda _: [remove(match, site.settings)])


def start_sync(request: Request, site: Site, jobs: Jobs, source: SourceRecord) -> Response:
    return _start(request, site, jobs, lambda progress: [sync(source, site.settings, False, progress)])


def _start(request: Request, site: Site, jobs: Jobs, work: Callable[[Progress], Iterable[IngestReport]]) -> Response:
    def run(progress: Progress) -> list[IngestReport]:
        reports = list(work(progress))
        if any(report.passages for report in reports):
            progress("Getting ready", 0, 0)
            site.services.warm_up()
        return reports

    jobs.queue("sync", run)
    return redirect(request, "/documents")
