"""The support desk's console: server-rendered pages, and one small script that keeps them fresh."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from bot.desk.sync_jobs import SyncJobs
from bot.web.admin import (
    access,
    accounts,
    actions,
    changes,
    customers,
    documents,
    inbox,
    knowledge,
    overview,
    rendering,
    settings,
    teaching,
)
from bot.web.admin.jobs import Jobs
from bot.web.admin.rendering import in_plain_words, own_path, page
from bot.web.dependencies import Site
from bot.web.errors import refusal_for
from bot.web.observing import NO_TELEMETRY
from knowledge.base.errors import NoIndexError, SupportBotError


def console(site: Site) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=NO_TELEMETRY)
    app.state.site, app.state.jobs, app.state.sync_jobs = site, Jobs(), SyncJobs(site.services)
    app.include_router(access.open_router)
    app.include_router(rendering.router)
    app.include_router(access.router, dependencies=[Depends(access.require_console)])
    for routes in (overview, inbox, actions, customers, teaching, changes, knowledge, documents, settings, accounts):
        app.include_router(routes.router, dependencies=[Depends(access.require_console), Depends(access.require_staff)])
    for kind in (HTTPException, RequestValidationError, SupportBotError):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, NoIndexError):
        return page(request, "no_documents", 200 if request.method == "GET" else 409)
    status = refusal_for(error).status_code
    if isinstance(error, HTTPException):
        message = error.detail
    else:
        message = (
            in_plain_words(error) if isinstance(error, SupportBotError) else "The address or the form is not valid."
        )
    if status == 401:
        site: Site = request.app.state.site
        return page(
            request,
            "sign_in",
            status,
            message=message,
            then=getattr(request.state, "then", None) or own_path(request),
            has_accounts=bool(site.staff.members()),
            has_token=bool(site.settings.admin_token),
        )
    return page(request, "error", status, message=message)
