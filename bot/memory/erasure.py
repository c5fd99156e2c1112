"""Forget a fact or a whole customer, and export what is held about one."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

import sqlalchemy as sql

from bot.answer import Fact
from bot.handoff.tickets import Tickets
from bot.language.contacts import PHONE
from bot.language.masking import FORGOTTEN
from bot.memory.facts import Profiles, SqlFactStore
from bot.settings import Settings
from bot.store import erasure_log, scratch, tables
from bot.store.counters import Counters
from knowledge.base.database import Database
from knowledge.base.text import fold, fold_in_place, whole_words
from knowledge.language.terms import STOP_WORDS, words

SUBSCRIBER_DIGITS = 8  # the end of a phone number, which is the same with any prefix
_NOT_THEIR_WORDS = frozenset(
    {"id", "role", "kind", "path", "concept", "noted", "lessons", "author", "acts", "media_type"}
)
# Where a forgotten value may stand. What is derived from it in other words is dropped instead.
_QUOTING = {
    tables.turns: ("message", "reply", "query", "comment", "record"),
    tables.tickets: ("contact", "transcript", "facts", "problem"),
    tables.action_calls: ("arguments", "result"),
    tables.notes: ("text",),
    tables.viewers: ("draft",),
    tables.attachments: ("name", "text"),
    tables.lessons: ("question", "went_wrong", "text"),
    tables.misses: ("question", "rejected"),
    tables.chatwoot_events: ("details",),
}


@dataclass(frozen=True)
class Erased:
    """How many of each thing went."""

    facts: int = 0
    turns: int = 0
    summaries: int = 0
    tickets: int = 0
    derived: int = 0  # cached answers, draft lessons, memberships and the support desk's records


@dataclass(frozen=True)
class Redactor:
    """Takes forgotten values out of texts. A common one, such as the name Will, goes only where it is the fact."""

    facts: Sequence[Fact] = ()
    distinctive: Sequence[str] = ()
    common: Sequence[str] = ()
    recitals: Sequence[str] = ()  # The lines in which the bot has named the facts.

    def text(self, text: str, names_the_facts: bool = False) -> str:
        for mention in filter(None, [*(fact.quote for fact in self.facts), *self.recitals]) if self.common else ():
            text = text.replace(mention, _redacted(mention, self.common))
        return _redacted(text, [*self.distinctive, *(self.common if names_the_facts else ())])

    def json(self, content: Any) -> Any:
        if isinstance(content, dict) and content.get("concept") in {fact.concept for fact in self.facts}:
            return content | {"value": self.text(content["value"], names_the_facts=True)}
        if isinstance(content, dict):
            return {key: part if key in _NOT_THEIR_WORDS else self.json(part) for key, part in content.items()}
        if isinstance(content, list):
            return list(map(self.json, content))
        return self.text(content) if isinstance(content, str) else content

    def turn(self, row: dict[str, Any]) -> dict[str, Any]:
        """Redact the mentions that only a turn's record points to: a fact said again, or added to the query."""
        ids, record = {fact.id for fact in self.facts}, row["record"]
        if ids.intersection(record["noted"]) and FORGOTTEN not in row["message"]:
            row = row | {"message": self.text(row["message"], names_the_facts=True)}
        if row["query"] and any(fact["id"] in ids for fact in record["facts"]):
            added = [value for value in self.common if _redacted(row["message"], [value]) == row["message"]]
            row = row | {"query": _redacted(row["query"], added)}
        return row


