"""Refuse early what no route should see: another site's pages, a huge body, one request too many."""

import asyncio

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bot.settings import Settings
from bot.web.errors import refusal

BODY_TIMEOUT_S = 30
PROBES = ("/healthz", "/readyz", "/metrics")  # a busy server is still alive


class Guards:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._too_large = f"The request is larger than {settings.largest_body:,} bytes."
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["method"] == "GET" and scope["path"].endswith(PROBES)):
            await self._app(scope, receive, send)
            return
        self._in_flight += 1
        try:
            await (self._refusal(Headers(scope=scope)) or self._app)(scope, self._limited(receive), send)
        finally:
            self._in_flight -= 1

    def _refusal(self, headers: Headers) -> ASGIApp | None:
        origin, length = headers.get("origin"), headers.get("content-length", "")
        if origin and origin not in self._settings.allowed_origins and not is_same_origin(headers):
            return refusal(403, "This site may not use the bot. Add it to SUPPORTBOT_ALLOWED_ORIGINS.")
        if length.isdecimal() and int(length) > self._settings.largest_body:
            return refusal(413, self._too_large)
        if self._in_flight > self._settings.concurrent_requests:
            return refusal(503, "The bot is busy. Try again shortly.", {"Retry-After": "1"})
        return None

    def _limited(self, receive: Receive) -> Receive:
        """A body need not state its length, nor ever end."""
        size = 0
        deadline: float | None = asyncio.get_running_loop().time() + BODY_TIMEOUT_S

        async def limited() -> Message:
            nonlocal size, deadline
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"The request took more than {BODY_TIMEOUT_S} s to arrive.") from None
            size += len(message.get("body", b""))
            if size > self._settings.largest_body:
                raise HTTPException(413, self._too_large)
            deadline = deadline if message.get("more_body") else None
            return message

        return limited


def is_same_origin(headers: Headers) -> bool:
    """A proxy may rewrite Host, so the browser's own word comes first."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    return headers.get("origin", "").partition("://")[2] == headers.get("host")
