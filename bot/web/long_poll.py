"""Wake the requests that wait for a ticket to change, whichever replica changed it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from knowledge.base.errors import StoreError

POLL_S = 0.5


class LongPoll:
    """One query serves all waiting requests, so none of them holds a thread or a database connection."""

    def __init__(self, versions: Callable[[Sequence[str]], Mapping[str, int]]) -> None:
        self._versions = versions
        self._waiting: dict[asyncio.Future[None], tuple[str, int]] = {}
        self._task: asyncio.Task[None] | None = None
        self._notified = asyncio.Event()
        self.is_closing = False

    def __len__(self) -> int:
        return len(self._waiting)

    def change_of(self, ticket_id: str, version: int) -> asyncio.Future[None]:
        """Return a future that is done once the ticket has another version. Cancel it to stop waiting."""
        change = asyncio.get_running_loop().create_future()
        self._waiting[change] = ticket_id, version
        change.add_done_callback(self._waiting.pop)
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._poll())
        return change

    def notify(self) -> None:
        """Check the tickets now instead of at the next interval. Any thread may call this."""
        if self._task and not self._task.done():
            self._task.get_loop().call_soon_threadsafe(self._notified.set)

    async def _poll(self) -> None:
        self._notified = asyncio.Event()  # An event belongs to one event loop.
        while self._waiting:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._notified.wait(), POLL_S)
            self._notified.clear()
            waiting = dict(self._waiting)
            with suppress(StoreError):  # The requests keep waiting, and each client's next request reports the error.
                versions = await asyncio.to_thread(self._versions, [ticket for ticket, _ in waiting.values()])
                for change, (ticket, version) in waiting.items():
                    if not change.done() and (self.is_closing or versions.get(ticket) != version):
                        change.set_result(None)
