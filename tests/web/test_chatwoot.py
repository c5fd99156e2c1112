import threading

import pytest

from bot.desk import Desk
from bot.store.tables import chatwoot_events
from bot.support_bot import services_of
from bot.web.chatwoot.api import parts_for
from ingest import ingest_folder
from knowledge.base.errors import StoreError
from tests.support import command, eventually, write
from tests.support.chatwoot import SECRET, TOKEN, Chatwoot
from tests.support.web import serving

FEE = "What is the lost bike fee?"


@pytest.fixture
def connect(serve, monkeypatch):
    monkeypatch.setattr("bot.web.chatwoot.agent.QUIET_S", 0)
    with serving((chatwoot := Chatwoot()).app) as server:

        def start(**settings):
            chatwoot.bot = serve(
                chatwoot_url=str(server.base_url), chatwoot_token=TOKEN, chatwoot_secret=SECRET, **settings
            )
            return chatwoot

        yield start


def settle(chatwoot):
    undone = chatwoot_events.select().where(chatwoot_events.c.due.is_not(None))
    eventually(lambda: not services_of(chatwoot.bot.bot).database.rows(undone))


def replies_to(chatwoot, *events):
    before = len(sent := chatwoot.messages[events[0]["conversation"]["id"]])
    assert [chatwoot.deliver(event) for event in events] == [200] * len(events)
    settle(chatwoot)
    return [message["content"] for message in sent[before:]]


def test_only_a_signed_message_of_a_customer_in_the_bots_conversation_is_answered_and_once(connect):
    chatwoot = connect()
    event = chatwoot.message(1, FEE)
    assert (chatwoot.deliver(event, secret=TOKEN), chatwoot.deliver(event, age=600)) == (401, 401)
    others = [chatwoot.message(1, FEE, private=True), chatwoot.message(1, FEE, status="open")]
    assert not replies_to(chatwoot, *others, event | {"event": "message_updated"}, chatwoot.message(1, FEE, "template"))
    chatwoot.outages = 1
    (reply,) = replies_to(chatwoot, event, event)
    assert "$400" in reply
    assert not replies_to(chatwoot, event)
    assert "only read text" in replies_to(chatwoot, chatwoot.message(1, None))[0]


@pytest.mark.parametrize(("channel", "is_known"), [("Channel::Line", True), ("Channel::WebWidget", False)])
def test_a_contact_is_remembered_unless_anyone_could_pass_for_them(connect, channel, is_known):
    chatwoot = connect()
    replies_to(chatwoot, chatwoot.message(1, "I live in Ghent", channel=channel))
    for number, contact, expected in [(2, 7, is_known), (3, 8, False)]:
        (reply,) = replies_to(chatwoot, chatwoot.message(number, "where do I live?", contact=contact, channel=channel))
        assert ("Ghent" in reply) == expected


def test_a_handoff_opens_the_conversation_with_a_note_and_the_bot_speaks_again_when_it_is_handed_back(connect):
    chatwoot = connect()
    for event in [chatwoot.message(1, text) for text in ("I'm Ken. Do you sell kayaks?", "agent please", "hello?")]:
        replies_to(chatwoot, event)
    _, told, note = chatwoot.messages[1]
    assert (told["private"], note["private"], chatwoot.statuses[1]) == (False, True, "open")
    assert "kayaks" in note["content"] and "name: Ken" in note["content"]
    assert not Desk(chatwoot.bot.bot).tickets()
    chatwoot.statuses[1] = "pending"
    assert "$400" in replies_to(chatwoot, chatwoot.message(1, FEE))[0]


def test_a_slow_answer_is_dropped_once_a_person_has_written(connect, llm):
    chatwoot, taken_over = connect(**llm.settings), threading.Event()
    llm.script["answer"] = lambda _: (taken_over.wait(60), "NO_ANSWER")[1]
    chatwoot.deliver(chatwoot.message(1, FEE))
    eventually(llm.calls)
    chatwoot.deliver(chatwoot.message(1, "Dana here", "outgoing", sender="user"))
    taken_over.set()
    settle(chatwoot)
    assert (chatwoot.messages[1], chatwoot.statuses[1]) == ([], "open")


