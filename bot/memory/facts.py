"""Long-term memory: where facts are kept, and how each customer's are read and changed."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from operator import attrgetter
from typing import Protocol, get_args

import sqlalchemy as sql

from bot.answer import Fact
from bot.concepts import AUDIENCE, BUILT_IN
from bot.dialogue.commands import Claim
from bot.dialogue.state import Learned
from bot.language.masking import mask_secrets
from bot.settings import Concept, ScopeLevel, Settings
from bot.store import tables
from knowledge.audiences import names_in
from knowledge.base.database import Database, now
from knowledge.base.errors import InputError
from knowledge.base.text import fold, storable
from knowledge.catalogue import batches

MAX_VALUE_CHARACTERS = 500
MAX_FACTS = 5000  # stated by one customer, history included; past it the oldest go
_FIELDS = tuple(tables.facts.c.keys())


def audiences_of(facts: Sequence[Fact]) -> set[str]:
    """Return a customer's audiences. Nothing that they have said themselves counts."""
    vouched = [fact for fact in facts if fact.by_host and fold(fact.concept) in (AUDIENCE, f"{AUDIENCE}s")]
    return {name for fact in vouched for name in names_in(fact.value)}


class FactStore(Protocol):
    def load(self, subject: str) -> list[Fact]:
        """Return every fact of the subject, the ended ones too."""

    def save(self, facts: Sequence[Fact]) -> None:
        """Store all of them or none, each in place of any with its id."""

    def delete(self, ids: Collection[str]) -> None: ...

    def expire(self, before: datetime) -> None:
        """Delete what customers stated before that time."""


class NoFactStore:
    def load(self, subject: str) -> list[Fact]:
        return []

    def save(self, facts: Sequence[Fact]) -> None:
        pass

    def delete(self, ids: Collection[str]) -> None:
        pass

    def expire(self, before: datetime) -> None:
        pass


class SqlFactStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def load(self, subject: str) -> list[Fact]:
        rows = self._database.rows(sql.select(*tables.facts.c[_FIELDS]).filter_by(subject=subject))
        return [Fact(**dict(zip(_FIELDS, row, strict=True))) for row in rows]

    def save(self, facts: Sequence[Fact]) -> None:
        with self._database.write() as connection:
            self.delete([fact.id for fact in facts])
            connection.execute(tables.facts.insert(), [asdict(fact) for fact in facts])

    def delete(self, ids: Collection[str]) -> None:
        with self._database.write() as connection:
            for batch in batches(list(ids), 5000):
                connection.execute(tables.facts.delete().where(tables.facts.c.id.in_(batch)))

    def expire(self, before: datetime) -> None:
        columns = tables.facts.c
        lapsed = (columns.time < before) & (~columns.by_host | columns.ended.is_not(None))
        self._database.change(tables.facts.delete().where(lapsed))


