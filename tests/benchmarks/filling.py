"""Fill a store with many turns, as copies of a few real ones."""

from datetime import timedelta

import sqlalchemy as sql

from bot.store import tables
from bot.support_bot import services_of
from knowledge.base.database import now
from knowledge.catalogue import batches
from tests.benchmarks import QUESTIONS

TOPICS = ["kayaks", "tents", "skis", "boots", "maps", "gloves", "socks", "canoes", "ropes", "stoves"]


def fill(bot, turns, users):
    """The turns spread over 30 days, and each user gets one fact."""
    for message in ["I live in Ghent", *QUESTIONS, "Do you sell kayaks?", "thanks"]:
        bot.ask(message, "model", "s")
    database, start = services_of(bot).database, now()
    models, citations, (*_, miss), (fact,) = (
        [dict(row._mapping) for row in database.rows(sql.select(table))]
        for table in (tables.turns, tables.citations, tables.misses, tables.facts)
    )
    for numbers in batches(range(turns), 20_000):
        rows = {table: [] for table in (tables.turns, tables.citations, tables.misses)}
        for number in numbers:
            model, time = models[number % len(models)], start - timedelta(days=29 * (1 - number / turns))
            own = {"subject": f"user:u{number * users // turns}", "time": time}
            rows[tables.turns].append(
                {name: value for name, value in model.items() if name != "number"}
                | own
                | {"id": f"t{number}", "milliseconds": number * 7 % 900}
            )
            own["turn"] = f"t{number}"
            rows[tables.citations] += [one | own for one in citations if one["turn"] == model["id"]]
            if model["status"] == "declined":
                rows[tables.misses].append(
                    miss | own | {"question": f"Do you sell {TOPICS[number // 8 % 10]} of size {number % 997}?"}
                )
        with database.write() as connection:
            for table, some in rows.items():
                connection.execute(table.insert(), some)
    with database.write() as connection:
        connection.execute(
            tables.facts.insert(), [fact | {"id": f"f{n}", "subject": f"user:u{n}"} for n in range(users)]
        )
