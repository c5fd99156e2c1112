"""Wake the requests that wait for a ticket to change, whichever replica changed it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from knowledge.base.errors import StoreError

LOOK_S = 0.5


class Lookout:
    """One query serves all who wait, and a request that waits holds no thread or connection to the database."""

    def __init__(self, versions: Callable[[Sequence[str]], Mapping[str, int]]) -> None:
        self._versions = versions
        self._waiting: dict[asyncio.Future[None], tuple[str, int]] = {}
        self._task: asyncio.Task[None] | None = None
        self._stirred = asyncio.Event()
        self.is_closing = False

    def __len__(self) -> int:
        return len(self._waiting)

    def change_of(self, ticket_id: str, version: int) -> asyncio.Future[None]:
        """Cancel it to stop waiting."""
        change = asyncio.get_running_loop().create_future()
        self._waiting[change] = ticket_id, version
        change.add_done_callback(self._waiting.pop)
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._look())
        return change

    def stir(self) -> None:
        """Look now. Any thread may call it."""
        if self._task and not self._task.done():
            self._task.get_loop().call_soon_threadsafe(self._stirred.set)

    async def _look(self) -> None:
        self._stirred = asyncio.Event()  # of this loop
        while self._waiting:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), LOOK_S)
            self._stirred.clear()
            waiting = dict(self._waiting)
            with suppress(StoreError):  # they wait on, and their next request reports it
                versions = await asyncio.to_thread(self._versions, [ticket for ticket, _ in waiting.values()])
                for change, (ticket, version) in waiting.items():
                    if not change.done() and (self.is_closing or versions.get(ticket) != version):
                        change.set_result(None)
