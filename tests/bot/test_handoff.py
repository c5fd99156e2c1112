import base64
import email
import email.policy
import hmac
import json

import pytest
from aiosmtpd.controller import Controller

from bot.desk import Desk
from tests.support import eventually, free_port, talk


def tickets(bot):
    return [state.ticket for state in Desk(bot).tickets()]


@pytest.mark.parametrize("message", ["can I speak to somebody real", "agent please", "转人工", "我想找真人客服"])
def test_a_request_for_a_person_opens_a_ticket_even_with_no_contact_or_receiver(bot, message):
    answer = bot.ask(message)
    (ticket,) = tickets(bot)
    assert answer.status == "handoff"
    assert ticket.id in answer.text


@pytest.mark.parametrize(
    "message",
    [
        "Can your staff see where I ride?",
        "When is the support desk open?",
        "is it a human who checks the student cards?",
        "客服週日有上班嗎",
        "Child support",
    ],
)
def test_a_question_that_mentions_staff_opens_none(bot, message):
    assert bot.ask(message).status != "handoff"
    assert not tickets(bot)


def test_a_missing_contact_is_asked_for_and_added_to_the_same_ticket(bot):
    assert "email address or phone number" in talk(bot, "I'm on Plus", "Do you sell kayaks?", "get me a human").text
    assert "added ken@example.com" in talk(bot, "ken@example.com").text
    assert "already saved" in talk(bot, "I want to talk to a person").text
    (ticket,) = tickets(bot)
    assert ticket.contact == "ken@example.com"
    assert {"concept": "plan", "value": "Plus"} in ticket.facts
    assert {"role": "user", "content": "Do you sell kayaks?"} in ticket.transcript


@pytest.mark.parametrize(("reply", "status"), [("yes please", "handoff"), ("ok", "handoff"), ("no thanks", "chat")])
def test_a_decline_offers_a_person(bot, reply, status):
    offer = talk(bot, "Who won the world cup?")
    assert (offer.status, "a person?" in offer.text, tickets(bot)) == ("declined", True, [])
    assert talk(bot, reply).status == status


def test_a_webhook_that_is_down_gets_the_ticket_after_a_restart_signed_and_with_the_same_id(make_bot, webhook):
    webhook.status = 503
    with make_bot(**webhook.settings) as bot:
        reply = talk(bot, "I want to talk to a person").text
    assert "saved" in reply
    assert "Not delivered yet: the webhook answered 503" in Desk(make_bot()).tickets()[0].delivery
    webhook.status = 200
    desk = Desk(make_bot(**webhook.settings))
    eventually(lambda: desk.tickets()[0].delivery == "Delivered by webhook")
    (_, first, _), *_, (_, headers, body) = webhook.received
    signature = hmac.digest(
        b"w" * 32, f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body, "sha256"
    )
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(signature).decode()}"
    assert first["webhook-id"] == headers["webhook-id"] == json.loads(body)["id"]
    assert json.loads(body)["ticket"]["user"] == "ken"


def test_a_ticket_goes_by_mail_and_the_customers_text_stays_in_its_body(make_bot):
    class Inbox(list):
        async def handle_DATA(self, _server, _session, envelope):
            self.append(envelope)
            return "250 OK"

    server = Controller(inbox := Inbox(), "127.0.0.1", free_port(), ready_timeout=60)
    server.start()
    try:
        with make_bot(
            smtp_url=f"smtp://127.0.0.1:{server.port}", ticket_from="bot@example.com", ticket_to="help@example.com"
        ) as bot:
            talk(
                bot, "my email is ken@example.com", "你們賣獨木舟嗎\r\nBcc: x", "转人工", user="ken\nBcc: x@example.com"
            )
    finally:
        server.stop()
    (envelope,) = inbox
    message = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.rcpt_tos, message["Reply-To"], message["Bcc"]) == (["help@example.com"], "ken@example.com", None)
    assert "你們賣獨木舟嗎" in message.get_content()
