"""The support desk's console: server-rendered pages, and one small script that keeps them fresh."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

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
    teaching,
)
from bot.web.admin.jobs import Jobs
from bot.web.admin.rendering import in_plain_words, page
from bot.web.dependencies import Site
from bot.web.errors import refusal_for
from knowledge.base.errors import SupportBotError


def console(site: Site) -> FastAPI:
    app = FastAPI(openapi_url=None, dependencies=[Depends(access.require_console)])
    app.state.site, app.state.jobs = site, Jobs()
    for routes in (access, rendering):
        app.include_router(routes.router)
    for routes in (overview, inbox, actions, customers, teaching, changes, knowledge, documents, accounts):
        app.include_router(routes.router, dependencies=[Depends(access.require_staff)])
    for kind in (HTTPException, RequestValidationError, SupportBotError):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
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
            has_accounts=bool(site.staff.members()),
            has_token=bool(site.settings.admin_token),
        )
    return page(request, "error", status, message=message)
