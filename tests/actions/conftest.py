import pytest
from langchain_core.tools import tool

from bot import Action
from tests.support.llm import Tool


class Shop:
    """Tools that record each run. `outcome` is called within a run, and may raise or wait."""

    def __init__(self):
        self.runs, self.outcome = [], lambda: None

        @tool
        def order_status(order: str, user_id: str) -> dict:
            """Look up an order."""
            return {"order": order, "state": "placed", "of": user_id}

        @tool
        def cancel_order(order: str, user_id: str, idempotency_key: str) -> str:
            """Cancel an order."""
            self.runs.append((user_id, "cancel_order", {"order": order}, idempotency_key))
            return self.outcome() or f"Cancellation C-{order}."

        @tool
        def refund(order: str, amount: float, user_id: str, idempotency_key: str) -> dict:
            """Refund an order."""
            self.runs.append((user_id, "refund", {"order": order, "amount": amount}, idempotency_key))
            return self.outcome() or {"reference": "R-77"}

        needs_approval = Action(refund, approve_if=lambda arguments: arguments["amount"] > 100)
        self.settings = {"tools": [order_status], "actions": [Action(cancel_order), needs_approval]}


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def shop_bot(make_bot, llm, shop):
    return make_bot(**llm.settings, **shop.settings)


@pytest.fixture
def propose(llm):
    """Has the model call an action in reply to the next request, and returns that request."""

    def script(name="cancel_order", **arguments):
        llm.script["understand"] = {"questions": [{"question": "Please deal with my order."}]}
        llm.script["answer"] = [Tool(name, {"order": "17"} | arguments), *["NO_ANSWER"] * 9]
        return "Please deal with my order."

    return script
