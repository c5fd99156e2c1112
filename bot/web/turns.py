"""Serve one turn, as a whole or as server-sent events."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import replace

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from bot.answer import Answer
from bot.asynchronous import astream
from bot.chain import Chain
from bot.store.subjects import user_subject
from bot.turn import Request
from bot.web.errors import refusal_for
from bot.web.identity import Caller
from bot.web.site import Site
from knowledge.base.errors import InputError, SupportBotError
from knowledge.base.text import fold

CUSTOMERS_AT_AN_ADDRESS = 10  # an office shares one, so it gets this many customers' rate


def admit(chain: Chain, caller: Caller, request: Request) -> Request:
    most = chain.settings.messages_per_minute
    if chain.queue.wait_s > chain.settings.queue_seconds:
        raise HTTPException(503, "The bot is busy. Try again shortly.", {"Retry-After": "1"})
    chain.counters.limit("messages", request.subject, most, "minute")
    if caller.visit:  # a new session must not be a way around the limits
        chain.counters.limit("messages", caller.address, CUSTOMERS_AT_AN_ADDRESS * most, "minute")
    adopt_claims(chain, caller)
    return replace(request, client=caller.address if caller.visit else None)


def adopt_claims(chain: Chain, caller: Caller) -> None:
    """Set the facts that the site signed, unless it has set newer ones since."""
    claimed = caller.claims.get("facts", {})
    if not isinstance(claimed, dict) or not all(isinstance(value, str | int | float) for value in claimed.values()):
        raise InputError('Write the token\'s facts as {"plan": "Pro"}.')
    if caller.user and claimed:
        subject, issued = user_subject(caller.user), float(caller.claims.get("iat", "inf"))
        held = [fact for fact in chain.profiles.own(subject) if fact.by_host]
        for concept, value in claimed.items():
            siblings = (fact for fact in held if fold(fact.concept) == fold(concept))
            if not any(fact.value == str(value) or fact.time.timestamp() > issued + 1 for fact in siblings):
                chain.remember(subject, concept, str(value), vouched=True)


def event(data: object, name: str = "") -> str:
    # As ASCII, since some clients also end a line at U+2028.
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"


class TurnResponse(Response):
    """Nothing is sent before the first piece, so an early failure still gets its status code."""

    def __init__(self, site: Site, request: Request, render: Callable[[str | Answer], object], streams: bool) -> None:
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

    async def _items(self) -> AsyncGenerator[str | Answer]:
        async with aclosing(astream(self._site.chain, self._request)) as items:
            async for item in items:
                if isinstance(item, Answer):
                    self._site.observer.turn(self._request, item, self._site.settings.log_messages)
                yield item

    async def _stream(self, items: AsyncIterator[str | Answer], send: Send) -> None:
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
