"""Take a customer's file, keep it, and give it out again."""

import re
import threading
import uuid
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import PurePosixPath

import sqlalchemy as sql

from bot.store.tables import attachments
from knowledge.base.database import Database, now
from knowledge.base.errors import InputError, NotFoundError, TooLongError
from knowledge.base.text import storable

MAX_FILES = 5  # With one message.
MAX_NAME_CHARACTERS = 80
MAX_CLEANING_S = 20
UNSENT_LIFETIME = timedelta(days=1)
SUFFIXES = {"image/jpeg": ".jpg", "image/png": ".png", "application/pdf": ".pdf"}

_cleaning = threading.BoundedSemaphore(2)  # A large photo takes some hundreds of megabytes meanwhile.


@dataclass(frozen=True, kw_only=True)
class Attachment:
    name: str
    media_type: str = ""  # It is empty for a file that a channel told of, but that could not be taken.
    text: str = ""  # What the bot has read in it.
    data: bytes = field(default=b"", repr=False)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def as_dict(self) -> dict[str, str]:
        return {"id": self.id, "name": self.name, "media_type": self.media_type, "text": self.text}


def accepted(name: str, data: bytes, max_megabytes: int, kept_pixels: int | None = None) -> Attachment:
    """Check and clean a file. Its name gets the ending that its content calls for."""
    from bot.attachments.cleaning import KEPT_PIXELS, cleaned
    from ingest.document import UnreadableError
    from ingest.worker import Worker

    stem = PurePosixPath(storable(name).replace("\\", "/")).stem
    stem = re.sub(r"[^\w ().-]+", "_", stem).strip(" .")[:MAX_NAME_CHARACTERS] or "file"
    if len(data) > max_megabytes * 2**20:
        raise TooLongError(f"A file may have {max_megabytes} MB. Send a smaller one.")
    try:
        with _cleaning, closing(Worker(MAX_CLEANING_S)) as worker:
            media_type, data, text = worker.run(cleaned, data, kept_pixels or KEPT_PIXELS)
    except UnreadableError as error:
        raise InputError(
            f"That file can't be used: {str(error).partition(';')[0]}. Send a screenshot instead."
        ) from None
    return Attachment(name=stem + SUFFIXES[media_type], media_type=media_type, text=storable(text), data=data)


def require_few(files: Sequence[object]) -> None:
    if len(files) > MAX_FILES:
        raise InputError(f"A message may have {MAX_FILES} files. Send the others with the next.")


@dataclass(frozen=True)
class Attachments:
    database: Database

    def put(self, attachment: Attachment, subject: str, turn_id: str | None = None) -> None:
        """Store a file. Without a turn it waits for its message, and goes if none comes."""
        with self.database.write() as connection:
            unsent = attachments.c.turn.is_(None) & (attachments.c.time < now() - UNSENT_LIFETIME)
            connection.execute(attachments.delete().where(unsent))
            row = vars(attachment) | {"subject": subject, "time": now(), "turn": turn_id}
            self.database.put(attachments, row, {"turn": turn_id})

    def get(self, attachment_id: str, subject: str | None) -> Attachment:
        """Return the file if it is the subject's. Staff name no subject."""
        query = sql.select(*attachments.c["id", "name", "media_type", "text", "data"])
        query = query.filter_by(id=storable(attachment_id), **{"subject": subject} if subject else {})
        if rows := self.database.rows(query):
            return Attachment(**rows[0]._mapping)
        raise NotFoundError("There is no such file. It may have expired, so send it again.")

    def of_turns(self, turn_ids: Sequence[str]) -> dict[str, list[Attachment]]:
        """Return each turn's files, without their content."""
        query = sql.select(*attachments.c["turn", "id", "name", "media_type"]).where(attachments.c.turn.in_(turn_ids))
        found: dict[str, list[Attachment]] = {}
        for row in self.database.rows(query.order_by(attachments.c.time)):
            found.setdefault(row.turn, []).append(Attachment(id=row.id, name=row.name, media_type=row.media_type))
        return found
