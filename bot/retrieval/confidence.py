"""How sure the search is: a logistic model of whether the section answers. docs/benchmarks.md has the method."""

import math
import re
from collections.abc import Mapping, Sequence

from bot.retrieval.query import MAX_SUGGESTIONS, Section
from knowledge.base.fitted import FITTED
from knowledge.base.text import fold
from knowledge.language.identify import DEFAULT_LOCALE
from knowledge.passage import Passage
from knowledge.search import Hit, Search
from knowledge.snapshot import Snapshot

WEIGHTS, THRESHOLDS = FITTED["confidence"], FITTED["thresholds"]
_ERROR_CODE = re.compile(r"(?<![a-z0-9])([a-z]{1,6})-?(\d{2,6})(?![a-z0-9])")


def signals_of(search: Search, hits: Sequence[Hit], section: Section, snapshot: Snapshot) -> dict[str, float]:
    best, text = hits[0], " ".join(source.searched for source in section.sources)
    # Parallel pages, one for each product, say the same. They back the best hit up, and are no rivals to it.
    without_offerings = snapshot.entities.without_offerings
    backing = [
        hit
        for hit in hits
        if hit.passage.id in section.passage_ids
        or without_offerings(hit.passage.label) == without_offerings(best.passage.label)
    ]
    coverage = snapshot.keywords.coverage(search.text, text, best.passage.language)
    return {
        "share": _weight(backing) / _weight(hits),
        "similarity": best.similarity,
        # Across languages no terms are shared, so the encoder has to tell.
        "coverage": coverage if best.passage.language in (search.language, "") else best.similarity,
        # The multilingual encoders find any passage on the same subject alike, so there the reranker has a veto.
        "is_refuted": best.relevance < THRESHOLDS["relevance"] and _is_read_alone(search, best.passage),
        "other_code": _is_of_another_code(search.text, text),
    }


def margin_of(signals: Mapping[str, float], caution: str) -> float:
    """Return the log-odds that the section answers, less the threshold for saying so."""
    log_odds = WEIGHTS["bias"] + sum(WEIGHTS.get(name, 0) * value for name, value in signals.items())
    margin = float(log_odds - THRESHOLDS["answer"][caution])
    return min(margin, -1) if signals["other_code"] or signals["is_refuted"] else margin


def suggestions_among(hits: Sequence[Hit]) -> tuple[Passage, ...]:
    """Return the best passage of each of the likeliest pages, or none if neither model finds one near."""
    chosen: list[Passage] = []
    near = [hit for hit in hits if hit.similarity >= THRESHOLDS["similarity"] or hit.relevance > 0]
    for passage in (hit.passage for hit in [hits[0], *near] if near):
        if all(passage.path != other.path and passage.label != other.label for other in chosen):
            chosen.append(passage)
    return tuple(chosen[:MAX_SUGGESTIONS])


def _is_read_alone(search: Search, passage: Passage) -> bool:
    """The reranker sees no earlier turn, and judges a page in another language than the question's badly."""
    return passage.language == search.language != DEFAULT_LOCALE and not (search.context or search.assumed)


def _weight(hits: Sequence[Hit]) -> float:
    return sum(math.exp(hit.passage.score) for hit in hits)


def _is_of_another_code(question: str, text: str) -> bool:
    """To the models, error E-404 is much the same as E-402."""
    asked, given = ({*_ERROR_CODE.findall(fold(words))} for words in (question, text))
    return asked.isdisjoint(given) and not {prefix for prefix, _ in asked}.isdisjoint(prefix for prefix, _ in given)
