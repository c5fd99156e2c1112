"""Find what a clause says to remember about its writer. A wrong fact is worse than none."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from bot.answer import Fact
from bot.concepts import BUILT_IN, CONTACTS, NOTE, VERBATIM
from bot.dialogue.commands import Claim
from bot.language.contacts import contacts_in
from bot.language.grammar import PUNCTUATION, matches, pattern
from bot.local.business import Business
from bot.local.clauses import SCORES, Clause
from bot.local.pack import SLOT, Pack
from bot.local.values import REFERENCE, Slot, attribute, is_own, list_items, slot_of, unknown_words, without_former
from knowledge.base.fitted import FITTED
from knowledge.base.text import fold
from knowledge.language.terms import STOP_WORDS, word_count, words

THRESHOLDS = FITTED["facts"]
MAX_STATEMENT_WORDS = 30
MAX_NAME_WORDS = 4
MAX_NAME_CHARACTERS = 30  # Of a plan or a product.
CANDIDATES = 3  # Of the concepts that a statement is most like.
TELLING_FRAME_WORDS = 3  # "My name is" says what its value is, and "I'm" doesn't.
# A device that is spelt as a brand is, such as "Pixel 9".
_BRAND = re.compile(r"[a-z]?[A-Z][A-Za-z0-9]+(?: (?:[A-Z][A-Za-z0-9]+|\d+\b))*|i(?:phone|pad)\b")


def stated(clause: Clause, business: Business, is_the_point: bool) -> list[Claim]:
    """Return a statement's claims. `is_the_point` says that the message asks nothing, so that a note may be kept."""
    grammar, said = clause.pack.grammar, without_former(clause.bare)
    if word_count(clause.bare) > MAX_STATEMENT_WORDS or not clause.pack.is_full:
        return []
    if clause.concept in CONTACTS or (clause.concept != "order" and contacts_in(said)):
        return own_contacts(clause)
    is_figure_of_speech = clause.concept == "name" and not (clause.is_clear or is_the_point)  # "Call me crazy, but"
    if is_figure_of_speech or grammar.has("unreal", said) or (clause.concept != NOTE and _names_people(clause)):
        return []
    is_denial = grammar.has("ended", said) or grammar.has("negation", said)
    note = Claim(NOTE, grammar.trim(said, "filler", end=False), clause.bare, is_denial=is_denial)
    claims = _with_values(note, said, clause, business) or _whole_statements(note, clause, is_the_point)
    return claims or (_as_note(note, clause) if is_the_point and note.value else [])


def in_passing(clause: Clause, business: Business) -> list[Claim]:
    """Return what a question or a story calls the customer's own: "my Plus plan", "my iPhone", an order."""
    grammar, said = clause.pack.grammar, pattern("quotation").sub(" ", clause.text)
    if clause.is_pasted or grammar.has("unreal", said) or grammar.has("ended", said) or matches("supposing", said):
        return []
    things = [said[owner.end() :].strip()[:MAX_NAME_CHARACTERS] for owner in grammar.find(said, "possessive")]
    pairs = [pair for thing in things if (pair := _owned(thing, clause.pack, business))]
    if not (contacts_in(said) or matches("of_another", said) or _names_people(clause)):
        pairs += [("order", code) for code in REFERENCE.findall(said) if business.is_order(code, clause.has("order"))]
    return [Claim(concept, value, clause.bare) for concept, value in pairs]


def own_contacts(clause: Clause) -> list[Claim]:
    said = without_former(pattern("quotation").sub(" ", clause.text).strip(PUNCTUATION.replace(")", "")))
    has_ended = clause.intent == "statement" and clause.pack.grammar.has("ended", said)
    own = [(concept, contact[0]) for concept, contact in contacts_in(said) if is_own(contact, said)]
    return [Claim(concept, contact, clause.bare, is_denial=has_ended) for concept, contact in own]