@dataclass(frozen=True)
class Eraser:
    database: Database
    profiles: Profiles
    counters: Counters
    tickets: Tickets
    key_words: Callable[[Fact], str | None]  # Such as "jazz", of "I like jazz".
    documents_mention: Callable[[str], bool]
    settings: Settings

    def erase(self, subject: str, keep_host_facts: bool = False) -> Erased:
        """With `keep_host_facts`, what the host set stays: a customer can't undo it by asking to be forgotten."""
        with self.database.write(about=subject) as connection:
            facts = [fact for fact in self.profiles.store.load(subject) if not (keep_host_facts and fact.by_host)]
            closed = self.tickets.close_and_empty(subject)
            counts = {
                table.name: connection.execute(table.delete().where(table.c.subject == subject)).rowcount
                for table in personal_tables()
                if not (keep_host_facts and table is tables.members)
            }
            self._finish(subject, facts, erasure_log.STATED if keep_host_facts else erasure_log.ALL)
        counts["tickets"] += closed
        named = {name: counts.pop(name) for name in ("turns", "summaries", "tickets")}
        return Erased(len(facts), **named, derived=sum(counts.values()))

    def erase_facts(self, subject: str, facts: Sequence[Fact]) -> Redactor:
        """Their values leave the transcripts too, or the next prompt's history would bring them back."""
        with self.database.write(about=subject) as connection:
            single = {fact.concept for fact in facts if not self.profiles.concept(fact.concept).multiple}
            ended = [old for old in self.profiles.own(subject, history=True) if old.ended]
            earlier = [old for old in ended if old.concept in single]
            for fact in (chain := [*facts]):  # A correction ends the value before it at its own time.
                chain += [
                    old for old in ended if (old.concept, old.ended) == (fact.concept, fact.time) and old not in chain
                ]
            earlier = [*dict.fromkeys([*earlier, *chain[len(facts) :]])]
            turns = connection.execute(tables.turns.select().filter_by(subject=subject)).all()
            redactor = self._redactor([*facts, *earlier], turns)
            for table in _QUOTING:
                for row in connection.execute(table.select().filter_by(subject=subject)).mappings().all():
                    _redact_row(connection, table, dict(row), redactor)
            for table in (tables.summaries, tables.cached_answers):
                connection.execute(table.delete().where(table.c.subject == subject))
            gone = {fact.id for fact in redactor.facts}
            others = [fact for fact in self.profiles.store.load(subject) if fact.id not in gone]
            if quoting := [fact for fact in others if redactor.text(fact.quote) != fact.quote]:
                self.profiles.store.save([replace(fact, quote=redactor.text(fact.quote)) for fact in quoting])
            self._finish(subject, redactor.facts, ",".join(fact.id for fact in redactor.facts) or "none")
        return redactor

    def export(self, subject: str) -> dict[str, list[dict[str, Any]]]:
        held = {"facts": [vars(fact) for fact in self.profiles.store.load(subject)]}
        with self.database.read() as connection:
            for table in personal_tables():
                columns = [column for column in table.c if column.name != "vector"]
                query = sql.select(*columns).where(table.c.subject == subject).order_by(*table.primary_key)
                held[table.name] = [dict(row) for row in connection.execute(query).mappings()]
        return {
            name: [{key: _for_json(value) for key, value in row.items()} for row in rows] for name, rows in held.items()
        }

    def _redactor(self, facts: Sequence[Fact], turns: Sequence[Any]) -> Redactor:
        values = {value for fact in facts for value in (fact.value, self.key_words(fact)) if value}
        common = {
            value
            for value in values
            if fold(value) in STOP_WORDS or len(value.encode()) < 4 or self.documents_mention(value)
        }
        recitals = {line for turn in turns for line in _recitals(turn, facts)}
        return Redactor(facts, sorted(values - common), sorted(common), sorted(recitals))

    def _finish(self, subject: str, facts: Sequence[Fact], what: str) -> None:
        """A host's store is outside the transaction. Its facts go last, so that a retry still finds them."""
        delete = partial(self.profiles.store.delete, [fact.id for fact in facts])
        if isinstance(self.profiles.store, SqlFactStore):
            delete()
        else:
            self.database.after_commit(delete)
        erasure_log.record(self.database, erasure_log.Erasure(key=erasure_log.key_of(subject), what=what))
        self.counters.stamp_erasure(subject)
        self.database.after_commit(self.database.scrub)
        self.database.after_commit(partial(scratch.sweep, self.settings.home))


def personal_tables() -> list[sql.Table]:
    """Return any table with a subject, so that a new one can't be overlooked. Facts go through their store."""
    found = [table for table in reversed(tables.metadata.sorted_tables) if "subject" in table.c]
    return [table for table in found if table is not tables.facts]


def _for_json(value: object) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime) else value


def _recitals(turn: Any, facts: Sequence[Fact]) -> list[str]:
    """Return the bot's own lines of a turn that named the facts. One that was stored without its acts may have."""
    acts, ids = turn.record.get("acts"), {fact.id for fact in facts}
    if acts is not None and all(ids.isdisjoint(act.get("fact_ids", ())) for act in acts):
        return []
    quoted = "\n".join(source["text"] for source in turn.record["sources"])
    lines = [line for line in turn.reply.splitlines() if line not in quoted and not line.startswith("**")]
    return [line for line in lines if any(fact.value in line for fact in facts)]


def _redact_row(connection: sql.Connection, table: sql.Table, row: dict[str, Any], redactor: Redactor) -> None:
    held = {name: row[name] for name in _QUOTING[table]}
    clean = redactor.turn(redactor.json(held)) if table is tables.turns else redactor.json(held)
    if clean != held:
        if table is tables.misses:
            clean |= {"gap": None, "vector": None}
        if table is tables.tickets and clean["contact"] != held["contact"]:
            clean["contact"] = None
        if table is tables.tickets:
            clean["version"] = row["version"] + 1
        if table is tables.action_calls and row["state"] in ("proposed", "waiting", "approved"):
            clean["state"] = "dropped"  # It must not run with other arguments than those that were confirmed.
        (key,) = table.primary_key
        connection.execute(table.update().where(key == row[key.name]).values(clean))


def _redacted(text: str, values: Sequence[str]) -> str:
    for value in sorted(values, key=len, reverse=True):
        for found in reversed(list(re.finditer(_spellings(value), fold_in_place(text)))):
            text = text[: found.start()] + FORGOTTEN + text[found.end() :]
    return text


def _spellings(value: str) -> str:
    """Return a pattern for the value in any letter case, width or script, and however it is spaced."""
    if PHONE.fullmatch(value):
        digits = re.findall(r"\d", fold(value))[-SUBSCRIBER_DIGITS:]
        return r"(?:\+?\(?(?:\d[ ().-]{0,2}){1,7})?" + "[ ().-]{0,2}".join(digits)
    folded = fold_in_place(value)
    parts = [re.escape(folded[word.start : word.end]) for word in words(folded)]
    return r"(?<!\[)" + whole_words("|".join([re.escape(folded), *([r"[\W_]{0,3}".join(parts)] if parts[1:] else [])]))
