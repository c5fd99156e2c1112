"""Deliver stored tickets by webhook or mail, again and again until they are taken."""

import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import sqlalchemy as sql

from bot.handoff.receivers import DeliveryError, Receiver, RefusedError
from bot.handoff.tickets import Tickets
from bot.store.jobs import JobQueue, Poller
from bot.store.tables import deliveries
from knowledge.base.database import now
from knowledge.base.errors import NotFoundError

MAX_DELIVERY_S = 15
LEASE_S = 60

log = logging.getLogger("supportbot")


class Outbox:
    def __init__(self, tickets: Tickets, receivers: Mapping[str, Receiver]) -> None:
        self._tickets, self._database, self._receivers = tickets, tickets.database, receivers
        self._queue, self._poller = JobQueue(tickets.database, deliveries, LEASE_S), Poller("outbox", self._deliver_due)

    def start(self) -> None:
        if self._receivers:
            self._poller.start()

    def resume(self) -> None:
        """Start if an earlier process left something undelivered."""
        undelivered = sql.select(deliveries.c.id).where(deliveries.c.due.is_not(None)).limit(1)
        if self._receivers and self._database.rows(undelivered):
            self.start()

    def stop(self) -> None:
        self._poller.stop(MAX_DELIVERY_S + 1)

    def _deliver_due(self) -> None:
        for receiver in self._receivers:
            due = sql.select(deliveries).where(deliveries.c.due <= now(), deliveries.c.receiver == receiver)
            for row in self._database.rows(due.order_by(deliveries.c.due).limit(100)):
                if self._queue.claim(row) and not self._deliver(row):
                    break  # A receiver that is down would time out on each of its other deliveries too.

    def _deliver(self, row: Any) -> bool:
        try:
            _with_timeout(partial(self._receivers[row.receiver], row.id, row.event, self._tickets.get(row.ticket)))
        except NotFoundError:  # It was erased meanwhile.
            pass
        except RefusedError as error:
            log.warning("A reply on ticket %s is not mailed: %s.", row.ticket, error)
            with self._database.write(), suppress(NotFoundError):
                self._queue.update(row, due=None, error=str(error), is_refused=True)
                self._tickets.back_to_staff(self._tickets.get(row.ticket))
            return True
        except DeliveryError as error:
            pause = self._queue.postpone(row, error=str(error))
            log.warning("Ticket %s is not delivered: %s. The next try is in %d s.", row.ticket, error, pause)
            return False
        self._queue.update(row, due=None, error=None)
        return True


def _with_timeout(deliver: Callable[[], None]) -> None:
    """Deliver within MAX_DELIVERY_S. A socket's timeout restarts with each byte, so it can't end a slow reply."""
    outcome = Future[None]()

    def run() -> None:
        try:
            deliver()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="supportbot-delivery", daemon=True).start()
    try:
        outcome.result(MAX_DELIVERY_S)
    except TimeoutError:
        raise DeliveryError(f"the receiver took more than {MAX_DELIVERY_S} s") from None
