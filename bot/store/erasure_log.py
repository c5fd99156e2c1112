"""A log of erasures that names nobody, so that they can be applied again to a restored backup."""

import hashlib
import logging
import re
import uuid
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import sqlalchemy as sql

from bot.store.tables import erasure_log
from knowledge.base.database import Database, now

ALL, STATED = "all", "stated"  # The second spares the facts that the host has set.
_LINE = re.compile(r"erasure:([0-9a-f]{32}):([0-9a-f]{32}):([\w,-]+)")

log = logging.getLogger("supportbot")


@dataclass(frozen=True, kw_only=True)
class Erasure:
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    key: str  # The hash of the subject.
    what: str  # ALL, STATED, or the ids of facts with commas between them.

    def __str__(self) -> str:
        return f"erasure:{self.id}:{self.key}:{self.what}"


def key_of(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:32]


def record(database: Database, erasure: Erasure) -> None:
    """Call this in the erasing transaction. The server's log gets it too, since that may outlive the database."""
    database.add_new(erasure_log, vars(erasure) | {"time": now()})
    database.after_commit(partial(log.info, "erased", extra={"fields": {"erasure": str(erasure)}}))


def recorded(database: Database, since: datetime | None = None) -> list[Erasure]:
    query = sql.select(*erasure_log.c["id", "key", "what"]).order_by(erasure_log.c.time)
    return [
        Erasure(**row._mapping) for row in database.rows(query.where(erasure_log.c.time > since) if since else query)
    ]


def erasures_in(text: str) -> list[Erasure]:
    """Find them in a printed list, or in the server's log."""
    return [Erasure(id=found[1], key=found[2], what=found[3]) for found in _LINE.finditer(text)]
