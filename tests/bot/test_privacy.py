import json
import random
import subprocess

import pytest

from bot.desk import Desk
from knowledge.base.cache import cache_folder
from tests.support import SUPPORTBOT, readable_in, talk, values
from tests.support.llm import citing


def leave_traces(bot, user, word):
    talk(bot, f"my email is {word}@example.com", f"Do you sell {word} kayaks?", "I want to talk to a person", user=user)
    bot.rate(talk(bot, "What is the lost bike fee?", user=user).id, False, user, comment=f"{word} disagrees")
    Desk(bot).gaps()


def test_forgetting_a_user_leaves_nothing_in_the_files_and_others_untouched(make_bot, llm, home):
    llm.script["answer"] = lambda prompt: (
        citing("It is $400 {}.", "$400")(prompt) if "lost bike fee?" in prompt else "NO_ANSWER"
    )
    bot = make_bot(**llm.settings, history_strategy="summary", summary_after_messages=2, summary_mode="whole")
    leave_traces(bot, "user-ken", "zebrawood")
    leave_traces(bot, "user-ann", "quillfish")
    assert "zebrawood" in json.dumps(bot.export("user-ken"))
    assert "quillfish" not in json.dumps(bot.export("user-ken"))
    erased = bot.forget("user-ken")
    assert (erased.facts, erased.turns, erased.summaries, erased.tickets) == (1, 4, 1, 1)
    assert not readable_in(home, "zebrawood")
    assert not readable_in(home, "user-ken")
    assert (values(make_bot(), "user-ken"), values(bot, "user-ann")) == ([], ["quillfish@example.com"])


def test_forgetting_one_fact_takes_its_value_out_of_transcripts_and_tickets(bot, home):
    talk(bot, "I'm Ken", "my email is zebrawood@example.com", "get me a human", "forget my email")
    assert values(bot) == ["Ken"]
    assert not readable_in(home, "zebrawood")


def test_retention_expires_what_customers_said_but_not_what_the_host_or_staff_set(bot, make_bot):
    talk(bot, "I'm Ken")
    bot.remember("ken", "plan", "Plus")
    Desk(bot).teach("Do you sell kayaks?", "No.")
    assert len(make_bot(retention_days=1).transcript("ken", "s1")) == 1
    later = make_bot(retention_days=1e-9)
    assert (values(later), later.transcript("ken", "s1"), len(Desk(later).lessons())) == (["Plus"], [], 1)


def test_calls_without_a_session_stand_alone(bot):
    bot.ask("I'm Ken")
    bot.ask("What does the Basic plan cost?")
    assert "Ken" not in bot.ask("what's my name?").text
    assert bot.ask("and Plus?").query == "and Plus?"


@pytest.mark.parametrize("seed", range(3))
def test_interleaved_users_sessions_and_restarts_leak_nothing(make_bot, seed):
    """Ids are chosen to collide if anything joins, trims or folds them."""
    dice, bot, emails = random.Random(seed), make_bot(), {}
    users, sessions = ["a", "A", "a ", "a:b", "visitor:a", "%", None], ["a", "b", "b:a", "user:a"]
    for step in range(90):
        user, session = dice.choice(users), dice.choice(sessions)
        who = (user, None if user else session)
        action = dice.choice(["tell", "tell", "ask", "ask", "all", "forget", "restart"])
        if action == "tell":
            emails[who] = f"m{step}@example.com"
            bot.ask(f"my email is {emails[who]}", user, session)
        elif action == "forget":
            emails.pop(who, None)
            bot.ask("forget everything about me", user, session)
        elif action == "restart":
            bot.close()
            bot = make_bot()
        else:
            answer = bot.ask("what's my email?" if action == "ask" else "what do you know about me?", user, session)
            seen = answer.text + str(bot.transcript(user, session))
            assert {owner for owner, email in emails.items() if email in seen} == {who} & emails.keys()


def test_a_question_leaves_no_device_id_or_usage_reports(home, tmp_path):
    """onnxruntime keeps both under the user's folder, unless it is told not to or a variable says that this is CI."""
    (user := tmp_path / "user").mkdir()
    variables = {"HOME": str(user), "SUPPORTBOT_CACHE": str(cache_folder())}
    result = subprocess.run([SUPPORTBOT, "ask", "What is the lost bike fee?"], env=variables, capture_output=True)
    assert b"$400" in result.stdout
    assert [path for path in user.rglob("*") if path.is_file()] == []
