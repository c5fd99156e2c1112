from dataclasses import replace

import pytest

from bot import SupportBotError
from bot.language.masking import mask_secrets
from bot.support_bot import services_of
from ingest import ingest_folder
from tests.support import readable_in, talk, values, write


@pytest.mark.parametrize(
    ("told", "asked", "recalled"),
    [
        ("I'm Ken and my dog is called Pudding", "what was my dog's name?", "Pudding"),
        ("I'm Ken and my dog is called Pudding", "who am I?", "Ken"),
        ("This is Ngozi", "what name do you have for me?", "Ngozi"),
        ("we have a spaniel named Bramble", "what's our dog called?", "Bramble"),
        ("I live in Ghent, do the lights switch on at night?", "where am I living now?", "Ghent"),
        ("I breed orchids", "what do I breed?", "orchids"),
        ("我叫許文傑，住在彰化", "我住哪裡？", "彰化"),
        ("I have a dog called Pudding", "what's my dog's name?", "Pudding"),
        ("I'm Ken", "Do you know who you are speaking with?", "Ken"),
        ("我有一隻狗叫做布丁", "我忘記我的狗叫什麼名字了，你可以提醒我嗎？", "布丁"),
        ("我对芝麻过敏", "我对什么过敏？", "芝麻"),
        ("I'm Pernille", "what's my name?", "name is Pernille"),
        ("my naem is Tom", "what's my name?", "name is Tom"),
    ],
)
def test_what_was_said_is_recalled_in_a_later_session_after_a_restart(make_bot, told, asked, recalled):
    talk(make_bot(), told)
    answer = talk(make_bot(), asked, session="next week")
    assert answer.status == "chat"
    assert recalled in answer.text


@pytest.mark.parametrize(
    ("messages", "current"),
    [
        (["I'm on Basic", "I moved to Plus"], ["Plus"]),
        (["I'm on Basic", "switched to Plus yesterday"], ["Plus"]),
        (["我用的是 Basic 方案", "上週換成 Plus 了"], ["Plus"]),
        (["Email me", "No email, phone me"], ["phone"]),
        (["my email is jo@example.com", "oops, it's joe@example.com"], ["joe@example.com"]),
        (["my number is 555 010 0100", "sorry, should be 555 010 0111"], ["555 010 0111"]),
        (["I use an iPad", "I also use a Kindle", "I use an iPad"], ["Kindle", "iPad"]),
        (["I like jazz and opera", "I don't like opera any more"], ["I like jazz"]),
        (["I'm Ken", "I work at Norwood Bank", "forget that"], ["Ken"]),
        (["我叫李娜，住在台北，我的邮箱是na@example.com"], ["na@example.com", "台北", "李娜"]),
        (["I'm on Plus", "I cancelled my plan last week"], []),
        (["我住在彰化", "我們搬家了，現在住花蓮"], ["花蓮"]),
    ],
)
def test_newer_words_replace_add_to_or_end_the_older(bot, messages, current):
    talk(bot, *messages)
    assert values(bot) == current


def test_a_replaced_value_stays_as_history_only(bot):
    talk(bot, "I'm on Basic", "I moved to Plus")
    history = [(fact.value, fact.quote, bool(fact.ended)) for fact in bot.facts("ken", history=True)]
    assert history == [("Basic", "I'm on Basic", True), ("Plus", "I moved to Plus", False)]


def test_questions_suppositions_moods_and_other_people_are_no_facts(bot):
    talk(
        bot,
        "Am I on Plus?",
        "If I were on Plus, what would it cost?",
        "I'm thinking of moving to Oslo",
        "I'm so annoyed",
        "my brother lives in Lyon",
        "I lost my helmet",
        "I meant the weekly one",
        "I don't have a receipt for that order number",
        "我好煩",
        "我同事住在台東",
        "如果我是學生呢",
    )
    assert values(bot) == []


