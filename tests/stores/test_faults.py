"""Things break, in real processes."""

import os
import random
import resource
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from bot.support_bot import services_of
from ingest import ingest_folder
from knowledge.index import vector_search
from knowledge.index.files import IndexFiles
from tests.support import SUPPORTBOT, eventually, is_listening, python, require, talk, values, write
from tests.support.backends import ChromaServer, Postgres, guarded
from tests.support.llm import citing
from tests.support.web import server_process

QUESTION = "What is the lost bike fee?"

# For each n that it reads, it forks an ingest that kills itself before the nth step that reaches a disk or a server.
DYING_INGEST = """
import os, sys, alembic.command, bm25s, chromadb, onnxruntime, sqlalchemy, ingest.api
from knowledge.index.vectors import chroma, pgvector
def step(*_):
    global left
    left -= 1
    if left < 0:
        os.kill(os.getpid(), 9)
def before(function):
    return lambda *arguments: (step(), function(*arguments))[1]
sqlalchemy.event.listen(sqlalchemy.Engine, "commit", step)
sys.addaudithook(lambda event, _: event in ("os.rename", "shutil.rmtree", "shutil.copytree") and step())
for kind in (chroma.Chroma, pgvector.Pgvector):
    kind.add, kind.remove = before(kind.add), before(kind.remove)
for left in map(int, sys.stdin):
    if not (child := os.fork()):
        ingest.ingest_folder(sys.argv[1], force=True)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""
TALKER = """
import itertools, sys, bot
support = bot.SupportBot()
for number in itertools.count():
    support.ask(f"my order number is {sys.argv[1]}{number:04}", "ken", "s1")
    print(f"{sys.argv[1]}{number:04}", flush=True)
"""
# It makes a backup. The disk fills up before the first insert ("before_execute"), or after the commit ("checkin").
CRAMPED_BACKUP = """
import resource, sys, pathlib, sqlalchemy, bot, bot.settings
from bot.store import backup
def fill_the_disk(*_):
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
def copy_tables(source, target, tables, copy=backup.copy_tables):
    sqlalchemy.event.listen(target if sys.argv[2] == "before_execute" else target.engine, sys.argv[2], fill_the_disk)
    return copy(source, target, tables)
backup.copy_tables = copy_tables
try:
    backup.back_up(bot.settings.Settings.load(), pathlib.Path(sys.argv[1]))
except bot.SupportBotError as error:
    print(error)
