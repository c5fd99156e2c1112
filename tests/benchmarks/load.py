"""Fifty conversations at once, through the library and over HTTP, with a slow LLM, and past what it can serve."""

import json
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import chain, cycle

from bot import SupportBot
from tests.benchmarks import QUESTIONS, ingest_sample, report, scratch, seconds
from tests.support.llm import ScriptedLLM
from tests.support.web import API_KEY, bearer, server_process

CUSTOMERS, DURATION_S, LLM_S = 50, 60, 2


def converse(ask, user, until):
    """The messages that were acknowledged, and how many replies were about someone else."""
    sent, crossed = [], 0
    for message in chain([f"my email is {user}@example.com"], cycle([*QUESTIONS, "what is my email?"])):
        if time.monotonic() > until:
            break
        reply = ask(message, user)
        crossed += "email" in message and f" {user}@example.com" not in reply
        sent.append(message)
    return sent, crossed


def throughput(name, ask, bot):
    users, started = [f"{name}{number}" for number in range(CUSTOMERS)], time.monotonic()
    with ThreadPoolExecutor(CUSTOMERS) as pool:  # an error ends the benchmark
        results = list(pool.map(lambda user: converse(ask, user, started + DURATION_S), users))
    turns = sum(len(sent) for sent, _ in results)
    rate = turns / (time.monotonic() - started)
    stored = ([turn.message for turn in bot.transcript(user, "s", last=9999)] for user in users)
    incomplete = sum(messages != sent for messages, (sent, _) in zip(stored, results, strict=True))
    report(name, turns=turns, per_second=rate, incomplete_sessions=incomplete, crossed=sum(one for _, one in results))
    return rate


def over(client):
    def ask(message, user):
        return (
            client.post("/v1/chat", json={"message": message, "user": user, "session": "s"})
            .raise_for_status()
            .json()["text"]
        )

    return ask


def all_at_once(ask):
    with ThreadPoolExecutor(CUSTOMERS) as pool:
        list(pool.map(ask, [QUESTIONS[1]] * CUSTOMERS, map(str, range(CUSTOMERS))))


def overloaded(client, per_second):
    """Messages come at that rate for 20 s, however long the earlier ones take."""
    headers = bearer(API_KEY) | {"Content-Type": "application/json"}

    def ask(number):
        body = {"message": QUESTIONS[number % len(QUESTIONS)], "user": f"o{number}"}
        started = time.monotonic()
        # With hundreds of connections, httpx would take more of the cores than the server does.
        with closing(HTTPConnection("127.0.0.1", client.base_url.port)) as connection:
            connection.request("POST", "/v1/chat", json.dumps(body), headers)
            return connection.getresponse().status, time.monotonic() - started

    with ThreadPoolExecutor(500) as pool:
        sent, started = [], time.monotonic()
        for number in range(int(20 * per_second)):
            time.sleep(max(0, started + number / per_second - time.monotonic()))
            sent.append(pool.submit(ask, number))
    replies = [one.result() for one in sent]
    for code in sorted({code for code, _ in replies}):
        times = [taken for own, taken in replies if own == code]
        report(f"overload {code}", count=len(times), median_s=statistics.median(times), slowest_s=max(times))


if __name__ == "__main__":
    with scratch(), ScriptedLLM() as llm:
        ingest_sample()
        with SupportBot() as bot:
            bot.ask(QUESTIONS[0])
            library = throughput("library", lambda message, user: bot.ask(message, user, "s").text, bot)
            with server_process(messages_per_minute=0, log=subprocess.DEVNULL) as client:
                report("http against library", ratio=(rate := throughput("http", over(client), bot)) / library)
                overloaded(client, 3 * rate)
        llm.script["answer"] = lambda _: (time.sleep(LLM_S), "NO_ANSWER")[1]
        with server_process(**llm.settings, log=subprocess.DEVNULL) as client:
            report("slow llm", s_for_all=seconds(all_at_once, over(client)), calls=len(llm.calls()), s_each=LLM_S)
