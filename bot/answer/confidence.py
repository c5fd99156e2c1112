"""Decide from several signals whether a passage answers the question. docs/benchmarks.md has the method."""

from math import log
from typing import NamedTuple

from bot.answer.quoting import Quote
from bot.condense.finding import Finding
from bot.understanding.phrasebook import Phrasebook
from knowledge.base.terms import terms
from knowledge.base.text import language_of
from knowledge.index.snapshot import Snapshot
from knowledge.search import as_prose

THRESHOLDS = {"helpful": -1.0, "balanced": 0.0, "cautious": 1.0}
TERMS_IN_A_CHINESE_WORD = 3.5


class Evidence(NamedTuple):
    relevance: float  # the reranker's best logit, for the passage or any sentence of it
    similarity: float
    coverage: float  # the share of the question's terms that the passage has, the rare ones counting most
    fused: float
    length: float  # the logarithm of the question's words: a long one finds something alike anywhere
    choice: float  # the logarithm of the number of passages: among more, one stands out more by chance

    @property
    def strength(self) -> float:
        return BIAS + sum(weight * signal for weight, signal in zip(WEIGHTS, self, strict=True))


WEIGHTS = Evidence(relevance=0.26, similarity=2.5, coverage=2.6, fused=0.15, length=-0.55, choice=-0.37)
BIAS = 0.84


def weigh(snapshot: Snapshot, finding: Finding, quote: Quote, book: Phrasebook, bar: float) -> Evidence:
    best = finding.hits[0]
    asked = dict.fromkeys(terms(book.grammar.without(finding.asked, "question", "filler")))
    if language_of(finding.asked) == language_of(best.passage.text):
        coverage = snapshot.keywords.coverage(asked, best.passage.with_heading)
    else:  # no terms are shared, so the encoder has to tell
        coverage = min(max(2 * (best.similarity - 0.33), 0), 0.6)
    words = len(asked) / (TERMS_IN_A_CHINESE_WORD if book.language == "zh" else 1)
    relevance, choice = max(best.relevance, quote.relevance), log(len(snapshot.keywords.ids))
    evidence = Evidence(relevance, best.similarity, coverage, best.fused, log(1 + words), choice)
    if evidence.strength >= bar or finding.query == finding.asked:
        return evidence
    # With what it left unsaid, the question may fit better.
    (completed,) = snapshot.reranker.score(finding.query, [as_prose(best.passage, finding.query)])
    return evidence._replace(relevance=max(relevance, completed))
