"""What must hold on every vector store."""

import shutil
from contextlib import closing

import numpy as np
import pytest

from bot import SupportBotError
from bot.settings import Settings
from bot.support_bot import services_of
from ingest import ingest_folder
from knowledge.catalogue import Catalogue
from knowledge.index import vector_search
from knowledge.index.vectors import shared_index
from tests.support import command, edit, write
from tests.support.backends import VECTOR_STORES, on_every_vector_store

QUESTIONS = ["What is the refund period?", "my tyre is punctured", "cost of joining for a year", "forgotten login"]

on_every_shared_store = pytest.mark.parametrize("backend", VECTOR_STORES[1:], indirect=True)


@on_every_shared_store
def test_search_agrees_with_the_embedded_store(store, make_bot, bot, caplog):
    other = make_bot(**store)
    assert [other.search(question) for question in QUESTIONS] == [bot.search(question) for question in QUESTIONS]
    assert "keywords alone" not in caplog.text


@on_every_vector_store
def test_a_sync_shows_all_at_once_at_its_commit(store, make_bot, docs, monkeypatch):
    reader, publish, seen = make_bot(**store), Catalogue.publish, []

    def look():
        snapshot = services_of(reader).knowledge_base.snapshot()
        assert sorted(snapshot.nearest(snapshot.sample[0], 100)) == snapshot.keywords.ids.tolist()
        text = " ".join(passage.text for passage in reader.search("refund", k=100))
        seen.append([words in text for words in ("14 days", "7 days", "lost bike fee", "Kayaks")])

    monkeypatch.setattr(Catalogue, "publish", lambda *arguments: (look(), publish(*arguments)))
    edit(write(docs, {"k.md": "Kayaks are blue."}) / "memberships/refunds.md", "14 days", "7 days")
    (docs / "rider-guide.pdf").unlink()
    ingest_folder(docs, **store)
    look()
    assert seen == [[True, False, True, False], [False, True, False, True]]


@on_every_shared_store
def test_old_generations_are_dropped_and_a_lost_collection_is_derived_again(store, make_bot, docs, monkeypatch):
    monkeypatch.setattr(vector_search, "COOLDOWN_S", 0)
    for price in range(3):
        ingest_folder(write(docs, {"k.md": f"Kayaks cost ${price}."}), **store)
    snapshot = services_of(make_bot(**store)).knowledge_base.snapshot()
    with closing(shared_index(Settings.load(**store), snapshot.generation.collection)) as index:
        assert len(index.ids() - {*snapshot.keywords.ids}) == 1  # for the questions in flight
        assert snapshot.nearest(snapshot.sample[0], 1)
        index.drop()
        *_, found = (snapshot.nearest(snapshot.sample[0], 100) for _ in range(2))
    assert sorted(found) == snapshot.keywords.ids.tolist()


@on_every_shared_store
def test_a_home_moves_to_it_by_the_setting_alone(backend, make_bot, caplog):
    bot = make_bot(vector_url=backend["vector_url"])
    assert bot.search(QUESTIONS[1]) == make_bot().search(QUESTIONS[1])
    assert "keywords alone" not in caplog.text


@on_every_shared_store
def test_long_vectors(backend):
    vectors = dict(enumerate(np.random.default_rng(1).normal(size=(20, 3072)).astype(np.float32)))
    with closing(shared_index(Settings.load(**backend), "long")) as index:
        index.add(vectors)
        assert index.nearest(vectors[7], 1) == [7]


@pytest.mark.parametrize("backend", ["qdrant", "milvus"], indirect=True)
def test_a_local_store_refuses_a_second_process_until_the_first_is_closed(store, make_bot):
    with make_bot(**store) as bot:
        bot.ask("hello")
        (line,) = command("ask", "What is the lost bike fee?", **store).stderr.splitlines()
        assert "Another process is using" in line
    assert command("status", **store).returncode == 0


@pytest.mark.parametrize("backend", ["qdrant", "milvus"], indirect=True)
def test_a_local_store_that_is_deleted_in_use_fails_its_check_but_no_turn(store, make_bot, tmp_path):
    (bot := make_bot(**store)).ask(QUESTIONS[1])
    shutil.rmtree(tmp_path / "vectors.db")
    with pytest.raises(SupportBotError, match="Restart"):
        services_of(bot).optional_stores["vectors"]()
    assert "$400" in bot.ask("What is the lost bike fee?").text


def test_milvus_is_reached_by_its_address_too(make_bot, tmp_path, caplog):
    from milvus_lite.server_manager import server_manager_instance as lite

    bot = make_bot(vector_url=f"milvus+{lite.start_and_get_uri(path := str(tmp_path / 'lite.db'))}")
    assert bot.search(QUESTIONS[1]) == make_bot().search(QUESTIONS[1])
    assert "keywords alone" not in caplog.text
    lite.release_server(path)
