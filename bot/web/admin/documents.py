"""The console's pages about the documents: where they come from, and what the bot has read of each."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from bot.desk.staff import Member
from bot.desk.sync_jobs import SyncJobs
from bot.web.admin.access import ADMINS_ONLY, Field, Me, TheDesk
from bot.web.admin.rendering import ROWS_PER_PAGE, PageNumber, page, redirect
from bot.web.dependencies import Site, ThisSite
from ingest.sources import uploads
from ingest.sources.naming import source_at
from ingest.sources.web import require_public
from ingest.watch import REMOTE, next_sync
from knowledge.base.errors import InputError, NotFoundError, SourceError
from knowledge.base.text import fold, storable
from knowledge.catalogue import SourceRecord

router = APIRouter(prefix="/documents", dependencies=ADMINS_ONLY)


@router.get("")
def documents(request: Request, site: ThisSite, q: str = "", number: PageNumber = 1) -> Response:
    jobs = _jobs(request).recent()  # They are read first, so that a finished sync never shows older documents.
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
        jobs=jobs,
        is_running=any(job.results is None for job in jobs),
        has_llm=bool(site.services.llm),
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
    choice: Annotated[Literal["own", "everyone", "staff", "named", "nobody"], Form()],
    names: Field = "",
    shown: Field = "",
) -> Response:
    is_typed = names.strip() and names != shown  # Typing names is as good as choosing that option.
    desk.set_audience(path, names if is_typed else {"own": None, "named": names}.get(choice, choice))
    return redirect(request, f"/documents/one?{urlencode({'path': path})}")


@router.post("/site")
def add_site(request: Request, site: ThisSite, me: Me, address: Field = "", audience: Field = "") -> Response:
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
    site.staff.record(me.name, f"Started reading the site {source.location}")
    return start_sync(request, replace(source, options=source.options | {"public": True}))


@router.post("/upload")
async def upload(request: Request, site: ThisSite, me: Me) -> Response:
    if not (files := await uploaded_files(request)):
        raise InputError("Choose a file to upload.")
    return await run_in_threadpool(publish_files, request, site, me, files)


@router.post("/delete")
def delete_upload(request: Request, site: ThisSite, me: Me, path: Field) -> Response:
    uploads.delete(site.settings, path)
    site.staff.record(me.name, f"Deleted the file {storable(path).removeprefix(uploads.PREFIX)}")
    return start_sync(request, uploads.SOURCE)


@router.post("/sync")
def sync_all(request: Request, force: Annotated[bool, Form()] = False) -> Response:
    _jobs(request).add(None, force)
    return redirect(request, "/documents")


@router.post("/remove")
def remove_source(request: Request, site: ThisSite, me: Me, source: Field) -> Response:
    match = next((record for record in site.services.knowledge_base.catalogue.sources() if record.id == source), None)
    if not match:
        raise NotFoundError("That source has been removed already.")
    site.staff.record(me.name, f"Removed the source {match.location}")
    _jobs(request).add(match, removes=True)
    return redirect(request, "/documents")


async def uploaded_files(request: Request) -> dict[str, bytes]:
    """A route declares no such field, because FastAPI would then read the files before checking the sign-in."""
    given = [field for field in (await request.form()).getlist("files") if isinstance(field, UploadFile)]
    return {file.filename: await file.read() for file in given if file.filename}


def publish_files(request: Request, site: Site, me: Member, files: dict[str, bytes]) -> Response:
    uploads.save(site.settings, files)
    site.staff.record(me.name, f"Uploaded {len(files)} file{'s' if len(files) > 1 else ''}")
    return start_sync(request, uploads.SOURCE)


def start_sync(request: Request, source: SourceRecord) -> Response:
    _jobs(request).add(source)
    return redirect(request, "/documents")


def _jobs(request: Request) -> SyncJobs:
    jobs: SyncJobs = request.app.state.sync_jobs
    return jobs
