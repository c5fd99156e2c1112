"""Every refusal has one shape, which OpenAI's clients read too."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from knowledge.base.errors import InputError, LimitError, NotFoundError, SupportBotError, TooLongError
from knowledge.base.text import storable

RETRY_S = 5

log = logging.getLogger("supportbot")


class Error(BaseModel):
    type: str
    message: str


class Refusal(BaseModel):
    error: Error


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal} for status in (400, 401, 403, 404, 413, 422, 429, 503)
}


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    error = Error(type=HTTPStatus(status).phrase.lower().replace(" ", "_"), message=storable(message))
    return JSONResponse(Refusal(error=error).model_dump(), status, headers)


def refusal_for(error: Exception) -> JSONResponse:
    """Return the response for an error: its message if the caller can fix the problem, and otherwise a 503."""
    match error:
        case HTTPException():
            return refusal(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            fault = error.errors()[0]  # its "input" is the customer's text, and stays out
            return refusal(422, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.")
        case LimitError():
            return refusal(429, str(error), {"Retry-After": str(error.retry_after)})
        case InputError():
            return refusal({TooLongError: 413, NotFoundError: 404}.get(type(error), 400), str(error))
    log.error("A request failed. %s", error)  # the cause names paths and hosts, so only the operator sees it
    return refusal(503, "The bot can't answer just now. Try again shortly.", {"Retry-After": str(RETRY_S)})


def handle_in(app: FastAPI) -> None:
    async def handle(_request: Request, error: Exception) -> JSONResponse:
        return refusal_for(error)

    for kind in (HTTPException, RequestValidationError, SupportBotError):
        app.add_exception_handler(kind, handle)
