import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import bot.store.tables
import knowledge.tables
from bot import SupportBot, SupportBotError
from bot.settings import Settings
from bot.store.backup import restore
from bot.support_bot import services_of
from knowledge.base.database import Database, versions_in
from tests.support import command, python, write

NEXT_MIGRATION = """
import sqlalchemy as sql
from alembic import op
revision, down_revision = "9999", "{}"
def upgrade():
    op.create_table("next", sql.Column("id", sql.Integer))
    print("migrated", flush=True)
"""
START = """import sys, pathlib, bot, bot.store.tables
bot.store.tables.MIGRATIONS = pathlib.Path(sys.argv[1])
bot.SupportBot().close()"""


@pytest.fixture
def empty(backend, tmp_path):
    return backend | {"home": tmp_path / "new"}


@pytest.mark.parametrize("backend", ["mysql"], indirect=True)
def test_a_migration_that_was_cut_short_goes_on_and_takes_over_no_table_of_the_hosts(empty, mysql):
    with SupportBot(**empty) as started:
        services_of(started).database.change(sql.text("DELETE FROM bot_version"))
    SupportBot(**empty).close()
    url = mysql.new_database()
    mysql.run(f"CREATE TABLE {url.rpartition('/')[2]}.tickets (id INT)")
    for _ in range(2):
        with pytest.raises(SupportBotError, match="'tickets' already exists"):
            SupportBot(**empty | {"database_url": url})


@pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
def test_the_migrations_build_the_tables_that_the_code_uses(empty):
    with SupportBot(**empty) as started, services_of(started).database.read() as connection:
        context = MigrationContext.configure(
            connection, opts={"include_name": lambda name, *_: not (name or "").endswith("_version")}
        )
        assert compare_metadata(context, [bot.store.tables.metadata, knowledge.tables.metadata]) == []


@pytest.mark.parametrize("backend", ["embedded", "postgres", "mariadb"], indirect=True)
@pytest.mark.parametrize("is_older", [False, True])
def test_replicas_that_start_at_once_migrate_once_and_then_an_older_release_is_refused(empty, tmp_path, is_older):
    scripts = shutil.copytree(bot.store.tables.MIGRATIONS, tmp_path / "migrations")
    write(scripts, {"9999_next.py": NEXT_MIGRATION.format(versions_in(scripts)[-1])})
    if is_older:
        SupportBot(**empty).close()
    replicas = [python(START, scripts, **empty) for _ in range(3)]
    assert sorted(replica.communicate()[0] for replica in replicas) == ["", "", "migrated\n"]
    assert [replica.returncode for replica in replicas] == [0, 0, 0]
    with pytest.raises(SupportBotError, match="A newer supportbot"):
        SupportBot(**empty)
    with closing(Database(Settings.load(**empty))) as database:
        assert database.version("bot") == "9999"


def test_a_newer_or_damaged_backup_is_refused_and_leaves_the_store_empty(backup_file, tmp_path):
    data, settings = backup_file.read_bytes(), Settings.load(home=tmp_path / "new")
    write(tmp_path, {"cut": data[: len(data) // 2], "text": "hello", "newer": data})
    with closing(sqlite3.connect(tmp_path / "newer")) as newer, newer:
        newer.execute("UPDATE bot_version SET version_num = '9999'")
    for name, reason in [("cut", "damaged"), ("text", "no backup"), ("newer", "newer")]:
        with pytest.raises(SupportBotError, match=reason):
            restore(settings, tmp_path / name)
    assert "Restored 7 documents" in command("restore", backup_file, home=settings.home).stdout
