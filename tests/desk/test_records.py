from pathlib import Path

import pytest

from bot import SupportBotError
from bot.desk.numbers import Outcomes
from tests.bot.test_cli import run
from tests.support import command, talk


@pytest.fixture
def day(bot):
    bot.rate(talk(bot, "What is the lost bike fee?", user="pleased").id, True, "pleased")
    bot.rate(talk(bot, "How old must riders be?", user="cross").id, False, "cross")
    talk(bot, "Do you sell 100% wool kayaks?", user="refused")
    talk(bot, "轉人工", "k@example.com", user="handed")
    return talk(bot, "I'm on the Plus plan", "How many free repairs do I get?", user="silent")


def test_the_numbers_count_no_silence_as_success(desk, day):
    numbers = desk.numbers(days=7)
    total = numbers.total
    assert (total.answered, total.declined, total.handed_off, total.rated_up, total.rated_down) == (3, 1, 1, 1, 1)
    assert numbers.conversations == Outcomes(handed_off=1, rated_down=1, rated_up=1, declined=1, unknown=1)
    assert (len(numbers.by_day), numbers.by_language["zh-Hant"].handed_off) == (7, 1)
    assert desk.numbers(language="zh-Hant").total.answered == 0


def test_conversations_and_tickets_can_be_searched_and_say_why(desk, day):
    def users(*search, **only):
        return [heading.user for heading in desk.conversations(*search, **only)]

    assert (users("LOST bike"), users("转人工"), users("%"), users(only="down")) == (
        ["pleased"],
        ["handed"],
        ["refused"],
        ["cross"],
    )
    turn = desk.conversation(day.id).turns[-1]
    assert ("Plus" in turn.answer.query, turn.passages[0]["path"], turn.facts[0]["value"]) == (
        True,
        "leasing/plus.md",
        "Plus",
    )
    (state,) = desk.tickets("转人工")
    desk.close_ticket(state.ticket.id)
    assert (desk.tickets(), len(desk.tickets(closed=True))) == ([], 1)


def test_a_conversation_becomes_a_case_and_a_down_rated_one_fails(desk, day):
    Path("cases.yaml").write_text("".join(desk.case(heading.id) for heading in desk.conversations()), encoding="utf-8")
    before = desk.numbers(), desk.tickets()
    result = desk.evaluate("cases.yaml")
    assert (result.cases, [failure.question for failure in result.failures]) == (5, ["How old must riders be?"])
    assert (desk.numbers(), desk.tickets()) == before
    assert [command("eval", "cases.yaml", *more).returncode for more in ([], ["--threshold", "0.8"])] == [1, 0]


def test_a_case_can_give_facts_and_expect_words_a_source_or_a_decline(desk):
    Path("cases.yaml").write_text("""
- {ask: "How many free repairs do I get?", facts: {plan: Plus}, source: leasing/plus.md, contains: 8}
- {ask: "Do you sell kayaks?", status: declined}
- {ask: "What is the lost bike fee?", contains: [40]}
""")
    assert [(failure.case, failure.faults) for failure in desk.evaluate("cases.yaml").failures] == [
        (3, ["the reply lacks “40”"])
    ]


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("", "list of cases"),
        ("- ask: hi", "can't fail"),
        ("- {ask: hi, sauce: a}", "sauce in case 1"),
        ("- [", "line 1"),
    ],
)
def test_a_faulty_file_of_cases_names_the_fix(desk, text, fix):
    Path("cases.yaml").write_text(text)
    with pytest.raises(SupportBotError, match=fix):
        desk.evaluate("cases.yaml")


def test_each_command_prints_words_or_json(day, docs):
    assert "applies" in run("lessons", "add", "Who founded the company?", "Two sisters.")
    for arguments, words in [
        (["numbers"], "1 unknown"),
        (["conversations", "repairs"], "silent"),
        (["conversation", day.id], "fact: plan: Plus"),
        (["tickets"], "Stored here only"),
        (["gaps"], "kayaks"),
        (["lessons", "list"], "founded"),
        (["outdated"], "Nobody"),
        (["preview", docs], "No answer changes"),
    ]:
        assert words in run(*arguments)
        assert isinstance(run(*arguments, "--json"), dict | list)
