"""The stored record of every turn."""

import hashlib
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import sqlalchemy as sql

from bot.answer.result import Answer, Source
from bot.memory.erasure import redacted
from bot.memory.history import Round, Summary
from bot.tables import citations, grounds, lessons, misses, summaries, turns
from bot.turn import Turn
from knowledge.base.database import Database, now

LONGEST_MISS = 400  # characters of a question that is kept as a gap in the documents


@dataclass(frozen=True)
class Exchange:
    """A stored turn."""

    message: str
    answer: Answer
    time: datetime
    rating: int | None  # 1 or -1

    @classmethod
    def of(cls, row: Any) -> Self:
        answer = Answer(
            text=row.reply,
            status=row.status,
            sources=[Source.from_dict(fields) for fields in row.record["sources"]],
            query=row.query,
            id=row.id,
            fallback=row.fallback,
            cached=row.record["cached"],
            tokens=row.tokens,
            lessons=row.record["lessons"],
        )
        return cls(row.message, answer, row.time, row.rating)


def record_turn(database: Database, turn: Turn, answer: Answer) -> None:
    request, fields = turn.request, answer.as_dict()
    # The catalogue moves on, so a turn keeps its own copy of what it rested on.
    record = {
        "sources": fields["sources"],
        "passages": [
            {name: found[name] for name in ("path", "title", "section", "score")} for found in fields["passages"]
        ],
        "facts": [{"id": fact.id, "concept": fact.concept, "value": fact.value} for fact in answer.facts],
        "noted": [fact.id for fact in turn.noted],
        "lessons": answer.lessons,
        "cached": answer.cached,
    }
    row = {
        "id": answer.id,
        "subject": request.subject,
        "session": request.session,
        "time": now(),
        "message": redacted(request.message, turn.forgotten),
        "reply": answer.text,
        "status": answer.status,
        "locale": turn.replies.locale,
        "query": answer.query and redacted(answer.query, turn.forgotten),
        "awaiting": turn.awaiting,
        "generation": turn.snapshot.generation.id,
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
            seen = {"checked": turn.knowledge_version, "rejected": "".join(one.text for one in answer.passages[:1])}
            connection.execute(misses.insert(), miss_of(row) | seen)
        if answer.lessons:
            connection.execute(lessons.update().where(lessons.c.id.in_(answer.lessons)).values(uses=lessons.c.uses + 1))


def miss_of(row: Any) -> dict[str, Any]:
    """What the list of gaps needs of a turn that was declined or rated down."""
    found = row["record"]["passages"]
    return {
        "turn": row["id"],
        "subject": row["subject"],
        "time": row["time"],
        "question": (row["query"] or row["message"])[:LONGEST_MISS],
        "rejected": "\n".join(line for source in row["record"]["sources"] for line in source["support"]),
        "nearest": found[0]["path"] if found else None,
        "checked": "",
        "covered": False,
    }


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


def recorded_answer(database: Database, turn_id: str) -> Answer | None:
    rows = database.rows(sql.select(turns).where(turns.c.id == turn_id))
    return Exchange.of(rows[0]).answer if rows else None


@dataclass(frozen=True)
class StoredConversation:
    database: Database
    subject: str
    session: str

    def last(self, count: int, after: int = 0) -> list[Round]:
        return list(map(_round, self.rows(count, after)))

    def rows(self, count: int, after: int = 0) -> list[Any]:
        query = sql.select(turns).where(self._of(turns), turns.c.number > after)
        return self.database.rows(query.order_by(turns.c.number.desc()).limit(count))[::-1]

    def summary(self) -> Summary:
        rows = self.database.rows(sql.select(summaries).where(self._of(summaries)))
        return Summary(rows[0].text, rows[0].through) if rows else Summary()

    def save_summary(self, summary: Summary) -> None:
        fields = {"time": now(), **vars(summary)}
        insert = self.database.insert(summaries).values(subject=self.subject, session=self.session, **fields)
        with self.database.write() as connection:
            # If its turns were erased while it was being written, it must not bring them back.
            last = sql.select(turns.c.id).where(self._of(turns), turns.c.number == summary.through)
            if connection.scalar(last.with_for_update()):
                connection.execute(insert.on_conflict_do_update(index_elements=["subject", "session"], set_=fields))

    def _of(self, table: sql.Table) -> sql.ColumnElement[bool]:
        return (table.c.subject == self.subject) & (table.c.session == self.session)


def _round(row: Any) -> Round:
    return Round(
        row.message,
        row.reply,
        row.number,
        status=row.status,
        query=row.query,
        locale=row.locale,
        awaiting=row.awaiting,
        noted=tuple(row.record["noted"]),
        id=row.id,
    )
