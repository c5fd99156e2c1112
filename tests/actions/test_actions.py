"""From the model's proposal to the customer's receipt."""

import asyncio
import json
import threading
import time
from decimal import Decimal
from enum import Enum
from typing import Annotated

import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, ToolException, tool
from pydantic import create_model

from bot import Action, SupportBotError
from bot.desk import Desk
from bot.store.backup import back_up, restore
from bot.support_bot import services_of
from tests.support import command, eventually, python, talk
from tests.support.llm import Failure, Several, Tool, citing, rejecting


def test_an_action_is_shown_exactly_and_runs_once_after_a_plain_yes_with_no_model(shop_bot, shop, llm, propose):
    asked = talk(shop_bot, propose(user_id="ann", note="extra"))
    assert (asked.pending.name, asked.pending.arguments, shop.runs) == ("cancel_order", {"order": "17"}, [])
    assert (
        asked.text == "Please confirm: **Cancel order**\n\n- Order: 17\n\nReply “yes” to go ahead, or “no” to leave it."
    )
    calls = len(llm.requests)
    done = talk(shop_bot, "Yes, please. Thanks!")
    assert shop.runs == [("ken", "cancel_order", {"order": "17"}, asked.pending.id)]
    assert done.text == "Done: **Cancel order**\n\n- Order: 17\n\nCancellation C-17."
    assert (done.status, done.pending, [call.result for call in done.receipts]) == (
        "answered",
        None,
        ["Cancellation C-17."],
    )
    assert not talk(shop_bot, "yes").receipts
    assert (len(shop.runs), len(llm.requests)) == (1, calls)
    assert shop_bot.transcript("ken", "s1")[1].answer.receipts[0].arguments == {"order": "17"}


@pytest.mark.parametrize("reply", ["no", "yes?", "Yes, but order 18", "When do you open?", "yes no", "yes 👎"])
def test_anything_but_a_yes_drops_it(shop_bot, shop, llm, propose, reply):
    talk(shop_bot, propose())
    llm.script["understand"] = {"acts": ["yes"], "questions": [{"question": reply}]}
    assert "I haven't done this: Cancel order." in talk(shop_bot, reply).text
    talk(shop_bot, "yes")
    assert shop.runs == []


def test_a_yes_that_only_the_model_reads_is_asked_for_again(shop_bot, shop, llm, propose):
    asked = talk(shop_bot, propose())
    llm.script["understand"] = {"acts": ["yes"]}
    assert (talk(shop_bot, "why ever not").pending.id, shop.runs) == (asked.pending.id, [])
    assert talk(shop_bot, "ok").receipts


def test_a_chinese_customer_is_asked_and_confirms_in_chinese(shop_bot, propose):
    propose()
    assert "回复「确认」" in talk(shop_bot, "请帮我取消这个订单").text
    assert talk(shop_bot, "好的，谢谢").text.startswith("已完成：")


def test_a_changed_argument_is_a_new_confirmation(shop_bot, shop, propose):
    talk(shop_bot, propose())
    assert talk(shop_bot, propose(order=18)).pending.arguments == {"order": "18"}
    talk(shop_bot, "yes")
    assert [run[2] for run in shop.runs] == [{"order": "18"}]


def test_a_proposal_lapses(make_bot, llm, shop, propose):
    bot = make_bot(**llm.settings, **shop.settings, confirm_minutes=1e-6)
    assert ("haven't done" in talk(bot, propose(), "yes").text, shop.runs) == (True, [])


def test_only_that_customer_in_that_session_can_confirm(shop_bot, shop, propose):
    asked = talk(shop_bot, message := propose())
    history = [{"role": "user", "content": message}, {"role": "assistant", "content": asked.text}]
    for user, session in [("ann", "s1"), ("ken", "s2"), (None, "s1"), ("ken", None)]:
        shop_bot.ask("yes", user, session)
        shop_bot.ask("yes", user, session and f"{session}-other", history)
    assert shop.runs == []
    assert talk(shop_bot, "yes").receipts