"""


def edition(folder, name):
    return write(folder, {f"{number}.md": f"Page {number} of edition {name}." for number in range(3)})


@pytest.mark.parametrize("backend", ["embedded", "pgvector"], indirect=True)
def test_an_ingest_killed_at_any_step_leaves_the_old_index_or_the_new(backend, make_bot, tmp_path):
    store, folder = backend | {"home": tmp_path / "store"}, tmp_path / "help"
    write(folder, {f"same{number}.md": f"Unchanged {number}." for number in range(4)})
    ingest_folder(edition(folder, "old"), **store)
    reader, current, outcomes = make_bot(**store), "old", set()
    with python(DYING_INGEST, folder, stdin=subprocess.PIPE, **store) as ingests:
        for step in range(100):
            edition(folder, step)
            print(step, file=ingests.stdin, flush=True)
            code = int(ingests.stdout.readline())
            (found,) = {one.text.split()[-1][:-1] for one in reader.search("page", k=20) if "edition" in one.text}
            snapshot = services_of(reader).knowledge_base.snapshot()
            assert len(snapshot.nearest(snapshot.sample[0], 20)) == 7
            assert found in (current, str(step))
            outcomes.add((code, found != current))
            current = found
            if code == 0:
                break
    assert {(-9, False), (-9, True), (0, True)} == outcomes


@pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
def test_every_acknowledged_turn_and_fact_survives_a_kill(store, make_bot):
    dice, acknowledged = random.Random(1), []
    for prefix in "ABCDE":
        with python(TALKER, prefix, **store) as talker:
            acknowledged += [talker.stdout.readline().strip() for _ in range(3)]
            time.sleep(dice.uniform(0, 0.05))
            talker.kill()
            acknowledged += talker.stdout.read().split()
    bot = make_bot(**store)
    assert set(acknowledged) <= set(values(bot)) & {
        turn.message.split()[-1] for turn in bot.transcript("ken", "s1", last=999)
    }
    bot.ask(QUESTION)
    assert len([path for path in (store["home"] / "index/private").iterdir() if path.is_dir()]) == 1


@pytest.mark.parametrize("damage", ["truncate", "zero", "delete"])
def test_a_damaged_index_is_rebuilt_from_the_catalogue(home, docs, make_bot, caplog, damage):
    for path in list((home / "index/published").rglob("*.bin")):
        os.truncate(path, path.stat().st_size // 2) if damage != "zero" else None
    for path in (home / "index/published").rglob("*.*") if damage == "zero" else ():
        path.write_bytes(path.read_bytes() if path.name == "manifest.json" else bytes(path.stat().st_size))
    if damage == "delete":
        shutil.rmtree(home / "index")
    assert "$400" in make_bot().ask(QUESTION).text
    assert "keywords alone" not in caplog.text
    assert ingest_folder(docs, home).embedded == 0
    bot = make_bot()
    assert IndexFiles(services_of(bot).settings).is_whole(services_of(bot).knowledge_base.generation().token)


@pytest.mark.parametrize("room", [0, 40_000, 150_000])
def test_a_full_disk_gives_a_clear_error_and_loses_nothing(home, docs, make_bot, room):
    """A limit on the size of files makes writes fail as they do on a full disk."""
    with make_bot() as bot:
        talk(bot, "I'm Ken")
    write(docs, {"new.md": "Kayaks are blue."})
    for arguments in [["ingest", docs], ["ask", QUESTION]][: 1 if room > 100_000 else 2]:  # a turn needs less room
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
        result = subprocess.run([SUPPORTBOT, *arguments], preexec_fn=limit, capture_output=True, text=True)
        assert result.returncode == 1
        assert "free space" in result.stderr
        assert "Traceback" not in result.stderr
    bot = make_bot()
    assert ("$400" in bot.ask(QUESTION).text, values(bot)) == (True, ["Ken"])
    assert ingest_folder(docs, home).added == ["new.md"]


@pytest.mark.parametrize("event", ["before_execute", "checkin"])
def test_a_backup_that_runs_out_of_room_names_its_file_and_leaves_none(home, tmp_path, event):
    file = tmp_path / "backups" / "today.backup"
    file.parent.mkdir()
    with python(CRAMPED_BACKUP, file, event) as process:
        error = process.stdout.read()
    assert (str(file) in error, "free space" in error, "SUPPORTBOT_HOME" in error) == (True, True, False)
    assert list(file.parent.iterdir()) == []


def test_a_read_only_home_gives_a_clear_error(home):
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    # Root writes anywhere, unless it gives that power up.
    as_a_user = (
        [require(shutil.which("setpriv"), "setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    )
    result = subprocess.run([*as_a_user, SUPPORTBOT, "ask", QUESTION], capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "writable folder" in result.stderr


class Load:
    """Customers who ask without a pause."""

    def __init__(self, client):
        self.client, self.replies, self.stop = client, [], threading.Event()
        self.threads = [threading.Thread(target=self.ask, args=(f"u{number}",)) for number in range(3)]

    def ask(self, user):
        while not self.stop.wait(0.02):
            self.replies.append(
                (user, self.client.post("/v1/chat", json={"message": QUESTION, "user": user, "session": "s"}))
            )

    def until(self, status):
        start = len(self.replies)
        eventually(lambda: sum(reply.status_code == status for _, reply in self.replies[start:]) >= 6)

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stop.set()
        for thread in self.threads:
            thread.join()


def test_while_postgres_restarts_there_are_clear_503s_and_then_answers(filled, make_bot):
    with Postgres() as postgres:
        url = postgres.new_database()
        store = filled(database_url=url, vector_url=url)
        with server_process(**store, messages_per_minute=0, log=subprocess.DEVNULL) as client, Load(client) as load:
            load.until(200)
            postgres.stop()
            load.until(503)
            assert client.get("/readyz").status_code == 503
            postgres.start()
            load.until(200)
        assert {reply.status_code for _, reply in load.replies} == {200, 503}
        assert all(reply.headers["Retry-After"] for _, reply in load.replies if reply.is_error)
        with make_bot(**store) as bot:
            stored = {turn.answer.id for user in ("u0", "u1", "u2") for turn in bot.transcript(user, "s", last=9999)}
        assert {reply.json()["id"] for _, reply in load.replies if reply.is_success} <= stored


@pytest.mark.parametrize("fault", ["restart", "hang"])
def test_while_the_vector_server_is_away_keywords_answer(filled, serve, tmp_path, caplog, monkeypatch, fault):
    monkeypatch.setattr(vector_search, "COOLDOWN_S", 0.2)
    with ChromaServer(tmp_path / "chroma") as chroma:
        client = serve(**filled(vector_url=chroma.url), messages_per_minute=0, vector_timeout=1)
        with Load(client) as load:
            load.until(200)
            chroma.stop() if fault == "restart" else chroma.process.send_signal(signal.SIGSTOP)
            eventually(lambda: "keywords alone" in caplog.text)
            load.until(200)
            chroma.start() if fault == "restart" else chroma.process.send_signal(signal.SIGCONT)
            snapshot = services_of(client.bot).knowledge_base.snapshot()
            eventually(lambda: snapshot.nearest(snapshot.sample[0], 1))
        assert all("$400" in reply.text for _, reply in load.replies)


def test_a_chroma_server_behind_tls_and_a_header(filled, chroma_server, make_bot, tmp_path, caplog):
    with guarded(chroma_server.url, "X-Token", "sesame", tmp_path / "ca.pem") as url:
        settings = {"vector_url": url, "vector_ca": tmp_path / "ca.pem", "vector_headers": {"X-Token": "sesame"}}
        store = filled(**settings)
        make_bot(**store).ask(QUESTION)
        assert "keywords alone" not in caplog.text
        for lacking, reason in [({"vector_headers": {}}, "401"), ({"vector_ca": None}, "CERTIFICATE")]:
            make_bot(**store | lacking).ask(QUESTION)
            assert reason in caplog.text


def test_answers_in_flight_finish_after_sigterm(home, llm, make_bot):
    release = threading.Event()
    llm.script["answer"] = lambda prompt: (release.wait(60), citing("It is $400 {}.", "$400")(prompt))[1]
    with server_process(**llm.settings, llm_timeout=120) as client, ThreadPoolExecutor() as pool:
        reply = pool.submit(client.post, "/v1/chat", json={"message": QUESTION, "user": "ken", "session": "s1"})
        eventually(llm.calls)
        client.process.terminate()
        eventually(lambda: not is_listening(client.base_url.port))
        release.set()
        assert (reply.result().json()["text"], client.process.wait()) == ("It is $400 [1].", 0)
    assert len(make_bot().transcript("ken", "s1")) == 1
