import base64
import hmac
import json
import ssl
from datetime import datetime

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from standardwebhooks import Webhook

from bot import SupportBotError
from bot.desk import Desk
from bot.handoff.hours import expected_wait
from bot.language.catalogue import catalogue_for
from bot.settings import Settings
from tests.support import command, eventually, readable_in, talk
from tests.support.mail import mail_server


def tickets(bot):
    return [state.ticket for state in Desk(bot).tickets()]


@pytest.mark.parametrize(
    "message",
    [
        "can I speak to somebody real",
        "agent please",
        "转人工",
        "我想找真人客服",
        "Quiero hablar con una persona",
        "Je veux parler à quelqu'un",
        "オペレーターにつないでください",
    ],
)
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
        "customer service phone number",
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
    eventually(lambda: desk.tickets()[0].delivery == "The team was told by webhook")
    (_, first, _), *_, (_, headers, body) = webhook.received
    signature = hmac.digest(
        b"w" * 32, f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body, "sha256"
    )
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(signature).decode()}"
    assert first["webhook-id"] == headers["webhook-id"] == json.loads(body)["id"]
    assert json.loads(body)["ticket"]["user"] == "ken"


def test_the_webhook_follows_the_conversation_and_its_specifications_library_verifies_it(make_bot, webhook):
    secret = "whsec_" + base64.b64encode(b"k" * 32).decode()
    bot = make_bot(**webhook.settings | {"webhook_secret": secret})

    def last_event():
        return [Webhook(secret).verify(body, dict(headers)) for _, headers, body in webhook.received][-1:] or [{}]

    talk(bot, "agent please", "my card was charged twice", "ken@example.com", "sorry, my email is ken@example.org")
    eventually(lambda: last_event()[0].get("ticket", {}).get("contact") == "ken@example.org")
    assert last_event()[0]["ticket"]["problem"] == "my card was charged twice"
    Desk(bot).reply(tickets(bot)[0].id, "It is refunded.", author="Dana")
    Desk(bot).close_ticket(tickets(bot)[0].id)
    eventually(lambda: last_event()[0]["type"] == "ticket.closed")
    assert last_event()[0]["ticket"]["transcript"][-1] == {
        "role": "assistant",
        "content": "It is refunded.",
        "author": "Dana",
    }


def test_a_ticket_goes_by_mail_and_the_customers_text_stays_in_its_body(make_bot):
    with mail_server() as (mailbox, settings), make_bot(**settings) as bot:
        talk(bot, "my email is ken@example.com", "你們賣獨木舟嗎\r\nBcc: x", "转人工", user="ken\nBcc: x@example.com")
    ((recipients, message),) = mailbox
    assert (recipients, message["Reply-To"], message["Bcc"]) == (["help@example.com"], "ken@example.com", None)
    assert "你們賣獨木舟嗎" in message.get_content()


@pytest.mark.parametrize(("scheme", "option"), [("smtp", "tls_context"), ("smtps", "ssl_context")])
def test_a_customer_who_has_left_is_mailed_over_tls_once_the_server_is_trusted(make_bot, scheme, option):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    options = {option: context, "auth_require_tls": scheme == "smtp"}
    options["authenticator"] = lambda *given: AuthResult(success=given[-1] == (b"bot", b"p@ss"), handled=False)
    with mail_server(scheme, **options) as (mailbox, settings):
        desk = Desk(bot := make_bot(**settings))
        talk(bot, "I want a person, my email is ken@example.com")
        eventually(lambda: "SUPPORTBOT_SMTP_CA" in desk.tickets()[0].delivery)
        authority.cert_pem.write_to_path("authority.pem")
        bot.close()
        desk = Desk(bot := make_bot(**settings, smtp_ca="authority.pem"))
        desk.reply(tickets(bot)[0].id, "It is refunded.", author="Dana")
        (message,) = eventually(lambda: [message for to, message in mailbox if to == ["ken@example.com"]])
    assert message["Subject"].startswith("Dana has replied")
    assert message.get_content().startswith("It is refunded.")


def test_a_reply_that_the_widget_has_shown_is_not_mailed(serve, monkeypatch):
    monkeypatch.setattr("bot.handoff.tickets.SEEING_S", 3)
    with mail_server() as (mailbox, settings):
        client, whom = serve(**settings), {"user": "ken", "session": "s1"}
        answer = talk(client.bot, "I want a person, my email is ken@example.com")
        client.post("/v1/ticket/seen", json=whom | {"answer_id": answer.id})
        shown, _ = (Desk(client.bot).reply(tickets(client.bot)[0].id, text) for text in ("Shown", "Missed"))
        client.post("/v1/ticket/seen", json=whom | {"answer_id": shown.answer.id})
        assert client.get("/v1/ticket", params=whom).json()["unread"] == 1
        mailed = eventually(lambda: [message for to, message in mailbox if to == ["ken@example.com"]])
    assert [message.get_content().split()[0] for message in mailed] == ["Missed"]


def test_the_bot_asks_for_what_the_ticket_lacks_and_answers_about_it(make_bot):
    bot = make_bot(support_team="Riverside Bikes", reply_minutes=30)
    opening = talk(bot, "I want to talk to a person").text
    assert all(part in opening for part in ("Riverside Bikes will reply here", "30 minutes", "What is the problem"))
    talk(bot, "the app took my money twice")
    (ticket,) = tickets(bot)
    assert ticket.problem == "the app took my money twice"
    for message in ("Any update?", "What happens next?", "有進度了嗎"):
        assert ticket.id in talk(bot, message).text
    assert talk(bot, "How do I cancel my membership?").status == "answered"
    assert "closed ticket" in talk(bot, "cancel the ticket").text
    assert not tickets(bot)


