"""Decide from several signals whether a passage answers the question."""

from dataclasses import dataclass

from bot.condense.finding import Finding
from bot.understanding.phrasebook import Phrasebook
from knowledge.base.terms import terms
from knowledge.base.text import language_of
from knowledge.index.snapshot import Snapshot

THRESHOLDS = {"helpful": -2.0, "balanced": 0.0, "cautious": 2.0}


@dataclass(frozen=True)
class Evidence:
    relevance: float
    similarity: float
    coverage: float | None
    unknown: float | None

    @property
    def strength(self) -> float:
        return self.relevance + 2 + 6 * ((0.5 if self.coverage is None else self.coverage) - 0.5)


def weigh(snapshot: Snapshot, finding: Finding, book: Phrasebook) -> Evidence:
    best = finding.hits[0]
    relevance = best.relevance
    if finding.query != finding.asked:
        relevance = max(relevance, *snapshot.reranker.score(finding.query, [best.passage.with_heading]))
    if language_of(finding.asked) != language_of(best.passage.text):
        return Evidence(relevance, best.similarity, None, None)
    asked = {
        term: snapshot.keywords.rarity(term)
        for term in terms(book.grammar.without(finding.asked, "question", "filler"))
    }
    total, held = sum(asked.values()) or 1, set(terms(best.passage.with_heading))
    coverage = sum(weight for term, weight in asked.items() if term in held) / total
    unknown = sum(weight for term, weight in asked.items() if not snapshot.keywords.frequency(term)) / total
    return Evidence(relevance, best.similarity, coverage, unknown)
