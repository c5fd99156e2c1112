"""Run a turn for asyncio, without blocking its loop."""

import asyncio
import contextvars
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import closing, suppress
from typing import TypeVar

from bot.answer import Answer
from bot.chain import Chain
from bot.dialogue.request import Request
from bot.store.concurrency import CALLERS_LOOP

Item = TypeVar("Item")  # Whatever comes before the Answer.


async def astream(
    turn: Callable[[Request], Generator[Item | Answer]], request: Request
) -> AsyncGenerator[Item | Answer]:
    """Each turn has its own thread: in a pool, those that wait for an LLM would hold up the others."""
    loop = asyncio.get_running_loop()
    inbox: asyncio.Queue[Item | Answer | Exception] = asyncio.Queue()

    def send(item: Item | Answer | Exception) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(inbox.put_nowait, item)

    def run() -> None:
        CALLERS_LOOP.set(loop)
        try:
            with closing(turn(request)) as items:
                for item in items:
                    request.raise_if_stopped()
                    send(item)
        except Exception as error:
            send(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="supportbot-turn").start()
    try:
        while not isinstance(item := await inbox.get(), Answer | Exception):
            yield item
        if isinstance(item, Exception):
            raise item
        yield item
    finally:
        request.stop.set()


async def aask(chain: Chain, request: Request) -> Answer:
    *_, answer = [item async for item in astream(chain.stream, request)]
    assert isinstance(answer, Answer)
    return answer