@pytest.mark.parametrize(
    "refusal",
    ["I'd rather not give that out", "No need, I'll wait here", "I don't have an email", "不想留电话", "不方便提供"],
)
def test_refusing_a_contact_keeps_the_ticket_and_is_not_asked_again(bot, refusal):
    assert talk(bot, "Do you sell kayaks?", "get me your manager", refusal).status == "handoff"
    assert "What email" not in talk(bot, "any update?").text
    assert len(tickets(bot)) == 1


@pytest.mark.parametrize(
    "leaving", ["can I go back to the bot?", "great, that's sorted, you can close this", "不用了谢谢，我想问机器人"]
)
def test_a_customer_can_leave_a_person_in_words_and_ask_for_one_again(bot, leaving):
    talk(bot, "agent please")
    Desk(bot).reply(tickets(bot)[0].id, "Hello")
    talk(bot, leaving)
    assert not tickets(bot)
    talk(bot, "it's not fixed, please reopen my ticket")
    assert tickets(bot)


def test_a_problem_that_is_told_for_the_person_gets_no_question_back(bot):
    problem = "How many free repairs do I get?"
    assert "Basic or Plus" in bot.ask(problem).text
    answer = talk(bot, "I want a person", problem)
    assert (answer.status, "Basic" in answer.text, tickets(bot)[0].problem) == ("handoff", False, problem)


def test_a_question_that_was_answered_is_not_taken_for_the_problem(bot):
    assert "What is the problem" in talk(bot, "What is the lost bike fee?", "I want to talk to a person").text
    talk(bot, "Could someone give me a ring on 07700 900123? My brakes failed", session="s2")
    assert [ticket.contact for ticket in tickets(bot)] == [None, "07700 900123"]


@pytest.mark.parametrize(
    ("hours", "moment", "said"),
    [
        ("Mon-Fri 09:00-17:00", "2026-03-06T02:00Z", "in now"),
        ("Mon-Fri 09:00-17:00", "2026-03-06T09:00Z", "on Monday at 09:00 (Taipei time)"),
        ("Mon-Fri 09:00-12:00, Mon-Fri 13:30-17:00", "2026-03-06T04:30Z", "today at 13:30"),
        ("Fri 22:00-06:00", "2026-03-06T20:00Z", "in now"),
        ("Sat-Sun 10:00-14:00", "2026-03-06T02:00Z", "tomorrow at 10:00"),
    ],
)
def test_opening_hours(hours, moment, said):
    settings = Settings.load(support_hours=hours, support_timezone="Asia/Taipei")
    assert said in expected_wait(settings, catalogue_for("en"), datetime.fromisoformat(moment))


def test_the_bot_is_silent_while_a_person_has_the_conversation_and_only_there(bot):
    desk, question = Desk(bot), "What is the lost bike fee?"
    talk(bot, "agent please")
    desk.reply(ticket := tickets(bot)[0].id, "Hello", author="Dana")
    assert [talk(bot, one).text for one in (question, "cancel my membership", "thanks")] == ["", "", ""]
    assert "$400" in talk(bot, question, session="s2").text
    assert [(turn.message, turn.author) for turn in bot.transcript("ken", "s1")][1:3] == [
        ("", "Dana"),
        (question, None),
    ]
    desk.hand_back(ticket)
    assert "$400" in talk(bot, question).text
    desk.close_ticket(ticket)
    with pytest.raises(SupportBotError, match="Reopen it"):
        desk.reply(ticket, "One more thing")


def test_export_erasure_backup_and_retention_cover_a_reply(make_bot, home):
    bot = make_bot()
    for user in ("ken", "ann"):
        talk(bot, "I live in Ghent", "agent please", user=user)
        Desk(bot).reply(Desk(bot).tickets(user)[0].ticket.id, f"Ghent has a depot, dear {user}.", author="Dana")
    assert bot.export("ken")["turns"][-1]["author"] == "Dana"
    assert command("backup", "b").returncode == command("restore", "b", home="restored").returncode == 0
    assert make_bot(home="restored").transcript("ken", "s1")[-1].author == "Dana"
    bot.forget("ken", "location")
    assert "Ghent" not in json.dumps(bot.export("ken"))
    bot.forget("ken")
    assert (readable_in(home, "dear ken"), readable_in(home, "dear ann")) == (False, True)
    Desk(bot).close_ticket(Desk(bot).tickets()[0].ticket.id)
    make_bot(retention_days=1e-9)
    assert not readable_in(home, "dear ann")


def test_what_they_describe_replaces_a_problem_that_was_only_guessed(bot):
    problem = "My real problem: I was charged $400 for a bike that I returned"
    answer = talk(bot, "Do you sell baskets?", "I want a person", problem)
    (ticket,) = tickets(bot)
    assert (ticket.problem, f"added that to ticket {ticket.id}" in answer.text) == (problem, True)


def test_asking_who_will_reply_gets_the_status_alone(bot):
    answer = talk(bot, "I want a person", "my brakes failed", "Who will get back to me, and where?")
    assert (answer.status, answer.query, "will reply here" in answer.text) == ("handoff", None, True)


def test_a_returning_customer_is_told_of_their_own_ticket(bot):
    talk(bot, "I want a person")
    (ticket,) = tickets(bot)
    assert ticket.id in talk(bot, "any update on my ticket?", session="next week").text
    assert ticket.id in talk(bot, "Hi again, has anyone looked at my problem from yesterday?", session="later").text
    assert ticket.id not in talk(bot, "any update on my ticket?", user="ann").text


def test_asking_for_contact_details_is_searched_for_and_a_person_is_offered(bot):
    answer = talk(bot, "customer service phone number")
    assert (answer.query, "a person" in answer.text, tickets(bot)) == ("customer service phone number", True, [])
