import pytest

from bot.memory import History
from bot.providers.prompts import count_tokens
from tests.support import talk, values

QUESTION = "What is the lost bike fee?"
SUMMARY = {"history_strategy": "summary", "summary_after_messages": 8}


def fill(bot, rounds):
    talk(bot, *(f"Do you sell kayak model {number}?" for number in range(rounds)))


def models_in(prompt):
    return [number for number in range(20) if f"model {number}?" in prompt]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, [3, 4, 5, 6, 7]),
        ({"window_rounds": 1}, [7]),
        ({"history_strategy": "buffer", "buffer_messages": 14}, [1, 2, 3, 4, 5, 6, 7]),
    ],
)
def test_window_and_buffer_keep_the_last_rounds(make_bot, llm, settings, kept):
    fill(make_bot(), 8)
    talk(make_bot(**llm.settings, **settings), QUESTION)
    assert models_in(llm.prompt()) == kept


@pytest.mark.parametrize(
    ("settings", "calls", "verbatim"),
    [
        ({"summary_mode": "whole"}, 1, [4, 5]),
        ({"summary_mode": "tail", "summary_keep": 2}, 1, [4, 5]),
        ({"summary_mode": "tail", "summary_keep": 4}, 1, [4, 5]),
        ({"summary_mode": "chunks", "summary_chunk": 4}, 2, [4, 5]),
        ({"summary_mode": "concepts", "summary_concepts": ["budget"]}, 1, [4, 5]),
        ({"summary_mode": "whole", "summary_after_messages": 100, "summary_after_tokens": 130}, 1, [4, 5]),
    ],
)
def test_a_summary_is_written_once_stored_and_put_in_place_of_its_turns(make_bot, llm, settings, calls, verbatim):
    llm.script["summarise"] = "They want a kayak."
    with make_bot(**llm.settings, **SUMMARY | settings) as bot:
        fill(bot, 6)
    assert len(llm.calls("summarise")) == calls
    talk(make_bot(**llm.settings, **SUMMARY | settings), QUESTION)
    assert "They want a kayak." in llm.prompt()
    assert models_in(llm.prompt()) == verbatim


def test_without_an_llm_a_summary_is_the_customers_key_sentences_and_nothing_else_changes(make_bot):
    bot = make_bot(**SUMMARY, summary_mode="whole", summary_tokens=40)
    talk(bot, "Hello! I keep bees.", "thanks", "Do you sell kayaks?", "ok")
    assert bot.export("ken")["summaries"][0]["text"] == "I keep bees.\nDo you sell kayaks?"
    fill(bot, 8)
    assert count_tokens(bot.export("ken")["summaries"][0]["text"]) <= 40
    assert (values(bot), len(bot.transcript("ken", "s1"))) == (["I keep bees"], 12)


def test_without_an_llm_named_concepts_keep_the_latest_sentence_about_each(make_bot):
    bot = make_bot(**SUMMARY, summary_mode="concepts", summary_concepts=["budget"])
    talk(bot, "My budget is $100", "Do you sell kayaks?", "My budget is $200", "ok")
    assert bot.export("ken")["summaries"][0]["text"] == "budget: My budget is $200"


def test_a_host_can_bring_its_own_strategy(make_bot, llm):
    class FirstRound:
        def recall(self, conversation):
            return History(conversation.last(100)[:1], summary="A regular.")

        def compress(self, conversation):
            pass

    fill(make_bot(), 3)
    talk(make_bot(**llm.settings, history_strategy=FirstRound()), QUESTION)
    assert (models_in(llm.prompt()), "A regular." in llm.prompt()) == ([0], True)


def test_the_prompt_keeps_to_its_budget_in_chinese_too(make_bot, llm):
    history = [
        {"role": role, "content": "這是很長的訊息。" * 200} for _ in range(250) for role in ("user", "assistant")
    ]
    make_bot(**llm.settings, history_strategy="buffer", prompt_tokens=1500).ask(QUESTION, history=history)
    assert 800 < count_tokens(llm.prompt()) <= 1500
    assert "$400" in llm.prompt()
