"""Of a customer's facts, the few that are worth reading closely, so that a turn costs the same with thousands."""

import heapq
from collections import Counter
from collections.abc import Sequence

from bot.answer import Fact
from knowledge.base.terms import terms
from knowledge.base.text import fold

READ_WHOLE = 100  # facts: up to here, none is left out
NEWEST_OF_A_CONCEPT = 8
MOST_ALIKE = 12
MOST_TERMS = 24


def shortlist(text: str, facts: Sequence[Fact]) -> Sequence[Fact]:
    """The newest of each concept, and those that share the rarest words with the text. The order is kept."""
    if len(facts) <= READ_WHOLE:
        return facts
    values, likeness, seen = fold("\0".join(fact.value for fact in facts)).split("\0"), Counter[int](), Counter[str]()
    for term in [*dict.fromkeys(terms(text))][:MOST_TERMS]:
        start = term[:-1] if len(term) > 4 else term  # a stem may end otherwise than its word
        holders = [place for place, value in enumerate(values) if start in value]
        likeness.update(dict.fromkeys(holders, len(facts) // (len(holders) or 1)))
    chosen = set(heapq.nlargest(MOST_ALIKE, likeness, key=lambda place: (likeness[place], -len(values[place]), place)))
    for place in reversed(range(len(facts))):
        seen[facts[place].concept] += 1
        if seen[facts[place].concept] <= NEWEST_OF_A_CONCEPT and len(chosen) < READ_WHOLE:
            chosen.add(place)
    return [facts[place] for place in sorted(chosen)]
