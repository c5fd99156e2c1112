"""The stored record of every turn."""

import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sql

from bot import tables
from bot.answer.result import Answer
from bot.memory.erasure import redacted
from bot.memory.history import Round, Summary
from bot.turn import Turn
from knowledge.base.database import Database, now

turns, summaries = tables.turns, tables.summaries


def record_turn(database: Database, turn: Turn, answer: Answer) -> None:
    request, fields = turn.request, answer.as_dict()
    # The catalogue moves on, so a turn keeps its own copy of what it rested on.
    record = {
        "sources": fields["sources"],
        "passages": [
            {name: found[name] for name in ("path", "title", "section", "score")}
            for found in fields["passages"]
        ],
        "facts": [{"id": fact.id, "concept": fact.concept, "value": fact.value} for fact in answer.facts],
        "noted": [fact.id for fact in turn.noted],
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
        connection.execute(turns.insert(), row)


@dataclass(frozen=True)
class StoredConversation:
    database: Database
    subject: str
    session: str

    def last(self, count: int, after: int = 0) -> list[Round]:
        query = sql.select(turns).where(self._of(turns), turns.c.number > after)
        with self.database.read() as connection:
            rows = connection.execute(query.order_by(turns.c.number.desc()).limit(count)).all()
        return [_round(row) for row in reversed(rows)]

    def summary(self) -> Summary:
        with self.database.read() as connection:
            row = connection.execute(sql.select(summaries).where(self._of(summaries))).first()
        return Summary(row.text, row.through) if row else Summary()

    def save_summary(self, summary: Summary) -> None:
        row = {"subject": self.subject, "session": self.session, "time": now(), **vars(summary)}
        with self.database.write() as connection:
            # If its turns were erased while it was being written, it must not bring them back.
            if connection.scalar(
                sql.select(turns.c.id).where(self._of(turns), turns.c.number == summary.through)
            ):
                connection.execute(summaries.delete().where(self._of(summaries)))
                connection.execute(summaries.insert(), row)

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
        cited=tuple(source["path"] for source in row.record["sources"]),
    )
