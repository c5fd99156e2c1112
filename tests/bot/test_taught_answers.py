"""A lesson is a passage: its own wordings get its text, and any other question finds it as it would a FAQ entry."""

import pytest

from bot.desk import Desk
from knowledge.encoders import models


def test_a_listed_wording_gets_the_lesson_under_its_question(bot):
    lesson = Desk(bot).teach("Do you ship to Canada?", "Yes, in ten days.")
    answer = bot.ask("do you ship to canada")
    assert (answer.text, answer.lessons) == ("**Do you ship to Canada?**\n\nYes, in ten days.", [lesson.id])


def test_other_words_find_the_lesson(bot):
    Desk(bot).teach("Do you ship to Canada?", "Yes, in ten days.")
    assert "Yes, in ten days." in bot.ask("Can I get my order sent to Canada?").text


@pytest.mark.parametrize(
    ("taught", "asked", "wanted"),
    [
        ("Can I get a refund on a helmet?", "Can I get a refund?", "within 14 days"),
        ("How much is the annual membership mug?", "How much is the annual membership?", "$180"),
    ],
)
def test_a_lesson_does_not_take_over_a_broader_question(bot, taught, asked, wanted):
    Desk(bot).teach(taught, "Ask at the shop.")
    assert wanted in bot.ask(asked).text.partition("Other pages")[0]


def test_a_lesson_loads_no_model_of_its_own(bot):
    bot.ask("Do you ship to Canada?")
    loaded = set(models._models)
    Desk(bot).teach("Do you ship to Canada?", "Yes, in ten days.")
    assert bot.ask("Can I get my order sent to Canada?").lessons
    assert set(models._models) == loaded


@pytest.mark.parametrize(
    ("taught", "asked"),
    [
        ("Do you ship to Norway?", "Do you ship to Sweden?"),
        ("Do you sell gloves?", "Do you sell kayaks?"),
        ("What does error 17 mean?", "What does error 71 mean?"),
        ("你們有賣安全帽嗎", "你們有賣手套嗎"),
    ],
)
def test_a_question_that_is_only_like_a_lessons_is_never_answered_surely(bilingual, taught, asked):
    Desk(bilingual).teach(taught, "The staff's own answer.")
    assert bilingual.ask(asked).status == "declined"


@pytest.mark.parametrize(("plan", "is_shown"), [("Plus", True), ("Basic", False)])
def test_a_lesson_about_one_plan_is_not_shown_for_another(bot, plan, is_shown):
    Desk(bot).teach("Can I pause the Plus plan?", "Yes, for a month.")
    bot.remember("ken", "plan", plan)
    assert ("Yes, for a month." in bot.ask("Can I pause my plan?", "ken").text) == is_shown
