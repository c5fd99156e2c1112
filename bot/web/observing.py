"""Metrics and the request log. Neither holds a URL, a header or, unless asked, anyone's words."""

import logging
import time
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bot.answer import Answer
from bot.dialogue.request import Request

# FastAPI's own spans and logs would hold each URL's query, with customers' ids and the first admin's token.
NO_TELEMETRY: Any = {"tracing": False, "logs": False, "operation_spans": False}

log = logging.getLogger("supportbot.web")


class Observer:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()  # The host may be using the global registry.
        ProcessCollector(registry=registry)
        self.in_flight = Gauge("supportbot_requests_in_flight", "Requests being served.", registry=registry)
        self._requests = Counter("supportbot_requests", "HTTP requests.", ["route", "code"], registry=registry)
        self._turns = Histogram("supportbot_turn_seconds", "Turns and their time.", ["status"], registry=registry)
        self._fallbacks = Counter("supportbot_fallbacks", "Answers quoted because the LLM failed.", registry=registry)
        self._tokens = Counter("supportbot_tokens", "LLM tokens spent on answers.", registry=registry)

    def request(self, method: str, route: str, code: int, seconds: float, is_polling: bool) -> None:
        self._requests.labels(route, code).inc()
        fields = {"method": method, "route": route, "code": code, "milliseconds": round(1000 * seconds)}
        log.log(logging.DEBUG if is_polling else logging.INFO, "request", extra={"fields": fields})

    def turn(self, request: Request, answer: Answer, with_text: bool) -> None:
        self._turns.labels(answer.status).observe(time.monotonic() - request.started)
        self._fallbacks.inc(bool(answer.fallback))
        self._tokens.inc(answer.tokens)
        fields = {name: getattr(answer, name) for name in ("id", "status", "fallback", "cached", "tokens")}
        text = {"question": request.message, "reply": answer.text} if with_text else {}
        log.info("turn", extra={"fields": fields | text})


class Observing:
    def __init__(self, app: ASGIApp, observer: Observer) -> None:
        self._app, self._observer = app, observer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, code = time.monotonic(), 500

        async def noting_code(message: Message) -> None:
            nonlocal code
            code = message.get("status", code)
            await send(message)

        try:
            with self._observer.in_flight.track_inprogress():
                await self._app(scope, receive, noting_code)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            is_polling = route.endswith("/changes") or scope["query_string"].endswith(b"live=true")
            self._observer.request(scope["method"], route, code, time.monotonic() - started, is_polling)
