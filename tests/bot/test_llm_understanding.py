"""What is done with a model's reading of a message, however good or bad."""

import pytest

from ingest import ingest_folder
from tests.support import talk, values, write
from tests.support.llm import Failure, asking, citing

VAGUE = "somebody nicked my wheels, do I owe anything?"
HELMET = citing("Members can collect one free helmet a year {}.", "helmet")


def fact(concept, value, quote, **more):
    return {"facts": [{"concept": concept, "value": value, "quote": quote} | more]}


def test_a_repeated_opening_question_is_understood_and_answered_from_the_cache(llm_bot, llm):
    llm.script["understand"] = asking("What do I pay for a stolen bike?", "lost bike fee")
    llm.script["answer"] = citing("The lost bike fee is $400 {}.", "$400")
    calls = []
    for question in (VAGUE, VAGUE):
        llm.requests.clear()
        assert llm_bot.ask(question).text == "The lost bike fee is $400 [1]."
        calls.append(llm.purposes())
    assert calls == [["understand", "answer", "verify"], []]


def test_its_queries_find_what_the_customers_words_do_not(llm_bot, llm):
    llm.script["understand"] = asking("頭盔哪裡拿？", "free helmet")
    assert "elmet" in llm_bot.ask("頭盔哪裡拿？").passages[0].text


def test_it_sees_history_facts_and_titles_but_no_contact(llm_bot, llm):
    llm_bot.remember("ken", "plan", "Plus")
    llm_bot.remember("ken", "email", "ken@example.com")
    talk(llm_bot, "Can I get a helmet?", VAGUE)
    prompt = llm.prompt("understand")
    assert all(part in prompt for part in ("Customer: Can I get a helmet?", "plan: Plus", "\nRider guide\n"))
    assert "ken@example.com" not in prompt


def test_of_many_titles_it_sees_the_nearest_within_the_budget(make_bot, llm, docs, home):
    pages = {
        f"{number}.md": f"# Dock number {number} on the northern ring road\n\nIt is open." for number in range(150)
    }
    ingest_folder(write(docs, pages), home)
    make_bot(**llm.settings, prompt_tokens=1500).ask(VAGUE)
    assert "Theft cover" in llm.prompt("understand")
    assert len(llm.prompt("understand")) < 1500 * 3.5


@pytest.mark.parametrize("reply", ["{}", "Sure!", '{"questions": [', '{"questions": 5, "acts": [{}]}', '{"a":' * 5000])
def test_a_reply_that_cannot_be_read_is_no_outage(make_bot, llm, reply):
    llm.script |= {"understand": reply, "answer": HELMET}
    bot = make_bot(**llm.settings, cache_size=0)
    for _ in range(4):
        answer = talk(bot, "I'm Ken. Can I get a helmet?")
        assert (answer.status, answer.fallback, values(bot)) == ("answered", None, ["Ken"])


def test_json_may_come_fenced_with_nulls_and_prose(llm_bot, llm):
    llm.script["understand"] = 'Here:\n```json\n{"questions": null, "acts": "person"}\n```\nDone {ok}.'
    assert talk(llm_bot, "is there anyone with a pulse over there").status == "handoff"


def test_a_fact_that_quotes_the_customer_is_stored_and_can_end(llm_bot, llm):
    llm.script["understand"] = fact("job", "Tune pianos", "i tune pianos")
    talk(llm_bot, "I tune pianos for a living")
    assert [(one.concept, one.value) for one in llm_bot.facts("ken")] == [("job", "tune pianos")]
    llm.script["understand"] = fact("job", "tune pianos", "I no longer tune pianos", ended=True)
    talk(llm_bot, "I no longer tune pianos")
    assert values(llm_bot) == []


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("what a day", fact("plan", "Plus", "I am on Plus")),
        ("what a day", fact("plan", "Plus", "what a day")),
        ("what a day", fact("name", "da", "what a day")),
        ("what a day", fact("email", "day", "what a day")),
        ("my card is 4111 1111 1111 1111", fact("note", "card", "my card is [hidden]")),
        ("what a day", fact("admin", "day", "what a day")),
        ("what a day", Failure(500)),
    ],
)
def test_a_fact_that_does_not_stand_in_the_message_is_not_stored(llm_bot, llm, message, reply):
    llm.script["understand"] = reply
    talk(llm_bot, message)
    assert llm.calls("understand")
    assert values(llm_bot) == []


