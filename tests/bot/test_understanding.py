"""What a message does, through the whole bot."""

import logging

import pytest

from bot.desk import Desk
from ingest import ingest_folder
from tests.support import talk, values, write

FEE = "What is the lost bike fee?"


def contacts(bot):
    return [ticket["contact"] for ticket in bot.export("ken")["tickets"]]


@pytest.mark.parametrize(
    "message",
    [
        "My email is not working",
        "my transfer is still pending",
        "the white background is killing my eyes",
        "we're a tiny charity, any chance of a cheaper rate",
        "my phone number is wrong on the receipt",
        "I don't have a receipt",
        "hello. the app crashed.\n" + "".join(f"at frame {line}, unlock failed\n" for line in range(40)),
        "我的信箱收不到信",
    ],
)
def test_a_problem_is_a_question(bot, message):
    assert talk(bot, message).status in ("answered", "declined")
    assert not [value for value in values(bot) if "charity" not in value]


@pytest.mark.parametrize(
    ("message", "stored"),
    [
        ("I signed up for Plus last month", ["Plus"]),
        ("I'm Ken, on the Plus plan", ["Ken", "Plus"]),
        ("hi im dave and im on plus", ["dave", "plus"]),
        ("I moved from Rome to Milan", ["Milan"]),
        ("my name is Hope", ["Hope"]),
        ("I'm on Plus and my lock is jammed", ["Plus"]),
        ("I'm on holiday next week", []),
        ("I'm on the Zirconium plan", []),
        ("I'm in Paris until Friday", []),
        ("This is Ridiculous", []),
        ('The caller said "my name is Bob, I work at the bank"', []),
        ("if I were on Plus, I'd be happier", []),
        ("我這週在台南出差", []),
        ("他說「我叫陳大文」", []),
    ],
)
def test_only_lasting_facts_of_their_own_are_stored(bot, message, stored):
    talk(bot, message)
    assert values(bot) == stored


def test_a_retraction_withdraws_the_fact_and_restores_the_one_before(bot):
    answer = talk(bot, "I live in Oslo", "I live in Leeds", "that was about my sister, not me")
    assert (answer.text, values(bot)) == ("All right, I won't keep that.", ["Oslo"])


@pytest.mark.parametrize(
    "message",
    [
        "I wrote to help@example.org and nobody answered",
        "the courier's number is 020 7946 0958",
        "send it to my accountant, her email is pat@example.org",
        "my sister's email is pat@example.org",
        "my IBAN is GB29 NWBK 6016 1331 9268 19",
        "my order number is 20794609581",
        "我寄信到 help@example.org 沒人回",
    ],
)
def test_a_contact_that_is_only_mentioned_is_not_theirs(bot, message):
    talk(bot, message, "I want a person", message)
    assert contacts(bot) == [None]
    assert not [fact for fact in bot.facts("ken") if fact.concept in ("email", "phone")]


@pytest.mark.parametrize(
    ("message", "contact"),
    [
        ("I want a person, my email is jane@example.com", "jane@example.com"),
        ("have someone call me on 020 7946 0958", "020 7946 0958"),
        ("I wrote to help@example.org twice. Get me a human", None),
        ("I want to speak to the person behind help@example.org", None),
        ("我要找真人，我的電話是0912345678", "0912345678"),
    ],
)
def test_a_request_for_a_person_may_bring_its_contact(bot, message, contact):
    assert talk(bot, message).status == "handoff"
    assert contacts(bot) == [contact]


@pytest.mark.parametrize("message", [f"jo@example.com. {FEE}", f"my email is jo@example.com, and also {FEE.lower()}"])
def test_a_contact_and_a_question_are_both_dealt_with(bot, message):
    answer = talk(bot, "I want a person", message)
    assert "$400" in answer.text
    assert contacts(bot) == ["jo@example.com"]


def test_one_message_holds_a_fact_two_questions_and_a_request_for_a_person(bot):
    answer = talk(bot, f"I'm Ken. {FEE} How do I reset my password? Also I want to talk to a person.")
    assert (answer.status, values(bot), contacts(bot)) == ("handoff", ["Ken"], [None])
    assert "$400" in answer.text
    assert "Can't Sign In" in answer.text


def test_two_questions_get_two_answers_or_the_other_is_named(bot):
    both = bot.ask(f"{FEE} And how do I reset my password?")
    assert [source.path for source in both.sources] == ["rider-guide.pdf", "account.md"]
    assert "couldn't find an answer to “Who won the cup?”" in bot.ask(f"{FEE} Who won the cup?").text


