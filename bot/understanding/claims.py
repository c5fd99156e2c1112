"""Turn a statement about oneself into claims: what to remember, replace or stop believing."""

import re
from dataclasses import replace
from difflib import get_close_matches

from bot.answer import Fact
from bot.language.grammar import PUNCTUATION
from bot.language.values import (
    NOTE,
    PATTERNS,
    VERBATIM,
    attribute,
    contacts_in,
    is_own,
    list_items,
    slot_value,
    without_former,
)
from bot.memory.revision import Claim
from bot.understanding.clauses import SCORES, Clause
from knowledge.base.terms import word_count
from knowledge.knowledge_base import Snapshot

LISTED = frozenset({"device", *VERBATIM})
LONGEST_STATEMENT = 30  # words
LONGEST_NAME = 4


def claims_of(clause: Clause, snapshot: Snapshot) -> list[Claim]:
    """When in doubt, none."""
    grammar, quote = clause.pack.grammar, clause.bare
    said = without_former(quote)
    is_changed, is_added, ends = grammar.has("changed", quote), grammar.has("added", quote), grammar.has("ended", said)
    note = Claim(
        NOTE,
        grammar.trim(said, "filler", end=False),
        quote,
        denies=ends or grammar.has("negation", said),
        ends=ends,
        replaces=is_changed and not is_added,
        adds=is_added and not is_changed,
    )
    concept, score = clause.concept, clause.concepts[clause.concept]
    if word_count(quote) > LONGEST_STATEMENT or not note.value:
        return []
    if concept == "plan":
        return _plan(note, said, clause, snapshot)
    if concept in ("email", "phone") or (concept != "order" and contacts_in(said)):
        return own_contacts(clause)
    # A rare name is like no example, so its capital has to tell.
    is_sure = score >= SCORES["concept"] or (concept == "name" and said.split()[-1].istitle())
    return _conceptual(note, concept if is_sure else NOTE, said, clause)


def own_contacts(clause: Clause) -> list[Claim]:
    said = without_former(clause.bare)
    denies = clause.intent == "statement" and clause.pack.grammar.has("ended", said)
    return [
        Claim(concept, found[0], clause.bare, denies=denies, ends=denies)
        for concept, found in contacts_in(said)
        if is_own(found, said)
    ]


def corrected(fact: Fact, detail: str, quote: str, snapshot: Snapshot, was_asking: bool) -> Claim | None:
    """The fact with the value that was meant. If it came with a question, only a value of its own kind is one."""
    swap = re.search(r"([\w.@+-]+),? not ([\w.@+-]+)\W*$", quote)  # "34, not 43"
    if swap and swap[2] in fact.value.split():
        return Claim(fact.concept, fact.value.replace(swap[2], swap[1]), quote, corrects=fact.id)
    value = None
    if fact.concept in PATTERNS:
        value = (found := PATTERNS[fact.concept].search(detail)) and found[0]
    elif fact.concept == "plan":
        value = next((detail[one.start : one.end] for one in snapshot.names.variants_in(detail)), None)
    elif fact.concept not in VERBATIM and not was_asking and word_count(detail) <= LONGEST_NAME:
        value = detail
    return Claim(fact.concept, value, quote, corrects=fact.id) if value else None


def is_name(value: str) -> bool:
    return 0 < word_count(value) <= LONGEST_NAME and not re.search(r"\d", value)


def _plan(note: Claim, said: str, clause: Clause, snapshot: Snapshot) -> list[Claim]:
    """A plan is one that the documents name."""
    mentions = [one for one in snapshot.names.variants_in(said) if not said[one.start : one.end].isdecimal()]
    value = said[mentions[0].start : mentions[0].end] if mentions else slot_value(said, "plan", clause.pack)
    if not mentions and not (value and clause.pack.gist(value) and snapshot.catalogue.mentions(value)):
        return [note] if note.ends else []
    if note.replaces and not clause.pack.grammar.has("negation", said):  # "I dropped to Basic" ends nothing
        note = replace(note, denies=False, ends=False)
    return [replace(note, concept="plan", value=value or "")]


def _conceptual(note: Claim, concept: str, said: str, clause: Clause) -> list[Claim]:
    pack = clause.pack
    value, pair = slot_value(said, concept, pack), attribute(said, pack)
    if pair and value == pair[0]:  # "my naem is Tom" fits no example's frame
        value = pair[1]
    # "My home club" is no home, though it reads like one.
    own_words = pack.gist(pair[0]) if pair and pack.is_spelt and concept not in PATTERNS else ()
    is_own_concept = not all(get_close_matches(word, pack.vocabulary(concept), cutoff=0.75) for word in own_words)
    if value and not is_own_concept and concept not in VERBATIM and (concept != "name" or is_name(value)):
        replaces = note.replaces or (bool(pair) and concept not in PATTERNS)
        values = list_items(value, pack) if concept in LISTED else [value]
        return [replace(note, concept=concept, value=one, replaces=replaces) for one in values]
    if pair and not note.denies:
        return [replace(note, concept=pair[0], value=pair[1])]
    if concept not in VERBATIM:
        return [note]
    # "I avoid nuts and eggs" is two facts, so that either can end alone.
    wordings = [note.value.replace(value, item) for item in list_items(value, pack)] if value else [note.value]
    return [replace(note, concept=concept, value=wording.strip(PUNCTUATION)) for wording in dict.fromkeys(wordings)]
