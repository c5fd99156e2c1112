"""Deliver stored tickets by webhook or mail, again and again until they are taken."""

import base64
import hashlib
import hmac
import json
import logging
import threading
import time
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sql

from bot.handoff.tickets import Ticket, Tickets
from bot.language.masking import EMAIL
from bot.settings import Settings
from bot.store.tables import deliveries
from knowledge.base.database import now
from knowledge.base.errors import NotFoundError, StoreError

POLL_S = 2
LEASE_S = 60  # after which another process takes over a delivery whose sender died
LONGEST_PAUSE_S = 3600
TIMEOUT_S = 10

Receiver = Callable[[str, str, Ticket], None]  # takes the delivery's id, the event and the ticket

log = logging.getLogger("supportbot")


class DeliveryError(Exception):
    """Its message is stored and logged, so it holds no address or secret."""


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
            self._thread.join()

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
            self._receivers[row.receiver](row.id, row.event, self._tickets.get(row.ticket))
        except NotFoundError:  # it was erased meanwhile
            pass
        except DeliveryError as error:
            pause = min(2 ** (row.attempts + 1), LONGEST_PAUSE_S)
            log.warning("Ticket %s is not delivered: %s. The next try is in %d s.", row.ticket, error, pause)
            self._database.change(update.values(due=now() + timedelta(seconds=pause), error=str(error)))
            return False
        self._database.change(update.values(due=None, error=None))
        return True


def receivers_of(settings: Settings) -> dict[str, Receiver]:
    """Each raises DeliveryError unless the ticket was taken."""
    wanted = [("webhook", settings.webhook_url, _post), ("email", settings.smtp_url, _mail)]
    return {name: partial(send, settings) for name, address, send in wanted if address}


def _post(settings: Settings, delivery_id: str, event: str, ticket: Ticket) -> None:
    """Signed as the Standard Webhooks specification says."""
    import httpx

    assert settings.webhook_secret
    body = json.dumps({"id": delivery_id, "type": event, "ticket": ticket.as_dict()}, ensure_ascii=False).encode()
    stamp, key = str(int(time.time())), settings.webhook_secret.get_secret_value().encode()
    signature = hmac.digest(key, f"{delivery_id}.{stamp}.".encode() + body, hashlib.sha256)
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery_id,
        "webhook-timestamp": stamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        with httpx.stream("POST", str(settings.webhook_url), content=body, headers=headers, timeout=TIMEOUT_S) as reply:
            if not reply.is_success:
                raise DeliveryError(f"the webhook answered {reply.status_code}")
    except httpx.HTTPError as error:
        raise DeliveryError(f"the webhook can't be reached ({type(error).__name__})") from error


def _mail(settings: Settings, delivery_id: str, event: str, ticket: Ticket) -> None:
    import smtplib
    import ssl
    from email.message import EmailMessage
    from email.utils import formatdate

    assert settings.smtp_url and settings.ticket_from
    message = EmailMessage()
    message["Subject"] = f"Ticket {ticket.id}" + (" has a new contact" if event == "ticket.updated" else "")
    message["From"], message["To"] = settings.ticket_from, ", ".join(settings.ticket_to)
    message["Message-ID"] = f"<{delivery_id}@{settings.ticket_from.rpartition('@')[2]}>"
    message["Date"] = formatdate(usegmt=True)
    if ticket.contact and EMAIL.fullmatch(ticket.contact):
        message["Reply-To"] = ticket.contact
    message.set_content(_in_words(ticket), cte="quoted-printable")
    url, context = settings.smtp_url.get_secret_value(), ssl.create_default_context()
    connect = partial(smtplib.SMTP_SSL, context=context) if url.scheme == "smtps" else smtplib.SMTP
    try:
        with connect(url.host or "", url.port or 0, timeout=TIMEOUT_S) as server:
            server.ehlo()
            if url.scheme == "smtp" and (url.username or server.has_extn("starttls")):
                server.starttls(context=context)  # a password never travels in the clear
            if url.username:
                server.login(unquote(url.username), unquote(url.password or ""))
            server.send_message(message)
    except OSError as error:
        reason = f"{type(error).__name__} {getattr(error, 'smtp_code', '')}".strip()
        raise DeliveryError(f"the mail server did not take it ({reason})") from error


def _in_words(ticket: Ticket) -> str:
    speakers = {"user": "Customer", "assistant": "Bot"}
    lines = [f"Customer: {ticket.as_dict()['user'] or 'anonymous'}", f"Contact: {ticket.contact or 'none given'}", ""]
    lines += [f"{fact['concept']}: {fact['value']}" for fact in ticket.facts]
    # Indented, so that a customer's line can't pass for the bot's.
    lines += [f"\n{speakers[one['role']]}:\n  " + "\n  ".join(one["content"].splitlines()) for one in ticket.transcript]
    return "\n".join(lines)