def corrected(fact: Fact, detail: str, clause: Clause, business: Business, was_asking: bool) -> Claim | None:
    """Return the fact with the value that was meant. If it came with a question, the value must be of its kind."""
    swap, value = re.search(r"([\w.@+-]+),? not ([\w.@+-]+)\W*$", clause.bare), None  # "34, not 43"
    if swap and swap[2] in fact.value.split():
        value = fact.value.replace(swap[2], swap[1])
    elif fact.concept in CONTACTS:
        value = next((contact[0] for kind, contact in contacts_in(detail) if kind == fact.concept), None)
    elif fact.concept == "order":
        value = next(iter(REFERENCE.findall(detail)), None)
    elif fact.concept == "plan":
        value = business.plan_in(detail, clause.pack)
    elif fact.concept not in VERBATIM and not was_asking and word_count(detail) <= MAX_NAME_WORDS:
        value = detail
    return Claim(fact.concept, value, clause.bare, ends=(fact.id,)) if value else None


def is_name(value: str) -> bool:
    has_grammar = any(word.stem in STOP_WORDS - {"will", "may"} for word in words(value))
    return (
        0 < word_count(value) <= MAX_NAME_WORDS
        and not has_grammar
        and not re.search(r"\d", value)
        and value.title() not in calendar.day_name
    )


def _with_values(note: Claim, said: str, clause: Clause, business: Business) -> list[Claim]:
    """Try the likeliest concepts in turn, until one finds a value of its own kind."""
    if clause.concept in ("plan", "device") and clause.has("self") and business.product_in(said):
        products = [*filter(None, map(business.product_in, clause.pack.grammar.split(said, "conjunction")))]
        is_owned = _says_no_more(said, products, "device", clause.pack, business)
        return [replace(note, concept="device", value=product) for product in products if is_owned]
    for concept, score in list(clause.concepts.items())[:CANDIDATES]:
        if concept in VERBATIM or score < THRESHOLDS["concept"]:
            continue
        if concept == "plan" and (plan := _plan(said, clause, business)):
            is_move = clause.has("changed") and not clause.has("negation")  # "I dropped to Basic" ends nothing.
            return [replace(note, concept=concept, value=plan, is_denial=note.is_denial and not is_move)]
        if concept != "plan" and (values := _values(concept, said, clause, business)):
            return [replace(note, concept=concept, value=value) for value in values]
    return []


def _plan(said: str, clause: Clause, business: Business) -> str | None:
    pack = clause.pack
    if not (plan := business.plan_in(said, pack)) or not (clause.concept == "plan" or slot_of(said, "plan", pack)):
        return None
    return plan if _says_no_more(said, [plan], "plan", pack, business) else None


def _says_no_more(said: str, names: Sequence[str], concept: str, pack: Pack, business: Business) -> bool:
    """Whether all the other words are the examples' own. "A family of five" and "a Mini in my cart" say more."""
    parts = [part for part in pack.grammar.split(said, "value_end") if any(fold(name) in fold(part) for name in names)]
    rest = pack.gist(pack.grammar.without(" ".join(parts), "filler", "changed", "ended", "added"))
    labels = [mention.entity.label for mention in business.retriever.entities.offerings_in(said)]
    return not pack.is_spaced or rest - pack.gist(" ".join([*names, *labels])) <= pack.vocabulary(concept)


def _values(concept: str, said: str, clause: Clause, business: Business) -> list[str]:
    pack, is_best = clause.pack, concept == clause.concept
    if concept == "order":
        return REFERENCE.findall(said)[:1] if clause.concepts[concept] >= SCORES["concept"] else []
    slot = slot_of(said, concept, pack) or (_misspelt_slot(said, concept, pack) if is_best else None)
    if concept == "name":
        return _name(slot, said, clause) if is_best else []
    if not slot:
        return []
    if all(concept != own.keyword for own in BUILT_IN):  # An operator's concept has too few examples to compare with.
        return [slot.value] if is_best else []
    if (
        concept in ("location", "employer")
        and slot.value[0].isupper()
        and (is_best or slot.frame_words >= TELLING_FRAME_WORDS)
    ):
        return [slot.value]
    items = list_items(slot.value, pack) if concept in ("device", "language") else [slot.value]
    least = THRESHOLDS["language" if concept == "language" else "value"]
    if concept == "device" and (products := [*filter(None, map(business.product_in, items))]):
        return products if _says_no_more(said, products, concept, pack, business) else []
    return [item for item in items if _likeness(item, concept, pack) >= least]


