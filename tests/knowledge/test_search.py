import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from bot import SupportBot
from ingest import ingest_folder
from knowledge.base.errors import ModelError, NoIndexError
from knowledge.base.text import for_models
from knowledge.encoders import load_encoder, models
from tests.support import command, python, write


def test_a_passage_knows_where_it_stands(bot):
    passage = bot.search("What is the fee for a lost bike?")[0]
    assert (passage.path, passage.title, passage.section, passage.page) == (
        "rider-guide.pdf",
        "Rider guide",
        "Lost bikes",
        2,
    )


@pytest.mark.parametrize("question", ["保管", "物品会保管多久", "How long do you keep lost property?"])
def test_each_script_and_language_finds_a_traditional_page_in_its_own_characters(bilingual, question):
    assert "尋獲的物品會在河岸服務中心保管 45 天" in bilingual.search(question)[0].text


def test_copies_of_a_page_do_not_crowd_the_results(bot, docs, home):
    for number in range(4):
        shutil.copy(docs / "account.md", docs / f"account copy {number}.md")
    ingest_folder(docs, home)
    found = bot.search("reset my password")
    assert found[0].path == "account.md"
    assert len({passage.text for passage in found}) == 4


@pytest.mark.parametrize("question", ["???", "NOT", '"; DROP TABLE passages; --', "\ud800 x", "{a}", "é" * 5000])
def test_any_text_can_be_searched_for(bot, question):
    assert len(bot.search(question)) == 4


def test_a_home_with_no_index_names_the_fix(tmp_path):
    with SupportBot(tmp_path / "new") as bot, pytest.raises(NoIndexError, match="supportbot ingest"):
        bot.ask("hello")


def test_a_single_short_document_is_enough(tmp_path):
    ingest_folder(write(tmp_path / "one", {"a.txt": "Parcels ship within two days."}), tmp_path / "home")
    with SupportBot(tmp_path / "home") as bot:
        assert bot.ask("When do parcels ship?").text.endswith("Parcels ship within two days.")
        assert bot.ask("Who won the world cup?").status == "declined"


def test_asking_never_imports_torch(bilingual):
    code = "import sys, bot; print(bot.SupportBot().ask('Is a gift card refundable?').status, 'torch' in sys.modules)"
    assert python(code, home=bilingual.status().home).communicate()[0].split() == ["answered", "False"]


def test_a_model_that_cannot_be_loaded_names_the_fix(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("SUPPORTBOT_CACHE", str(tmp_path))
    with pytest.raises(ModelError, match=r"Can't download or load the encoder no/such-model.*SUPPORTBOT_ENCODER"):
        load_encoder("no/such-model")


def test_what_download_fetched_is_enough_with_no_network_and_no_hub_cache(docs, tmp_path, monkeypatch):
    assert command("download", languages="en").stdout.count(" of 3: ") == 3
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no-hub"))
    assert command("ingest", docs).returncode == 0
    assert "$400" in command("ask", "What is the lost bike fee?").stdout


def test_warming_up_an_english_index_loads_two_models(home):
    code = """import bot, json
from bot.support_bot import services_of
from knowledge.encoders import models
services_of(bot.SupportBot()).warm_up()
print(json.dumps([name for _, name, _ in models._models]))"""
    assert json.loads(python(code).communicate()[0]) == [*vars(models.SearchModels.choices(["en"])[0]).values()]


def test_counting_tokens_word_by_word_gives_the_tokenizers_own_count():
    encoder = load_encoder(models.SearchModels.choices(["en"])[0].encoder)
    tokenizer = Tokenizer.from_file(str(encoder.folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()

    @given(st.lists(st.sampled_from([" ", "\n", "\x0c", "refund", "n't", "退款", "[SEP]"]) | st.text(max_size=4)))
    def check(pieces):
        text = "".join(pieces)
        assert encoder.count_tokens(text) == len(tokenizer.encode(for_models(text), add_special_tokens=False))

    check()


def test_turns_that_need_a_model_at_one_moment_load_it_once(monkeypatch):
    monkeypatch.setattr(models, "_models", {})
    name = models.SearchModels.choices(["en"])[0].reranker
    with ThreadPoolExecutor(6) as pool:
        assert len({*pool.map(models.load_reranker, [name] * 6)}) == 1


def test_the_quick_index_is_published_first_and_then_replaced_by_the_best(docs, tmp_path):
    quick, best = (choice.encoder for choice in models.SearchModels.choices(["en"]))
    encoders = []
    with SupportBot(tmp_path / "home") as bot:

        def ask_meanwhile(stage, done, total):
            if stage == "Improving the search":
                assert "$400" in bot.ask("What is the lost bike fee?").text
                encoders.append(bot.status().encoder)

        ingest_folder(docs, tmp_path / "home", progress=ask_meanwhile, search_quality="best")
        assert (encoders, bot.status().encoder) == ([quick], best)
        assert "$400" in bot.ask("What is the lost bike fee?").text
    report = ingest_folder(docs, tmp_path / "home", search_quality="best")
    assert (report.embedded, report.rebuilt) == (0, None)


def test_a_large_index_keeps_the_quick_encoder(docs, tmp_path, monkeypatch):
    monkeypatch.setattr("ingest.refine.MAX_PASSAGES", 5)
    ingest_folder(docs, tmp_path / "home", search_quality="best")
    with SupportBot(tmp_path / "home") as bot:
        assert bot.status().encoder == models.SearchModels.choices(["en"])[0].encoder
