"""Serve one turn, as a whole or as server-sent events."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from bot.answer import Answer, Fact
from bot.asynchronous import astream
from bot.concepts import AUDIENCE
from bot.dialogue.engine import Progress
from bot.dialogue.request import Request
from bot.services import Services
from bot.store.subjects import user_subject
from bot.web.dependencies import Site
from bot.web.errors import refusal_for
from bot.web.identity import Caller
from knowledge.audiences import EVERYONE
from knowledge.base.errors import InputError, SupportBotError
from knowledge.base.text import fold

CUSTOMERS_PER_ADDRESS = 10  # An office shares one address, so an address gets this many customers' rate.

Item = str | Progress | Answer


def admit(services: Services, caller: Caller, request: Request) -> Request:
    limit = services.settings.messages_per_minute
    if services.cpu.wait_s > services.settings.queue_seconds:
        raise HTTPException(503, "The bot is busy. Try again shortly.", {"Retry-After": "1"})
    services.counters.limit("messages", request.subject, limit, "minute")
    if caller.visit:  # a new session must not be a way around the limits
        services.counters.limit("messages", caller.address, CUSTOMERS_PER_ADDRESS * limit, "minute")
    apply_signed_facts(services, caller)
    return replace(request, address=caller.address if caller.visit else None)


def apply_signed_facts(services: Services, caller: Caller) -> None:
    """Set the facts that the site signed, unless it has set newer ones since."""
    claimed = caller.claims.get("facts", {})
    if isinstance(claimed, dict) and AUDIENCE in claimed:  # An empty value or list withdraws the audiences.
        names = claimed[AUDIENCE] if isinstance(claimed[AUDIENCE], list) else [claimed[AUDIENCE] or ""]
        claimed = claimed | {AUDIENCE: ", ".join(map(str, names)) or EVERYONE}
    if not isinstance(claimed, dict) or not all(isinstance(value, str | int | float) for value in claimed.values()):
        raise InputError('Write the token\'s facts as {"plan": "Pro"}.')
    if caller.user and claimed:
        subject, issued = user_subject(caller.user), caller.claims.get("iat")
        as_of = datetime.fromtimestamp(float(issued), UTC) if issued else None
        host_facts = [fact for fact in services.profiles.own(subject) if fact.by_host]
        for concept, value in claimed.items():
            same_concept = (fact for fact in host_facts if fold(fact.concept) == fold(concept))
            if not any(_outranks(fact, str(value), as_of) for fact in same_concept):
                services.customers.remember(subject, concept, str(value), vouched=True, as_of=as_of)


def _outranks(fact: Fact, value: str, as_of: datetime | None) -> bool:
    """Whether a token's value need not be stored. A token's time is in whole seconds."""
    if fact.value == value:
        return fact.is_signed and (not as_of or fact.time >= as_of)
    return bool(as_of and fact.time >= as_of + timedelta(seconds=1))


def event(data: object, name: str = "") -> str:
    # The JSON is ASCII, since some clients also end a line at U+2028.
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"


class TurnResponse(Response):
    """A response that sends nothing before the turn's first piece, so that an early failure gets its status code."""

    def __init__(self, site: Site, request: Request, render: Callable[[Item], object], streams: bool) -> None:
        """`render` gives an item's events if the response `streams`, else the Answer's JSON."""
        super().__init__(
            media_type="text/event-stream", headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        )
        del self.headers["content-length"]
        self._site, self._request, self._render, self._streams = site, request, render, streams

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        watching = asyncio.create_task(self._stop_on_disconnect(receive))
        try:
            async with aclosing(self._items()) as items:
                if self._streams:
                    await self._stream(items, send)
                else:
                    *_, answer = [item async for item in items]
                    await JSONResponse(self._render(answer))(scope, receive, send)
        finally:
            watching.cancel()

    async def _items(self) -> AsyncGenerator[Item]:
        async with aclosing(astream(self._site.services.chain.run, self._request)) as items:
            async for item in items:
                if isinstance(item, Answer):
                    self._site.observer.turn(self._request, item, self._site.settings.log_messages)
                yield item

    async def _stream(self, items: AsyncIterator[Item], send: Send) -> None:
        async def write(events: object, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": str(events).encode(), "more_body": more})

        first = await anext(items)
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        await write(self._render(first))
        try:
            async for item in items:
                await write(self._render(item))
        except SupportBotError as error:
            await write(event(json.loads(bytes(refusal_for(error).body)), "error"))
        await write("", more=False)

    async def _stop_on_disconnect(self, receive: Receive) -> None:
        await disconnection(receive)
        self._request.stop.set()


async def disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
