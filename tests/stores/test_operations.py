"""What an operator does to a live store: retention, backups, restores, and the servers as they are really run."""

import re
import resource
import subprocess
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import redis
import sqlalchemy as sql

from bot import SupportBot, SupportBotError
from bot.desk import Desk
from bot.desk.staff import Staff
from bot.memory.erasure import personal_tables
from bot.settings import Settings
from bot.store import tables
from bot.store.backup import MIGRATIONS, back_up, restore
from bot.support_bot import services_of
from ingest import ingest_folder
from knowledge.base.database import Database, now
from tests.support import command, eventually, readable_in, talk, values
from tests.support.backends import PgBouncer, RedisCluster, on_every_database
from tests.support.files import photo
from tests.support.web import PASSWORD, Console, server_process


def age(bot, days):
    """Move all that is stored so many days into the past."""
    database, earlier = services_of(bot).database, lambda time: time and time - timedelta(days=days)
    for table in (table for table in personal_tables() if "time" in table.c):
        for row in (row._mapping for row in database.rows(table.select())):
            moved = {name: earlier(row[name]) for name in ("time", "closed") if name in row}
            if table is tables.tickets:
                times = (earlier(datetime.fromisoformat(stamp["time"])).isoformat() for stamp in row["stamps"])
                moved["stamps"] = [stamp | {"time": time} for stamp, time in zip(row["stamps"], times, strict=True)]
            database.change(table.update().filter_by(**{key.name: row[key] for key in table.primary_key}).values(moved))


@on_every_database
def test_an_open_ticket_outlasts_retention_and_a_closed_one_ages_from_its_end(store, make_bot):
    bot = make_bot(**store)
    desk = Desk(bot)

    def held():
        make_bot(**store, retention_days=30)
        return str(bot.export("ken"))

    talk(bot, "Do you sell kayaks?")
    age(bot, 25)
    bot.ask("My wheel is bent", "ken", "s1", attachments=[photo()])
    talk(bot, "agent please")
    desk.note(ticket := desk.tickets()[0].ticket.id, "Asked the workshop")
    assert "kayaks" in str(desk.tickets()[0].ticket.transcript)
    age(bot, 40)
    assert [words in held() for words in ("wheel is bent", "workshop", "image/jpeg")] == [True] * 3
    assert not any("kayaks" in message["content"] for message in desk.tickets()[0].ticket.transcript)
    assert [exchange.message for exchange in bot.transcript("ken", "s1")] == ["My wheel is bent", "agent please"]
    desk.close_ticket(ticket)
    age(bot, 20)
    assert "wheel is bent" in held()
    age(bot, 20)
    assert not any(words in held() for words in ("wheel is bent", "workshop", "image/jpeg", ticket))


@on_every_database
def test_a_backup_leaves_an_older_store_as_it_is_and_can_be_restored(backend, tmp_path):
    settings = Settings.load(**backend, home=tmp_path / "old")
    fact = {"id": "1", "subject": "user:ken", "scope": "product:default", "concept": "name", "value": "阿傑"}
    with closing(Database(settings)) as old:
        for owner, version in [("knowledge", "0001"), ("bot", "0003")]:
            old.migrate(owner, MIGRATIONS[owner], to=version)
        columns = [*map(sql.column, [*fact, "quote", "by_host"]), sql.column("time", tables.facts.c.time.type)]
        old.change(sql.table("facts", *columns).insert().values(**fact, quote="", by_host=False, time=now()))
        back_up(settings, tmp_path / "copy")
        assert (old.version("knowledge"), old.version("bot")) == ("0001", "0003")
    restore(Settings.load(home=tmp_path / "new"), tmp_path / "copy")
    with SupportBot(tmp_path / "new") as bot:
        assert values(bot) == ["阿傑"]


def test_after_a_restore_staff_are_locked_and_erasures_can_be_applied_again(bot, serve, tmp_path):
    for name, role in [("Lena", "admin"), ("Dana", "agent")]:
        Staff(services_of(bot).database, None).add(name, PASSWORD, role)
    talk(bot, "I live in Oslo", user="back")
    bot.forget("back")
    for user, city in [("ken", "Ghent"), ("ann", "Porto"), ("back", "Lyon")]:
        talk(bot, f"I live in {city}", "I'm on the Plus plan", user=user)
    command("backup", "copy")
    with (tmp_path / "log").open("w") as log, server_process(log=log) as client:
        client.delete("/v1/facts", params={"user": "ken"})
    bot.forget("ann", "location")
    Path("listed").write_text(command("memory", "erasures").stdout, encoding="utf-16")
    assert not re.search("ken|ann", command("memory", "erasures").stdout)

    home = tmp_path / "new"
    assert "staff unlock" in command("restore", "copy", home=home).stdout
    for file in ("log", "listed"):
        assert "Applied the 1 " in command("memory", "erasures", "--apply", file, home=home).stdout
    client = serve(home=home)
    assert [values(client.bot, user) for user in ("ken", "ann", "back")] == [[], ["Plus"], ["Lyon", "Plus"]]
    assert not any(readable_in(home, city) for city in ("Ghent", "Porto"))

    assert "locked" in Console(client, name="Lena", password=PASSWORD).entry.text
    command("staff", "unlock", "Lena", home=home)
    assert Console(client, name="Dana", password=PASSWORD).get("/tickets").status_code == 401
    Console(client, name="Lena", password=PASSWORD).post("/staff/unlock", name="Dana")
    assert Console(client, name="Dana", password=PASSWORD).get("/tickets").status_code == 200


def test_a_server_that_can_store_nothing_is_not_ready_until_it_can_again(home):
    with server_process(log=subprocess.DEVNULL) as client:
        for room, status in [(0, 503), (resource.RLIM_INFINITY, 200)]:
            resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
            assert client.get("/readyz").status_code == status


def test_each_error_of_an_ordinary_postgresql_user_names_the_statement_that_mends_it(postgres, docs, tmp_path):
    url, superuser = postgres.new_user()
    settings = {"home": tmp_path / "new", "database_url": url, "vector_url": url}
    for statement in ("ALTER DATABASE .* OWNER TO .*;", "CREATE EXTENSION vector;"):
        with pytest.raises(SupportBotError, match=statement) as refusal:
            ingest_folder(docs, **settings)
        postgres.run(superuser, re.search(statement, str(refusal.value))[0])
    ingest_folder(docs, **settings)
    with SupportBot(**settings) as bot:
        assert "$400" in bot.ask("What is the lost bike fee?").text


def test_pgbouncer_serves_in_session_mode_and_is_refused_in_transaction_mode(postgres, tmp_path):
    def start(mode):
        with PgBouncer(tmp_path / mode, postgres, mode) as pooler:
            url = postgres.new_database().replace(f":{postgres.port}/", f":{pooler.port}/")
            with SupportBot(database_url=url) as bot:
                return bot.remember("ken", "plan", "Plus")

    assert start("session").value == "Plus"
    with pytest.raises(SupportBotError, match="pool_mode to session"):
        start("transaction")


def test_redis_in_cluster_mode_loses_every_erased_customer(make_bot, tmp_path):
    with RedisCluster(tmp_path / "redis") as cluster, redis.Redis(port=cluster.port) as client:
        cached, elsewhere = make_bot(redis_url=cluster.url), make_bot()
        cached.check()
        for user in ("ken", "ann", "bo"):
            talk(cached, "I live in Ghent", "hello", user=user)
        assert len(list(client.scan_iter(_type="hash"))) == 3
        for user in ("ken", "ann", "bo"):
            elsewhere.forget(user)
        eventually(lambda: not list(client.scan_iter(_type="hash")))
