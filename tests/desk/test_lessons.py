import pytest

from bot import SupportBotError
from bot.desk import Desk
from ingest import ingest_folder
from tests.support import edit, talk

PAUSE = "Can I pause the Plus plan?"


def test_a_listed_wording_gets_the_lessons_text(bot, desk):
    lesson = desk.teach(f"{PAUSE}\nCan Plus be frozen?", "The staff's own answer.")
    for question in (PAUSE, "can plus be frozen"):
        answer = bot.ask(question)
        assert (answer.status, answer.text.splitlines()[-1]) == ("answered", "The staff's own answer.")
        assert [(source.kind, source.path) for source in answer.sources] == [("lesson", f"lesson:{lesson.id}")]
    assert desk.lessons()[0].uses == 2


@pytest.mark.parametrize(
    ("taught", "asked"),
    [
        (PAUSE, "is it possible to pause Plus for a while"),
        ("Do you ship to Canada?", "Can I get my order sent to Canada?"),
        ("What does error 17 mean?", "what is error 17"),
        ("你們有賣安全帽嗎", "可以跟你們買安全帽嗎"),
    ],
)
def test_another_wording_finds_the_lesson_and_sees_which_question_it_answers(bot, desk, taught, asked):
    lesson = desk.teach(taught, "The staff's own answer.")
    answer = bot.ask(asked)
    assert f"**{taught}**\n\nThe staff's own answer." in answer.text
    assert answer.lessons == [lesson.id]


def test_a_lesson_does_not_displace_the_page_that_answers(bot, desk):
    desk.teach(PAUSE, "Yes, for a month.")
    answer = bot.ask("What does the Plus plan cost?")
    assert ("$59" in answer.text, answer.lessons) == (True, [])


def test_a_lesson_about_a_plan_reaches_a_customer_who_is_on_it(bot, desk):
    desk.teach(PAUSE, "Yes, for a month.")
    bot.remember("ken", "plan", "Plus")
    assert "Yes, for a month." in bot.ask("Can I pause my plan?", "ken").text


def test_a_page_can_be_preferred_or_avoided(bot, desk):
    question = "What happens if my bike is stolen?"
    lesson = desk.teach(question, kind="prefer", path="rider-guide.pdf")
    assert bot.ask(question).sources[0].path == "rider-guide.pdf"
    desk.approve(lesson.id, kind="avoid")
    assert "rider-guide.pdf" not in {passage.path for passage in bot.ask(question).passages}


def test_guidance_reaches_the_llm_for_its_question_alone(llm_bot, llm):
    Desk(llm_bot).teach("Can I get a refund?", "Mention the three-ride limit.", kind="guidance")
    llm_bot.ask("Is it possible to get a refund?")
    llm_bot.ask("What is the lost bike fee?")
    assert ["three-ride" in call["prompt"] for call in llm.calls()] == [True, False]


def test_a_complaint_becomes_a_draft_that_no_customer_sees_until_it_is_approved(bot, desk):
    for user in ("bob", "ken"):
        talk(bot, "What is the lost bike fee?", "that's wrong", user=user)
    (draft,) = desk.lessons()
    assert (draft.status, draft.question, draft.path) == ("draft", "What is the lost bike fee?", "rider-guide.pdf")
    assert "$400" in draft.went_wrong
    assert not bot.ask("What is the lost bike fee?", "ann").lessons
    desk.approve(draft.id, kind="answer", text="It is $350 this year.")
    bot.forget("ken")
    assert [lesson.status for lesson in desk.lessons()] == ["approved"]
    assert bot.ask("What is the lost bike fee?", "ann").text.endswith("\n\nIt is $350 this year.")


def test_an_llm_drafts_the_lesson_and_a_thumb_up_takes_it_back(bot, llm_bot, llm, desk):
    llm.script["reflect"] = 'Sure: {"question": "Lost bike fee?", "went_wrong": "Too blunt.", "instead": "Be kind."}'
    answer = talk(bot, "What is the lost bike fee?")
    llm_bot.rate(answer.id, False, "ken", comment="rude")
    llm_bot.close()
    assert [(one.status, one.kind, one.text) for one in desk.lessons()] == [("draft", "guidance", "Be kind.")]
    bot.rate(answer.id, True, "ken")
    assert desk.lessons() == desk.gaps() == []


def test_a_lesson_is_flagged_when_its_own_passage_changes(desk, docs, home):
    lesson = desk.teach("How long is the refund period?", "Two weeks.", path="memberships/refunds.md")
    for old, new, flagged in [("5 business days", "6 business days", False), ("14 days", "7 days", True)]:
        edit(docs / "memberships/refunds.md", old, new)
        ingest_folder(docs, home)
        assert desk.lessons()[0].flagged == flagged
    desk.approve(lesson.id, text="One week.")
    assert not desk.lessons()[0].flagged


@pytest.mark.parametrize(
    ("fields", "fix"),
    [({}, "Write the answer"), ({"kind": "avoid"}, "Choose the page"), ({"kind": "prefer", "path": "x.md"}, "no page")],
)
def test_an_incomplete_lesson_is_refused(desk, fields, fix):
    with pytest.raises(SupportBotError, match=fix):
        desk.teach("Why?", **fields)
