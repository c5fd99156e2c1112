"""What a turn's calls use and cost, and the limits on a day's tokens."""

import pytest
from langchain_openai import ChatOpenAI

from bot.providers.budget import VISITORS_PER_ADDRESS
from tests.support import talk
from tests.support.llm import asking, citing
from tests.support.web import visitor

QUESTION = "What is the lost bike fee?"


@pytest.fixture(autouse=True)
def script(llm):
    llm.script |= {"understand": asking(QUESTION), "answer": citing("A lost bike costs $400 {}.", "$400")}


def test_usage_is_the_providers_count_over_all_calls_at_the_set_price(make_bot, llm):
    llm.usage |= {"prompt_tokens_details": {"cached_tokens": 60}}
    prices = {"openai:scripted": {"input": 2, "cached": 0.5, "output": 10}}
    answer = make_bot(**llm.settings, llm_prices=prices).ask(QUESTION)
    usage = answer.usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens, answer.tokens) == (270, 180, 30, 300)
    assert usage.cost == pytest.approx((90 * 2 + 180 * 0.5 + 30 * 10) / 1e6)


def test_a_vendors_model_has_its_list_price_and_one_on_another_server_has_none(make_bot, llm):
    model = ChatOpenAI(model="gpt-4.1-mini", base_url=llm.settings["llm_base_url"], api_key="k", stream_usage=True)
    assert make_bot(llm=model).ask(QUESTION).usage.cost == pytest.approx((270 * 0.4 + 30 * 1.6) / 1e6)
    assert make_bot(**llm.settings | {"llm": "gpt-4.1-mini"}).ask(QUESTION).usage.cost is None


def test_a_retry_reports_the_stored_turns_usage(llm_bot):
    first, again = (llm_bot.ask(QUESTION, "ken", "s1", request_id="r1") for _ in range(2))
    assert (again.usage, again.tokens) == (first.usage, 300)


def test_the_daily_cap_holds_across_restarts(make_bot, llm):
    answers = [make_bot(**llm.settings, daily_tokens=600, cache_size=0).ask(QUESTION, "ken") for _ in range(3)]
    assert [answer.tokens for answer in answers] == [300, 300, 0]
    assert "DAILY_TOKENS" in answers[-1].fallback


@pytest.mark.parametrize("limit", [{"visitor_tokens": 300}, {"daily_tokens": 3000}])
def test_a_visitor_who_has_had_their_share_gets_quotations_and_others_do_not(make_bot, llm, limit):
    bot = make_bot(**llm.settings, **limit, cache_size=0)
    callers = [(None, "a"), (None, "a"), (None, "b"), ("ken", "a"), ("ken", "a")]
    answers = [bot.ask(QUESTION, *caller) for caller in callers]
    assert [answer.tokens for answer in answers] == [300, 0, 300, 300, 300]
    assert ("$400" in answers[1].text, "VISITOR_TOKENS" in answers[1].fallback) == (True, True)


def test_there_is_a_share_by_default(llm_bot, llm):
    llm.usage |= {"prompt_tokens": 100_000}
    assert talk(llm_bot, QUESTION, QUESTION, user=None).tokens == 0


def test_new_sessions_from_one_address_share_a_few_visitors_tokens(serve, llm):
    client = serve(**llm.settings, visitor_tokens=300, cache_size=0)
    for _ in range(VISITORS_PER_ADDRESS + 2):
        assert "$400" in client.post("/v1/chat", json={"message": QUESTION}, headers=visitor(client)).json()["text"]
    assert len(llm.calls()) == VISITORS_PER_ADDRESS


def test_a_visitors_summaries_come_out_of_their_share(make_bot, llm):
    summarising = {"history_strategy": "summary", "summary_after_messages": 2, "summary_mode": "whole"}
    bot = make_bot(**llm.settings, **summarising, visitor_tokens=400, cache_size=0)
    llm.script["summarise"] = "They lost a bike."
    talk(bot, QUESTION, QUESTION, QUESTION, user=None)
    assert llm.purposes() == ["understand", "answer", "verify", "summarise"]