@pytest.mark.parametrize("act", ["forget", "forget_all"])
def test_an_erasure_that_only_the_model_saw_is_confirmed_first(llm_bot, llm, act):
    talk(llm_bot, "I live in Ghent")
    llm.script["understand"] = [{"acts": [act], "about": [1]}, {"acts": ["yes", act], "about": [1]}]
    assert "Say yes to confirm" in talk(llm_bot, "that town business was never any of your concern").text
    assert "Say yes to confirm" in talk(llm_bot, "yes, but only that").text
    assert values(llm_bot) == ["Ghent"]
    talk(llm_bot, "yes")
    assert values(llm_bot) == []


def test_a_known_order_needs_no_model(llm_bot, llm):
    talk(llm_bot, "I live in Ghent")
    llm.requests.clear()
    talk(llm_bot, "forget everything about me")
    assert (values(llm_bot), llm.requests) == ([], [])


def test_no_local_reading_overrules_the_model(llm_bot, llm):
    llm.script["understand"] = {"acts": ["aside"]}
    assert (talk(llm_bot, "I live in Ghent. I want to talk to a person").status, values(llm_bot)) == ("chat", [])


def test_it_can_recall_and_pick(llm_bot, llm):
    talk(llm_bot, "I live in Ghent")
    llm.script["understand"] = {"acts": ["recall"], "about": [1]}
    assert "Ghent" in talk(llm_bot, "whereabouts was it again").text
    llm.script["understand"] = "{}"
    wanted = talk(llm_bot, "problem with my plan", session="s2").suggestions[1]
    llm.script["understand"] = {"acts": ["pick"], "about": [2]}
    assert talk(llm_bot, "let's go with the posher of those two", session="s2").sources[0].path == wanted.path


def test_an_answer_to_a_question_that_the_model_worded_from_facts_serves_only_that_customer(llm_bot, llm):
    llm_bot.remember("ann", "name", "Ann")
    llm.script["understand"] = lambda prompt: asking(
        f"What does {'Ann' if 'name: Ann' in prompt else 'one'} pay for a stolen bike?", "lost bike fee"
    )
    llm.script["answer"] = citing("The lost bike fee is $400 {}.", "$400")
    assert [llm_bot.ask(VAGUE, user).cached for user in ("ann", "ann", "bob")] == [False, True, False]


def test_what_did_not_work_goes_to_the_writer_and_then_to_a_person(llm_bot, llm):
    llm.script["answer"] = [HELMET, "NO_ANSWER"]
    talk(llm_bot, "Where can I collect a free helmet?")
    llm.script["understand"] = asking("What else gets me a helmet?", "helmet", problem=True)
    assert talk(llm_bot, "went there, zilch").text.endswith("pass this to a person?")
    assert "went there, zilch" in llm.prompt()


def test_condense_llm_and_its_prompt_rewrite_a_follow_up_even_with_no_writer(make_bot, llm):
    bot = make_bot(llm_base_url=llm.settings["llm_base_url"], condense_llm="small", condense_prompt="Say it {my} way.")
    talk(bot, "Can I get a helmet?")
    llm.script["understand"] = asking("Where do I collect a free helmet?")
    answer = talk(bot, "where do I collect it?")
    assert (answer.query, answer.status) == ("Where do I collect a free helmet?", "answered")
    assert {(request["model"], "Say it {my} way." in request["prompt"]) for request in llm.requests} == {
        ("small", True)
    }


def test_a_customer_who_is_erased_while_the_model_reads_leaves_nothing(llm_bot, llm, home):
    talk(llm_bot, "I live in Tromsø")

    def slow(_prompt):
        llm_bot.forget("ken")
        return asking("What do I pay for a bike stolen in Tromsø?", "lost bike fee")

    llm.script["understand"] = slow
    talk(llm_bot, f"My name is Wendelin. {VAGUE}")
    assert (values(llm_bot), llm_bot.transcript("ken", "s1")) == ([], [])


def test_what_a_message_erases_is_not_in_its_answers_prompt(llm_bot, llm):
    talk(llm_bot, "My name is Wendelin.", "Forget my name. What is the lost bike fee?")
    assert "Wendelin" not in llm.prompt()


def test_it_sees_a_returning_customers_earlier_questions_and_ticket_but_nobody_elses(llm_bot, llm):
    llm.script["understand"] = [asking("Why was I charged twice?"), {"acts": ["person"]}, *[{"acts": ["earlier"]}] * 2]
    talk(llm_bot, "you took my money two times", "a human, please")
    assert "two times" in talk(llm_bot, "about my problem last week", session="s2").text
    assert all(part in llm.prompt("understand") for part in ("They asked: Why was I charged twice?", "have a ticket"))
    talk(llm_bot, "about my problem last week", user="ann")
    assert "<earlier>" not in llm.prompt("understand")
