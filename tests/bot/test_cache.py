import pytest

from bot.desk import Desk
from ingest import ingest_folder
from tests.support import edit, talk
from tests.support.llm import citing

QUESTION = "What is the lost bike fee?"


@pytest.fixture(autouse=True)
def script(llm):
    llm.script["answer"] = citing("The lost bike fee is $400 {}.", "$400")


def test_a_repeated_question_costs_no_call_and_the_name_is_added_afterwards(llm_bot, llm):
    llm_bot.remember("ann", "name", "Ann")
    llm_bot.remember("bob", "name", "Bob")
    first, second = llm_bot.ask(QUESTION, "ann"), llm_bot.ask("what is the lost bike fee", "bob")
    assert (len(llm.requests), second.cached, second.tokens) == (1, True, 0)
    assert second.text == first.text.replace("Ann", "Bob") == "Hello, Bob!\n\nThe lost bike fee is $400 [1]."
    assert second.sources == first.sources


@pytest.mark.parametrize(
    "shape", [lambda bot: bot.remember("ann", "plan", "Plus"), lambda bot: talk(bot, "hello", user="ann")]
)
def test_an_answer_shaped_by_facts_or_history_serves_only_its_customer(llm_bot, shape):
    shape(llm_bot)
    assert [talk(llm_bot, QUESTION, user=user).cached for user in ("ann", "ann", "bob")] == [False, True, False]


def test_new_documents_lessons_or_settings_end_the_cache(llm_bot, make_bot, llm, docs, home):
    llm_bot.ask(QUESTION)
    edit(docs / "faq.txt", "16", "18")
    ingest_folder(docs, home)
    assert not llm_bot.ask(QUESTION).cached
    Desk(llm_bot).teach("Do you sell kayaks?", "No.")
    assert not llm_bot.ask(QUESTION).cached
    assert not make_bot(**llm.settings, persona="You are a pirate.").ask(QUESTION).cached
    assert llm_bot.ask(QUESTION).cached


def test_it_is_bounded_and_expires(make_bot, llm):
    small = make_bot(**llm.settings, cache_size=1)
    assert [small.ask(one).cached for one in (QUESTION, QUESTION, "How much is a lost bike?", QUESTION)] == [
        False,
        True,
        False,
        False,
    ]
    brief = make_bot(**llm.settings, cache_hours=1e-9)
    assert [brief.ask(QUESTION).cached for _ in range(2)] == [False, False]
