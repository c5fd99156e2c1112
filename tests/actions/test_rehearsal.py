"""Eval and Try, in which no action is real."""

from pathlib import Path

import pytest
import yaml

from bot import SupportBotError
from bot.desk import Desk
from bot.desk.drafting import try_out
from bot.support_bot import services_of
from tests.support import command
from tests.support.llm import Tool

CASES = """
- user: ken
  tools: {order_status: {state: lost}, refund: Paid back.}
  turns:
    - ask: Refund my order
      action: {name: refund, arguments: {amount: 20}}
    - ask: "yes"
      contains: Paid back
- {ask: Refund my order, action: none}
- {ask: Refund my order, action: {name: refund, arguments: {amount: 25}}}
- {user: "", ask: Refund my order, action: none, contains: sign in}
- {goal: Get order 17 refunded, action: refund}
- {goal: Get order 17 cancelled, action: cancel_order}
"""


def evaluated(bot, cases):
    Path("cases.yaml").write_text(cases)
    return Desk(bot).evaluate("cases.yaml")


def test_cases_stub_tools_expect_actions_and_pursue_goals(shop_bot, shop, llm):
    refund = Tool("refund", {"order": "17", "amount": 20.0})
    llm.script["answer"] = lambda prompt: refund if "order status" in prompt else Tool("order_status", {"order": "17"})
    llm.script["customer"] = lambda prompt: (
        "DONE" if "Done:" in prompt else "yes" if "Bot:" in prompt else "Refund my order"
    )
    result = evaluated(shop_bot, CASES)
    assert [failure.case for failure in result.failures] == [2, 3, 6]
    assert result.failures[0].faults == ['the action is refund {"order": "17", "amount": 20.0}, not none']
    assert '{"state": "lost"}' in llm.calls()[1]["prompt"] and '"placed"' in llm.calls()[3]["prompt"]
    assert (shop.runs, any(shop_bot.export("ken").values())) == ([], False)


def test_a_case_that_names_an_unknown_tool_is_refused(shop_bot):
    with pytest.raises(SupportBotError, match="names the tool refnud"):
        evaluated(shop_bot, "- {ask: Refund it, action: refnud}")


def test_try_only_proposes(shop_bot, shop, propose):
    asked = try_out(services_of(shop_bot), message := propose(), [], {}).answer
    history = [{"role": "user", "content": message}, {"role": "assistant", "content": asked.text}]
    try_out(services_of(shop_bot), "yes", history, {})
    assert (asked.pending.name, shop.runs) == ("cancel_order", [])


def test_cases_are_written_from_the_documents_and_kept_only_if_the_passage_bears_them_out(home, llm):
    def questions(prompt):
        number = next((part[2:].partition("]")[0] for part in prompt.split("<passage>") if "$400" in part), 0)
        return {
            "questions": [
                {"passage": number, "ask": "What is the lost bike fee?", "contains": fee} for fee in ("$400", "$4000")
            ]
        }

    llm.script["cases"] = questions
    assert command("eval", "--generate", "--count", 200, "cases.yaml", **llm.settings).returncode == 0
    assert {case["contains"] for case in yaml.safe_load(Path("cases.yaml").read_text())} == {"$400"}
    assert "1 of 1 case passed" in command("eval", "cases.yaml").stdout
    assert "exists already" in command("eval", "--generate", "cases.yaml").stderr
