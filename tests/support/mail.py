"""A real SMTP server on loopback."""

import email
import email.policy
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from tests.support import free_port


class Mailbox(list):
    """The mail that has arrived, each with its recipients. An address in `unknown` is refused."""

    def __init__(self):
        self.unknown = set()

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address in self.unknown:
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        self.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"


@contextmanager
def mail_server(scheme="smtp", **options):
    server = Controller(mailbox := Mailbox(), "127.0.0.1", free_port(), ready_timeout=60, **options)
    server.start()
    try:
        url = f"{scheme}://{'bot:p%40ss@' * bool(options)}127.0.0.1:{server.port}"
        yield mailbox, {"smtp_url": url, "ticket_from": "bot@example.com", "ticket_to": "help@example.com"}
    finally:
        server.stop()
