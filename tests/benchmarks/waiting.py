"""Other customers' turns while 500 widgets wait for a person, against the same server with none waiting."""

import asyncio
import statistics
import subprocess
import threading
import time
from contextlib import contextmanager

import httpx

from bot import SupportBot
from bot.desk import Desk
from tests.benchmarks import QUESTIONS, ingest_sample, report, scratch, seconds
from tests.benchmarks.load import over
from tests.support import eventually
from tests.support.web import API_KEY, server_process

WIDGETS, ROUNDS, ROUND_S = 500, 3, 30  # a round is longer than a wait, so it holds each widget's next request


@contextmanager
def waiting(port, versions):
    """Gives the times at which widgets were woken. Bare sockets, since the clients share the server's cores."""
    woken, loop = [], asyncio.new_event_loop()

    async def widget(user, version):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"GET /v1/ticket/changes?user={user}&version={version} HTTP/1.1\r\nHost: bot\r\n"
        try:
            while True:
                writer.write(f"{head}Authorization: Bearer {API_KEY}\r\n\r\n".encode())
                status = (await reader.readuntil(b"\r\n\r\n")).split()[1]
                if status != b"304":
                    return woken.append((status, time.monotonic()))
        finally:
            writer.close()

    tasks = [loop.create_task(widget(*one)) for one in versions.items()]
    thread = threading.Thread(target=loop.run_until_complete, args=(asyncio.wait(tasks),))
    thread.start()
    try:
        yield woken
    finally:
        loop.call_soon_threadsafe(lambda: [task.cancel() for task in tasks])
        thread.join()


def in_flight(client: httpx.Client):
    return float(client.get("/metrics").text.rpartition("supportbot_requests_in_flight ")[2].split()[0])


def turns(ask, name):
    until, times = time.monotonic() + ROUND_S, []
    while time.monotonic() < until:
        times += [seconds(ask, question, f"{name} {len(times)}") for question in QUESTIONS]
    return times


if __name__ == "__main__":
    with scratch():
        ingest_sample()
        with SupportBot() as bot, server_process(messages_per_minute=0, log=subprocess.DEVNULL) as client:
            for number in range(WIDGETS):
                bot.ask("agent please", f"w{number}", "s")
            tickets = {state.user: state.ticket for state in Desk(bot).tickets(limit=WIDGETS)}
            alone, beside, delays = [], [], []
            for number in range(ROUNDS):
                alone += turns(over(client), f"alone {number}")
                with waiting(client.base_url.port, {user: one.version for user, one in tickets.items()}) as woken:
                    eventually(lambda: in_flight(client) > len(tickets))
                    beside += turns(over(client), f"beside {number}")
                    assert not woken
                    sent = time.monotonic()
                    Desk(bot).reply(tickets.popitem()[1].id, "Hello")
                    ((status, when),) = eventually(woken.copy)
                    assert status == b"204"
                    delays.append(when - sent)
        ratios = {kind.__name__: kind(beside) / kind(alone) for kind in (statistics.median, statistics.mean)}
        report("waiting against none", **ratios, slowest_reply_s=max(delays))