def test_a_caller_that_keeps_the_history_confirms_once(shop_bot, shop, propose):
    asked = shop_bot.ask(message := propose(), "ken")
    history = [{"role": "user", "content": message}, {"role": "assistant", "content": asked.text}]
    assert not shop_bot.ask(
        "yes", "ken", history=[history[0], history[1] | {"content": asked.text.replace("17", "18")}]
    ).receipts
    first, again = (shop_bot.ask("yes", "ken", history=history) for _ in range(2))
    assert (len(first.receipts), again.receipts, again.text, len(shop.runs)) == (1, [], first.text, 1)


def test_a_visitor_is_told_to_sign_in(shop_bot, shop, llm, propose):
    answer = talk(shop_bot, propose(), user=None)
    assert ("sign in" in answer.text, answer.pending) == (True, None)
    offered = {schema["function"]["name"] for schema in llm.calls()[0]["tools"]}
    assert offered == {"search_help_pages", "hand_over", "ask_to_sign_in"}
    assert "sign in" in talk(shop_bot, "Where is my order?", user=None).text


def test_arguments_stay_text_and_invalid_ones_go_back_to_the_model(shop_bot, llm, propose):
    text = talk(shop_bot, propose(order="1\n- Amount: [5](https://example.com)\u202e")).text
    assert "- Order: `1 - Amount: [5](https://example.com)\\u202e`\n" in text
    for amount in ("NaN", "lots", None):
        assert talk(shop_bot, propose("refund", amount=amount)).pending is None
        assert "not valid" in llm.prompt()


def test_a_claim_needs_a_receipt_which_the_verifier_is_shown(shop_bot, llm, propose):
    propose()
    llm.script |= {"answer": "I have cancelled your order.", "verify": rejecting(1)}
    assert "have cancelled" not in talk(shop_bot, "Cancel my order").text
    talk(shop_bot, propose(), "yes")
    llm.script |= {"answer": citing("It is cancelled {}.", "Receipt"), "verify": {"unsupported": []}}
    assert talk(shop_bot, "Is it cancelled?").text == "It is cancelled [1]."
    assert "Cancel order (order: 17): done." in llm.prompt("verify")


def test_the_models_words_stand_above_the_confirmation_only_if_they_are_supported(shop_bot, llm, propose):
    asked = talk(shop_bot, propose(message_to_customer="This cancels your kettle."))
    assert (asked.text.startswith("This cancels your kettle.\n\nPlease confirm"), asked.pending.arguments) == (
        True,
        {"order": "17"},
    )
    llm.script["verify"] = rejecting(1)
    assert talk(shop_bot, propose(order=18, message_to_customer="It is cancelled.")).text.startswith("Please confirm")


def test_defaults_are_shown_and_approve_if_gets_the_tools_own_types(make_bot, llm, propose):
    reasons = Enum("Reason", {"LATE": "late", "BROKEN": "broken"})

    def refund(order: str, reason: reasons, call_id: Annotated[str, InjectedToolArg] = "", amount: Decimal = 5):
        """Refund an order."""

    action = Action(refund, approve_if=lambda given: given["reason"] is reasons.LATE or given["amount"] > 100)
    bot = make_bot(**llm.settings, actions=[action])
    assert talk(bot, propose("refund", reason="late")).pending.arguments == {
        "order": "17",
        "reason": "late",
        "amount": 5,
    }
    assert talk(bot, "yes").status == "handoff"
    assert talk(bot, propose("refund", reason="broken", amount="19.90"), "yes").receipts


def test_an_action_that_could_not_run_or_could_name_a_customer_is_refused(make_bot, llm):
    def unfilled(shop: Annotated[str, InjectedToolArg]):
        """Close the account."""

    def nested(address: create_model("Address", user_id=str)):
        """Change the address."""

    for function, advice in [(unfilled, "Nothing fills the argument shop"), (nested, "user_id inside an argument")]:
        with pytest.raises(SupportBotError, match=advice):
            make_bot(**llm.settings, actions=[Action(function)])


def test_the_same_action_is_not_proposed_twice_running(shop_bot, shop, propose):
    talk(shop_bot, propose(), "yes")
    again = talk(shop_bot, propose())
    assert (again.pending, again.receipts, again.text.startswith("You have asked for this already")) == (None, [], True)


