"""What reaches the customer of a model's reply: what is copied, and what a second call has passed."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool

from bot.desk import Desk
from bot.llm.sentences import whole_sentences
from tests.support.llm import Cut, Endless, Failure, Tool, asking, rejecting

PAGES = {
    "Returns": "You can return an item within 7 days. Opened software can't be returned. "
    "Write to returns@example.com with the code RMA-2024.",
    "Shipping": "| Country | Standard | Free standard shipping over |\n|---|---|---|\n| Mexico | $12.00 | $120 |",
    "Signing in": "Run this:\n\n```\ntool login -p items[1] --all\n```\n\n"
    "See https://example.com/help or example.com/status.",
}
QUESTION = "Can I send back what I bought?"
COPIED = "You can return an item within 7 days [1]."
REWORDED = "You have a week to send it back [1]."
WRONG = "You have a month to send it back [1]."
SECTION = f"**Returns**\n\n{PAGES['Returns']}"
APPROVAL = rejecting()


@pytest.fixture
def shop(make_bot, llm):
    """Makes a bot whose passages are always the three pages, in their order."""
    pages = [Document(text, metadata={"source": name, "confidence": 1}) for name, text in PAGES.items()]
    llm.script["understand"] = asking(QUESTION)
    return lambda **settings: make_bot(**llm.settings, retriever=RunnableLambda(lambda _: pages), **settings)


def streamed(bot, message=QUESTION):
    *pieces, answer = bot.stream(message, "ken", "s1")
    assert "".join(pieces) == answer.text
    return answer


def rejections(bot, answer):
    return Desk(bot).conversation(answer.id).turns[-1].rejections


def test_copied_sentences_need_no_verdict(shop, llm):
    llm.script["answer"] = f"{COPIED} **Opened software** can't be returned. [1]"
    assert streamed(shop()).text == llm.script["answer"]
    assert llm.purposes() == ["understand", "answer"]


@pytest.mark.parametrize(("verify", "first"), [("block", COPIED), ("log", REWORDED), ("off", REWORDED)])
def test_what_needs_no_verdict_streams_while_the_model_still_writes(shop, llm, verify, first):
    llm.script["answer"] = Endless(f"{first} And")
    stream = shop(verify=verify).stream(QUESTION)
    assert next(stream) == first
    assert not llm.hung_up.is_set()
    stream.close()


@pytest.mark.parametrize(
    "reply",
    [
        "You can return an item within 7 days [2].",
        "You can return an item within 7 days.",
        "You can return an item within 70 days [1].",
        "You can return an item [1].",
        "```\ntool login -P items[1] --all\n``` [3]",
    ],
)
def test_a_near_copy_is_no_copy(shop, llm, reply):
    llm.script |= {"answer": reply, "verify": rejecting(1)}
    assert streamed(shop()).text == SECTION


def test_all_from_the_first_doubtful_sentence_on_is_judged_in_one_call_with_what_it_cites(shop, llm):
    llm.script["answer"] = f"{COPIED} That is a week [1]. Opened software can't be returned [1]."
    assert streamed(shop()).text == llm.script["answer"]
    (call,) = llm.calls("verify")
    assert "Sentence 1: That is a week [1].\nSentence 2: Opened software" in call["prompt"]
    assert (PAGES["Returns"] in call["prompt"], "Mexico" in call["prompt"]) == (True, False)


def test_the_condense_llm_is_the_verifier(shop, llm):
    llm.script["answer"] = REWORDED
    streamed(shop(condense_llm="small"))
    assert [request["model"] for request in llm.requests] == ["small", "scripted", "small"]


@pytest.mark.parametrize(
    "invention",
    [
        "See https://example.com/win [3].",
        "See https://example.com/hel [3].",
        "See [our help](https://example.org/help) [3].",
        "See www.example.net [3].",
        "Write to refunds@example.com [1].",
        "Write to turns@example.com [1].",
        "Track it at example-parcels.com [1].",
        "Use the code SAVE-20 [1].",
    ],
)
def test_an_invented_link_address_or_code_fails_with_no_verdict(shop, llm, invention):
    llm.script["answer"] = invention
    assert streamed(shop()).text == SECTION
    assert llm.purposes() == ["understand", "answer", "answer"]


@pytest.mark.parametrize(
    "reply",
    [
        "See **https://example.com/help/** [1].",
        "See [the status page](https://example.com/status) [1].",
        "Mail [us](mailto:returns@example.com) the code RMA2024 [1].",
        "Order NP-1009 costs USD120 to ship [1].",
        "Read [Analysis](https://example.com/help) and use items[0] [1].",
    ],
)
def test_one_that_a_source_or_the_customer_gave_is_shown(shop, llm, reply):
    llm.script["answer"] = reply
    assert streamed(shop(), f"{QUESTION} It is order NP-1009.").text == reply


def test_a_link_that_only_the_customer_gave_is_not_repeated(shop, llm):
    llm.script["answer"] = "Yes, sign in at https://example.net/login [3]."
    assert streamed(shop(), "Is https://example.net/login where I send things back?").text == SECTION


def test_a_rejected_sentence_is_repaired_and_kept_beside_its_source(shop, llm):
    llm.script |= {"answer": [WRONG, REWORDED], "verify": [rejecting(1, why="7 days"), APPROVAL]}
    answer = streamed(bot := shop())
    assert (answer.text, answer.fallback) == (REWORDED, None)
    assert f"- {WRONG} (7 days)" in llm.prompt()
    assert rejections(bot, answer) == [
        {
            "sentence": "You have a month to send it back.",
            "why": "7 days",
            "path": "Returns",
            "source": PAGES["Returns"],
        }
    ]


def test_a_repair_that_only_drops_a_sentence_needs_no_second_verdict(shop, llm):
    llm.script |= {"answer": [f"{REWORDED} We'll post you a free bell!", REWORDED], "verify": {"unsupported": [2]}}
    assert streamed(shop()).text == REWORDED
    assert len(llm.calls("verify")) == 1


@pytest.mark.parametrize(("correction", "is_shown"), [(REWORDED, True), ("See https://example.net/bells [1].", False)])
def test_a_correction_that_both_models_agree_on_needs_no_second_verdict_unless_it_invents(
    shop, llm, correction, is_shown
):
    llm.script |= {"answer": [WRONG, correction], "verify": {"unsupported": [{"sentence": 1, "instead": correction}]}}
    assert streamed(shop()).text == (correction if is_shown else SECTION)
    assert len(llm.calls("verify")) == 1


def test_a_repair_that_keeps_only_courtesy_is_no_answer(shop, llm):
    llm.script["answer"] = [f"Sorry to hear that! {WRONG}", "Sorry to hear that!"]
    llm.script["verify"] = [rejecting(2), APPROVAL | {"answers": "no"}]
    assert streamed(shop()).status == "declined"


@pytest.mark.parametrize("repair", [WRONG, "NO_ANSWER", Failure(500)])
def test_after_one_failed_repair_the_section_is_shown(shop, llm, repair):
    llm.script |= {"answer": [WRONG, repair], "verify": rejecting(1)}
    answer = streamed(shop())
    assert (answer.text, len(llm.calls()), bool(answer.fallback)) == (SECTION, 2, True)


def test_a_correction_with_a_figure_that_no_source_has_is_judged_again(shop, llm):
    correction = "You have 45 days to send it back [1]."
    llm.script |= {"answer": [WRONG, correction], "verify": {"unsupported": [{"sentence": 1, "instead": correction}]}}
    assert streamed(shop()).text == SECTION


TWO_VERDICTS = 'Format: {"unsupported": []}. Actual: {"unsupported": [1]}'


@pytest.mark.parametrize(
    "verdict", ["{}", "Looks fine!", '{"unsupported": null}', TWO_VERDICTS, rejecting(7), Failure(500)]
)
def test_a_verdict_that_cannot_be_read_is_a_no(shop, llm, verdict):
    llm.script |= {"answer": REWORDED, "verify": verdict}
    assert streamed(shop()).text == SECTION


@pytest.mark.parametrize("reply", [f"{COPIED} {WRONG}", Cut(f"{COPIED} And th"), Cut(f"{COPIED} A", "content_filter")])
def test_streamed_text_is_never_retracted_but_completed_from_its_source_and_not_cached(shop, llm, reply):
    llm.script |= {"answer": reply, "verify": rejecting(1)}
    bot = shop()
    assert streamed(bot).text == f"{COPIED}\n\nIn the help pages' own words:\n\n{SECTION}"
    assert not bot.ask(QUESTION).cached


@pytest.mark.parametrize("rest", ["", " That is a week [1]."])
def test_a_repair_does_not_repeat_what_was_streamed(shop, llm, rest):
    llm.script |= {"answer": [f"{COPIED} {WRONG}", COPIED + rest], "verify": [rejecting(1), APPROVAL]}
    assert streamed(shop()).text == COPIED + rest


def test_two_questions_get_one_reply_from_one_call(shop, llm):
    llm.script["understand"] = {"questions": [{"question": QUESTION}, {"question": "And software?"}]}
    llm.script["answer"] = f"{COPIED} Opened software can't be returned [2]."
    answer = streamed(shop())
    assert (answer.text, len(answer.sources), len(llm.calls())) == (llm.script["answer"], 2, 1)
    assert f"{QUESTION}\nAnd software?" in llm.prompt()


@pytest.mark.parametrize(("verify", "logged"), [("log", 1), ("off", 0)])
def test_a_team_may_only_log_or_not_verify_at_all(shop, llm, verify, logged):
    llm.script |= {"answer": f"Good news! {WRONG}", "verify": rejecting(2)}
    answer = streamed(bot := shop(verify=verify))
    assert (answer.text, answer.status) == (llm.script["answer"], "answered")
    assert len(llm.calls("verify")) == len(rejections(bot, answer)) == logged


def test_a_verifier_that_fails_while_it_only_logs_changes_nothing(shop, llm):
    llm.script |= {"answer": REWORDED, "verify": Failure(500)}
    assert streamed(shop(verify="log")).text == REWORDED


@pytest.mark.parametrize(
    ("reply", "answers", "status"),
    [
        ("I don't have that price, but see the shipping page [2].", "no", "declined"),
        (f"{REWORDED} I don't know what it costs.", "partly", "answered"),
        (f"{COPIED} I don't know what it costs.", "no", "answered"),
        (f"{COPIED} To do so:\n1. NO_ANSWER", "yes", "answered"),
    ],
)
def test_admitting_not_to_know_is_a_gap_whatever_else_the_reply_says(make_bot, llm, reply, answers, status):
    copied = "A refund reaches your card within 5 business days [1]."
    llm.script |= {"answer": reply.replace(COPIED, copied), "verify": APPROVAL | {"answers": answers}}
    bot, question = make_bot(**llm.settings), "How long does a refund take to reach my card?"
    answer = bot.ask(question)
    assert (answer.status, "NO_ANSWER" in answer.text) == (status, False)
    assert [gap.questions for gap in Desk(bot).gaps()] == [[question]]


@pytest.mark.parametrize("verify", ["block", "off"])
def test_the_model_may_ask_one_question(shop, llm, verify):
    llm.script |= {"answer": "Happy to help! Is it software?", "verify": APPROVAL | {"answers": "asks"}}
    answer = streamed(shop(verify=verify))
    assert (answer.status, answer.text, answer.sources) == ("chat", llm.script["answer"], [])


@pytest.mark.parametrize(
    "reply",
    [
        "Standard shipping to Mexico costs $12.00 [1].",
        "Two parcels to Mexico come to $24.00 [1].",
        "| Country | Price |\n|---|---|\n| Mexico | $12.00 [1] |",
    ],
)
def test_a_tables_figure_and_a_sum_are_for_the_verifier_to_judge_against_the_whole_table(shop, llm, reply):
    llm.script["answer"] = ["Standard shipping to Mexico costs $120 [2].", reply.replace("[1]", "[2]")]
    llm.script["verify"] = [rejecting(1), APPROVAL]
    assert streamed(shop()).text == reply
    assert all(PAGES["Shipping"] in call["prompt"] for call in llm.calls("verify"))


@pytest.mark.parametrize("reply", [QUESTION, f"{REWORDED}\nCustomer: Thanks!\nAgent: You get a free bell."])
def test_an_echo_or_an_invented_dialogue_is_never_shown_without_a_verdict(shop, llm, reply):
    llm.script |= {"answer": reply, "verify": "{}"}
    assert streamed(shop()).text == SECTION


@tool
def order_status(number: str) -> dict:
    """Look up an order."""
    return {"status": "processing", "eta": "2026-12-31", "total": 51.95, "currency": "USD"}


LOOK_UP = Tool("order_status", {"number": "A17"})


@pytest.mark.parametrize("marker", [" [4]", ""])
def test_a_tools_result_may_be_put_in_plain_words(shop, llm, marker):
    llm.script["answer"] = [LOOK_UP, f"It comes on December 31 and costs $51.95{marker}."]
    answer = streamed(shop(tools=[order_status]))
    assert answer.text == f"It comes on December 31 and costs $51.95{marker and ' [1]'}."
    assert [source.path for source in answer.sources] == ["tool:order_status"]
    assert '"eta": "2026-12-31"' in llm.prompt("verify")


@pytest.mark.parametrize("reply", ["Your order has been delivered [4].", Failure(500)])
def test_a_look_up_that_worked_is_never_replaced_by_a_page(shop, llm, reply):
    llm.script |= {"answer": [LOOK_UP, reply, reply], "verify": rejecting(1)}
    answer = streamed(shop(tools=[order_status]))
    assert answer.text.startswith("I looked that up, but")
    assert (answer.status, answer.suggestions, "7 days" in answer.text) == ("declined", [], False)


def test_a_claim_to_have_acted_with_no_call_at_all_is_stopped(shop, llm):
    llm.script |= {"answer": "Your order has been cancelled free of charge.", "verify": rejecting(1)}
    assert streamed(shop(tools=[order_status])).text == SECTION


@pytest.mark.parametrize("citation", ["[3]", "[Passage 3]", "【3】", "[^3]", "[3][9]"])
def test_a_citation_in_any_style_is_numbered_as_it_appears(shop, llm, citation):
    llm.script["answer"] = f"Run `tool login -p items[1]` {citation}."
    answer = streamed(shop())
    assert (answer.text, [source.path for source in answer.sources]) == (
        "Run `tool login -p items[1]` [1].",
        ["Signing in"],
    )


def test_a_range_cites_each_passage(shop, llm):
    llm.script["answer"] = "Sign in, and then choose Mexico [2-3]."
    answer = streamed(shop())
    assert (answer.text[-7:], [source.path for source in answer.sources]) == ("[1][2].", ["Shipping", "Signing in"])


@given(st.lists(st.integers(0, 130), max_size=20))
def test_sentences_come_out_the_same_however_the_stream_is_cut(cuts):
    sentences = ["It is $1.50. [1][2] ", "可以退貨。[1]", "Ask Dr. Wu [2].\n", "1. Go [1].\n", "| A. B | c |\n"]
    sentences += ["```\nOne. Two\n\nthree\n```\n", "Type `a. B` now. [Passage 3] ", "End."]
    text, edges = "".join(sentences), [0, *sorted(cuts), 999]
    assert list(whole_sentences(text[start:end] for start, end in pairwise(edges))) == sentences
