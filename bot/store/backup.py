"""Copy everything durable into one file and back. The file is a SQLite store, with its tables' versions."""

import logging
import shutil
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from bot.store import tables as conversations
from bot.store.scratch import scratch_in
from knowledge import catalogue
from knowledge import tables as documents
from knowledge.base.database import Database
from knowledge.base.dialects.sqlite import FILE_NAME
from knowledge.base.errors import InputError, StoreError
from knowledge.base.settings import EMBEDDED, KnowledgeSettings
from knowledge.publisher import Publisher, new_collection

log = logging.getLogger("supportbot")

MIGRATIONS = {"knowledge": catalogue.MIGRATIONS, "bot": conversations.MIGRATIONS}
# A restore must not revive a sign-in that has been ended since, and a backup holds no key.
LEFT_OUT = ("sign_ins", "saved_keys", "sync_jobs")
TABLES = [
    table for part in (documents, conversations) for table in part.metadata.sorted_tables if table.name not in LEFT_OUT
]

Row = dict[str, Any]


def back_up(settings: KnowledgeSettings, file: Path) -> dict[str, int]:
    """Write a snapshot of the store, which others may go on using. Return the number of rows in each table.

    The store is only read. An older one stays as it is, and its backup is in its own format.
    """
    if file.exists() or not file.parent.is_dir():
        raise InputError(f"{file} exists already, or its folder doesn't. Name a new file.")
    with closing(Database(settings)) as live:
        with _writing(file, settings) as copy:
            tables = _tables_like(live, copy)
            if not _holds_anything(live, tables):
                raise InputError("There is nothing to back up. Check SUPPORTBOT_HOME and SUPPORTBOT_DATABASE_URL.")
            with copy.write() as connection:
                counts = copy_tables(live, connection, tables)
        with suppress(StoreError):  # The store's disk may be full.
            live.scrub()  # The snapshot kept what was erased meanwhile in the write-ahead log.
    return counts


def restore(settings: KnowledgeSettings, file: Path) -> dict[str, int]:
    """Fill an empty store of any kind, in one transaction. The indexes are rebuilt from the stored vectors."""
    if not file.is_file():
        raise InputError(f"{file} is missing. Name a file that `supportbot backup` wrote.")
    with _opened(settings) as live, live.lock("ingest"), scratch_in(settings.home) as scratch:
        if _holds_anything(live, TABLES):
            other = "home" if live.is_embedded else "database"
            raise StoreError(f"Can't restore: {live.dialect.name} is not empty. Name a new {other}.")
        shutil.copyfile(file, Path(scratch, FILE_NAME))  # opening would migrate the backup itself
        _require_backup(_embedded_in(scratch, settings), file)
        with _opened(_embedded_in(scratch, settings)) as backup, live.no_timeout(), live.write() as connection:
            counts = copy_tables(backup, connection, TABLES)
            # The store that was backed up may still be using its vectors on the same server.
            connection.execute(documents.generations.update().values(collection=new_collection()))
            connection.execute(conversations.staff.update().values(is_locked=True))  # Some may have left since.
            live.dialect.resume_numbering(connection, conversations.turns.c.number)
    try:
        with Publisher.open(settings) as publisher:
            publisher.repair()
    except StoreError as error:
        log.warning("Everything is restored, and the next question or ingest will derive the index. %s", error)
    return counts


def _embedded_in(folder: Path, settings: KnowledgeSettings) -> KnowledgeSettings:
    return settings.model_copy(update=EMBEDDED | {"home": folder})


@contextmanager
def _writing(file: Path, settings: KnowledgeSettings) -> Iterator[Database]:
    """Yield an empty store to fill, and then rename it to `file`. Errors name that file instead of the bot's home."""
    advice = "Check that its folder is writable and has free space, or name a file elsewhere."
    try:
        with scratch_in(file.parent) as scratch:
            with closing(Database(_embedded_in(scratch, settings))) as copy:
                copy.dialect.name, copy.dialect.advice = str(file), advice
                yield copy
                # This moves the write-ahead log into the file. Closing would too, but fails silently on a full disk.
                copy.scrub()
            Path(scratch, FILE_NAME).chmod(0o600)
            Path(scratch, FILE_NAME).rename(file)
    except OSError as error:
        raise StoreError(f"Can't use {file}: {error.strerror}. {advice}") from error


@contextmanager
def _opened(settings: KnowledgeSettings) -> Iterator[Database]:
    with closing(Database(settings)) as database:
        for owner, migrations in MIGRATIONS.items():
            database.migrate(owner, migrations)
        yield database


def _tables_like(live: Database, copy: Database) -> list[sql.Table]:
    """Give the empty copy the tables of the live store's version, and return those that a backup fills."""
    for owner, migrations in MIGRATIONS.items():
        copy.migrate(owner, migrations, to=live.known_version(owner, migrations) or "0001")
    with live.read() as connection:  # A store that has only been ingested into lacks the bot's tables.
        present = {name for name in sql.inspect(connection).get_table_names() if not name.endswith("_version")}
    metadata = sql.MetaData()
    sql.event.listen(metadata, "column_reflect", lambda _, __, column: column.update(type=column["type"].as_generic()))
    with copy.read() as connection:
        metadata.reflect(connection, only=lambda name, _: name in present and name not in LEFT_OUT)
    return metadata.sorted_tables


def _require_backup(settings: KnowledgeSettings, file: Path) -> None:
    with closing(Database(settings)) as database:
        try:
            is_whole = database.version("bot") and database.rows(sql.text("PRAGMA quick_check")) == [("ok",)]
        except StoreError:
            is_whole = False
    if not is_whole:
        raise InputError(f"{file} is damaged, or no backup. Name a file that `supportbot backup` wrote.")


def _holds_anything(database: Database, tables: Sequence[sql.Table]) -> bool:
    return any(database.rows(sql.select(table).limit(1)) for table in tables)


def copy_tables(source: Database, target: sql.Connection, tables: Sequence[sql.Table]) -> dict[str, int]:
    counts = dict.fromkeys((table.name for table in tables), 0)
    with closing(_batches(source, tables)) as batches:
        for table, rows in batches:
            target.execute(table.insert(), rows)
            counts[table.name] += len(rows)
    return counts


def _batches(source: Database, tables: Sequence[sql.Table]) -> Generator[tuple[sql.Table, list[Row]], None, None]:
    """Yield the rows of one snapshot. The caller writes them, so that a write error isn't blamed on the source."""
    with source.frozen() as connection:
        for table in tables:
            for rows in connection.execute(sql.select(table).execution_options(yield_per=2000)).mappings().partitions():
                yield table, [dict(row) for row in rows]
