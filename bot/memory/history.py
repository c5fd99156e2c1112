"""Short-term memory: a session's turns, stored by the bot or given by the caller."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Protocol, Self

import sqlalchemy as sql

from bot.answer import Answer, Source
from bot.language.masking import mask_secrets
from bot.language.replies import said
from bot.store.redis import Redis
from bot.store.tables import summaries, turns
from knowledge.base.database import LARGEST, Database, now
from knowledge.base.errors import InputError
from knowledge.base.text import Locale, storable
from knowledge.passage import Passage

MOST_CACHED = 12  # rounds

# Our sentences that ask the customer for something, and what each waits for.
_ASKING = {
    "confirm_erase_all": "erase_all",
    "confirm_erase": "erase",
    "offer": "handoff",
    "contact_wanted": "contact",
    "contact_lacking": "contact",
    "which": "variant",
    "pick": "page",
    "greeting_asking_name": "name",
}


@dataclass(frozen=True)
class Round:
    """A customer's message and the reply to it."""

    message: str
    reply: str
    number: int = 0  # grows with time
    status: str | None = None  # None if the reply may not be ours
    query: str | None = None
    locale: Locale | None = None
    awaiting: str | None = None
    noted: tuple[str, ...] = ()  # ids of facts
    id: str = ""
    author: str | None = None  # the staff member who wrote the reply, if one did


@dataclass(frozen=True)
class History:
    rounds: Sequence[Round] = field(default_factory=tuple)
    summary: str = ""  # of what came before them


@dataclass(frozen=True)
class Summary:
    text: str = ""
    through: int = 0  # the number of the last round in it


class Conversation(Protocol):
    def last(self, count: int, after: int = 0) -> list[Round]:
        """The newest `count` rounds whose number is above `after`, the oldest first."""

    def summary(self) -> Summary: ...

    def save_summary(self, summary: Summary) -> None: ...


class HistoryStrategy(Protocol):
    def recall(self, conversation: Conversation) -> History:
        """Called before each answer, so it should be quick."""

    def compress(self, conversation: Conversation) -> None:
        """Called in the background after each stored turn."""


@dataclass(frozen=True)
class LastRounds:
    """Both `window` and `buffer`, which differ only in how far back they go."""

    count: int

    def recall(self, conversation: Conversation) -> History:
        return History(conversation.last(self.count))

    def compress(self, conversation: Conversation) -> None:
        pass


def awaited_by(reply: str) -> str | None:
    """Read from the reply's words, which are all that a caller's history has."""
    return next((awaited for key, awaited in _ASKING.items() if said(reply, key)), None)


@dataclass(frozen=True)
class GivenConversation:
    """A history that the caller keeps, as messages with a role and a content."""

    rounds: Sequence[Round]

    @classmethod
    def of(cls, messages: Sequence[Mapping[str, str]], longest: int) -> Self:
        rounds: list[Round] = []
        for message in messages:
            if not isinstance(message, Mapping) or not isinstance(message.get("content"), str):
                raise InputError('Each message of a history must look like {"role": "user", "content": "..."}.')
            role, text = message.get("role"), mask_secrets(storable(message["content"][:longest]))
            if role in ("user", "human"):
                rounds.append(Round(text, "", len(rounds) + 1))
            elif role in ("assistant", "ai"):
                last = rounds.pop() if rounds else Round("", "", 1)
                rounds.append(Round(last.message, f"{last.reply}\n{text}".strip(), last.number))
            elif role not in ("system", "developer", "tool"):  # those aren't the conversation, and are left out
                raise InputError(f"A message's role must be 'user' or 'assistant', not {role!r}.")
        return cls(rounds)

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

    def last(self, count: int, after: int = 0) -> list[Round]:
        return list(map(_round, self.rows(count, after)))

    def rows(self, count: int, after: int = 0) -> list[Any]:
        query = sql.select(turns).where(self._of(turns), turns.c.number > after)
        return self.database.rows(query.order_by(turns.c.number.desc()).limit(min(count, LARGEST)))[::-1]

    def summary(self) -> Summary:
        rows = self.database.rows(sql.select(summaries).where(self._of(summaries)))
        return Summary(rows[0].text, rows[0].through) if rows else Summary()

    def save_summary(self, summary: Summary) -> None:
        fields = {"time": now(), **vars(summary)}
        with self.database.write() as connection:
            # If its turns were erased while it was being written, it must not bring them back.
            last = sql.select(turns.c.id).where(self._of(turns), turns.c.number == summary.through)
            if connection.scalar(last.with_for_update()):
                self.database.put(summaries, {"subject": self.subject, "session": self.session, **fields})

    def _of(self, table: sql.Table) -> sql.ColumnElement[bool]:
        return (table.c.subject == self.subject) & (table.c.session == self.session)


@dataclass(frozen=True)
class CachedConversation(StoredConversation):
    """Its recent rounds come from Redis, once SQL has said which they are and that nothing was erased since."""

    redis: Redis
    erasures: frozenset[int]

    def last(self, count: int, after: int = 0) -> list[Round]:
        if count > MOST_CACHED:
            return super().last(count, after)
        return [past for past in self._window[max(0, len(self._window) - count) :] if past.number > after]

    @cached_property
    def _window(self) -> list[Round]:
        newest = sql.select(turns.c.id).where(self._of(turns)).order_by(turns.c.number.desc()).limit(MOST_CACHED)
        ids, field = [row.id for row in self.database.rows(newest)][::-1], f"window {self.session}"
        stamps, copies = (ids and self.redis.get(self.subject, field)) or ([], [])
        held = {
            one["id"]: Round(**one | {"noted": tuple(one["noted"])}) for one in copies if self.erasures == {*stamps}
        }
        if missing := [one for one in ids if one not in held]:
            held |= {
                row.id: _round(row) for row in self.database.rows(sql.select(turns).where(turns.c.id.in_(missing)))
            }
        window = [held[one] for one in ids if one in held]
        if missing:
            self.redis.put(self.subject, field, [[*self.erasures], [*map(vars, window)]])
        return window


@dataclass(frozen=True)
class Exchange:
    """A stored turn."""

    message: str
    answer: Answer
    time: datetime
    rating: int | None  # 1 or -1
    author: str | None = field(default=None, kw_only=True)  # the staff member who replied, if one did

    @classmethod
    def of(cls, row: Any) -> Self:
        answer = Answer(
            text=row.reply,
            status=row.status,
            sources=[Source.from_dict(fields) for fields in row.record["sources"]],
            suggestions=[Passage(**fields) for fields in row.record.get("suggestions", [])],
            query=row.query,
            id=row.id,
            fallback=row.fallback,
            cached=row.record["cached"],
            tokens=row.tokens,
            lessons=row.record["lessons"],
        )
        return cls(row.message, answer, row.time, row.rating, author=row.author)


def recorded_answer(database: Database, turn_id: str) -> Answer | None:
    rows = database.rows(sql.select(turns).where(turns.c.id == turn_id))
    return Exchange.of(rows[0]).answer if rows else None


def _round(row: Any) -> Round:
    return Round(
        row.message,
        row.reply,
        row.number,
        status=row.status,
        query=row.query,
        locale=row.locale,
        awaiting=None if row.author else awaited_by(row.reply),
        noted=tuple(row.record["noted"]),
        id=row.id,
        author=row.author,
    )
