"""Who is told of a ticket, and how: a webhook, the team's mailbox, and a customer who has left."""

import base64
import hashlib
import hmac
import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import unquote

import sqlalchemy as sql

from bot.handoff.tickets import CUSTOMER, MAILBOX, WEBHOOK, Ticket
from bot.language.catalogue import catalogue_for
from bot.language.contacts import EMAIL
from bot.settings import Settings
from bot.store.tables import turns
from knowledge.base.database import Database

TIMEOUT_S = 10

Receiver = Callable[[str, str, Ticket], None]  # takes the delivery's id, the event and the ticket


class DeliveryError(Exception):
    """Its message is stored and logged, so it holds no address or secret."""


class RefusedError(DeliveryError):
    """The customer's address is no good, so another try would not help."""


def receivers_of(settings: Settings, database: Database) -> dict[str, Receiver]:
    """Return the receivers that are set up, by name. Each raises DeliveryError unless it has accepted the ticket."""
    receivers: dict[str, Receiver] = {WEBHOOK: partial(_post, settings)} if settings.webhook_url else {}
    if settings.smtp_url:
        receivers |= {MAILBOX: partial(_mail_staff, settings), CUSTOMER: partial(_mail_customer, settings, database)}
    return receivers


def _post(settings: Settings, delivery_id: str, event: str, ticket: Ticket) -> None:
    """Post the ticket to the webhook, signed as the Standard Webhooks specification says."""
    import httpx

    assert settings.webhook_secret
    body = json.dumps({"id": delivery_id, "type": event, "ticket": ticket.as_dict()}, ensure_ascii=False).encode()
    stamp, key = str(int(time.time())), settings.webhook_secret.get_secret_value().encode()
    if key.startswith(b"whsec_"):  # the specification's form, which its libraries decode
        with suppress(ValueError):
            key = base64.b64decode(key.removeprefix(b"whsec_") + b"==")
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


def _mail_staff(settings: Settings, delivery_id: str, event: str, ticket: Ticket) -> None:
    news = "" if event == "ticket.opened" else " is closed" if ticket.closed else " is open, and has news"
    headers = {"To": ", ".join(settings.ticket_to), "Subject": f"Ticket {ticket.id}{news}"}
    if ticket.contact and EMAIL.fullmatch(ticket.contact):
        headers["Reply-To"] = ticket.contact
    _mail(settings, delivery_id, headers, _in_words(ticket))


def _mail_customer(settings: Settings, database: Database, turn_id: str, _event: str, ticket: Ticket) -> None:
    """Mail an unread staff reply. The mail holds nothing else, since anyone can give any address."""
    unseen = sql.select(turns).where(turns.c.id == turn_id, turns.c.number > (ticket.seen or 0))
    for turn in database.rows(unseen):
        if not EMAIL.fullmatch(ticket.contact or ""):
            raise RefusedError("the ticket has no email address any more")
        say = partial(catalogue_for(turn.locale).say, author=turn.author, id=ticket.id)
        headers = {"To": ticket.contact or "", "Subject": say("mail_subject"), "Reply-To": settings.ticket_to[0]}
        _mail(settings, turn_id, headers, f"{turn.reply}\n\n{say('mail_ending')}")


def _mail(settings: Settings, delivery_id: str, headers: dict[str, str], text: str) -> None:
    import smtplib
    import ssl
    from email.message import EmailMessage
    from email.utils import formatdate

    assert settings.smtp_url and settings.ticket_from
    message = EmailMessage()
    defaults = {"From": settings.ticket_from, "Date": formatdate(usegmt=True), "Auto-Submitted": "auto-generated"}
    defaults["Message-ID"] = f"<{delivery_id}@{settings.ticket_from.rpartition('@')[2]}>"
    for name, value in (defaults | headers).items():
        message[name] = value
    message.set_content(text, cte="quoted-printable")
    url = settings.smtp_url.get_secret_value()
    try:
        context = ssl.create_default_context(cafile=settings.smtp_ca)
        connect = partial(smtplib.SMTP_SSL, context=context) if url.scheme == "smtps" else smtplib.SMTP
        with connect(url.host or "", url.port or 0, timeout=TIMEOUT_S) as server:
            server.ehlo()
            if url.scheme == "smtp" and (url.username or server.has_extn("starttls")):
                server.starttls(context=context)  # a password never travels in the clear
            if url.username:
                server.login(unquote(url.username), unquote(url.password or ""))
            server.send_message(message)
    except ssl.SSLError as error:
        raise DeliveryError(
            "the mail server's certificate is not trusted. Name its authority's PEM file in SUPPORTBOT_SMTP_CA"
            if isinstance(error, ssl.SSLCertVerificationError) or error.library == "X509"
            else "TLS with the mail server failed. Check the port and the scheme in SUPPORTBOT_SMTP_URL"
        ) from error
    except OSError as error:
        refused = error.recipients.values() if isinstance(error, smtplib.SMTPRecipientsRefused) else ()
        if refused and all(code >= 500 for code, _ in refused) and headers["To"] not in ", ".join(settings.ticket_to):
            raise RefusedError("the mail server refuses the customer's address") from error
        reason = f"{type(error).__name__} {getattr(error, 'smtp_code', '')}".strip()
        raise DeliveryError(f"the mail server did not take it ({reason})") from error


def _in_words(ticket: Ticket) -> str:
    speakers = {"user": "Customer", "assistant": "Bot"}
    lines = [f"Customer: {ticket.as_dict()['user'] or 'anonymous'}", f"Contact: {ticket.contact or 'none given'}", ""]
    lines += ["Problem: " + " ".join(ticket.problem.split())] if ticket.problem else []
    lines += [f"{fact['concept']}: {fact['value']}" for fact in ticket.facts]
    # Messages are indented, so that a customer's line can't pass for the bot's.
    for message in ticket.transcript:
        lines.append(
            f"\n{message.get('author') or speakers[message['role']]}:\n  "
            + "\n  ".join(message["content"].splitlines())
        )
    return "\n".join(lines)
