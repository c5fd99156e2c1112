"""Middleware that refuses a request from an unlisted origin, with too large a body, or under overload."""

import asyncio
import logging

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bot.settings import Settings
from bot.store.concurrency import CALLERS_LOOP, Semaphore
from bot.web.errors import refusal

BODY_TIMEOUT_S = 30
UPLOAD_TIMEOUT_S = 600
PROBES = ("/healthz", "/readyz", "/metrics")  # These are never refused: a busy server is still alive.
LONG_POLL, UPLOAD = "/v1/ticket/changes", "/admin/documents/upload"  # these have limits of their own
TURNS = ("/v1/chat", "/v1/chat/completions")

log = logging.getLogger("supportbot")


class Guards:
    def __init__(self, app: ASGIApp, settings: Settings, cpu: Semaphore) -> None:
        self._app, self._settings, self._cpu = app, settings, cpu
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["method"] in ("GET", "HEAD") and scope["path"].endswith(PROBES)):
            await self._app(scope, receive, send)
            return
        size, seconds, weight = self._settings.largest_body, BODY_TIMEOUT_S, not scope["path"].endswith(LONG_POLL)
        too_large = f"The request is larger than {size:,} bytes."
        if scope["path"].endswith(UPLOAD):
            size, seconds = self._settings.upload_megabytes * 2**20, UPLOAD_TIMEOUT_S
            too_large = f"Upload at most {self._settings.upload_megabytes} MB at once."
        CALLERS_LOOP.set(asyncio.get_running_loop())  # For an action that staff approve.
        self._in_flight += weight
        try:
            app = self._refusal(scope, size, too_large) or self._app
            await app(scope, _limited(receive, size, seconds, too_large), send)
        finally:
            self._in_flight -= weight

    def _refusal(self, scope: Scope, size: int, too_large: str) -> ASGIApp | None:
        headers = Headers(scope=scope)
        origin, length = headers.get("origin"), headers.get("content-length", "")
        if origin and origin not in self._settings.allowed_origins and not is_same_origin(headers):
            log.warning("The site %r is not in SUPPORTBOT_ALLOWED_ORIGINS, so it is refused.", origin[:200])
            readable = {"Access-Control-Allow-Origin": "*"}  # so that the widget can show the owner why
            return refusal(403, "This site may not use the bot. Add it to SUPPORTBOT_ALLOWED_ORIGINS.", readable)
        if length.isdecimal() and int(length) > size:
            return refusal(413, too_large)
        # Refuse a turn here, because reaching its route takes several threads, which an overloaded server lacks.
        is_overloaded = scope["path"].endswith(TURNS) and self._cpu.wait_s > self._settings.queue_seconds
        if is_overloaded or self._in_flight > self._settings.concurrent_requests:
            return refusal(503, "The bot is busy. Try again shortly.", {"Retry-After": "1"})
        return None


def _limited(receive: Receive, max_bytes: int, seconds: int, too_large: str) -> Receive:
    """Limit the body's size and time while it is read, since it may have no Content-Length and may never end."""
    size = 0
    deadline: float | None = asyncio.get_running_loop().time() + seconds

    async def limited() -> Message:
        nonlocal size, deadline
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"The request took more than {seconds} s to arrive.") from None
        size += len(message.get("body", b""))
        if size > max_bytes:
            raise HTTPException(413, too_large)
        deadline = deadline if message.get("more_body") else None
        return message

    return limited


def is_same_origin(headers: Headers) -> bool:
    """A proxy may rewrite the Host header, so the browser's Sec-Fetch-Site header is trusted first."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    return headers.get("origin", "").partition("://")[2] == headers.get("host")
