"""Pick out the facts that a customer asks about, and those that bear on a question."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from bot.memory.facts import Fact
from bot.understanding.acts import LIKELY
from bot.understanding.concepts import BUILT_IN, IDENTITY, NOTE, VERBATIM
from bot.understanding.phrasebook import Phrasebook
from bot.understanding.reading import Clause
from bot.understanding.values import gist, topic_of
from knowledge.base.terms import STOP_WORDS, words
from knowledge.base.text import has_chinese
from knowledge.index.keywords import KeywordIndex

MOST_IN_A_PROMPT = 12
MOST_OF_A_CONCEPT = 4
NEAR = 0.35  # cosine between a fact and a question that it may bear on
SAME = 0.55  # cosine between a fact and a question about it
ALWAYS_RELEVANT = ("language", "plan", "restriction")  # missing an allergy costs more than a line
NAMED_CONCEPTS = frozenset(concept.keyword for concept in BUILT_IN) - {NOTE}


def is_about_everything(clause: Clause, book: Phrasebook) -> bool:
    is_open = clause.act == "recall" and not clause.is_clear  # "what have you saved of mine?"
    return (is_open or book.grammar.has("everything", clause.text)) and not topic_of(clause.text, book)


def asked_about(clause: Clause, facts: Sequence[Fact], book: Phrasebook) -> list[Fact]:
    """The facts meant by "what's my dog called?" or "forget where I work"."""
    topic = topic_of(clause.text, book)
    shares = {fact: len(topic & _gist_of(fact, book)) / len(topic) for fact in facts} if topic else {}
    best = max(shares.values(), default=0)
    closest = [fact for fact in facts if shares[fact] == best] if best > 0.66 else []
    of_concept = [fact for fact in facts if fact.concept == clause.concept != NOTE]
    # "Forget that I like jazz" means one fact, and "what do I like?" all of its kind.
    if of_concept and not _goes_beyond(clause, book) and not (closest and clause.act == "forget"):
        return of_concept
    if closest:
        return closest
    partly = [fact for fact in facts if best >= 0.5 and shares[fact] == best and fact.concept not in IDENTITY]
    if partly and clause.concept in (None, NOTE, "name"):
        return partly
    loose = [fact for fact in facts if fact.concept in VERBATIM or fact.concept not in NAMED_CONCEPTS]
    closeness = _closeness(clause.text, loose, book)
    if clause.concept == "name" or book.grammar.has("naming", clause.text):  # a beagle's name is a dog's name
        closeness |= {fact: closeness[fact] + 0.15 for fact in loose if book.grammar.has("naming", fact.value)}
    least = NEAR if book.grammar.has("recalling", clause.text) and clause.act == "recall" else SAME
    return [fact for fact in loose if closeness[fact] >= max(least, max(closeness.values()) - 0.05)]


def is_personal(clause: Clause, book: Phrasebook) -> bool:
    """Whether only memory could answer it, so that the documents need not be tried."""
    topic = topic_of(clause.text, book)
    if not topic or book.grammar.has("recalling", clause.text):
        return True
    return clause.concept not in (None, NOTE) and topic <= book.vocabulary(clause.concept or NOTE)


def is_for_the_documents(clause: Clause, facts: Sequence[Fact], keywords: KeywordIndex, book: Phrasebook) -> bool:
    """ "What number do I ring for voicemail?" reads like a question about one's own, but for a word of the pages."""
    if clause.concept in (None, NOTE) or book.language == "zh" or book.grammar.has("recalling", clause.text):
        return False
    unknown = topic_of(clause.text, book) - book.vocabulary(clause.concept or NOTE)
    unknown = unknown.difference(*(_gist_of(fact, book) for fact in facts))
    return (
        any(keywords.frequency(stem) and book.encoder.count_tokens(stem) > 1 for stem in unknown)
        or sum(map(bool, map(keywords.frequency, unknown))) > 1
    )


def covers(clause: Clause, facts: Sequence[Fact], book: Phrasebook) -> bool:
    """Whether a question is only a fact turned around: "what do I grow?" after "I grow orchids"."""
    grammar, topic = book.grammar, topic_of(clause.text, book)
    if not topic or grammar.has("advice", clause.text) or not grammar.has("self", clause.text):
        return False
    return grammar.has("question", clause.text) and any(topic < _gist_of(fact, book) for fact in facts)


def last_resort(clause: Clause, facts: Sequence[Fact], book: Phrasebook) -> list[Fact]:
    """The one fact nearest to a question about oneself that reads somewhat like a wish to recall."""
    grammar = book.grammar
    is_about_self = grammar.has("self", clause.text) and not grammar.has(
        "advice", grammar.without(clause.text, "addressing")
    )
    if not facts or not is_about_self or (guess := book.guess(clause.text)).acts["recall"] < LIKELY:
        return []
    # Somebody else's name or number must not be answered with the customer's own.
    is_theirs = not _goes_beyond(replace(clause, concept=next(iter(guess.concepts)), is_clear=True), book)
    closeness = _closeness(clause.text, [fact for fact in facts if is_theirs or fact.concept not in IDENTITY], book)
    return [fact for fact in closeness if closeness[fact] >= max(NEAR, *closeness.values())]


def bearing_on(question: str, facts: Sequence[Fact], book: Phrasebook) -> list[Fact]:
    """A handful, however many there are. Contact details are left out unless the question is about them."""
    closeness, asked = _closeness(question, facts, book), gist(question, book)
    wants_advice = book.grammar.has("recommending", question)
    chosen: list[Fact] = []

    def rank(fact: Fact) -> float:
        standing = fact.concept in ALWAYS_RELEVANT or (wants_advice and fact.concept == "preference")
        return closeness[fact] + standing + 0.2 * bool(asked & gist(fact.concept, book))

    for fact in sorted(facts, key=rank, reverse=True):
        crowded = sum(other.concept == fact.concept for other in chosen) >= MOST_OF_A_CONCEPT
        if rank(fact) >= NEAR and not crowded and len(chosen) < MOST_IN_A_PROMPT:
            chosen.append(fact)
    return chosen


def _goes_beyond(clause: Clause, book: Phrasebook) -> bool:
    """ "My plan's storage" and "my dog's name" have a word that no phrase of their concept has."""
    unknown = topic_of(clause.text, book) - book.vocabulary(clause.concept or NOTE)
    is_plain = clause.is_clear or clause.act == "forget" or book.grammar.has("recalling", clause.text)
    if is_plain and not book.grammar.has("others", clause.text):  # then only what is said to be theirs counts
        owned = (words(clause.text[match.end() :])[:3] for match in book.grammar.find("owning", clause.text))
        unknown &= {
            word.stem for phrase in owned for word in takewhile(lambda word: word.stem not in STOP_WORDS, phrase)
        }
    return len(unknown) > (1 if any(map(has_chinese, unknown)) and clause.concept != "name" else 0)


def _gist_of(fact: Fact, book: Phrasebook) -> frozenset[str]:
    return gist(fact.value if fact.concept in VERBATIM else f"{book.label(fact.concept)} {fact.value}", book)


def _closeness(text: str, facts: Sequence[Fact], book: Phrasebook) -> dict[Fact, float]:
    wordings = [fact.value if fact.concept in VERBATIM else f"{fact.concept}: {fact.value}" for fact in facts]
    return {
        fact: float(book.vector(text) @ book.vector(wording)) for fact, wording in zip(facts, wordings, strict=True)
    }
