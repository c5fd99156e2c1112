"""Two replicas take each conversation's turns alternately, while an ingest runs and one of them is killed.

On PostgreSQL with pgvector, or with the argument `mysql`, on MySQL with a Redis that is killed halfway.
"""

import json
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from bot import SupportBot
from bot.desk import Desk
from tests.benchmarks import QUESTIONS, ingest_sample, report, scratch
from tests.support import SUPPORTBOT, eventually, values, variables, write
from tests.support.backends import MySqlServer, Postgres, RedisServer
from tests.support.web import Webhook, server_process

CUSTOMERS, ROUNDS = 20, 6


def converse(replicas, user, acknowledged):
    for session in map(str, range(ROUNDS)):
        for number, message in enumerate([f"my email is {user}@example.com", *QUESTIONS, "agent please"]):
            body = {"message": message, "user": user, "session": session, "request_id": uuid.uuid4().hex}
            try:
                reply = replicas[number % 2].post("/v1/chat", json=body)
            except httpx.TransportError:  # as a load balancer would
                reply = replicas[0].post("/v1/chat", json=body)
            acknowledged.append(reply.raise_for_status().json())


@contextmanager
def stores(folder):
    """Their settings, and what befalls them halfway."""
    if sys.argv[1:] == ["mysql"]:
        with MySqlServer(folder / "mysql") as mysql, RedisServer(folder / "redis") as redis:
            yield {"database_url": mysql.new_database(), "redis_url": redis.url}, redis.stop
    else:
        with Postgres() as postgres:
            yield dict.fromkeys(["database_url", "vector_url"], postgres.new_database()), lambda: None


if __name__ == "__main__":
    with scratch() as folder, stores(folder) as (store, mishap), Webhook() as webhook:
        ingest_sample(**store)
        settings = store | webhook.settings | {"messages_per_minute": 0, "queue_seconds": 60, "log": subprocess.DEVNULL}
        users, acknowledged = [f"u{number}" for number in range(CUSTOMERS)], []
        with server_process(**settings, home="a") as one, server_process(**settings, home="b") as other:
            with ThreadPoolExecutor(CUSTOMERS) as pool:
                talks = [pool.submit(converse, [one, other], user, acknowledged) for user in users]
                eventually(lambda: len(acknowledged) > CUSTOMERS * ROUNDS * len(QUESTIONS) // 2, 300)
                mishap()
                write(folder / "docs", {f"news{n}.md": f"Notice number {n}." for n in range(300)})
                with subprocess.Popen([SUPPORTBOT, "ingest", "docs"], env=variables(**store)) as ingest:
                    before = len(acknowledged)
                    eventually(lambda: len(acknowledged) > before + 50)
                    assert ingest.poll() is None
                    other.process.kill()
                    killed_at = len(acknowledged)
            for talk in talks:
                talk.result()
            with SupportBot(**store) as bot:
                eventually(lambda: all("was told" in state.delivery for state in Desk(bot).tickets(limit=999)), 120)
                stored = [
                    turn.answer.id for user in users for n in range(ROUNDS) for turn in bot.transcript(user, str(n))
                ]
                crossed = sum(values(bot, user) != [f"{user}@example.com"] for user in users)
        received = {json.loads(body)["ticket"]["id"] for *_, body in webhook.received}
        promised = [answer["text"] for answer in acknowledged if answer["status"] == "handoff"]
        report(
            "replicas",
            acknowledged=len(acknowledged),
            killed_after=killed_at,
            lost_turns=len({answer["id"] for answer in acknowledged} - set(stored)),
            stored_twice=len(stored) - len(acknowledged),
            crossed_facts=crossed,
            tickets=len(promised),
            tickets_twice=len(received) - len(promised),
            lost_tickets=sum(not any(ticket in text for ticket in received) for text in promised),
        )
