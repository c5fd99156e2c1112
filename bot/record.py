"""A turn's last step: store it, with what the support desk needs to know of it."""

import hashlib
import time
from typing import Any

import sqlalchemy as sql

from bot.answer import Answer, Source
from bot.lessons.reflection import miss_of
from bot.memory.erasure import FORGOTTEN
from bot.memory.history import awaited_by
from bot.store.tables import citations, grounds, lessons, misses, turns
from bot.turn import Context
from knowledge.base.database import Database, now


def record_turn(database: Database, context: Context, answer: Answer, knowledge_version: str) -> None:
    request, changes, fields = context.request, context.changes, answer.as_dict()
    # The catalogue moves on, so a turn keeps its own copy of what it rested on.
    record = {
        "sources": fields["sources"],
        "passages": [
            {name: found[name] for name in ("path", "title", "section", "score")} for found in fields["passages"]
        ],
        "facts": [{"id": fact.id, "concept": fact.concept, "value": fact.value} for fact in answer.facts],
        "noted": [fact.id for fact in changes.learned.noted],
        "lessons": answer.lessons,
        "cached": answer.cached,
    }
    row = {
        "id": answer.id,
        "subject": request.subject,
        "session": request.session,
        "time": now(),
        "message": FORGOTTEN if changes.erased_all else changes.blotter.text(request.message, states_them=True),
        "reply": answer.text,
        "status": answer.status,
        "locale": context.replies.locale,
        "query": answer.query and changes.blotter.text(answer.query),
        "awaiting": awaited_by(answer.text),
        "generation": context.snapshot.generation.id,
        "milliseconds": round(1000 * (time.monotonic() - request.started)),
        "tokens": answer.tokens,
        "fallback": answer.fallback,
        "record": record,
    }
    with database.write() as connection:
        # A retry may have reached another replica first.
        if not connection.scalar(database.insert(turns).on_conflict_do_nothing().returning(turns.c.id), row):
            return
        _record_grounds(database, connection, row, answer.sources)
        if answer.status == "declined":
            seen = {"checked": knowledge_version, "rejected": "".join(one.text for one in answer.passages[:1])}
            connection.execute(misses.insert(), miss_of(row) | seen)
        if answer.lessons:
            connection.execute(lessons.update().where(lessons.c.id.in_(answer.lessons)).values(uses=lessons.c.uses + 1))


def _record_grounds(database: Database, connection: sql.Connection, row: dict[str, Any], sources: list[Source]) -> None:
    # A tool's result is the customer's own, and no document can outdate it.
    places = {
        (source.path, source.section, line) for source in sources if source.kind != "tool" for line in source.support
    }
    for path, section, text in sorted(places):  # in one order, or two commits could deadlock
        digest = hashlib.sha256(repr((path, section, text)).encode()).hexdigest()[:32]
        ground = {"digest": digest, "path": path, "section": section, "text": text}
        connection.execute(database.insert(grounds).on_conflict_do_nothing(), ground)
        connection.execute(
            citations.insert(), {"ground": digest, "turn": row["id"], "subject": row["subject"], "time": row["time"]}
        )
