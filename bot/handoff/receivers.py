"""The places where a ticket can be sent. Each raises DeliveryError unless it was taken."""

import base64
import hashlib
import hmac
import json
import time
from collections.abc import Callable
from functools import partial
from urllib.parse import unquote

from bot.handoff.tickets import Ticket
from bot.settings import Settings
from bot.understanding.values import EMAIL

TIMEOUT_S = 10

Receiver = Callable[[str, str, Ticket], None]  # takes the delivery's id, the event and the ticket


class DeliveryError(Exception):
    """Its message is stored and logged, so it holds no address or secret."""


def receivers_of(settings: Settings) -> dict[str, Receiver]:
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
