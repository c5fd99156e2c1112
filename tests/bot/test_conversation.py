import pytest

from bot import Answer, SupportBotError
from bot.language.catalogue import catalogue_for
from ingest import ingest_folder
from tests.support import talk, write


def test_an_answer_shows_the_section_under_its_page_and_heading(bot):
    answer = bot.ask("How long does a refund take to reach my card?")
    assert (answer.status, answer.text.splitlines()[0]) == ("answered", f"**{answer.sources[0].label}**")
    assert "A refund reaches your card within 5 business days." in answer.text
    assert [(source.path, source.kind) for source in answer.sources] == [("memberships/refunds.md", "document")]


def test_a_step_list_is_quoted_whole(bot):
    text = bot.ask("how do i resett my pasword").text
    assert all(f"{number}. " in text for number in (1, 2, 3, 4))


def test_a_table_gives_the_row_with_its_header(bot):
    text = bot.ask("How much is the annual membership?").text
    assert "| Membership | Price |" in text
    assert "| Annual | $180 a year |" in text
    assert "$22" not in text


@pytest.mark.parametrize("question", ["Who won the world cup?", "Do you sell kayaks?", "紅燒肉怎麼做"])
def test_what_the_documents_do_not_say_is_declined_without_sources(bilingual, question):
    answer = bilingual.ask(question)
    assert (answer.status, answer.sources) == ("declined", [])


def test_caution_moves_the_threshold(make_bot):
    doubtful = [
        "do you take amex",
        "my tyre went pop",
        "Is a helmet required by law?",
        "can my 12 year old ride",
        "any deal for teachers?",
        "how bright are the lights",
    ]
    bots = [make_bot(caution=caution) for caution in ("helpful", "cautious")]
    helpful, cautious = ({one for one in doubtful if bot.ask(one).status == "answered"} for bot in bots)
    assert helpful > cautious


@pytest.mark.parametrize(
    ("first", "follow_up", "searched", "answered"),
    [
        ("How much is the annual membership?", "Any discount if I pay by card?", "membership", "10% discount"),
        ("年費會員多少錢？", "那如果我現在刷卡，有打折嗎？", "會員", "九折"),
        ("How many free repairs does Basic include?", "and on Plus?", "repairs", "8 free repairs"),
        ("Can I get a helmet?", "where do I collect it?", "helmet", "Riverside"),
    ],
)
def test_a_follow_up_is_searched_with_what_came_before(bilingual, first, follow_up, searched, answered):
    answer = talk(bilingual, first, follow_up)
    assert searched in answer.query
    assert answered in answer.text


def test_a_new_topic_leaves_the_old_one_behind(bot):
    answer = talk(bot, "Can I get a refund?", "How do I reset my password?")
    assert "refund" not in answer.query.lower()
    assert answer.sources[0].path == "account.md"


def test_the_caller_can_keep_the_history(bot):
    history = [{"role": "user", "content": "What does the Basic plan cost?"}, {"role": "assistant", "content": "$35."}]
    assert "$59" in bot.ask("and Plus?", history=history).text


def test_a_session_goes_on_after_a_restart(make_bot):
    with make_bot() as bot:
        talk(bot, "What does the Basic plan cost?")
    assert "$59" in talk(make_bot(), "and Plus?").text


def test_where_plans_differ_and_none_is_named_the_bot_asks(bot):
    asked = talk(bot, "How many free repairs are included?")
    assert (asked.status, asked.text) == ("chat", "That depends. Do you mean Basic or Plus?")
    assert "8 free repairs" in talk(bot, "Plus").text


def test_it_does_not_ask_what_holds_for_every_plan(bot):
    assert "Workshop tab" in bot.ask("Where in the app do I book a repair?").text


@pytest.mark.parametrize(
    ("message", "reply"), [("thanks", "You're welcome!"), ("謝謝", "不客氣！"), ("谢谢", "不客气！")]
)
def test_small_talk_gets_no_search(bot, message, reply):
    answer = talk(bot, "Can I get a refund?", message)
    assert (answer.status, answer.text, answer.query, answer.sources) == ("chat", reply, None, [])


def test_a_greeting_does_not_hide_a_question(bot):
    assert "16" in bot.ask("Hi there, hope you're well! How old must a rider be?").text


