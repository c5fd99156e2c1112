"""Turn a statement about oneself into claims: what to remember, replace or stop believing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bot.understanding.concepts import NOTE, VERBATIM
from bot.understanding.phrasebook import Phrasebook
from bot.understanding.values import EMAIL, PATTERNS, PHONE, attribute, gist, is_framed_as, list_items, slot_value
from knowledge.base.terms import words
from knowledge.base.text import has_chinese
from knowledge.index.names import Mention

SURE = 0.4  # a concept that scores less is not named: the statement is kept as it was said
FRAMED = 0.1
PLACES = frozenset({"location", "employer"})  # whose values are proper names, and whose frames are their own
LISTED = frozenset({"device", *VERBATIM})


@dataclass(frozen=True)
class Claim:
    concept: str
    value: str
    quote: str
    denies: bool = False  # "I don't...", "not any more"
    ends: bool = False  # it was true once
    replaces: bool = False  # "I switched to..."
    adds: bool = False  # "I also speak..."
    corrects: str | None = None  # the id of a fact, stated a moment ago, that was a slip


def claims_of(clause: str, concepts: dict[str, float], variants: list[Mention], book: Phrasebook) -> list[Claim]:
    grammar = book.grammar
    affirmed = re.split(r"(?<=\w),? (?:and )?not (?!any)(?=\w+(?: \w+)?$)", clause)[0]  # "Pro, not Basic"
    if len(words(affirmed)) < 3:
        affirmed = clause
    ends = grammar.has("ended", affirmed)
    template = Claim(
        NOTE,
        grammar.trim(affirmed, "filler", end=False).strip(" .,!。，！"),
        quote=clause,
        denies=ends or grammar.has("negation", affirmed),
        ends=ends,
        replaces=grammar.has("changed", clause) and not grammar.has("added", clause),
        adds=grammar.has("added", clause) and not grammar.has("changed", clause),
    )
    return list(_contact_details(template, concepts)) or _conceptual(template, affirmed, concepts, variants, book)


def _contact_details(claim: Claim, concepts: dict[str, float]) -> Iterator[Claim]:
    emails = EMAIL.findall(claim.quote)
    if emails:
        yield replace(claim, concept="email", value=emails[-1] if " from " in claim.quote else emails[0])
    phones = PHONE.findall(EMAIL.sub("", claim.quote))
    if phones and (emails or next(iter(concepts)) in ("phone", "contact", "email")):
        yield replace(claim, concept="phone", value=phones[-1] if " from " in claim.quote else phones[0])


def _conceptual(
    note: Claim, clause: str, concepts: dict[str, float], variants: list[Mention], book: Phrasebook
) -> list[Claim]:
    concept, score = next(iter(concepts.items()))
    named = [mention for mention in variants if not _is_former(clause[: mention.start], book)]
    if concept == "plan" and named:
        chosen = max(named, key=lambda mention: mention.end - mention.start)
        if re.search(r"\bto (?:the )?$", clause[: chosen.start]) and not book.grammar.has("negation", clause):
            note = replace(note, denies=False, ends=False, replaces=True)  # "I dropped to Basic" ends nothing
        return [replace(note, concept=concept, value=note.quote[chosen.start : chosen.end])]
    if score < SURE or concept == NOTE:
        # An odd value, such as a town named after a flower, misleads the encoder. An example's very frame does not.
        framed = (name for name, own in concepts.items() if own >= FRAMED and is_framed_as(clause, name, book))
        concept = next((name for name in framed if name in PLACES), NOTE)
    value = slot_value(clause, concept, book)
    pair = attribute(clause, book)
    # "My home club" is no home, though it reads like one.
    is_own_concept = (
        pair
        and concept not in PATTERNS
        and not gist(pair[0], book) <= book.vocabulary(concept)
        and book.language == "en"
    )
    if value and not is_own_concept and concept not in VERBATIM and _is_plausible(concept, value, clause):
        values = list_items(value, book) if concept in LISTED else [value]
        replaces = note.replaces or (bool(pair) and concept not in PATTERNS)
        return [replace(note, concept=concept, value=one, replaces=replaces) for one in values]
    if pair and not note.denies:
        return [replace(note, concept=pair[0], value=pair[1])]
    if concept not in VERBATIM:
        return [note]
    # "I avoid nuts and eggs" is two facts, so that either can end alone.
    items = list_items(value, book) if value else []
    wordings = [note.value.replace(value, item) for item in items if value] or [note.value]
    return [replace(note, concept=concept, value=wording) for wording in dict.fromkeys(wordings)]


def _is_former(before: str, book: Phrasebook) -> bool:
    before = re.sub(r"\b(?:the|a)\s*$", "", before).rstrip()
    return (
        any(match.end() == len(before) for match in book.grammar.find("former", before)) and len(before) > 8
    ) or before.endswith(("從", "从"))


def _is_plausible(concept: str, value: str, clause: str) -> bool:
    if concept != "name":
        return True
    if has_chinese(value):
        return len(value) <= 5 and not re.search(r"\d", value)
    introduced = bool(re.search(r"name|call|go by|叫|名", clause, re.IGNORECASE))
    adjective = value.islower() and value.endswith(("ed", "ing", "ful", "ous", "ble", "ish"))
    return len(words(value)) <= 4 and not re.search(r"\d", value) and (introduced or not adjective)
