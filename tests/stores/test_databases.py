"""What must hold on every database."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot import SupportBotError
from bot.desk import Desk
from bot.desk.staff import Staff
from bot.settings import Settings
from bot.store.backup import back_up, restore
from bot.support_bot import services_of
from ingest import ingest_folder
from ingest.sources import uploads
from tests.support import SUPPORTBOT, edit, talk, values, variables, write
from tests.support.backends import on_every_database
from tests.support.llm import citing

pytestmark = on_every_database


def test_two_ingests_take_turns(store, make_bot, tmp_path):
    folders = [write(tmp_path / name, {f"{name}{n}.md": f"Page {name} {n}." for n in range(5)}) for name in "ab"]
    line = [SUPPORTBOT, "ingest", "--force", "--json"]
    processes = [
        subprocess.Popen([*line, folder], env=variables(**store), stdout=subprocess.PIPE) for folder in folders
    ]
    assert sorted(len(json.loads(process.communicate()[0])["removed"]) for process in processes) == [5, 7]
    assert len({passage.path[0] for passage in make_bot(**store).search("page", k=100)}) == 1


def test_a_replica_with_a_disk_of_its_own_goes_on_with_any_conversation(store, make_bot, tmp_path):
    one, other = (
        make_bot(**store),
        make_bot(**store | ({"home": tmp_path / "elsewhere"} if "database_url" in store else {})),
    )
    talk(one, "I'm Ken", "What does the Basic plan cost?")
    assert "$59" in talk(other, "and Plus?").text
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: (one, other)[n % 2].ask(f"my email is k{n}@example.com", "ken"), range(8)))
    assert [fact.concept for fact in one.facts("ken")] == ["name", "email"]


@pytest.mark.parametrize("session", ["s1", None])
def test_one_request_that_reaches_two_replicas_opens_one_ticket(store, make_bot, session):
    replicas = make_bot(**store), make_bot(**store)
    with ThreadPoolExecutor() as pool:
        for user in map(str, range(6)):
            answers = [pool.submit(bot.ask, "agent please", user, session, request_id="r") for bot in replicas]
            assert answers[0].result().text == answers[1].result().text
    assert len(Desk(replicas[0]).tickets()) == 6


def test_ids_compare_exactly_and_long_texts_and_times_are_whole(store, make_bot, docs):
    bot, users = make_bot(**store), ["Ken", "ken", "ken ", "kén", "😀" * 255 + "a", "😀" * 255 + "b"]
    facts = [bot.remember(user, "plan", f"😀{number}") for number, user in enumerate(users)]
    assert [bot.facts(user) for user in users] == [[fact] for fact in facts]
    talk(bot, "agent please", user=users[-1], session=users[-2])
    for _ in range(3):
        Desk(bot).reply(Desk(bot).tickets()[0].ticket.id, "😀" * 8000)
    assert Desk(bot).tickets()[0].ticket.transcript[-1]["content"] == "😀" * 8000
    assert not bot.transcript(users[-1], users[-1])
    path = "/".join(["d" * 200] * 4) + ".md"
    assert ingest_folder(write(docs, {path: "Kayaks are blue.", "Account.md": "Canoes are red."}), **store).added == [
        "Account.md",
        path,
    ]


def test_lessons_staff_uploads_previews_and_retention_work(store, make_bot, docs):
    bot = make_bot(**store)
    desk, staff = Desk(bot), Staff(services_of(bot).database, None)
    bot.rate(talk(bot, "What does the Plus plan cost?").id, False, "ken")
    desk.delete_lesson(desk.approve(desk.lessons()[0].id).id)
    staff.add("Dana", "a long password", "agent")
    assert staff.signed_in(staff.sign_in("Dana")).name == "Dana"
    uploads.save(Settings.load(**store), {"k.md": b"\0" * 200_000})
    edit(docs / "leasing/plus.md", "$59", "$65")
    assert len(desk.preview(docs).changes) == 1
    ingest_folder(docs, **store)
    assert [one.user for one in desk.outdated()] == ["ken"]
    assert not any(make_bot(**store, retention_days=1e-9).export("ken").values())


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
