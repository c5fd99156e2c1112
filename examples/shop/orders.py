"""The shop's orders, and the tools by which the bot reaches them. Each tool checks for itself what must hold."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from langchain_core.tools import ToolException, tool

DATA = Path(".shop")
SAMPLE = [
    (1001, "ken", "Stoneware mug", 18, "delivered"),
    (1002, "ken", "Glass kettle", 45, "placed"),
    (1003, "ken", "Porcelain tea set", 140, "delivered"),
    (1004, "ann", "Bamboo whisk", 12, "shipped"),
]


def run(query: str, *values: object) -> list[dict[str, Any]]:
    with closing(sqlite3.connect(DATA / "orders.sqlite")) as connection, connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(query, values)]


def create() -> None:
    DATA.mkdir(exist_ok=True)
    run("CREATE TABLE IF NOT EXISTS orders (number PRIMARY KEY, customer, item, price, state, refunded DEFAULT 0)")
    for order in SAMPLE:
        run("INSERT OR IGNORE INTO orders (number, customer, item, price, state) VALUES (?, ?, ?, ?, ?)", *order)


def orders_of(customer: str) -> list[dict[str, Any]]:
    return run("SELECT number, item, price, state, refunded FROM orders WHERE customer = ?", customer)


@tool
def list_orders(user_id: str) -> list[dict[str, Any]]:
    """List the customer's orders, with prices in dollars."""
    return orders_of(user_id)


@tool
def cancel_order(order: int, user_id: str) -> str:
    """Cancel an order that is placed, and has not shipped."""
    cancel = (
        "UPDATE orders SET state = 'cancelled' WHERE number = ? AND customer = ? AND state = 'placed' RETURNING item"
    )
    if not (cancelled := run(cancel, order, user_id)):
        raise ToolException("That order is not theirs, or can no longer be cancelled.")
    return f"Your order for the {cancelled[0]['item']} is cancelled."


@tool
def refund(order: int, amount: float, user_id: str) -> str:
    """Refund a delivered order, by an amount in dollars of up to its price."""
    pay = """UPDATE orders SET refunded = refunded + ?1
             WHERE number = ?2 AND customer = ?3 AND state = 'delivered' AND ?1 > 0 AND refunded + ?1 <= price
             RETURNING item"""
    if not run(pay, amount, order, user_id):
        raise ToolException("That order is not theirs, is not delivered, or has less than that left to refund.")
    return f"${amount:.2f} will be back on your card within five working days."
