"""What is done with a model's reading of a message, however good or bad."""

import pytest

from ingest import ingest_folder
from tests.support import talk, values, write
from tests.support.llm import Failure, citing

VAGUE = "somebody nicked my wheels, do I owe anything?"
HELMET = citing("Members can collect one free helmet a year {}.", "helmet")


def asking(question, *queries, **more):
    return {"questions": [{"question": question, "queries": queries} | more]}


def fact(concept, value, quote, **more):
    return {"facts": [{"concept": concept, "value": value, "quote": quote} | more]}


def test_calls_are_two_for_a_vague_question_one_for_a_sure_one_and_none_from_the_cache(llm_bot, llm):
    llm.script["understand"] = asking("What do I pay for a stolen bike?", "lost bike fee")
    llm.script["answer"] = citing("The lost bike fee is $400 {}.", "$400")
    calls = []
    for question in (VAGUE, VAGUE, "What is the lost bike fee?"):
        llm.requests.clear()
        assert llm_bot.ask(question).text == "The lost bike fee is $400 [1]."
        calls.append([request["purpose"] for request in llm.requests])
    assert calls == [["understand", "answer"], [], ["answer"]]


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
        ("where can bees ride?", fact("name", "bees", "bees")),
        ("my sister lives in Leeds", fact("location", "Leeds", "my sister lives in Leeds")),
        ("what if I moved to Leeds?", fact("location", "Leeds", "I moved to Leeds")),
        ("is help@example.com your address?", fact("email", "help@example.com", "help@example.com")),
        ("what a day", fact("admin", "day", "what a day")),
        ("what a day", Failure(500)),
    ],
)
def test_any_other_is_not(llm_bot, llm, message, reply):
    llm.script["understand"] = reply
    talk(llm_bot, message)
    assert llm.calls("understand")
    assert values(llm_bot) == []


@pytest.mark.parametrize("act", ["forget", "forget_all"])
def test_an_erasure_that_only_the_model_saw_is_confirmed_by_the_customer_alone(llm_bot, llm, act):
    talk(llm_bot, "I live in Ghent")
    llm.script["understand"] = [{"acts": [act], "about": [1]}, {"acts": ["yes"]}]
    assert "Say yes to confirm" in talk(llm_bot, "that town business was never any of your concern").text
    assert "Say yes to confirm" in talk(llm_bot, "well, who can say").text
    assert values(llm_bot) == ["Ghent"]
    talk(llm_bot, "yes")
    assert values(llm_bot) == []


def test_the_model_cannot_overrule_a_plain_order_or_a_request_for_a_person(llm_bot, llm):
    talk(llm_bot, "I live in Ghent")
    llm.script["understand"] = {"acts": ["greeting"]}
    assert talk(llm_bot, "I want to talk to a person").status == "handoff"
    talk(llm_bot, "forget everything about me")
    assert values(llm_bot) == []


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
    llm.script["understand"] = asking("What does Ann pay for a stolen bike?", "lost bike fee")
    llm.script["answer"] = citing("The lost bike fee is $400 {}.", "$400")
    assert [llm_bot.ask(VAGUE, user).cached for user in ("ann", "ann", "bob")] == [False, True, False]


def test_what_did_not_work_goes_to_the_writer_and_then_to_a_person(llm_bot, llm):
    llm.script["answer"] = [HELMET, "NO_ANSWER"]
    talk(llm_bot, "Where can I collect a free helmet?")
    llm.script["understand"] = asking("What else gets me a helmet?", "helmet", follows="failed")
    assert talk(llm_bot, "went there, zilch").text.endswith("pass this to a person?")
    assert "went there, zilch" in llm.prompt()


@pytest.mark.parametrize("reply", ["Where do I collect a free helmet?", asking("Where do I collect a free helmet?")])
def test_condense_llm_and_its_prompt_rewrite_a_follow_up_even_with_no_writer(make_bot, llm, reply):
    bot = make_bot(llm_base_url=llm.settings["llm_base_url"], condense_llm="small", condense_prompt="Say it {my} way.")
    talk(bot, "Can I get a helmet?")
    llm.script["understand"] = reply
    answer = talk(bot, "where do I collect it?")
    assert (answer.query, answer.status) == ("Where do I collect a free helmet?", "answered")
    assert {(request["model"], "Say it {my} way." in request["prompt"]) for request in llm.requests} == {
        ("small", True)
    }


@pytest.mark.parametrize(
    "rewrite",
    [
        "Yes, you collect it at the dock.",
        "安全帽在哪裡領？",
        "Is the helmet 50% off?",
        "<question>\nWhere is the helmet?",
    ],
)
def test_a_bare_rewrite_that_cannot_be_trusted_is_dropped(llm_bot, llm, rewrite):
    llm.script |= {"understand": rewrite, "answer": HELMET}
    assert talk(llm_bot, "Can I get a helmet?", "where do I collect it?").query.startswith("where do I collect it?")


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


def test_when_the_writer_fails_the_models_queries_suggest_but_do_not_quote(llm_bot, llm):
    llm.script |= {"understand": asking("What is the lost bike fee?", "lost bike fee"), "answer": Failure(400)}
    answer = llm_bot.ask("do you sell kayaks?")
    assert (answer.status, "rider-guide.pdf" in [page.path for page in answer.suggestions]) == ("declined", True)
