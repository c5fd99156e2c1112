"""Each subject's facts: reading them within this bot's scopes, and changing them."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import get_args

import sqlalchemy as sql

from bot import tables
from bot.locks import KeyedLocks
from bot.memory.facts import Fact, FactStore
from bot.memory.revision import Revision
from bot.settings import Settings
from bot.understanding.claims import Claim
from bot.understanding.concepts import BUILT_IN, Concept, ScopeLevel
from bot.understanding.reading import Reader
from bot.understanding.secrets import mask_secrets
from knowledge.base.database import Database, now
from knowledge.base.errors import InputError
from knowledge.base.text import fold, storable
from knowledge.index.names import Names

LOCKS = 8  # that all customers share
LONGEST_VALUE = 500
MOST_FACTS = 5000  # stated by one customer, history included; past it the oldest go


@dataclass
class Learned:
    noted: list[Fact] = field(default_factory=list)
    ended: list[Fact] = field(default_factory=list)
    upheld: list[Fact] = field(default_factory=list)  # the host's facts, which the customer contradicted


class Profiles:
    def __init__(self, store: FactStore, database: Database, reader: Reader, settings: Settings) -> None:
        self.store, self._database, self._reader = store, database, reader
        self.concepts = {concept.keyword: concept for concept in (*BUILT_IN, *settings.concepts)}
        self._scopes = {level: settings.scope_name(level) for level in get_args(ScopeLevel) if level in settings.scopes}
        self._locks = KeyedLocks()

    def own(self, subject: str, history: bool = False) -> list[Fact]:
        """The oldest first."""
        facts = [fact for fact in self.store.load(subject) if fact.scope in self._scopes.values()]
        return sorted((fact for fact in facts if history or not fact.ended), key=lambda fact: fact.time)

    def current(self, subject: str) -> list[Fact]:
        """With their organisations' facts, which give way only to what the host set for the user."""
        own, shared = (self.own(subject), [fact for name in self.organisations(subject) for fact in self.own(name)])
        personal = {fact.concept for fact in own if fact.by_host and not self.concept(fact.concept).multiple}
        shared = [fact for fact in shared if fact.concept not in personal]
        settled = {fact.concept for fact in shared if not self.concept(fact.concept).multiple}
        return shared + [fact for fact in own if fact.concept not in settled]

    def learn(self, subject: str, claims: Sequence[Claim], names: Names) -> Learned:
        learned = Learned()
        with self._changing(subject):
            facts = self.current(subject)
            for claim in claims:
                self._apply(subject, claim, facts, names, learned)
            learned.noted = [fact for fact in learned.noted if fact in facts]
            changed = [fact for fact in learned.noted + learned.ended if not fact.by_host]
            if changed:
                self.store.save(changed)
                self._drop_oldest(subject)
        return learned

    def set(self, subject: str, concept: str, value: str, scope: ScopeLevel | None = None, corrects: str = "") -> Fact:
        """The host's word, which customers can't overrule. It also ends the fact whose id it `corrects`."""
        concept, value = storable(concept).strip(), storable(str(value)).strip()
        if not concept or not value or max(len(concept), len(value)) > LONGEST_VALUE:
            raise InputError(f"A fact needs a concept and a value, each of 1 to {LONGEST_VALUE} characters.")
        if mask_secrets(statement := f"{concept}: {value}") != statement:
            raise InputError("That looks like a card number, password or key, and those are never stored.")
        if scope and scope not in self._scopes:
            raise InputError(f"This bot doesn't read the scope {scope!r}. Choose from: {', '.join(self._scopes)}.")
        where = self._scopes[scope] if scope else self._scope_of(concept)
        fact = Fact(concept=concept, value=value, quote="", subject=subject, scope=where, by_host=True)
        with self._changing(subject):
            siblings = [old for old in self.own(subject) if old.concept == concept]
            for old in siblings:
                if old.by_host and (old.value, old.scope) == (value, where):
                    return old
            single = not self.concept(concept).multiple
            ended = [
                replace(old, ended=fact.time)
                for old in siblings
                if single or old.id == corrects or fold(old.value) == fold(value)
            ]
            self.store.save([*ended, fact])
        return fact

    def concept(self, keyword: str) -> Concept:
        return self.concepts.get(keyword) or Concept(keyword=keyword)

    def organisations(self, subject: str) -> list[str]:
        query = sql.select(tables.members.c.organisation).where(tables.members.c.subject == subject)
        with self._database.read() as connection:
            return sorted(connection.scalars(query))

    def set_organisations(self, subject: str, organisations: Sequence[str]) -> None:
        with self._database.write() as connection:
            connection.execute(tables.members.delete().where(tables.members.c.subject == subject))
            for organisation in dict.fromkeys(organisations):
                connection.execute(tables.members.insert().values(subject=subject, organisation=organisation))

    def _apply(self, subject: str, claim: Claim, facts: list[Fact], names: Names, learned: Learned) -> None:
        """Bring `facts` and `learned` up to date with one claim."""
        revision = Revision(claim, self.concept(claim.concept).multiple, self._reader, names)
        if same := next(filter(revision.repeats, facts), None):
            renewed = same if same.by_host else replace(same, time=now())
            facts[facts.index(same)] = renewed
            learned.noted.append(renewed)
            return
        # The values of one list, "an iPad and a Kindle", don't replace each other.
        rivals = [fact for fact in facts if not (fact in learned.noted and fact.quote == claim.quote)]
        outdated = [fact for fact in rivals if fact.id == claim.corrects or revision.ends(fact)]
        if upheld := [fact for fact in outdated if fact.by_host]:
            learned.upheld += upheld
            return
        for fact in outdated:
            facts.remove(fact)
            learned.ended.append(replace(fact, ended=now()))
        only_undoes = any(fact.concept != "preference" or claim.concept != "restriction" for fact in outdated)
        stands_alone = claim.concept == "restriction" and not only_undoes
        if (not claim.denies or stands_alone) and revision.says_something:
            scope = self._scope_of(claim.concept)
            value, quote = claim.value[:LONGEST_VALUE], claim.quote[:LONGEST_VALUE]
            facts.append(Fact(concept=claim.concept, value=value, quote=quote, subject=subject, scope=scope))
            learned.noted.append(facts[-1])

    @contextmanager
    def _changing(self, subject: str) -> Iterator[None]:
        """Two sessions, even on two machines, must not each leave their own value current."""
        name = f"facts-{zlib.crc32(subject.encode()) % LOCKS}"
        with self._locks.hold(name), self._database.lock(name):
            yield

    def _drop_oldest(self, subject: str) -> None:
        stated = [fact for fact in self.own(subject, history=True) if not fact.by_host]
        if len(stated) > MOST_FACTS:
            stated.sort(key=lambda fact: fact.ended is None)
            self.store.delete([fact.id for fact in stated[:-MOST_FACTS]])

    def _scope_of(self, concept: str) -> str:
        return self._scopes.get(self.concept(concept).scope) or next(iter(self._scopes.values()))
