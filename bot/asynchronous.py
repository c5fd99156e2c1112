"""Run a turn for asyncio, without blocking its loop."""

import asyncio
import contextvars
import threading
from collections.abc import AsyncGenerator
from contextlib import closing, suppress

from bot.answer import Answer
from bot.chain import Chain
from bot.turn import Request


async def astream(chain: Chain, request: Request) -> AsyncGenerator[str | Answer]:
    """Each turn has its own thread: in a pool, those that wait for an LLM would hold up the others."""
    loop = asyncio.get_running_loop()
    inbox: asyncio.Queue[str | Answer | Exception] = asyncio.Queue()

    def send(item: str | Answer | Exception) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(inbox.put_nowait, item)

    def run() -> None:
        try:
            with closing(chain.run(request)) as items:
                for item in items:
                    request.stop_if_abandoned()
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


async def aask(chain: Chain, request: Request) -> Answer:
    *_, answer = [item async for item in astream(chain, request)]
    assert isinstance(answer, Answer)
    return answer
