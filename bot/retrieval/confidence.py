"""Answer, suggest pages or decline: a logistic rule over what the search found. docs/benchmarks.md has the method."""

import math
import re
from collections.abc import Mapping, Sequence

from bot.language.pack import Pack
from bot.turn import MOST_SUGGESTIONS, Excerpt
from knowledge.base.fitted import FITTED
from knowledge.base.terms import terms, word_count
from knowledge.base.text import fold, widest_language
from knowledge.knowledge_base import Snapshot
from knowledge.passage import Passage
from knowledge.search import Hit

WEIGHTS, BARS = FITTED["confidence"], FITTED["bars"]
LONG_QUESTION = 30  # words
LARGE_FOLDER = 1000  # passages
_CODE = re.compile(r"(?<![a-z0-9])([a-z]{1,6})-?(\d{2,6})(?![a-z0-9])")


def evidence_for(
    excerpt: Excerpt, hits: Sequence[Hit], question: str, snapshot: Snapshot, pack: Pack
) -> dict[str, float]:
    best, quoted = hits[0], " ".join(source.searched for source in excerpt.sources)
    of_page = [hit for hit in hits if hit.passage.path == best.passage.path]
    asked = terms(pack.grammar.without(question, "question", "filler"))
    is_foreign = widest_language(best.passage.with_heading) != pack.language
    return {
        "relevance": max(hit.relevance for hit in of_page),
        "similarity": best.similarity,
        # Across languages no terms are shared, so the encoder has to tell.
        "coverage": best.similarity if is_foreign else snapshot.keywords.coverage(asked, quoted),
        "page_share": _weight(of_page) / _weight(hits),
        "length": math.log(1 + min(word_count(question), LONG_QUESTION)),
        "other_code": _is_of_another_code(question, quoted),
    }


def margin_of(evidence: Mapping[str, float], caution: str, snapshot: Snapshot) -> float:
    """The log-odds that the excerpt answers, less the bar for answering."""
    margin = _odds(evidence) - bar_for(caution, len(snapshot.keywords.ids))
    return min(margin, -1) if evidence["other_code"] else margin


def bar_for(caution: str, passages: int) -> float:
    return float(
        BARS["answer"][caution] + min(BARS["small_folder"]["answer"] * _smallness(passages), BARS["most_added"])
    )


def suggestions_among(hits: Sequence[Hit], evidence: Mapping[str, float], snapshot: Snapshot) -> tuple[Passage, ...]:
    """The best passage of each of the likeliest pages. None, if nothing is near."""
    if _odds(evidence) < BARS["suggest"] + BARS["small_folder"]["suggest"] * _smallness(len(snapshot.keywords.ids)):
        return ()
    chosen: list[Passage] = []
    for passage in (hit.passage for hit in hits if hit.similarity >= BARS["similarity"]):
        if all(passage.path != other.path and passage.label != other.label for other in chosen):
            chosen.append(passage)
    return tuple(chosen[:MOST_SUGGESTIONS])


def _odds(evidence: Mapping[str, float]) -> float:
    return float(WEIGHTS["bias"] + sum(WEIGHTS.get(name, 0) * value for name, value in evidence.items()))


def _weight(hits: Sequence[Hit]) -> float:
    return sum(math.exp(hit.passage.score) for hit in hits)


def _smallness(passages: int) -> float:
    """Among few pages, the one on the subject stands out whether it has the answer or not."""
    return max(0, math.log(LARGE_FOLDER / passages))


def _is_of_another_code(question: str, quoted: str) -> bool:
    """To the models, error E-404 is much the same as E-402."""
    asked, given = ({*_CODE.findall(fold(text))} for text in (question, quoted))
    return asked.isdisjoint(given) and not {prefix for prefix, _ in asked}.isdisjoint(prefix for prefix, _ in given)
