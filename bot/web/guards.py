"""Middleware that refuses a request from an unlisted origin, with too large a body, or under overload."""

import asyncio
import logging
import time
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bot.attachments.store import MAX_FILES
from bot.services import Services
from bot.settings import Settings
from bot.store.concurrency import CALLERS_LOOP
from bot.web.errors import refusal
from bot.web.identity import is_secret
from knowledge.base.errors import StoreError

REFRESH_S = 1
BODY_TIMEOUT_S = 30
UPLOAD_TIMEOUT_S = 600
PROBES = ("/healthz", "/readyz", "/metrics")  # These are never refused: a busy server is still alive.
# These have limits of their own.
LONG_POLL, ATTACHMENTS = "/v1/ticket/changes", "/v1/attachments"
UPLOADS = ("/admin/documents/upload", "/admin/preview", "/admin/settings")
TURNS = ("/v1/chat", "/v1/chat/completions")

log = logging.getLogger("supportbot")


class Guards:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services, self._cpu = app, services, services.cpu
        self._in_flight = 0

    @property
    def _settings(self) -> Settings:
        return self._services.settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["method"] in ("GET", "HEAD") and scope["path"].endswith(PROBES)):
            await self._app(scope, receive, send)
            return
        (size, seconds, too_large), weight = self._limits(scope), not scope["path"].endswith(LONG_POLL)
        CALLERS_LOOP.set(asyncio.get_running_loop())  # For an action that staff approve.
        self._in_flight += weight
        try:
            app = self._refusal(scope, size, too_large) or self._app
            await app(scope, _limited(receive, size, seconds, too_large), send)
        finally:
            self._in_flight -= weight

    def _limits(self, scope: Scope) -> tuple[int, int, str]:
        """Return the most bytes and seconds that the body may take, and what to say of one that is too large."""
        settings, path = self._settings, scope["path"]
        if path.endswith(UPLOADS):
            return (
                settings.upload_megabytes * 2**20,
                UPLOAD_TIMEOUT_S,
                f"Upload at most {settings.upload_megabytes} MB at once.",
            )
        file_bytes, size = settings.attachment_megabytes * 2**20, settings.largest_body
        if path.endswith(ATTACHMENTS) and file_bytes:
            return file_bytes, UPLOAD_TIMEOUT_S, f"A file may have {settings.attachment_megabytes} MB."
        token = Headers(scope=scope).get("authorization", "").partition(" ")[2]
        if path.endswith(TURNS[1]) and is_secret(token, settings.api_key):  # Its files come within it, in Base64.
            size += MAX_FILES * file_bytes * 4 // 3
        return size, BODY_TIMEOUT_S, f"The request is larger than {size:,} bytes."

    def _refusal(self, scope: Scope, size: int, too_large: str) -> ASGIApp | None:
        headers = Headers(scope=scope)
        origin, length = headers.get("origin"), headers.get("content-length", "")
        if origin and origin not in self._settings.allowed_origins and not is_same_origin(headers):
            log.warning("The site %r is not in SUPPORTBOT_ALLOWED_ORIGINS, so it is refused.", origin[:200])
            readable = {"Access-Control-Allow-Origin": "*"}  # so that the widget can show the owner why
            return refusal(
                403,
                "This site may not use the bot. Allow it in the console's Settings, or in SUPPORTBOT_ALLOWED_ORIGINS.",
                readable,
            )
        if length.isdecimal() and int(length) > size:
            return refusal(413, too_large)
        # Refuse a turn here, because reaching its route takes several threads, which an overloaded server lacks.
        is_overloaded = scope["path"].endswith(TURNS) and self._cpu.wait_s > self._settings.queue_seconds
        if is_overloaded or self._in_flight > self._settings.concurrent_requests:
            status = 429 if scope["path"].endswith("/v1/chatwoot") else 503  # Chatwoot never retries after a 503.
            return refusal(status, "The bot is busy. Try again shortly.", {"Retry-After": "1"})
        return None


class LiveCors(CORSMiddleware):
    """CORS for the sites that are allowed now. It also keeps this replica's settings from growing stale."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        methods, headers = ["GET", "POST", "DELETE"], ["Authorization", "Content-Type"]
        super().__init__(
            app, allow_methods=methods, allow_headers=headers, expose_headers=["Retry-After"], max_age=7200
        )
        self._services, self._refresh_at = services, 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and time.monotonic() >= self._refresh_at and not scope["path"].endswith(PROBES):
            self._refresh_at = time.monotonic() + REFRESH_S
            with suppress(StoreError):  # The route itself reports an outage.
                await run_in_threadpool(self._services.refresh)
        await super().__call__(scope, receive, send)

    def is_allowed_origin(self, origin: str) -> bool:
        return origin in self._services.settings.allowed_origins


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
