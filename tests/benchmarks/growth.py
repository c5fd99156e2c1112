"""A turn in a full store beside one in an empty store, and memory over many turns."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from bot import SupportBot
from tests.benchmarks import QUESTIONS, ingest_sample, medians_ms, report, scratch
from tests.benchmarks.filling import fill
from tests.support.backends import Postgres

TURNS, USERS = 500_000, 100_000  # a turn is two messages


def full_against_empty(name, stores):
    for store in stores:
        ingest_sample(**store)
    with SupportBot(**stores[0]) as empty, SupportBot(**stores[1]) as full:
        fill(full, TURNS, USERS)
        # Each turn opens a session, or the full store's would also have a history to search with.
        users = (f"u{number * 241}" for number in count())
        few, many = medians_ms(
            [empty, full], QUESTIONS * 30, lambda bot, question: bot.ask(question, next(users), "new")
        )
    report(name, ms_empty=few, ms_full=many, ratio=many / few)


def memory():
    def converse(user):
        for message in [
            f"my order number is A{user:05}",
            *(f"{one} ({user})" for one in QUESTIONS[:2]),
            "thanks",
            "bye",
        ]:
            bot.ask(message, f"u{user}", "s")

    ingest_sample()
    with SupportBot() as bot, ThreadPoolExecutor(4) as pool:
        megabytes = []
        for start in range(0, 2000, 200):
            list(pool.map(converse, range(start, start + 200)))
            megabytes.append(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20)
    report("memory", mb_after_each_1000_turns=megabytes)


if __name__ == "__main__":
    with scratch():
        memory()
        full_against_empty("sqlite", [{"home": "empty"}, {"home": "full"}])
        report("sqlite", bytes_per_turn=Path("full/supportbot.db").stat().st_size // TURNS)
        with Postgres() as postgres:
            full_against_empty("postgres", [{"home": home, "database_url": postgres.new_database()} for home in "ab"])
