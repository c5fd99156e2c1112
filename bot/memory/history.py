"""Short-term memory: a session's turns, stored by the bot or given by the caller."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property
from typing import Any, Protocol, Self

import sqlalchemy as sql

from bot.answer import ActionCall, Answer, Fact, Source, Usage
from bot.dialogue.acts import dump_acts, load_acts
from bot.dialogue.engine import History
from bot.dialogue.from_text import acts_of_old_turn
from bot.dialogue.request import Request
from bot.dialogue.state import MAX_TURNS, Round
from bot.handoff.tickets import MAX_TRANSCRIPT_MESSAGES
from bot.store.redis import Redis
from bot.store.tables import summaries, turns
from knowledge.base.database import MAX_INTEGER, Database, now
from knowledge.passage import Passage

MAX_EARLIER_QUESTIONS = 5


@dataclass(frozen=True)
class Summary:
    text: str = ""
    through: int = 0  # The number of the last turn in it.


class Conversation(Protocol):
    def last(self, count: int, after: int = 0) -> list[Round]:
        """Return the newest `count` turns whose number is above `after`, the oldest first."""

    def summary(self) -> Summary: ...

    def save_summary(self, summary: Summary) -> None: ...


class HistoryStrategy(Protocol):
    def recall(self, conversation: Conversation) -> History:
        """It is called before each answer, so it should be quick."""

    def compress(self, conversation: Conversation) -> None:
        """It is called in the background after each stored turn."""


@dataclass(frozen=True)
class LastRounds:
    """The strategies `window` and `buffer`, which differ only in how far back they go."""

    count: int

    def recall(self, conversation: Conversation) -> History:
        return History(conversation.last(self.count))

    def compress(self, conversation: Conversation) -> None:
        pass


@dataclass(frozen=True)
class GivenConversation:
    """A history that the caller keeps."""

    rounds: Sequence[Round]

    def last(self, count: int, after: int = 0) -> list[Round]:
        return list(self.rounds[max(after, len(self.rounds) - count) :])

    def summary(self) -> Summary:
        return Summary()

    def save_summary(self, summary: Summary) -> None:
        pass


@dataclass(frozen=True)
class StoredConversation:
    database: Database
    subject: str
    session: str
    facts: Sequence[Fact] = ()  # The customer's, for reading a turn that was stored without its acts.

    def last(self, count: int, after: int = 0) -> list[Round]:
        return [_round(row, self.facts) for row in self.rows(count, after)]

    def rows(self, count: int, after: int = 0) -> list[Any]:
        query = sql.select(turns).where(self._in(turns), turns.c.number > after)
        return self.database.rows(query.order_by(turns.c.number.desc()).limit(min(count, MAX_INTEGER)))[::-1]

    def summary(self) -> Summary:
        rows = self.database.rows(sql.select(summaries).where(self._in(summaries)))
        return Summary(rows[0].text, rows[0].through) if rows else Summary()

    def save_summary(self, summary: Summary) -> None:
        row = {"subject": self.subject, "session": self.session, "time": now(), **vars(summary)}
        with self.database.write() as connection:
            # If its turns were erased while it was being written, it must not bring them back.
            last = sql.select(turns.c.id).where(self._in(turns), turns.c.number == summary.through)
            if connection.scalar(last.with_for_update()):
                self.database.put(summaries, row)

    def _in(self, table: sql.Table) -> sql.ColumnElement[bool]:
        return (table.c.subject == self.subject) & (table.c.session == self.session)


@dataclass(frozen=True, kw_only=True)
class CachedConversation(StoredConversation):
    """Its recent turns come from Redis, once SQL has said which they are and that nothing was erased since."""

    redis: Redis
    erasures: frozenset[int]

    def last(self, count: int, after: int = 0) -> list[Round]:
        if count > MAX_TURNS:
            return super().last(count, after)
        return [turn for turn in self._window[max(0, len(self._window) - count) :] if turn.number > after]

    @cached_property
    def _window(self) -> list[Round]:
        newest = sql.select(turns.c.id).where(self._in(turns)).order_by(turns.c.number.desc()).limit(MAX_TURNS)
        ids, key = [row.id for row in self.database.rows(newest)][::-1], f"turns {self.session}"
        erasures, copies = (ids and self.redis.get(self.subject, key)) or ([], [])
        by_id = {
            copy["id"]: Round(**copy | {"noted": tuple(copy["noted"]), "acts": load_acts(copy["acts"])})
            for copy in (copies if self.erasures == set(erasures) else ())
        }
        if missing := [turn_id for turn_id in ids if turn_id not in by_id]:
            rows = self.database.rows(sql.select(turns).where(turns.c.id.in_(missing)))
            by_id |= {row.id: _round(row, self.facts) for row in rows}
        window = [by_id[turn_id] for turn_id in ids if turn_id in by_id]
        if missing:
            copies = [vars(turn) | {"acts": dump_acts(turn.acts)} for turn in window]
            self.redis.put(self.subject, key, [list(self.erasures), copies])
        return window


@dataclass(frozen=True)
class Exchange:
    """A stored turn with its whole answer, as a transcript gives it."""

    message: str
    answer: Answer
    time: datetime
    rating: int | None  # 1 or -1.
    author: str | None = field(default=None, kw_only=True)  # The staff member who replied, if one did.
    attachments: list[dict[str, str]] = field(default_factory=list, kw_only=True)  # Each with id, name and media_type.

    @classmethod
    def of(cls, row: Any) -> Self:
        answer = Answer(
            text=row.reply,
            status=row.status,
            sources=[Source.from_dict(source) for source in row.record["sources"]],
            suggestions=[Passage(**passage) for passage in row.record.get("suggestions", [])],
            query=row.query,
            id=row.id,
            fallback=row.fallback,
            cached=row.record["cached"],
            tokens=row.tokens,
            lessons=row.record["lessons"],
            language=row.locale,
            pending=ActionCall(**row.record["pending"]) if row.record.get("pending") else None,
            receipts=[ActionCall(**call) for call in row.record.get("receipts", [])],
            usage=Usage(**{column.name: getattr(row, column.name) for column in fields(Usage)}),
        )
        return cls(
            row.message, answer, row.time, row.rating, author=row.author, attachments=row.record.get("files", [])
        )


@dataclass(frozen=True)
class Conversations:
    """All stored turns."""

    database: Database
    redis: Redis

    def open(
        self, subject: str, session: str, erasures: frozenset[int] | None = None, facts: Sequence[Fact] = ()
    ) -> StoredConversation:
        """Redis is used only by a caller that knows the subject's `erasures`."""
        if erasures is None or not self.redis.is_named:
            return StoredConversation(self.database, subject, session, facts)
        return CachedConversation(self.database, subject, session, facts, redis=self.redis, erasures=erasures)

    def earlier_questions(self, subject: str, session: str) -> tuple[Round, ...]:
        """Return the last turns with a question in the subject's other sessions, the oldest first."""
        query = sql.select(*turns.c["message", "number", "status", "query", "locale", "id"]).filter_by(subject=subject)
        query = query.where(turns.c.session != session, turns.c.query.is_not(None))
        rows = self.database.rows(query.order_by(turns.c.number.desc()).limit(MAX_EARLIER_QUESTIONS))
        return tuple({row.query: Round(reply="", **row._mapping) for row in reversed(rows)}.values())

    def for_ticket(self, request: Request) -> list[Round]:
        """Return the conversation so far, with the message that is being answered."""
        past, count = request.history, MAX_TRANSCRIPT_MESSAGES // 2
        if past is None:
            past = self.open(request.subject, request.session).last(count)
        return [*past[-count:], Round(request.message, "", id=request.id, time=now().isoformat())]

    def answer(self, turn_id: str) -> Answer | None:
        rows = self.database.rows(sql.select(turns).where(turns.c.id == turn_id))
        return Exchange.of(rows[0]).answer if rows else None

    def post(
        self,
        subject: str,
        session: str,
        text: str,
        locale: str,
        author: str | None,
        receipts: Sequence[ActionCall] = (),
    ) -> str:
        """Store a turn that follows no message, such as a staff reply, and return its id."""
        record: dict[str, Any] = {name: [] for name in ("sources", "passages", "facts", "noted", "acts", "lessons")}
        record |= {"cached": False, "receipts": [call.as_dict() for call in receipts]}
        row = {"id": uuid.uuid4().hex, "subject": subject, "session": session, "time": now(), "locale": locale}
        row |= {"message": "", "reply": text, "author": author, "status": "handoff" if author else "chat"}
        self.database.change(turns.insert().values(**row, milliseconds=0, tokens=0, record=record))
        return str(row["id"])

    def add(self, row: Mapping[str, Any]) -> bool:
        """Return False if the turn is there already, because a retry reached another replica first."""
        return bool(self.database.add_new(turns, dict(row)))


def _round(row: Any, facts: Sequence[Fact]) -> Round:
    if row.author:
        acts = load_acts([])
    elif "acts" in row.record:
        acts = load_acts(row.record["acts"])
    else:
        acts = acts_of_old_turn(Exchange.of(row).answer, facts)
    columns = {name: getattr(row, name) for name in ("number", "status", "query", "locale", "id", "author")}
    columns |= {name: row.record.get(name, ()) for name in ("lookups", "files")} | {"time": row.time.isoformat()}
    return Round(row.message, row.reply, acts=acts, noted=tuple(row.record["noted"]), **columns)