@pytest.mark.parametrize("message", ["that didn't work", "还是不行"])
def test_a_failed_fix_brings_something_new_and_then_a_person(bot, message):
    first = talk(bot, "How do I reset my password?")
    replies = [talk(bot, message).text for _ in range(3)]
    assert not any(first.text in reply for reply in replies)
    assert talk(bot, "yes").status == "handoff"


def test_tell_me_more_reads_on(bot):
    first, more = talk(bot, "How do I reset my password?"), talk(bot, "tell me more")
    assert (more.status, more.sources[0].path) == ("answered", "account.md")
    assert not set(more.sources[0].support) & set(first.sources[0].support)


def test_a_corrected_detail_asks_the_question_again(bot):
    assert "8 free repairs" in talk(bot, "How many free repairs does Basic include?", "sorry, I meant Plus").text
    assert values(bot) == []


def test_forgetting_something_oneself_is_a_follow_up(bot):
    assert talk(bot, "How long must a password be?", "and if I forget that?").status in ("answered", "declined")


@pytest.mark.parametrize("message", ["are you a real person?", "is this a bot lol", "what can you do?", "你是真人嗎"])
def test_it_says_what_it_is(bot, message):
    answer = talk(bot, message)
    assert (answer.status, contacts(bot)) == ("chat", [])
    assert "help pages" in answer.text or "說明文件" in answer.text


@pytest.mark.parametrize("user", [None, "ann"])
@pytest.mark.parametrize(
    "messages",
    [
        ["How many free repairs are included?", "Plus"],
        ["I'm on Plus", "thanks", "How many free repairs are included?"],
        ["What does the Basic plan cost?", "and Plus?", "tell me more"],
        ["Do you sell kayaks?", "Who won the world cup?", "yes please", "jo@example.com"],
        ["I live in Oslo", "oops, I meant Bergen", "where do I live?", "delete my location", "yes", "where do I live?"],
    ],
)
def test_a_callers_history_behaves_as_a_stored_one(bot, messages, user):
    history = []
    for message in messages:
        stored, given = talk(bot, message), bot.ask(message, user, history=history)
        history += [{"role": "user", "content": message}, {"role": "assistant", "content": given.text}]
        assert (given.status, given.query, given.sources) == (stored.status, stored.query, stored.sources)
        assert given.text == stored.text or given.status == "handoff"
    assert [state.ticket.contact for state in Desk(bot).tickets()] in ([], ["jo@example.com"] * 2)


def test_a_choice_shows_whole_names(make_bot, tmp_path):
    models = {"Knock (KD-240)": 14, "Perch (PC-110)": 6, "Beam (BM-300)": 9}
    page = "# {}\n\n## Battery\n\nThe battery lasts {} months on one charge.\n"
    pages = {f"{name[:4]}.md": page.format(name, months) for name, months in models.items()}
    ingest_folder(write(tmp_path / "cameras", pages), tmp_path / "own")
    bot = make_bot(home=tmp_path / "own")
    assert talk(bot, "How long does the battery last?").text.endswith(
        "Beam (BM-300), Knock (KD-240) or Perch (PC-110)?"
    )
    assert "6 months" in talk(bot, "the Perch").text


def test_an_operators_phrases_are_used_or_named_in_a_warning(make_bot, tmp_path, caplog):
    phrases = """
        words = { entitled = ["perk"] }
        acts = { handof = ["beam me up"], handoff = ["let me talk to a wrench"] }
        attributes = { "{} size" = "^i wear a size (?P<value>\\\\d+) (?P<name>\\\\w+)" }
    """
    with caplog.at_level(logging.WARNING):
        bot = make_bot(phrases=write(tmp_path / "phrases", {"en.toml": phrases}))
    assert "acts.handof is not used, as there is no such act. Did you mean handoff?" in caplog.text
    assert "words.entitled is not used" in caplog.text
    talk(bot, "I wear a size 58 helmet")
    assert [(fact.concept, fact.value) for fact in bot.facts("ken")] == [("helmet size", "58")]
    assert talk(bot, "let me talk to a wrench").status == "handoff"


def test_a_choice_after_a_comma_is_part_of_its_question(bot):
    question = "Which is cheaper for a student, the weekly membership or the monthly membership?"
    assert len(talk(bot, question).passages) == 4  # Each question that is searched for brings four.
