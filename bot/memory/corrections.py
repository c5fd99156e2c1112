"""Read a message in the light of the turn before: "oops, it's Porto", or a name that the bot asked for."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.memory.facts import Fact
from bot.memory.history import Round
from bot.understanding.claims import Claim
from bot.understanding.concepts import VERBATIM
from bot.understanding.phrasebook import SMALL_TALK, Phrasebook
from bot.understanding.reading import Clause, Reader, Reading
from bot.understanding.values import EMAIL, PATTERNS, PHONE, slot_value
from knowledge.base.terms import terms, words
from knowledge.base.text import has_chinese
from knowledge.index.snapshot import Snapshot

LONGEST_CORRECTION = 4  # words, or twice as many Chinese characters


def in_context(
    reading: Reading, last: Round | None, facts: Sequence[Fact], reader: Reader, snapshot: Snapshot
) -> Reading:
    if last is None:
        return reading
    if just_noted := [fact for fact in facts if fact.id in last.noted]:
        reading = _with_correction(reading, just_noted[-1], reader)
    if last.awaiting in ("name", "contact"):
        said = [term for clause in reading.having("question") for term in terms(clause.text) if len(term) > 1]
        reading = _with_requested(reading, last.awaiting, names_a_page=any(map(snapshot.keywords.frequency, said)))
    return reading


def _with_correction(reading: Reading, just_noted: Fact, reader: Reader) -> Reading:
    for clause in reading.clauses:
        swap = re.search(r"([\w.@+-]+),? not ([\w.@+-]+)$", clause.text)  # "34, not 43"
        if swap and not clause.claims and swap[2] in just_noted.value.split():
            claim = Claim(
                just_noted.concept, just_noted.value.replace(swap[2], swap[1]), clause.text, corrects=just_noted.id
            )
            return _only(reading, replace(clause, act="statement", concept=claim.concept, claims=(claim,)))
    if not any(reader.book(clause.span.text).grammar.has("correction", clause.text) for clause in reading.clauses):
        return reading
    for clause in reading.clauses:
        book = reader.book("".join(other.span.text for other in reading.clauses))
        if clause.claims and clause.concept == just_noted.concept and not clause.claims[0].denies:
            claims = tuple(replace(claim, corrects=just_noted.id) for claim in clause.claims)
            return _only(reading, replace(clause, claims=claims))
        if not clause.claims and (value := _restated(clause, just_noted, book)):
            claim = Claim(just_noted.concept, value, clause.text, corrects=just_noted.id)
            return _only(reading, replace(clause, act="statement", concept=claim.concept, claims=(claim,)))
    return reading


def _with_requested(reading: Reading, concept: str, names_a_page: bool) -> Reading:
    """The bot asked for a name or a contact, so a bare value is a statement."""
    for clause in reading.clauses:
        if clause.claims or clause.span.has_question_mark:
            continue
        if concept == "name":
            short = len(words(clause.text)) <= (4 if has_chinese(clause.text) else 3)
            found = ("name", clause.text) if short and clause.act == "question" and not names_a_page else None
        else:
            email, phone = EMAIL.search(clause.text), PHONE.search(clause.text)
            found = ("email", email[0]) if email else ("phone", phone[0]) if phone else None
        if found:
            claim = Claim(*found, quote=clause.text)
            return _only(reading, replace(clause, act="statement", concept=claim.concept, claims=(claim,)))
    return reading


def _restated(clause: Clause, fact: Fact, book: Phrasebook) -> str | None:
    grammar = book.grammar
    if clause.span.has_question_mark or grammar.has("question", grammar.without(clause.text, "restating")):
        return None
    if fact.concept in PATTERNS:
        found = PATTERNS[fact.concept].search(clause.text)
        return found[0] if found else None
    restating = grammar.find("restating", clause.text)
    if grammar.has("negation", clause.text[: restating[-1].end()] if restating else clause.text):
        return None
    if not restating and (clause.act in SMALL_TALK or not clause.text[0].isupper() or len(words(clause.text)) > 2):
        return None
    value = clause.text[restating[-1].end() :] if restating else clause.text
    value = grammar.trim(grammar.split("value_end", value)[0], "filler", "correction")
    if not 0 < len(words(value)) <= LONGEST_CORRECTION * (2 if has_chinese(value) else 1):
        return None
    if fact.concept not in VERBATIM:
        return grammar.trim(value, "article", end=False) or None
    slip = slot_value(fact.value, fact.concept, book) or fact.value[words(fact.value)[-1].start :]
    return fact.value.replace(slip, value)


def _only(reading: Reading, statement: Clause) -> Reading:
    """With `statement` in its place. The words around it ("oops", "not Lisbon") ask nothing."""
    return Reading(
        tuple(
            statement
            if clause.span == statement.span
            else clause
            if clause.claims or clause.span.has_question_mark or len(words(clause.text)) > LONGEST_CORRECTION + 2
            else replace(clause, act="acknowledgement")
            for clause in reading.clauses
        )
    )