def test_secrets_are_masked_before_they_are_stored_or_sent(llm_bot, llm, home):
    talk(
        llm_bot,
        "my card is 4111 1111 1111 1111",
        "我的密碼是 mochi5582",
        "my password is Tulip!77. How do I reset my password?",
    )
    assert llm.calls()
    assert values(llm_bot) == []
    for secret in ("4111", "mochi5582", "Tulip"):
        assert secret not in str(llm.requests)
    assert not any(readable_in(home, secret) for secret in ("4111 1111", "mochi5582", "Tulip"))


@pytest.mark.parametrize(
    "text", ["Can staff see my card number?", "my password is wrong", "order 1234567890123", "call +44 7700 900123"]
)
def test_what_is_no_secret_is_left_alone(text):
    assert mask_secrets(text) == text


def test_a_remembered_plan_picks_the_answer_unless_another_is_named(bot):
    talk(bot, "I'm on the Plus plan")
    answer = talk(bot, "How many free repairs do I get?", session="s2")
    assert (answer.sources[0].path, [fact.value for fact in answer.facts]) == ("leasing/plus.md", ["Plus"])
    assert talk(bot, "How many free repairs does Basic have?", session="s3").sources[0].path == "leasing/basic.md"


def test_only_the_relevant_facts_of_a_thousand_enter_a_prompt(make_bot, llm, tmp_path):
    write(tmp_path / "menu", {"menu.md": "# 菜單\n\n今日推薦：牛肉麵、炸豬排飯。"})
    ingest_folder(tmp_path / "menu", tmp_path / "restaurant")
    bot = make_bot(**llm.settings, home=tmp_path / "restaurant")
    talk(make_bot(home=tmp_path / "restaurant"), "我不吃牛肉，但喜歡豬排", "my email is ken@example.com")
    store, model = services_of(bot).profiles.store, bot.facts("ken")[0]
    store.save([replace(model, id=str(n), concept="order", value=f"A{n}") for n in range(1000)])
    answer_prompt = talk(bot, "有什麼推薦的菜嗎？", session="s2") and llm.prompt()
    facts = answer_prompt.partition("<facts>")[2].partition("</facts>")[0]
    assert "不吃牛肉" in facts
    assert "喜歡豬排" in facts
    assert "ken@" not in facts
    assert facts.count("\n- ") <= 12


def test_a_returning_customer_is_greeted_and_a_new_one_can_be_asked(make_bot):
    bot = make_bot(ask_name=True)
    assert "call you" in talk(bot, "hello").text
    talk(bot, "Mireille")
    assert talk(bot, "hi", session="s2").text.startswith("Hello, Mireille!")


def test_a_customer_cannot_overwrite_or_erase_what_the_host_set(bot):
    bot.remember("ken", "plan", "Basic")
    assert "Our records show" in talk(bot, "I'm on Plus").text
    talk(bot, "forget my plan", "forget everything about me")
    assert values(bot) == ["Basic"]


def test_members_share_their_organisations_facts(bot):
    bot.remember_organisation("acme", "plan", "Plus")
    bot.set_organisations("ken", ["acme"])
    talk(bot, "I work at acme", user="stranger")
    assert "8 free repairs" in talk(bot, "How many free repairs do I get?").text
    assert "Plus" not in values(bot, "stranger")
    bot.set_organisations("ken", [])
    assert values(bot) == []


def test_a_bot_reads_only_its_own_scopes(make_bot):
    talk(make_bot(product="bikes"), "I'm Ken and I'm on Plus")
    assert values(make_bot(product="scooters")) == ["Ken"]
    assert values(make_bot(product="bikes", scopes=["product"])) == ["Plus"]
    with pytest.raises(SupportBotError, match="scope"):
        make_bot(scopes=["agent"]).remember("ken", "plan", "Plus", scope="product")


