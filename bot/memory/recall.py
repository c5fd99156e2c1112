"""Pick out the facts that a customer asks about, and those that bear on a question."""

import re
from collections.abc import Sequence
from itertools import takewhile

from bot.answer import Fact
from bot.language.pack import Pack
from bot.language.values import BUILT_IN, IDENTITY, NOTE, VERBATIM
from bot.memory.shortlist import shortlist
from knowledge.base.fitted import FITTED
from knowledge.base.terms import STOP_WORDS, words

COSINE = FITTED["recall"]
MOST_IN_A_PROMPT = 12
MOST_OF_A_CONCEPT = 4
ALWAYS_RELEVANT = ("language", "plan", "restriction")  # missing an allergy costs more than a line
NAMED_CONCEPTS = frozenset(concept.keyword for concept in BUILT_IN) - {NOTE}


def topic_of(text: str, pack: Pack) -> frozenset[str]:
    """What is to be recalled or forgotten, without the words that ask for it."""
    asking = ("everything", "recalling", "remembering", "forget", "question", "pronoun")
    return pack.gist(pack.grammar.without(re.sub(r"['’]s\b", "", text), *asking))


def asked_about(text: str, concept: str, facts: Sequence[Fact], pack: Pack, just_one: bool = False) -> list[Fact]:
    """ "What do I like?" means every fact of its concept. "Forget that I like jazz" means `just_one`."""
    topic, of_concept = topic_of(text, pack), [fact for fact in facts if fact.concept == concept != NOTE]
    facts = shortlist(text, facts)
    shares = {fact: len(topic & _gist_of(fact, pack)) / len(topic) for fact in facts} if topic else {}
    best = max(shares.values(), default=0)
    closest = [fact for fact in shares if shares[fact] == best]
    if of_concept and not goes_beyond(text, concept, pack) and not (just_one and best > 0.66):
        return of_concept
    if best > 0.66:
        return closest
    if (
        best >= 0.5
        and concept in (NOTE, "name")
        and (partly := [one for one in closest if one.concept not in IDENTITY])
    ):
        return partly
    loose = [fact for fact in facts if fact.concept in VERBATIM or fact.concept not in NAMED_CONCEPTS]
    closeness = _closeness(text, loose, pack)
    if concept == "name" or pack.grammar.has("naming", text):  # a beagle's name is a dog's name
        closeness |= {fact: closeness[fact] + 0.15 for fact in loose if pack.grammar.has("naming", fact.value)}
    least = COSINE["near" if pack.grammar.has("recalling", text) and not just_one else "same"]
    return [fact for fact in loose if closeness[fact] >= max(least, max(closeness.values()) - 0.05)]


def nearest(text: str, concept: str, facts: Sequence[Fact], pack: Pack) -> list[Fact]:
    """The one fact that a question about oneself may be after, where the documents have no answer."""
    # Somebody else's name or number must not be answered with the customer's own.
    is_theirs, facts = not goes_beyond(text, concept, pack), shortlist(text, facts)
    closeness = _closeness(text, [fact for fact in facts if is_theirs or fact.concept not in IDENTITY], pack)
    return [fact for fact in closeness if closeness[fact] >= max(COSINE["near"], *closeness.values())]


def turned_around(text: str, facts: Sequence[Fact], pack: Pack) -> list[Fact]:
    """ "What do I grow?" after "I grow orchids"."""
    topic = topic_of(text, pack)
    return [fact for fact in shortlist(text, facts) if topic and topic < _gist_of(fact, pack)]


def goes_beyond(text: str, concept: str, pack: Pack) -> bool:
    """ "My plan's storage" and "my dog's name" call something theirs that no phrase of the concept does."""
    known = pack.vocabulary(concept)
    unknown = topic_of(text, pack) - known
    for owner in pack.grammar.find(text, "owning"):
        phrase = words(text[owner.end() :])[:4]
        # It ends at the concept's own word, unless that owns the next.
        named = takewhile(lambda word: word.stem not in known | STOP_WORDS or word.text.endswith("'s"), phrase)
        if any(word.stem in unknown or word.text.endswith("'s") for word in named):
            return True
    return False


def bearing_on(question: str, facts: Sequence[Fact], pack: Pack) -> list[Fact]:
    """A handful, however many there are. Contact details are left out unless the question is about them."""
    facts = shortlist(question, facts)
    closeness, asked = _closeness(question, facts, pack), pack.gist(question)
    wants_advice = pack.grammar.has("recommending", question)
    chosen: list[Fact] = []

    def rank(fact: Fact) -> float:
        standing = fact.concept in ALWAYS_RELEVANT or (wants_advice and fact.concept == "preference")
        return closeness[fact] + standing + 0.2 * bool(asked & pack.gist(fact.concept))

    for fact in sorted(facts, key=rank, reverse=True):
        crowded = sum(other.concept == fact.concept for other in chosen) >= MOST_OF_A_CONCEPT
        if rank(fact) >= COSINE["near"] and not crowded and len(chosen) < MOST_IN_A_PROMPT:
            chosen.append(fact)
    return chosen


def _gist_of(fact: Fact, pack: Pack) -> frozenset[str]:
    return pack.gist(fact.value if fact.concept in VERBATIM else f"{pack.concept(fact.concept).label} {fact.value}")


def _closeness(text: str, facts: Sequence[Fact], pack: Pack) -> dict[Fact, float]:
    wordings = [fact.value if fact.concept in VERBATIM else f"{fact.concept}: {fact.value}" for fact in facts]
    return {
        fact: float(pack.vector(text) @ pack.vector(wording)) for fact, wording in zip(facts, wordings, strict=True)
    }
