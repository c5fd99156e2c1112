"""What must hold on every back end."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot import SupportBotError
from bot.desk import Desk
from bot.settings import Settings
from bot.store.backup import back_up, restore
from bot.support_bot import chain_of
from ingest import ingest_folder
from knowledge.catalogue import Catalogue
from tests.support import SUPPORTBOT, edit, talk, values, variables, write
from tests.support.llm import citing

QUESTIONS = ["What is the refund period?", "my tyre is punctured", "cost of joining for a year", "forgotten login"]


def test_search_agrees_with_the_embedded_store(store, make_bot, bot, caplog):
    other = make_bot(**store)
    assert [other.search(question) for question in QUESTIONS] == [bot.search(question) for question in QUESTIONS]
    assert "keywords alone" not in caplog.text


def test_a_sync_shows_all_at_once_at_its_commit(store, make_bot, docs, monkeypatch):
    reader, publish, seen = make_bot(**store), Catalogue.publish, []

    def look():
        snapshot = chain_of(reader).knowledge_base.snapshot()
        assert sorted(snapshot.vectors.nearest(snapshot.sample[0], 100)) == snapshot.keywords.ids.tolist()
        text = " ".join(passage.text for passage in reader.search("refund", k=100))
        seen.append([words in text for words in ("14 days", "7 days", "lost bike fee", "Kayaks")])

    monkeypatch.setattr(Catalogue, "publish", lambda *arguments: (look(), publish(*arguments)))
    edit(write(docs, {"k.md": "Kayaks are blue."}) / "memberships/refunds.md", "14 days", "7 days")
    (docs / "rider-guide.pdf").unlink()
    ingest_folder(docs, **store)
    look()
    assert seen == [[True, False, True, False], [False, True, False, True]]


def test_two_ingests_take_turns(store, make_bot, tmp_path):
    folders = [write(tmp_path / name, {f"{name}{n}.md": f"Page {name} {n}." for n in range(5)}) for name in "ab"]
    line = [SUPPORTBOT, "ingest", "--force", "--json"]
    processes = [
        subprocess.Popen([*line, folder], env=variables(**store), stdout=subprocess.PIPE) for folder in folders
    ]
    assert sorted(len(json.loads(process.communicate()[0])["removed"]) for process in processes) == [5, 7]
    assert len({passage.path[0] for passage in make_bot(**store).search("page", k=100)}) == 1


def test_a_replica_with_a_disk_of_its_own_goes_on_with_any_conversation(filled, postgres, make_bot, tmp_path):
    store = filled(database_url=postgres.new_database())
    one, other = make_bot(**store), make_bot(**store | {"home": tmp_path / "elsewhere"})
    talk(one, "I'm Ken", "What does the Basic plan cost?")
    assert "$59" in talk(other, "and Plus?").text
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: (one, other)[n % 2].ask(f"my email is k{n}@example.com", "ken"), range(8)))
    assert [fact.concept for fact in one.facts("ken")] == ["name", "email"]


def test_conversations_the_cache_the_desk_and_erasure_work(store, make_bot, llm):
    llm.script["answer"] = citing("The fee is $400 {}.", "$400")
    bot, writer = (
        make_bot(**store, history_strategy="summary", summary_after_messages=2),
        make_bot(**store, **llm.settings, daily_tokens=999),
    )
    desk = Desk(bot)
    assert [writer.ask("What is the lost bike fee?", "ken").cached for _ in range(2)] == [False, True]
    bot.rate(talk(bot, "我叫阿傑", "Do you sell KAYAKS?", "agent please", "How old must riders be?").id, False, "ken")
    assert (len(desk.gaps()), len(desk.lessons()), len(desk.tickets("阿傑")), len(desk.conversations("kayaks"))) == (
        2,
        1,
        1,
        1,
    )
    assert (desk.numbers().total.answered, desk.numbers().conversations.handed_off, desk.outdated()) == (3, 1, [])
    talk(bot, "forget my name")
    assert "阿傑" not in str(bot.export("ken"))
    assert bot.forget("ken").turns == 7
    assert not any(bot.export("ken").values())


def test_a_backup_taken_while_serving_restores_whole(store, make_bot, tmp_path):
    bot, file = make_bot(**store), tmp_path / "all.backup"
    talk(bot, "I'm Ken", "agent please", "What does the Basic plan cost?")
    with ThreadPoolExecutor() as pool:
        busy = pool.submit(talk, bot, *["How old must riders be?"] * 15, user="ann")
        counts = back_up(Settings.load(**store), file)
    assert busy.result().status == "answered"
    assert counts["citations"] == counts["turns"] - 2  # it caught no turn by halves
    restore(Settings.load(home=tmp_path / "restored"), file)
    restored = make_bot(home=tmp_path / "restored")
    assert restored.export("ken") == bot.export("ken")
    assert "$59" in talk(restored, "and Plus?").text
    with pytest.raises(SupportBotError, match="not empty"):
        restore(Settings.load(**store), file)


def test_moving_from_embedded_keeps_conversations_going(backend, bot, home, make_bot, tmp_path):
    talk(bot, "I'm Ken", "What does the Basic plan cost?")
    back_up(Settings.load(home=home), tmp_path / "move.backup")
    restore(Settings.load(home=tmp_path / "new", **backend), tmp_path / "move.backup")
    moved = make_bot(home=tmp_path / "new", **backend)
    assert ("$59" in talk(moved, "and Plus?").text, values(moved)) == (True, ["Ken"])