def test_the_pieces_of_a_stream_join_to_the_answer(bot):
    bot.remember("ken", "name", "Ken")
    *pieces, answer = bot.stream("Is a gift card refundable?", "ken")
    assert isinstance(answer, Answer)
    assert "".join(pieces) == answer.text
    assert answer.text.startswith("Hello, Ken!")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"question": "  "}, "empty"),
        ({"question": "x" * 8001}, "longer than 8,000"),
        ({"question": "hi", "user": ""}, "user id"),
        ({"question": "hi", "history": [{"role": "wizard", "content": "x"}]}, "role"),
    ],
)
def test_bad_input_gets_a_clear_error(bot, arguments, message):
    with pytest.raises(SupportBotError, match=message):
        bot.ask(**arguments)


def test_a_long_comment_is_refused_as_a_comment(bot):
    with pytest.raises(SupportBotError, match="The comment is longer than 8,000"):
        bot.rate(talk(bot, "What is the lost bike fee?").id, False, "ken", comment="x" * 8001)


def test_another_error_code_is_no_answer(make_bot, tmp_path):
    table = "# Errors\n\n| Code | What to do |\n|---|---|\n| E-401 | Sign in again. |\n| E-402 | Update your card. |"
    ingest_folder(write(tmp_path / "errors", {"errors.md": table}), tmp_path / "home")
    bot = make_bot(home=tmp_path / "home")
    assert [bot.ask(f"I get error {code}").status for code in ("E-402", "E-404")] == ["answered", "declined"]


def test_a_clear_new_question_leaves_the_old_topic(bot):
    answer = talk(bot, "How much is the annual membership?", "Any discount if I pay by card?", "Can I get a refund?")
    assert "within 14 days" in answer.text
    assert "10% discount" not in answer.text


@pytest.mark.parametrize(
    ("messages", "wanted"),
    [
        (["How much is the annual membership?", "Any discount if I pay by card?", "I want my money back"], "refund"),
        (["I'm on Plus", "會員年費多少？"], "180"),
        (["Can I get a refund?", "what does it cost to fix a puncture"], "epair"),
    ],
)
def test_everyday_words_find_the_section_of_the_sample(bilingual, messages, wanted):
    assert wanted in talk(bilingual, *messages).text.partition("Other pages")[0]


def test_an_entry_of_a_faq_is_shown_under_its_question(bot):
    assert "Can your staff see where I ride?**" in bot.ask("is my location visible to your employees").text


@pytest.mark.parametrize("message", ["LC-20417", "Plus"])
def test_a_code_or_a_name_alone_is_read_with_the_last_turn(bot, message):
    answer = talk(bot, "How long does a refund take?", message)
    assert ("refund" in answer.query, bot.facts("ken")) == (True, [])


def test_pages_in_the_customers_language_are_suggested_first(bilingual):
    assert not bilingual.ask("something about membership").passages[0].path.startswith("zh/")


@pytest.mark.parametrize("message", ["about my problem last week", "關於我上週的問題"])
def test_a_returning_customer_is_reminded_of_their_own_earlier_questions(bot, message):
    talk(bot, "Do you sell kayaks?")
    assert "Do you sell kayaks?" in talk(bot, message, session="next week").text
    assert "kayaks" not in talk(bot, message, user="ann").text
    bot.forget("ken")
    assert "kayaks" not in talk(bot, message, session="later").text


def test_rewording_the_bots_sentences_changes_no_behaviour(bot, monkeypatch):
    for key in ("offer", "confirm_erase", "which"):
        monkeypatch.setitem(catalogue_for("en").tables["replies"], key, "Well?")
    assert talk(bot, "Who won the world cup?", "yes").status == "handoff"
    assert "8 free repairs" in talk(bot, "How many free repairs are included?", "the second", session="s2").text
    talk(bot, "I live in Oslo", "delete my location", "yes", session="s3")
    assert bot.facts("ken") == []


def test_one_plans_page_is_no_sure_answer_to_a_comparison(bot):
    answer = bot.ask("What is the difference between Basic and Plus?")
    assert {"leasing/basic.md", "leasing/plus.md"} <= {page.path for page in answer.suggestions}
