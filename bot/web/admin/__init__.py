"""The support desk's console: server-rendered pages, with no script in them."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from bot.web.admin import access, customers, documents, overview, teaching
from bot.web.admin.jobs import Jobs
from bot.web.admin.rendering import page
from bot.web.errors import refusal_for
from bot.web.site import Site
from knowledge.base.errors import SupportBotError


def console(site: Site) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.site, app.state.jobs = site, Jobs()
    app.include_router(access.router)
    for routes in (overview, customers, teaching, documents):
        app.include_router(routes.router, dependencies=[Depends(access.require_staff)])
    for kind in (HTTPException, RequestValidationError, SupportBotError):
        app.add_exception_handler(kind, _explain)
    return app


async def _explain(request: Request, error: Exception) -> Response:
    status = refusal_for(error).status_code
    if isinstance(error, HTTPException):
        message = error.detail
    else:
        message = str(error) if isinstance(error, SupportBotError) else "The address or the form is not valid."
    return page(request, "sign_in" if status == 401 else "error", status, message=message)
