"""Pick the few facts that bear on a text, so that a turn costs the same however many a customer has."""

import heapq
from collections import Counter
from collections.abc import Sequence

from bot.answer import Fact
from knowledge.base.text import fold
from knowledge.language.terms import terms

MAX_TERMS = 24


def shortlist(text: str, facts: Sequence[Fact], count: int = 60) -> list[Fact]:
    """Choose those that share the rarest words with the text, and the newest of each concept. The order is kept."""
    if len(facts) <= count:
        return list(facts)
    values, shared = fold("\0".join(f"{fact.concept} {fact.value}" for fact in facts)).split("\0"), Counter[int]()
    for term in list(dict.fromkeys(terms(text)))[:MAX_TERMS]:
        start = term[:-1] if len(term) > 4 else term  # A stem may end otherwise than its word.
        holders = [index for index, value in enumerate(values) if start in value]
        shared.update(dict.fromkeys(holders, len(facts) // (len(holders) or 1)))
    alike = heapq.nlargest(count // 2, shared, key=lambda index: (shared[index], -len(values[index]), index))
    ages, seen = {}, Counter[str]()
    for index in reversed(range(len(facts))):
        seen[facts[index].concept] += 1
        ages[index] = 0 if index in alike else seen[facts[index].concept]
    return [facts[index] for index in sorted(heapq.nsmallest(count, ages, key=ages.__getitem__))]
