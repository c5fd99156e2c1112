import pytest

from bot.desk import Desk
from ingest import ingest_folder
from tests.support import edit, talk
from tests.support.llm import asking, citing

QUESTION = "What is the lost bike fee?"


@pytest.fixture(autouse=True)
def script(llm):
    llm.script["understand"] = lambda prompt: asking(prompt.rpartition("<message>\n")[2].splitlines()[0])
    llm.script["answer"] = citing("The lost bike fee is $400 {}.", "$400")


def test_a_repeated_question_is_written_once_and_the_name_is_added_afterwards(llm_bot, llm):
    llm_bot.remember("ann", "name", "Ann")
    llm_bot.remember("bob", "name", "Bob")
    first, second = llm_bot.ask(QUESTION, "ann"), llm_bot.ask("what is the lost bike fee?", "bob")
    assert (len(llm.calls()), len(llm.calls("verify")), second.cached) == (1, 1, True)
    assert second.text == first.text.replace("Ann", "Bob") == "Hello, Bob!\n\nThe lost bike fee is $400 [1]."
    assert second.sources == first.sources


@pytest.mark.parametrize(
    "shape",
    [
        lambda bot, _: bot.remember("ann", "plan", "Plus"),
        lambda bot, session: talk(bot, "Is there a fee at all?", user="ann", session=session),
    ],
)
def test_an_answer_shaped_by_facts_or_history_serves_only_the_same_prompt(llm_bot, shape):
    shape(llm_bot, "s1")
    shape(llm_bot, "s2")
    callers = [("ann", "s1"), ("ann", "s2"), ("bob", "s1")]
    assert [llm_bot.ask(QUESTION, *caller).cached for caller in callers] == [False, True, False]


def test_what_one_customer_said_beside_a_question_never_reaches_another(llm_bot, llm):
    fee = llm.script["answer"]
    llm.script["understand"] = asking(QUESTION, "lost bike fee")
    llm.script["answer"] = lambda prompt: ("Sorry about your divorce. " if "divorce" in prompt else "") + fee(prompt)
    assert "divorce" in llm_bot.ask(f"Thanks for being so kind about my divorce. {QUESTION}").text
    assert llm_bot.ask(QUESTION).text == "The lost bike fee is $400 [1]."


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