class Profiles:
    """Each subject's facts, within this bot's scopes."""

    def __init__(self, store: FactStore, database: Database, settings: Settings) -> None:
        self.store, self._database = store, database
        self.concepts = {concept.keyword: concept for concept in (*BUILT_IN, *settings.concepts)}
        self._scopes = {level: settings.scope_name(level) for level in get_args(ScopeLevel) if level in settings.scopes}

    def own(self, subject: str, history: bool = False) -> list[Fact]:
        """Return the subject's own facts, the oldest first."""
        return self._visible(self.store.load(subject), history)

    def current(self, subject: str) -> list[Fact]:
        return self._with_shared(subject, self.own(subject))

    def _visible(self, facts: Sequence[Fact], history: bool = False) -> list[Fact]:
        facts = [fact for fact in facts if fact.scope in self._scopes.values() and (history or not fact.ended)]
        return sorted(facts, key=attrgetter("time"))

    def _with_shared(self, subject: str, own: list[Fact]) -> list[Fact]:
        """Add their organisations' facts, which give way only to what the host set for the user. Audiences add up."""
        shared = [fact for name in self.organisations(subject) for fact in self.own(name)]
        personal = {fact.concept for fact in own if fact.by_host and not self.concept(fact.concept).multiple}
        shared = [fact for fact in shared if fact.concept not in personal - {AUDIENCE}]
        settled = {fact.concept for fact in shared if not self.concept(fact.concept).multiple} - {AUDIENCE}
        return shared + [fact for fact in own if fact.concept not in settled]

    def learn(self, subject: str, claims: Sequence[Claim]) -> Learned:
        with self._database.write(about=subject):  # two sessions must not each leave their own value current
            held = self.own(subject, history=True)
            learned = self.revised(subject, self._with_shared(subject, self._visible(held)), claims)
            if changed := [fact for fact in learned.noted + learned.ended if not fact.by_host]:
                self.store.save(changed)
                self._drop_oldest([*({fact.id: fact for fact in [*held, *changed]}.values())])
        return learned

    def revised(self, subject: str, facts: Sequence[Fact], claims: Sequence[Claim]) -> Learned:
        """Return what the claims would change. Nothing is stored."""
        learned = Learned(tuple(facts))
        for claim in claims:
            learned = self._after(subject, claim, learned)
        return replace(learned, noted=tuple(fact for fact in learned.noted if fact in learned.facts))

    def withdraw(self, facts: Sequence[Fact]) -> None:
        """Delete facts that were never true, and bring back what they replaced."""
        for fact in facts:
            self.store.delete([fact.id])
            if earlier := [old for old in self.own(fact.subject, history=True) if old.ended == fact.time]:
                self.store.save([replace(old, ended=None) for old in earlier])

    def set(
        self,
        subject: str,
        concept: str,
        value: str,
        scope: ScopeLevel | None = None,
        corrects: str = "",
        vouched: bool = False,
        locked: bool = True,
        as_of: datetime | None = None,
    ) -> Fact:
        """Store the host's fact, which customers can't overrule if it is `locked`. `corrects` is an id that it ends.

        A value that the host has signed is `vouched` for, and may look like a key. It dates from `as_of`, if given.
        """
        concept, value = self.spelt(subject, storable(concept).strip()), storable(str(value)).strip()
        if not concept or not value or max(len(concept), len(value)) > MAX_VALUE_CHARACTERS:
            raise InputError(f"A fact needs a concept and a value, each of 1 to {MAX_VALUE_CHARACTERS} characters.")
        if not vouched and mask_secrets(statement := f"{concept}: {value}") != statement:
            raise InputError("That looks like a card number, password or key, and those are never stored.")
        if scope and scope not in self._scopes:
            raise InputError(f"This bot doesn't read the scope {scope!r}. Choose from: {', '.join(self._scopes)}.")
        where = self._scopes[scope] if scope else self._scope_of(concept)
        fact = Fact(concept=concept, value=value, quote="", subject=subject, scope=where, by_host=locked)
        fact = replace(fact, time=as_of or fact.time, is_signed=vouched)
        with self._database.write(about=subject):
            siblings = [old for old in self.own(subject) if fold(old.concept) == fold(concept)]
            for old in siblings:
                if (old.value, old.scope, old.by_host) == (value, where, locked):
                    if vouched:
                        self.store.save([replace(old, time=max(old.time, as_of or old.time), is_signed=True)])
                    return old
            single = not self.concept(concept).multiple
            ended = [
                replace(old, ended=fact.time)
                for old in siblings
                if single or old.id == corrects or fold(old.value) == fold(value)
            ]
            self.store.save([*ended, fact])
        return fact

    def spelt(self, subject: str, concept: str) -> str:
        """Return the concept as it is already spelt: "plan" for "Plan"."""
        known = [*self.concepts, *(fact.concept for fact in self.own(subject))]
        return next((keyword for keyword in known if fold(keyword) == fold(concept)), concept)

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

    def _after(self, subject: str, claim: Claim, learned: Learned) -> Learned:
        time, of_concept = now(), [fact for fact in learned.facts if fact.concept == claim.concept]
        same = [fact for fact in of_concept if fold(fact.value) == fold(claim.value)]
        if same and not claim.is_denial:
            renewed = same[0] if same[0].by_host else replace(same[0], time=time)
            facts = tuple(renewed if fact is same[0] else fact for fact in learned.facts)
            return replace(learned, facts=facts, noted=(*learned.noted, renewed))
        is_single = not (self.concept(claim.concept).multiple or claim.adds or claim.is_denial)
        # The values of one list, "French and German", don't replace each other.
        replaced = [
            fact for fact in of_concept if is_single and not (fact in learned.noted and fact.quote == claim.quote)
        ]
        outdated = [fact for fact in learned.facts if fact.id in claim.ends or fact in replaced or fact in same]
        if upheld := [fact for fact in outdated if fact.by_host]:
            return replace(learned, upheld=(*learned.upheld, *upheld))
        value, quote = claim.value[:MAX_VALUE_CHARACTERS], claim.quote[:MAX_VALUE_CHARACTERS]
        scope = self._scope_of(claim.concept)
        fact = Fact(concept=claim.concept, value=value, quote=quote, subject=subject, scope=scope, time=time)
        new = [] if claim.is_denial else [fact]
        return replace(
            learned,
            facts=(*(old for old in learned.facts if old not in outdated), *new),
            noted=(*learned.noted, *new),
            ended=(*learned.ended, *(replace(old, ended=time) for old in outdated)),
        )

    def _drop_oldest(self, facts: Sequence[Fact]) -> None:
        stated = [fact for fact in facts if not fact.by_host]
        if len(stated) > MAX_FACTS:
            stated.sort(key=lambda fact: (fact.ended is None, fact.time))
            self.store.delete([fact.id for fact in stated[:-MAX_FACTS]])

    def _scope_of(self, concept: str) -> str:
        return self._scopes.get(self.concept(concept).scope) or next(iter(self._scopes.values()))
