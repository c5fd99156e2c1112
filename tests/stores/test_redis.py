"""Redis may only ever make things quicker."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from bot import SupportBotError
from bot.desk import Desk
from bot.store import redis as redis_store
from tests.support import eventually, talk
from tests.support.llm import citing


@pytest.fixture
def client(redis_server, monkeypatch):
    monkeypatch.setattr(redis_store, "COOLDOWN_S", 0.2)
    with redis.Redis.from_url(redis_server.url) as client:
        yield client


def held(client):
    return b" ".join(
        value for key in client.scan_iter() if client.type(key) == b"hash" for value in client.hvals(key)
    ).decode()


def test_it_holds_the_window_answers_and_rates_all_with_an_expiry(make_bot, redis_server, client, llm):
    llm.script["answer"] = citing("The fee is $400 {}.", "$400")
    bot, other = (make_bot(redis_url=redis_server.url, tickets_per_hour=1, **llm.settings) for _ in range(2))
    assert [bot.ask("What is the lost bike fee?", user).cached for user in "abc"] == [False, True, True]
    talk(bot, "I live in Ghent", "agent please")
    assert "Ghent" in held(client) and "$400" in held(client)
    with pytest.raises(SupportBotError, match="Too many tickets"):
        talk(other, "agent please", session="s2")
    assert all(client.ttl(key) > 0 for key in client.scan_iter())
    bot.forget("a")
    assert "$400" not in held(client)


@pytest.mark.parametrize("fault", ["flush", "old dump", "down", "frozen"])
def test_no_fault_costs_a_turn_or_leaves_a_stale_history(make_bot, redis_server, client, fault):
    bot = make_bot(redis_url=redis_server.url)
    talk(bot, "hello", "What is the lost bike fee?", "thanks")
    client.save()
    talk(make_bot(), "What does the Basic plan cost?")  # of which Redis never hears
    if fault == "flush":
        client.flushall()
    elif fault == "frozen":
        redis_server.process.send_signal(signal.SIGSTOP)
    else:
        redis_server.stop()
        redis_server.start() if fault == "old dump" else None
    assert "$59" in talk(bot, "and Plus?").text


def test_an_erasure_reaches_one_that_was_down(make_bot, redis_server, client):
    bot = make_bot(redis_url=redis_server.url)
    talk(bot, "I live in Ghent", "thanks")
    assert "Ghent" in held(client)
    client.save()
    redis_server.stop()
    with make_bot(redis_url=redis_server.url) as other:
        other.forget("ken", "location")
    redis_server.start()
    eventually(lambda: "Ghent" not in held(client))


def test_a_reply_on_one_replica_wakes_a_widget_on_another(serve, make_bot, redis_server, client, monkeypatch):
    monkeypatch.setattr("bot.web.long_poll.POLL_S", 600)
    server, other = serve(redis_url=redis_server.url), make_bot(redis_url=redis_server.url)
    talk(other, "agent please")
    ticket = Desk(other).tickets()[0].ticket
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.get, "/v1/ticket/changes", params={"user": "ken", "version": ticket.version})
        eventually(lambda: "in_flight 2.0" in server.get("/metrics").text and client.pubsub_channels())
        eventually(lambda: Desk(other).reply(ticket.id, "Hello") and waiting.done())
        assert waiting.result().status_code == 204
    assert server.get("/readyz").json() == {"status": "ok", "redis": "ok"}
    redis_server.stop()
    assert server.get("/readyz").json() == {"status": "degraded", "redis": "down"}
