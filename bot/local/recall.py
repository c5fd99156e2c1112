"""Pick out the facts that a customer asks about."""

import re
from collections.abc import Sequence
from itertools import takewhile

from bot.answer import Fact
from bot.concepts import BUILT_IN, IDENTITY, NOTE, VERBATIM
from bot.dialogue.shortlist import shortlist
from bot.local.pack import Pack
from knowledge.base.fitted import FITTED
from knowledge.language.terms import STOP_WORDS, words

COSINES = FITTED["recall"]
NAMED_CONCEPTS = frozenset(concept.keyword for concept in BUILT_IN) - VERBATIM


def topic_of(text: str, pack: Pack) -> frozenset[str]:
    """Return what is to be recalled or forgotten, without the words that ask for it."""
    asking = ("everything", "recalling", "remembering", "forget", "question", "pronoun")
    return pack.gist(pack.grammar.without(re.sub(r"['’]s\b", "", text), *asking))


def asked_about(text: str, concept: str, facts: Sequence[Fact], pack: Pack, just_one: bool = False) -> list[Fact]:
    """Match by concept, then by words, then by meaning.

    "What do I like?" means every fact of its concept, but "forget that I like jazz" means `just_one`.
    """
    topic, of_concept = topic_of(text, pack), [fact for fact in facts if fact.concept == concept != NOTE]
    facts = shortlist(text, facts)
    shares = {fact: len(topic & _gist_of(fact, pack)) / len(topic) for fact in facts} if topic else {}
    best = max(shares.values(), default=0)
    closest = [fact for fact in shares if shares[fact] == best] if best > COSINES["shared_words"] else []
    if of_concept and not _is_about_something_else(text, concept, pack):
        nearest = [fact for fact in of_concept if shares.get(fact) == best > 0]
        return (closest or nearest or of_concept) if just_one else of_concept
    # Somebody else's name or number must not be answered with the customer's own.
    cosines = {
        fact: pack.cosine(text, fact.value if fact.concept in VERBATIM else f"{fact.concept}: {fact.value}")
        + shares.get(fact, 0) / 4
        for fact in facts
        if fact.concept not in NAMED_CONCEPTS
    }
    least = COSINES["near" if pack.grammar.has("recalling", text) and not just_one else "same"]
    closest = [fact for fact in closest if fact.concept not in IDENTITY or best == 1]
    return closest or [fact for fact, cosine in cosines.items() if cosine >= max(least, max(cosines.values()) - 0.05)]


def _is_about_something_else(text: str, concept: str, pack: Pack) -> bool:
    """True of "my plan's storage" and "my dog's name", which call something theirs that the concept's phrases don't."""
    known = pack.vocabulary(concept)
    unknown = topic_of(text, pack) - known
    for owner in pack.grammar.find(text, "owning"):
        phrase = words(text[owner.end() :])[:4]
        # It ends at the concept's own word, unless that owns the next.
        named = takewhile(lambda word: word.stem not in known | STOP_WORDS or word.text.endswith("'s"), phrase)
        if any(word.stem in unknown or word.text.endswith("'s") for word in named):
            return True
    return False


def _gist_of(fact: Fact, pack: Pack) -> frozenset[str]:
    return pack.gist(fact.value if fact.concept in VERBATIM else f"{pack.concept(fact.concept).label} {fact.value}")