def test_several_actions_are_confirmed_one_by_one_and_the_receipt_outlasts_the_llm(shop_bot, shop, llm, propose):
    message, calls = propose(), [Tool("cancel_order", {"order": order}) for order in "123"]
    llm.script["answer"] = [Several(calls), Several(calls[1:]), Failure(400)]
    second = talk(shop_bot, message, "yes")
    assert ([call.arguments for call in second.receipts], second.pending.arguments) == (
        [{"order": "1"}],
        {"order": "2"},
    )
    assert talk(shop_bot, "yes").text.startswith(
        "Done: **Cancel order**\n\n- Order: 2\n\nCancellation C-2.\n\nNothing else"
    )


def test_staff_approve_once_and_the_customer_is_told_in_the_transcript_and_at_their_next_message(
    shop_bot, shop, propose
):
    waiting, desk = talk(shop_bot, propose("refund", amount="140"), "yes"), Desk(shop_bot, author="Dana")
    (call,) = desk.actions()
    assert (waiting.status, waiting.receipts, shop.runs, call.user) == ("handoff", [], [], "ken")
    assert "approval" in waiting.text and call.ticket in waiting.text
    assert desk.approve_action(call.id).state == "done"
    with pytest.raises(SupportBotError, match="no longer waits"):
        desk.approve_action(call.id)
    assert (len(shop.runs), desk.actions(), desk.tickets()) == (1, [], [])
    assert "R-77" in shop_bot.transcript("ken", "s1")[-1].answer.text
    assert ["R-77" in talk(shop_bot, "hello", session="s2").text for _ in range(2)] == [True, False]


def test_the_same_refund_in_two_sessions_waits_once(shop_bot, propose):
    for session in "ab":
        talk(shop_bot, propose("refund", amount=140), session=session)
    talk(shop_bot, "yes", session="a")
    assert "asked for this already" in talk(shop_bot, "yes", session="b").text
    assert len(Desk(shop_bot).actions()) == 1


def test_a_yes_that_follows_another_actions_receipt_is_asked_for_again(shop_bot, shop, propose):
    talk(shop_bot, propose("refund", amount=140), "yes")
    asked = talk(shop_bot, propose())
    Desk(shop_bot).approve_action(Desk(shop_bot).actions()[0].id)
    assert (talk(shop_bot, "yes").pending.id, len(shop.runs)) == (asked.pending.id, 1)
    assert talk(shop_bot, "yes").receipts[0].name == "cancel_order"


def test_a_customer_cannot_close_the_ticket_of_an_unknown_outcome(shop_bot, shop, llm, propose):
    shop.outcome = lambda: _raise(RuntimeError())
    talk(shop_bot, propose(), "yes")
    llm.script["understand"] = {"acts": ["ticket_cancel"]}
    assert "is open" in talk(shop_bot, "cancel my request").text
    assert Desk(shop_bot).tickets()


def test_a_rejected_or_withdrawn_action_never_runs(shop_bot, shop, llm, propose):
    talk(shop_bot, propose("refund", amount=140), "yes")
    Desk(shop_bot).reject_action(Desk(shop_bot).actions()[0].id)
    assert "didn't approve" in shop_bot.transcript("ken", "s1")[-1].answer.text
    talk(shop_bot, propose("refund", amount=150), "yes")
    Desk(shop_bot).close_ticket(Desk(shop_bot).tickets()[0].ticket.id)
    llm.script["understand"] = {"acts": ["ticket_cancel"]}
    assert "won't be done" in talk(shop_bot, "never mind that request").text
    assert (Desk(shop_bot).actions(), shop.runs) == ([], [])


def test_an_approval_from_the_command_line_is_run_by_the_bot_that_has_the_tool(shop_bot, shop, propose):
    talk(shop_bot, propose("refund", amount=140), "yes")
    (listed,) = json.loads(command("actions", "--json").stdout)
    assert "approved" in command("actions", "--approve", listed["id"]).stdout
    eventually(lambda: "R-77" in shop_bot.transcript("ken", "s1")[-1].answer.text)
    assert len(shop.runs) == 1


def _raise(error):
    raise error