def _misspelt_slot(said: str, concept: str, pack: Pack) -> Slot | None:
    """Read "my naem is Tom", which follows no example. "My home club is Leeds" still names no home."""
    if not (pair := attribute(said, pack)):
        return None
    is_concept = all(get_close_matches(stem, pack.vocabulary(concept), cutoff=0.75) for stem in pack.gist(pair[0]))
    return Slot(pair[1], TELLING_FRAME_WORDS) if is_concept else None


def _name(slot: Slot | None, said: str, clause: Clause) -> list[str]:
    name, score = slot.value if slot else "", clause.concepts["name"]
    if not is_name(name) and score >= SCORES["clear"]:
        name = unknown_words(said, "name", clause.pack)
    is_sure = score >= SCORES["concept"] or name[:1].isupper() or (slot and slot.frame_words >= TELLING_FRAME_WORDS)
    return [name] if is_name(name) and is_sure else []


def _whole_statements(note: Claim, clause: Clause, is_the_point: bool) -> list[Claim]:
    """A liking, restriction or activity keeps its words. "I avoid nuts and eggs" is two facts, so either can end."""
    pack, concept = clause.pack, clause.concept
    if concept not in VERBATIM - {NOTE} or _points_elsewhere(note, pack):
        return []
    if slot := slot_of(note.value, concept, pack):
        wordings = [note.value.replace(slot.value, item).strip(PUNCTUATION) for item in list_items(slot.value, pack)]
        return [replace(note, concept=concept, value=wording) for wording in dict.fromkeys(wordings)]
    is_sure = clause.concepts[concept] >= THRESHOLDS["unframed"] and (is_the_point or concept == "restriction")
    return [replace(note, concept=concept)] if is_sure else []


def _as_note(note: Claim, clause: Clause) -> list[Claim]:
    """A denial of anything may still end a fact. "My shoe size is 9" makes a concept of its own."""
    if note.is_denial:
        return [note]
    is_sure = clause.concept == NOTE and clause.is_clear and clause.concepts[NOTE] >= SCORES["concept"]
    if not is_sure or _points_elsewhere(note, clause.pack):
        return []
    if not (pair := attribute(note.value, clause.pack)):
        return [note]
    is_about_another = not clause.pack.grammar.trim(pair[0], "people")  # "My wife is a dentist."
    return [] if is_about_another else [replace(note, concept=pair[0], value=pair[1])]


def _owned(thing: str, pack: Pack, business: Business) -> tuple[str, str] | None:
    """Return the concept and the value of what follows a "my"."""
    if (plan := business.plan_in(thing, pack)) and fold(thing).startswith(fold(plan)):
        is_meant = plan[0].isupper() or pack.grammar.has("plan", thing[len(plan) :])  # "My family" is no plan.
        return ("plan", plan) if is_meant else None
    if (product := business.product_in(thing)) and fold(thing).startswith(fold(product)):
        return "device", product
    brand = _BRAND.match(thing)
    return ("device", brand[0]) if brand and _likeness(brand[0], "device", pack) >= THRESHOLDS["brand"] else None


def _likeness(value: str, concept: str, pack: Pack) -> float:
    """Return the cosine with the nearest of the examples' values: "a nurse" is like a job, and "an idiot" is not."""
    examples = {example for text in pack.concept(concept).says for example in SLOT.findall(text)}
    return max(pack.cosine(value, example) for example in examples)


def _points_elsewhere(note: Claim, pack: Pack) -> bool:
    """True of "I can't eat this", which means nothing once the conversation is over."""
    return pack.grammar.has("pronoun", pack.grammar.without(note.value.partition(",")[0], "ended"))


def _names_people(clause: Clause) -> bool:
    return clause.pack.grammar.has("people", re.sub(r"['’]s\b", "", clause.text))
