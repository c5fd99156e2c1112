import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.memory.facts import SqlFactStore
from bot.store.scratch import scratch_in
from tests.support import python, readable_in, talk, values, write
from tests.support.llm import citing

NO_ORDERS = [
    "Sorry, I forget everything",
    "How do I reset my passcode?",
    "Don't forget everything about me",
    "Did you forget everything about me?",
    "will you forget everything about me when I leave",
    "forget all that, how much is a day pass",
    "please delete all of them",
    "please remove me and everything you hold on me",
    "delete all my data",
    "my wife said 'forget everything about me'",
    "if I say forget everything about me, what happens",
    "I forget my email",
    "delete my email",
    "我什麼都忘了",
    "不要忘記我的一切",
    "你是不是把我全忘了",
    "把它們全部刪掉",
]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(NO_ORDERS), min_size=1, max_size=3),
    st.sampled_from([". ", ", ", "\n", " and "]),
    st.sampled_from([str, str.lower, str.upper]),
)
def test_nothing_but_a_plain_order_erases_at_once(bot, parts, joint, case):
    talk(bot, "I'm Wendelin, my email is w@example.com", "thanks", case(joint.join(parts)))
    assert {"Wendelin", "w@example.com"} <= set(values(bot))


@pytest.mark.parametrize(("reply", "left"), [("yes", []), ("ok", ["Ken"]), ("no", ["Ken"]), ("what?", ["Ken"])])
def test_deleting_data_gets_the_page_on_accounts_and_an_offer(bot, reply, left):
    answer = talk(bot, "I'm Ken", "please remove me and everything you hold on me")
    assert "Close Account" in answer.text
    assert "I can't delete an account" in answer.text
    talk(bot, reply)
    assert values(bot) == left


@pytest.mark.parametrize(
    "message", ["My name is Wendelin. Please forget everything about me.", "我叫Wendelin，忘掉關於我的一切"]
)
def test_an_order_leaves_nothing_of_its_own_message(bot, home, message):
    talk(bot, message)
    assert not readable_in(home, "Wendelin")


@settings(max_examples=12)
@given(
    st.from_regex(r"09[1-9]{8}", fullmatch=True), st.lists(st.sampled_from(["", " ", "-", "."]), min_size=2, max_size=2)
)
def test_no_byte_of_a_forgotten_number_is_left_in_any_spelling(make_bot, home, digits, joints):
    bot = make_bot(tickets_per_hour=0)
    stated, other = (joint.join([digits[:4], digits[4:7], digits[7:]]) for joint in joints)
    talk(bot, f"my phone number is {stated}", f"Why do texts to {other} bounce?", f"Is +886 {digits[1:]} blocked?")
    talk(bot, "I want a person", "forget my phone number")
    assert not any(readable_in(home, spelling) for spelling in (stated, other, digits[1:]))


def test_a_forgotten_contact_is_asked_for_again(bot):
    answer = talk(bot, "my email is jo@example.com", "I want a person", "forget my email", "I want a person")
    assert "What email address or phone number" in answer.text


def test_only_the_customers_own_mention_of_a_common_word_is_redacted(bot):
    talk(bot, "My name is Will", "I'm on Plus", "When will my refund arrive?", "What does the Plus plan cost?")
    talk(bot, "forget my name", "forget my plan")
    name, plan, refund, price, *_ = bot.transcript("ken", "s1")
    assert (name.message, name.answer.text) == ("My name is [forgotten]", "Nice to meet you, [forgotten]!")
    assert (plan.message, refund.message) == ("I'm on [forgotten]", "When will my refund arrive?")
    assert "forgotten" not in price.message + price.answer.text


def test_a_turn_that_waits_on_the_llm_brings_nothing_back(llm_bot, llm, home):
    asked, forgotten = threading.Event(), threading.Event()

    def slowly(prompt):
        asked.set()
        forgotten.wait(60)
        return citing("It is $400 {}.", "$400")(prompt)

    llm.script["answer"] = slowly
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(talk, llm_bot, "What is the lost bike fee for zebrawood?")
        assert asked.wait(60)
        llm_bot.forget("ken")
        forgotten.set()
        assert turn.result().status == "answered"
    assert not any(llm_bot.export("ken").values())
    assert not readable_in(home, "zebrawood")


def test_an_erasure_that_is_killed_is_undone_whole_and_can_be_retried(bot, home):
    talk(bot, "my email is zebrawood@example.com", "I want a person")
    code = f"""if True:
        import os, bot, {SqlFactStore.__module__} as facts
        facts.SqlFactStore.delete = lambda *_: os._exit(9)
        bot.SupportBot().forget("ken", "email")"""
    assert python(code).wait() == 9
    assert (values(bot), "forgotten" in str(bot.export("ken"))) == (["zebrawood@example.com"], False)
    assert bot.forget("ken", "email").facts == 1
    assert not readable_in(home, "zebrawood")


def test_copies_that_a_killed_backup_left_are_swept_but_not_one_in_use(make_bot, home):
    write(home, {"supportbot-scratch-x/supportbot.db": "zebrawood"})
    make_bot()
    assert not readable_in(home, "zebrawood")
    with scratch_in(home) as scratch:
        write(scratch, {"supportbot.db": "quillfish"})
        make_bot()
        assert readable_in(home, "quillfish")


def test_a_yes_erases_only_what_was_asked_about(bot):
    talk(bot, "my phone number is 555 010 0100", "I like jazz. Could you maybe delete my phone number?", "yes")
    assert values(bot) == ["I like jazz"]


def test_an_order_that_lists_two_facts_erases_both(bot):
    talk(bot, "I'm Ken, my email is jo@example.com", "my number is 555 010 0100", "forget my email and my phone number")
    assert values(bot) == ["Ken"]


def test_a_yes_beside_a_question_gets_the_answer_and_is_asked_for_again(bot):
    answer = talk(bot, "I'm Ken", "delete my data", "yes please, and what is the lost bike fee?")
    assert ("$400" in answer.text, values(bot)) == (True, ["Ken"])
    talk(bot, "yes")
    assert values(bot) == []


@pytest.mark.parametrize(
    ("order", "left"),
    [
        ("forget everything except my name", ["Ken"]),
        ("forget my phone but keep my email", ["Ken", "k@example.com"]),
        ("forget my phone number, keep the email", ["Ken", "k@example.com"]),
        ("除了名字，其他都忘掉", ["Ken"]),
    ],
)
def test_an_order_with_an_exception_is_confirmed_and_spares_it(bot, order, left):
    talk(bot, "I'm Ken, my email is k@example.com, my phone is 555 0100 123", order)
    assert len(values(bot)) == 3
    talk(bot, "yes")
    assert values(bot) == left


def test_forgetting_one_allergy_leaves_the_other(bot):
    talk(bot, "I'm allergic to nuts", "I'm allergic to shellfish", "forget the shellfish allergy")
    assert values(bot) == ["I'm allergic to nuts"]


@pytest.mark.parametrize("reply", ["yeah right", "yes or no?"])
def test_a_doubtful_yes_erases_nothing(bot, reply):
    talk(bot, "I'm Ken", "delete my data", reply)
    assert values(bot) == ["Ken"]