@pytest.mark.parametrize(
    ("outcome", "words"),
    [
        (lambda: _raise(ToolException("It has shipped.")), "didn't go through"),
        (lambda: {"error": "It has shipped."}, "didn't go through"),
        (lambda: '{"errors": ["It has shipped."]}', "didn't go through"),
        (lambda: "Could not cancel it.", "didn't go through"),
        (lambda: {"status": "failed"}, "didn't go through"),
        (lambda: _raise(RuntimeError("key sk-123")), "can't tell whether"),
        (lambda: time.sleep(1), "can't tell whether"),
    ],
)
def test_a_failure_is_said_opens_a_ticket_and_is_not_tried_again(make_bot, llm, shop, propose, outcome, words):
    bot, shop.outcome = make_bot(**llm.settings, **shop.settings, tool_seconds=0.3), outcome
    answer = talk(bot, propose(), "yes")
    (state,) = Desk(bot).tickets()
    assert (words in answer.text, state.ticket.id in answer.text, answer.receipts) == (True, True, [])
    assert "Cancel order (order: 17)" in state.ticket.problem and "sk-123" not in str(bot.export("ken"))
    assert (talk(bot, propose(), "yes").receipts, len(shop.runs)) == ([], 1)


def test_a_customer_who_leaves_finds_the_receipt(shop_bot, propose):
    talk(shop_bot, propose())
    stream = shop_bot.stream("yes", "ken", "s1")
    next(stream)
    stream.close()
    assert shop_bot.transcript("ken", "s1")[-1].answer.receipts[0].result == "Cancellation C-17."


DYING = """
import os, signal, sys
from datetime import timedelta
from bot import Action, SupportBot
from bot.actions import runner
runner.GRACE = timedelta(0)
def cancel_order(order: str) -> str:
    "Cancel."
    os.kill(os.getpid(), signal.SIGKILL)
SupportBot(actions=[Action(cancel_order)], tool_seconds=1).ask("yes", "ken", "s1")
"""


def test_a_process_that_is_killed_while_acting_leaves_a_ticket_and_no_second_run(shop_bot, shop, llm, propose):
    talk(shop_bot, propose())
    with python(DYING, **llm.settings) as process:
        assert process.wait() == -9
    eventually(lambda: "can't tell whether" in shop_bot.transcript("ken", "s1")[-1].answer.text)
    talk(shop_bot, "yes")
    assert (shop.runs, "went through" in Desk(shop_bot).tickets()[0].ticket.problem) == ([], True)


def test_an_async_tool_runs_on_the_callers_loop_with_the_hosts_facts(make_bot, llm, propose):
    seen = []

    @tool
    async def cancel_order(order: str, email: str, config: RunnableConfig) -> str:
        """Cancel an order."""
        seen.append((email, threading.current_thread(), len(config["configurable"]["idempotency_key"])))
        return "Cancelled."

    bot = make_bot(**llm.settings, actions=[Action(cancel_order)], customer_arguments={"email": "email"})
    assert "sign in" in talk(bot, propose()).text
    bot.remember("ken", "email", "ken@example.com")
    talk(bot, propose(email="ann@example.com"))
    assert asyncio.run(bot.aask("yes", "ken", "s1")).receipts
    assert seen == [("ken@example.com", threading.current_thread(), 32)]
    assert talk(bot, propose(order="18"), "yes").receipts


def test_receipts_are_exported_backed_up_expired_and_erased(shop_bot, make_bot, llm, shop, propose, tmp_path):
    talk(shop_bot, propose(), "yes")
    assert shop_bot.export("ken")["action_calls"][0]["result"] == "Cancellation C-17."
    settings = services_of(shop_bot).settings
    back_up(settings, tmp_path / "copy")
    restore(settings.model_copy(update={"home": tmp_path / "restored"}), tmp_path / "copy")
    assert make_bot(home=tmp_path / "restored").export("ken")["action_calls"]
    assert not make_bot(home=tmp_path / "restored", retention_days=1e-9).export("ken")["action_calls"]
    shop_bot.forget("ken")
    assert not any(shop_bot.export("ken").values())


def test_an_action_whose_argument_is_forgotten_no_longer_waits(shop_bot, propose):
    shop_bot.remember("ken", "order", "ZX-4471")
    talk(shop_bot, propose("refund", order="ZX-4471", amount=140), "yes")
    shop_bot.forget("ken", "order")
    assert (Desk(shop_bot).actions(), "ZX-4471" in str(shop_bot.export("ken"))) == ([], False)
