"""Too much at once, and parts that hang."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import sqlalchemy as sql

from bot import Fact, SupportBotError
from bot.desk import Desk
from bot.handoff import outbox
from bot.retrieval.indexed import IndexRetriever
from bot.support_bot import services_of
from knowledge.encoders.models import Encoder
from knowledge.encoders.runtime import usable_cores
from tests.support import command, eventually, readable_in, talk, write

QUESTION = "What is the lost bike fee?"


def test_past_a_short_queue_turns_are_refused_without_waiting(serve, monkeypatch):
    client, release, retrieve = serve(queue_seconds=0.1), threading.Event(), IndexRetriever.retrieve
    monkeypatch.setattr(IndexRetriever, "retrieve", lambda *arguments: (release.wait(60), retrieve(*arguments))[1])
    with ThreadPoolExecutor(90) as pool:
        replies = []
        while not any(reply.done() for reply in replies):
            replies.append(pool.submit(client.post, "/v1/chat", json={"message": QUESTION}))
            time.sleep(0.05)
        refusal = next(reply for reply in replies if reply.done()).result()
        assert client.head("/healthz").is_success
        release.set()
    assert (refusal.status_code, refusal.headers["Retry-After"], replies[0].result().status_code) == (503, "1", 200)


def test_an_erasure_beside_a_long_reader_holds_nobody_up_and_is_scrubbed_after_it(bot, home):
    talk(bot, "I live in Ghent")
    with ThreadPoolExecutor() as pool, services_of(bot).database.frozen() as backup:
        backup.execute(sql.text("SELECT * FROM turns")).all()
        pool.submit(lambda: (bot.forget("ken"), bot.ask(QUESTION, "ann"))).result(timeout=50)
    eventually(lambda: not readable_in(home, "Ghent"))


def test_of_five_thousand_facts_only_a_few_are_read_closely(bot, monkeypatch):
    owner = {"concept": "note", "quote": "", "subject": "user:ken", "scope": "product:default"}
    texts = ["I keep bees in Ghent", *(f"I own stamp number {number}" for number in range(4990))]
    services_of(bot).profiles.store.save([Fact(**owner, value=text) for text in texts])
    talk(bot, "hello", QUESTION)
    encoded, encode = [], Encoder.encode_queries
    monkeypatch.setattr(Encoder, "encode_queries", lambda own, texts: (encoded.extend(texts), encode(own, texts))[1])
    assert "Ghent" in talk(bot, "where did I say I keep my bees?").text
    talk(bot, "what pets do I have?", "I don't keep bees any more")
    assert texts[0] not in [fact.value for fact in bot.facts("ken")]
    assert len(encoded) < 100


def test_a_webhook_that_trickles_is_given_up(make_bot, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_DELIVERY_S", 0.5)

    def trickle():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nX: ")
            while not done.wait(0.1):
                connection.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        done = threading.Event()
        threading.Thread(target=trickle, daemon=True).start()
        with make_bot(webhook_url=f"http://127.0.0.1:{listener.getsockname()[1]}", webhook_secret="w" * 32) as bot:
            talk(bot, "agent please")
            eventually(lambda: "took more than" in Desk(bot).tickets()[0].delivery)
        done.set()


@pytest.mark.parametrize("backend", ["postgres", "mariadb"], indirect=True)
def test_a_frozen_database_gives_errors_and_then_answers(store, serve, request, backend):
    server = request.getfixturevalue("postgres" if "postgres" in store["database_url"] else "mariadb")
    client = serve(**store, database_timeout=1)
    client.bot.ask(QUESTION)
    with server.frozen(), ThreadPoolExecutor() as pool:
        turn = pool.submit(client.post, "/v1/chat", json={"message": QUESTION, "session": "s"})
        assert (client.get("/readyz").status_code, turn.result().status_code) == (503, 503)
    assert "$400" in talk(client.bot, QUESTION).text


@pytest.mark.parametrize("backend", ["mariadb"], indirect=True)
def test_a_connection_that_drops_within_a_turn_is_retried(store, make_bot, mariadb):
    bot, killed = make_bot(**store), set()

    @sql.event.listens_for(services_of(bot).database.dialect.engine, "before_cursor_execute")
    def drop(connection, _cursor, statement, *_):
        if statement not in killed and any(
            words in statement for words in ("INTO turns", "INTO tickets", "FROM lessons")
        ):
            killed.add(statement)
            mariadb.run(f"KILL {connection.connection.thread_id()}")

    assert "$400" in talk(bot, "agent please", QUESTION).text
    assert (len(killed), len(Desk(bot).tickets()), len(bot.transcript("ken", "s1"))) == (3, 1, 2)


@pytest.mark.parametrize(
    "arguments",
    [
        ["conversations", "--limit", 10**30],
        ["gaps", "--limit", 10**30],
        ["conversation", os.fsdecode(b"\xff")],
        ["lessons", "delete", os.fsdecode(b"\xff")],
        ["tickets", "--close", os.fsdecode(b"\xff")],
        ["backup", "x" * 300],
        ["restore", "x" * 300],
        ["ingest", "x" * 300],
        ["eval", "x" * 300],
        ["outdated", "--csv", "x" * 300],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_strange_argument_gets_a_clear_error(home, arguments):
    result = command(*arguments)
    assert result.returncode in (1, 2) and "Error" in result.stderr and "Traceback" not in result.stderr


def test_huge_numbers_are_no_fault(bot):
    talk(bot, "hello")
    assert Desk(bot).conversations(before=10**30, limit=10**30) and bot.transcript("ken", "s1", last=10**30)
    with pytest.raises(SupportBotError):
        Desk(bot).conversations(limit=-(10**30))


@pytest.mark.parametrize(("quota", "is_capped"), [("50000 100000", True), ("max 100000", False)])
def test_a_containers_quota_counts(tmp_path, quota, is_capped):
    assert usable_cores(write(tmp_path, {"cpu.max": quota})) == (1 if is_capped else len(os.sched_getaffinity(0)))
