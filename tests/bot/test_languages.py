"""Customers and pages in other languages than English and Chinese, with no LLM."""

from string import Formatter

import pytest

from bot.language.catalogue import shipped
from ingest import ingest_folder
from tests.support import python, talk, write

SPANISH = {
    "envios.md": "# Envíos\n\nLos pedidos llegan en tres días laborables. El envío cuesta 4 euros.",
    "devoluciones.md": "# Devoluciones\n\nPuedes devolver tus pedidos durante treinta días desde la entrega.",
    "pagos.md": "# Pagos\n\nPuedes pagar tus pedidos con tarjeta o por transferencia bancaria.",
}


def placeholders(tables):
    return {
        (name, key): {part[1] for part in Formatter().parse(text)} - {None}
        for name in ("replies", "concepts", "widget")
        for key, text in tables[name].items()
    }


@pytest.mark.parametrize("locale", shipped())
def test_every_catalogue_has_every_sentence_with_its_placeholders(locale):
    assert placeholders(shipped()[locale].tables) == placeholders(shipped()["en"].tables)


def test_a_spanish_customer_searches_picks_a_page_asks_for_a_person_and_confirms(make_bot, tmp_path):
    ingest_folder(write(tmp_path / "es", SPANISH), tmp_path / "home")
    bot = make_bot(home=tmp_path / "home")
    assert "treinta días" in talk(bot, "¿Hasta cuándo puedo devolver un pedido?").text
    unsure = talk(bot, "tengo una duda con mi pedido", session="s2")
    assert unsure.text.startswith(shipped()["es"].say("unsure"))
    picked = talk(bot, "2", session="s2")
    assert (picked.sources[0].path, picked.language) == (unsure.suggestions[1].path, "es")
    assert talk(bot, "¿Quién ganó el mundial de fútbol?", "sí", session="s3").status == "handoff"


def test_a_japanese_page_is_shown_as_it_was_written(make_bot, tmp_path):
    text = "お届けから三十日を過ぎると、返品はできません。"
    ingest_folder(write(tmp_path / "ja", {"返品.md": f"# 返品について\n\n{text}"}), tmp_path / "home")
    answer = make_bot(home=tmp_path / "home").ask("返品はいつまでできますか？")
    assert (text in answer.text, answer.language) == (True, "ja")


@pytest.mark.parametrize("message", ["OK", "LC-20417", "Anna Schmidt", "ana@example.com"])
def test_a_word_a_code_or_a_name_keeps_the_language(bot, message):
    assert talk(bot, "Quiero hablar con una persona", message).language == "es"


def test_japanese_in_characters_alone_stays_japanese(bot):
    assert talk(bot, "返品できますか？", "担当者希望").language == "ja"


def test_a_returning_customer_keeps_their_script(bot):
    bot.ask("会员年费多少？", "ken", "first")
    assert bot.ask("保修多久？", "ken", "second").language == "zh-Hans"


def test_no_message_downloads_a_model(home, tmp_path):
    code = """if True:
        import shutil, os, bot
        from knowledge.encoders import SearchModels, runtime
        models = SearchModels.choices(["en"])[0]
        kept = [runtime.folder_of(models.encoder, "encoder"), runtime.folder_of(models.reranker, "reranker")]
        os.environ.update(SUPPORTBOT_CACHE="cache", HF_HUB_OFFLINE="1", HF_HOME="no-hub")
        for folder in kept:
            shutil.copytree(folder, f"cache/models/{folder.name}")
        print(*(bot.SupportBot().ask(text).status for text in ("我要找真人客服", "オペレーターにつないでください")))"""
    assert python(code).communicate()[0].split() == ["handoff", "handoff"]
    assert len(list((tmp_path / "cache" / "models").iterdir())) == 2


def test_the_customer_is_told_when_the_pages_are_in_another_language(bot, bilingual):
    assert "English" in bot.ask("请问年费会员多少钱？").text
    assert "This page is in another language" in bilingual.ask("How long do you keep lost property?").text


def test_a_question_in_a_language_that_the_models_cannot_read_does_not_get_the_last_topic(bot):
    assert "$400" not in talk(bot, "What is the lost bike fee?", "¿cómo cambio mi contraseña?").text