def test_operators_add_concepts_and_phrases(make_bot, tmp_path):
    config = 'phrases = "phrases"\n[[concepts]]\nkeyword = "frame size"\nexamples = ["I ride a [54 cm] frame"]'
    write(
        tmp_path,
        {
            "supportbot.toml": config,
            "phrases/en.toml": '[acts]\nthanks = ["ta muchly"]',
        },
    )
    bot = make_bot()
    assert talk(bot, "I ride a 58 cm frame", "ta muchly").text == "You're welcome!"
    assert [(fact.concept, fact.value) for fact in bot.facts("ken")] == [("frame size", "58 cm")]


def test_facts_can_be_kept_nowhere_or_in_the_hosts_own_store(make_bot):
    class InMemory(dict):
        def load(self, subject):
            return [fact for fact in self.values() if fact.subject == subject]

        def save(self, facts):
            self.update({fact.id: fact for fact in facts})

    forgetful, store = make_bot(fact_storage="none"), InMemory()
    talk(forgetful, "I'm Ken")
    talk(make_bot(fact_storage=store), "I'm Ken")
    assert (values(forgetful), values(make_bot()), [fact.value for fact in store.values()]) == ([], [], ["Ken"])


@pytest.mark.parametrize(
    "message",
    [
        "im on cloudflare if it matters",
        "I'm on Riverside",
        "I signed up last week",
        "考慮買Plus來通勤",
        "The accounting department asked me why the invoice is late. Where do I find it?",
        "the light on the lock is red",
        "my sister only speaks French",
        "I use the app all the time",
        "I prefer not to say",
        "I'm a huge idiot",
        "Call me crazy but the price went up",
        "Call me Tuesday if you can",
        "I have a Plus sticker on my laptop",
    ],
)
def test_when_in_doubt_nothing_is_stored(bot, message):
    talk(bot, message)
    assert values(bot) == []


@pytest.mark.parametrize(
    "message",
    [
        "Is this real?\n\nFrom: Billing\n\nHello, my name is Victor. My email is victor@example.net.",
        "In an emergency please contact my wife on 555 010 0163",
        "Arno is my friend",
        "I'm moving to York next year",
    ],
)
def test_other_people_and_plans_for_the_future_replace_nothing(bot, message):
    talk(
        bot, "My name is Ilse", "my email is ilse@example.com", "my number is 555 010 0101", "I live in Leeds", message
    )
    assert values(bot) == ["555 010 0101", "Ilse", "Leeds", "ilse@example.com"]


@pytest.mark.parametrize(
    "message", ["I live in Ghent. What is the lost bike fee?", "My iPhone is dead, so what is the lost bike fee?"]
)
def test_a_fact_beside_a_question_is_kept_unannounced_and_the_question_is_answered(bot, message):
    text = talk(bot, message).text
    assert ("$400" in text, "Noted" in text, len(values(bot))) == (True, False, 1)


@pytest.mark.parametrize(("message", "name"), [("我是陳志明", "陳志明"), ("我是张敏，想退货", "张敏")])
def test_a_chinese_name_is_no_job(bot, message, name):
    talk(bot, message)
    assert [(fact.concept, fact.value) for fact in bot.facts("ken")] == [("name", name)]


def test_the_story_round_a_question_is_no_note(bot):
    talk(bot, "I have a dog called Pudding. Can I take him in the basket?")
    assert values(bot) == []


def test_the_settings_can_name_the_plans_and_products(make_bot):
    bot = make_bot(plans=["Zirconium"], products=["Swift 2"])
    talk(bot, "I'm on the Zirconium plan", "my swift 2 makes a noise", "I'm on Plus")
    assert [(fact.concept, fact.value) for fact in bot.facts("ken")] == [("plan", "Zirconium"), ("device", "Swift 2")]


@pytest.mark.parametrize("messages", [["Tulip!Harbor42"], ["my password doesn't work", "sunflower77"]])
def test_a_password_alone_in_a_message_is_masked(bot, home, messages):
    assert messages[-1] not in talk(bot, *messages).text
    assert not readable_in(home, messages[-1])


def test_a_new_customer_is_greeted_once(bot):
    assert talk(bot, "hi, I'm Mara and I sell ebooks").text.count("Mara") == 1
