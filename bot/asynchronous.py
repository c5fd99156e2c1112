"""Run a turn for asyncio, without blocking its loop."""

import asyncio
import contextvars
import threading
from collections.abc import AsyncGenerator
from contextlib import closing, suppress

from bot.answer.result import Answer
from bot.parts import Parts
from bot.turn import Request
from knowledge.base.errors import InputError


async def astream(parts: Parts, request: Request) -> AsyncGenerator[str | Answer]:
    """Each turn has its own thread: in a pool, those that wait for an LLM would hold up the others."""
    loop = asyncio.get_running_loop()
    inbox: asyncio.Queue[str | Answer | Exception] = asyncio.Queue()

    def send(item: str | Answer | Exception) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(inbox.put_nowait, item)

    def run() -> None:
        try:
            with closing(parts.stream(request)) as items:
                for item in items:
                    if request.stop.is_set():
                        raise InputError("The caller left before the answer was complete.")
                    send(item)
        except Exception as error:
            send(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="supportbot-turn").start()
    try:
        while isinstance(item := await inbox.get(), str):
            yield item
        if isinstance(item, Exception):
            raise item
        yield item
    finally:
        request.stop.set()


async def aask(parts: Parts, request: Request) -> Answer:
    *_, answer = [item async for item in astream(parts, request)]
    assert isinstance(answer, Answer)
    return answer