def test_a_reply_is_no_template_and_fits_its_channel(connect, docs, home):
    write(docs, {"k.txt": "Kayaks cost {{ contact.email }} dollars."})
    ingest_folder(docs, home)
    (reply,) = replies_to(chatwoot := connect(), chatwoot.message(1, "What do kayaks cost?"))
    assert "contact.email" in reply and "{{" not in reply
    parts = list(parts_for("Channel::Instagram", text := "A step to take. " * 200))
    assert max(map(len, parts)) <= 1000 and " ".join(parts) == text.strip()


def test_a_photo_is_fetched_from_chatwoot_alone_and_reaches_the_model(connect, llm):
    chatwoot = connect(**llm.settings)
    llm.script["picture"] = "A bent wheel."

    def with_file(name):
        url = f"https://elsewhere.invalid/rails/active_storage/blobs/{name}"
        return chatwoot.message(1, None) | {"attachments": [{"data_url": url}]}

    assert "can't read" not in replies_to(chatwoot, with_file("wheel.jpg"))[0]
    assert "A bent wheel" in llm.prompt("understand")
    assert "can't read" in replies_to(chatwoot, with_file("voice.ogg"))[0]


def test_an_email_is_read_by_its_first_subject_and_its_new_text_and_an_auto_reply_is_not(connect):
    chatwoot = connect()

    def mail(body, **email):
        return chatwoot.message(1, body, channel="Channel::Email") | {"content_attributes": {"email": email}}

    assert "$400" in replies_to(chatwoot, mail("Sent from my iPhone", subject=FEE))[0]
    new = {"quoted": "How do I reset my password?"}
    (reply,) = replies_to(chatwoot, mail(f"{new['quoted']}\n\n> {FEE}", subject=f"Re: {FEE}", text_content=new))
    assert ("Can't Sign In" in reply, "$400" in reply) == (True, False)
    assert not replies_to(chatwoot, mail("I am out of the office.", auto_reply=True))


def test_a_burst_of_messages_gets_one_reply(connect, monkeypatch):
    monkeypatch.setattr("bot.web.chatwoot.agent.QUIET_S", 3)
    chatwoot = connect()
    pieces = ("hi", "quick question", "about a lost bike", "what is the fee")
    (reply,) = replies_to(chatwoot, *(chatwoot.message(1, piece) for piece in pieces))
    assert "$400" in reply


def test_a_conversation_that_staff_answer_and_resolve_stays_resolved(connect, monkeypatch):
    monkeypatch.setattr("bot.web.chatwoot.agent.QUIET_S", 3)
    chatwoot = connect()
    reply = chatwoot.message(1, "Done!", "outgoing", sender="user")
    chatwoot.statuses[1] = "resolved"
    resolved = reply["conversation"] | {
        "event": "conversation_resolved",
        "messages": [{"id": reply["id"], "account_id": 1}],
    }
    replies_to(chatwoot, reply, resolved)
    assert chatwoot.statuses[1] == "resolved"


def test_a_reply_from_facebooks_own_app_is_a_persons(connect):
    chatwoot = connect()
    echo = chatwoot.message(1, "Dana here", "outgoing") | {
        "sender": None,
        "content_attributes": {"external_echo": True},
    }
    replies_to(chatwoot, echo)
    assert chatwoot.statuses[1] == "open"


def test_an_event_that_cant_be_stored_gets_a_status_that_chatwoot_retries(connect, monkeypatch):
    chatwoot = connect()

    def fail(*_):
        raise StoreError("The database is down.")

    monkeypatch.setattr(services_of(chatwoot.bot.bot).database, "add_new", fail)
    assert chatwoot.deliver(chatwoot.message(1, FEE)) == 500


def test_forgetting_a_contact_covers_their_unverified_browsers_and_no_other_contact(connect):
    chatwoot = connect()
    for number, contact in [(1, 7), (2, 7), (3, 77)]:
        replies_to(chatwoot, chatwoot.message(number, "I live in Ghent", contact=contact, channel="Channel::WebWidget"))
    assert "turns: 2" in command("memory", "forget", "chatwoot:1:7").stdout
    assert [heading.user for heading in Desk(chatwoot.bot.bot).conversations()] == ["chatwoot:1:77:3"]
