"""Deliver stored tickets by webhook or mail, again and again until they are taken."""

import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from datetime import timedelta
from functools import partial
from typing import Any

import sqlalchemy as sql

from bot.handoff.receivers import DeliveryError, Receiver
from bot.handoff.tickets import Tickets
from bot.store.tables import deliveries
from knowledge.base.database import now
from knowledge.base.errors import NotFoundError, StoreError

POLL_S = 2
LONGEST_DELIVERY_S = 15
LEASE_S = 60  # after which another process takes over a delivery whose sender died
LONGEST_PAUSE_S = 3600

log = logging.getLogger("supportbot")


class Outbox:
    def __init__(self, tickets: Tickets, receivers: Mapping[str, Receiver]) -> None:
        self._tickets, self._database, self._receivers = tickets, tickets.database, receivers
        self._thread: threading.Thread | None = None
        self._guard, self._stopping = threading.Lock(), threading.Event()

    def start(self) -> None:
        """Unless it is running. A thread doesn't survive a fork, so each turn calls this."""
        with self._guard:
            if self._receivers and not (self._thread and self._thread.is_alive()):
                self._stopping.clear()
                self._thread = threading.Thread(target=self._run, name="supportbot-outbox", daemon=True)
                self._thread.start()

    def resume(self) -> None:
        """Start if an earlier process left something undelivered."""
        if self._receivers and self._database.rows(
            sql.select(deliveries.c.id).where(deliveries.c.due.is_not(None)).limit(1)
        ):
            self.start()

    def stop(self) -> None:
        """After one more round, so that a short-lived process delivers its own tickets."""
        self._stopping.set()
        if self._thread:
            self._thread.join(LONGEST_DELIVERY_S + 1)  # what is left waits in the database

    def _run(self) -> None:
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(POLL_S)
            try:
                for receiver in self._receivers:
                    self._deliver_due(receiver)
            except StoreError as error:
                log.warning("Tickets are waiting. %s", error)

    def _deliver_due(self, receiver: str) -> None:
        """Until one fails: a receiver that is down would make each of them wait."""
        due = sql.select(deliveries).where(deliveries.c.due <= now(), deliveries.c.receiver == receiver)
        for row in self._database.rows(due.order_by(deliveries.c.due).limit(100)):
            if not self._deliver(row):
                break

    def _deliver(self, row: Any) -> bool:
        update = deliveries.update().where(deliveries.c.id == row.id)
        claim = update.where(deliveries.c.attempts == row.attempts)
        if not self._database.change(claim.values(attempts=row.attempts + 1, due=now() + timedelta(seconds=LEASE_S))):
            return True
        try:
            _in_time(partial(self._receivers[row.receiver], row.id, row.event, self._tickets.get(row.ticket)))
        except NotFoundError:  # it was erased meanwhile
            pass
        except DeliveryError as error:
            pause = min(2 ** (row.attempts + 1), LONGEST_PAUSE_S)
            log.warning("Ticket %s is not delivered: %s. The next try is in %d s.", row.ticket, error, pause)
            self._database.change(update.values(due=now() + timedelta(seconds=pause), error=str(error)))
            return False
        self._database.change(update.values(due=None, error=None))
        return True


def _in_time(deliver: Callable[[], None]) -> None:
    """A socket's time-out starts anew with each byte, so it doesn't end a reply that trickles."""
    outcome = Future[None]()

    def run() -> None:
        try:
            deliver()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="supportbot-delivery", daemon=True).start()
    try:
        outcome.result(LONGEST_DELIVERY_S)
    except TimeoutError:
        raise DeliveryError(f"the receiver took more than {LONGEST_DELIVERY_S} s") from None
