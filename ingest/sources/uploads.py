"""Files that were uploaded in the console."""

import hashlib
from collections.abc import Mapping
from contextlib import closing
from pathlib import PurePosixPath

import sqlalchemy as sql

from ingest.document import UnreadableError
from ingest.readers import READERS, read
from ingest.sources.scan import Changes, Job
from knowledge.base.database import Database
from knowledge.base.errors import InputError
from knowledge.base.settings import KnowledgeSettings
from knowledge.base.text import storable
from knowledge.catalogue import SourceRecord
from knowledge.tables import uploads

SOURCE = SourceRecord("uploads", "uploads")
PREFIX = "uploaded/"  # The start of every uploaded document's path.
MAX_NAME_CHARACTERS = 200


def scan(job: Job) -> Changes:
    with closing(Database(job.settings)) as database:
        digests = {PREFIX + name: digest for name, digest in database.rows(sql.select(*uploads.c["name", "digest"]))}
        changes = Changes(gone=[path for path in job.known if path not in digests])
        for done, (path, digest) in enumerate(digests.items(), 1):
            unread = sql.select(uploads.c.data).filter_by(name=path.removeprefix(PREFIX))
            for (data,) in database.rows(unread) if digest != job.known.get(path) else ():
                try:
                    changes.fresh[path] = digest, job.worker.run(read, PurePosixPath(path).suffix.lower(), data)
                except UnreadableError as error:
                    changes.failed[path] = str(error)
            job.progress("Reading", done, len(digests))
    return changes


def save(settings: KnowledgeSettings, files: Mapping[str, bytes]) -> None:
    """Store the files in one transaction, replacing any with the same names. The next sync reads them."""
    rows = [
        {"name": _checked(name), "digest": hashlib.sha256(data).hexdigest(), "data": data}
        for name, data in files.items()
    ]
    with closing(Database(settings)) as database, database.write(about="uploads") as connection:
        for row in rows:
            connection.execute(uploads.delete().filter_by(name=row["name"]))
            connection.execute(uploads.insert(), row)


def delete(settings: KnowledgeSettings, path: str | None) -> None:
    """Delete the upload at `path`, or every upload if `path` is None."""
    with closing(Database(settings)) as database:
        database.change(uploads.delete().filter_by(**{"name": storable(path).removeprefix(PREFIX)} if path else {}))


def _checked(name: str) -> str:
    """Validate a file's name and return only its last part, so that it can't name a folder."""
    name = PurePosixPath(storable(name).replace("\\", "/")).name.strip()
    if len(name) > MAX_NAME_CHARACTERS:
        raise InputError(f"A file's name may have {MAX_NAME_CHARACTERS} characters. Shorten it.")
    if PurePosixPath(name).suffix.lower() not in READERS:
        raise InputError(f"{name or 'That file'} can't be read. Save it as one of: {', '.join(sorted(READERS))}.")
    return name
