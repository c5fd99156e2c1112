"""With an LLM, a customer is answered in the language that they write in."""

import json

import pytest
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda

from tests.support import talk
from tests.support.llm import Failure, asking, citing

SPANISH = "¿Cuánto tarda en llegar el reembolso a mi tarjeta?"
ITALIAN = "Quanto tempo ci vuole per ricevere il rimborso sulla mia carta?"
DECLINED = "I'm sorry, I couldn't find that in the help pages."


@pytest.fixture(autouse=True)
def script(llm):
    llm.script["understand"] = asking("refund?", "refund reaches card")


@pytest.mark.parametrize(
    ("message", "locale", "name"),
    [
        (SPANISH, "es", "Spanish"),
        ("Combien de temps faut-il pour recevoir mon remboursement ?", "fr", "French"),
        ("返金はいつカードに届きますか？", "ja", "Japanese"),
        ("Когда деньги вернутся на мою карту?", "ru", "Russian"),
    ],
)
def test_the_prompt_names_the_customers_language(llm_bot, llm, message, locale, name):
    assert llm_bot.ask(message).language == locale
    assert llm.prompt().endswith(f"{name}.")
    assert "A refund reaches your card" in llm.prompt()


@pytest.mark.parametrize("message", ["OK", "NP-1009", "John Smith", "ana@example.com"])
def test_a_message_that_could_be_in_any_language_keeps_the_conversations(llm_bot, llm, message):
    assert talk(llm_bot, SPANISH, message).language == "es"
    assert llm.prompt().endswith("Spanish.")


def test_japanese_is_never_converted_as_chinese(make_bot, llm):
    page = "期限を過ぎると、返品は受け付けられません。"
    bot = make_bot(**llm.settings, retriever=RunnableLambda(lambda _: [Document(page, metadata={"title": "返品"})]))
    llm.script["answer"] = "返品期限超過 [1]。期限を過ぎると返品できません [1]。"
    assert bot.ask("期限を過ぎたら返品できますか？").text == llm.script["answer"]
    assert page in llm.prompt()


def test_a_chinese_reply_keeps_to_the_customers_script(make_bot, bilingual, llm):
    llm.script |= {"understand": asking("失物會保管多久？"), "answer": citing("物品会保管 45 天 {}。", "45 天")}
    answer = make_bot(**llm.settings, home=bilingual.status().home).ask("失物會保管多久？")
    assert "Traditional Chinese" in llm.prompt()
    assert answer.text == "物品會保管 45 天 [1]。"


def translating(**replies):
    """A translation that marks each sentence with IT, except for these."""

    def reply(prompt):
        tables = json.loads(prompt[prompt.index('{"replies"') :])
        marked = {name: {key: f"IT {text}" for key, text in table.items()} for name, table in tables.items()}
        return marked | {"replies": marked["replies"] | {"space": " "} | replies}

    return reply


def test_a_language_with_no_catalogue_is_translated_once_and_stored(make_bot, llm):
    llm.script["translate"] = translating()
    for _ in range(2):
        assert make_bot(**llm.settings).ask(ITALIAN).text.startswith(f"IT {DECLINED}")
    assert len(llm.calls("translate")) == 1
    assert "into Italian" in llm.prompt("translate")


def test_a_shipped_language_is_not_translated_and_nor_is_one_before_a_sentence_is_needed(llm_bot, llm):
    assert DECLINED not in llm_bot.ask(SPANISH).text
    llm.script["answer"] = citing("Arriva in 5 giorni lavorativi {}.", "5 business days")
    assert llm_bot.ask(ITALIAN).status == "answered"
    assert not llm.calls("translate")


@pytest.mark.parametrize("wrong", ["Salvato.", "Salvato {biglietto}.", "Salvato {id.__class__}.", "Salvato {id", "", 5])
def test_a_sentence_with_other_placeholders_stays_in_english(llm_bot, llm, wrong):
    llm.script |= {"understand": {"acts": ["person"]}, "translate": translating(ticket=wrong)}
    text = talk(llm_bot, "Vorrei parlare con una persona, per favore").text
    assert text.startswith("I've saved this conversation")
    assert "IT Someone from" in text


@pytest.mark.parametrize("reply", ["{}", "Ecco!", '{"replies": {"declined": "No."}}', Failure(400)])
def test_a_failed_translation_leaves_english_and_is_not_tried_for_every_message(llm_bot, llm, reply):
    llm.script["translate"] = reply
    assert all(llm_bot.ask(ITALIAN).text.startswith(DECLINED) for _ in range(2))
    assert len(llm.calls("translate")) == 1


def test_a_visitor_with_no_tokens_left_does_not_put_off_the_translation_for_others(make_bot, llm):
    llm.script["translate"] = translating()
    bot = make_bot(**llm.settings, visitor_tokens=200)
    assert bot.ask(ITALIAN).text.startswith(DECLINED)
    assert bot.ask(ITALIAN, "ken").text.startswith("IT ")


def test_a_script_of_two_bytes_a_letter_has_room_for_a_usual_answer(llm_bot, llm):
    sentence = "Деньги вернутся на вашу карту в течение пяти рабочих дней {}."
    llm.script["answer"] = citing(" ".join([sentence] * 18), "5 business days")
    assert llm_bot.ask("Когда деньги вернутся на мою карту?").fallback is None
