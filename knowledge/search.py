"""Search one generation: fuse vectors and keywords, then rerank the best with a cross-encoder."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from knowledge.base.fitted import FITTED
from knowledge.base.terms import terms
from knowledge.base.text import fold, language_of, widest_language
from knowledge.catalogue import Entry
from knowledge.encoders.runtime import Vectors
from knowledge.index.names import Name
from knowledge.knowledge_base import Snapshot
from knowledge.links import without_links
from knowledge.passage import Passage, units_of

POOL = 40  # candidates from each index
HITS = 8
LEAST_RERANKED = 2
EXTRACT = 360  # bytes of a passage that the reranker reads: more took longer and ranked no better

WEIGHTS = FITTED["search"]


@dataclass(frozen=True)
class Query:
    text: str
    context: Mapping[str, float] = field(default_factory=dict)  # earlier turns, weighed against 1 for the text
    assumed: Sequence[Name] = ()  # variants that the customer means where the text names none
    setup: Collection[str] = ()  # terms for what the customer has, such as their platform
    preferred: Collection[str] = ()  # paths: if they have passages, no other is searched
    avoided: Collection[str] = ()
    pages: Mapping[str, float] = field(default_factory=dict)  # by path, the chance that it is still about that one
    label: str = ""  # of the one section that is wanted


@dataclass(frozen=True)
class Hit:
    passage: Passage
    relevance: float  # the reranker's logit
    similarity: float  # the encoder's likeness to the question, alone or in its context


def search(snapshot: Snapshot, query: Query, count: int = HITS, places: int = 1) -> list[Hit]:
    """The best `count`. The reranker takes most of the time, so it reads only what could take the first `places`."""
    if not len(snapshot.keywords.ids):
        return []
    texts, weights = [query.text, *query.context], np.array([1, *query.context.values()], dtype=np.float32)
    encoded, likeness = snapshot.encoder.vectors(texts), snapshot.encoder.likeness
    vector = weights @ encoded / np.linalg.norm(weights @ encoded)
    keywords = _standardised(weights @ np.stack([_standardised(snapshot.keywords.scores(text)) for text in texts]))

    entries = _candidates(snapshot, query, vector, keywords, max(POOL, count))
    stored = snapshot.catalogue.vectors({entry.vector_key for entry in entries})
    entries = _distinct(snapshot, [entry for entry in entries if entry.vector_key in stored])
    if not entries:
        return []
    vectors = np.stack([stored[entry.vector_key] for entry in entries])
    passages, language = [entry.passage for entry in entries], language_of(query.text)
    is_foreign = np.array([widest_language(passage.with_heading) != language for passage in passages])

    fused = _standardised(likeness(vectors @ vector), among=likeness(snapshot.sample @ vector))
    rows = np.searchsorted(snapshot.keywords.ids, [passage.id for passage in passages])
    fused += WEIGHTS["keywords"][language] * keywords[rows]
    priors = _priors(query, passages) - _rivalry(snapshot, query, passages)
    across = likeness(np.vecdot(vectors[is_foreign, None], vectors[~is_foreign]))
    priors -= WEIGHTS["translation"] * _translations(passages, is_foreign, across)

    best = np.argsort(-(fused + priors), kind="stable")[: max(HITS, count)]
    scores = (fused + priors)[best]
    read = max(LEAST_RERANKED, int((scores > scores[:places].min() - WEIGHTS["reach"]).sum()))
    known = snapshot.reranker.score(query.text, [extract(snapshot, passages[at], query.text) for at in best[:read]])
    logits = np.pad(known, (0, len(best) - len(known)), mode="minimum")
    scores += WEIGHTS["reranker"] * logits
    similarities = likeness(np.maximum(vectors @ encoded[0], vectors @ vector))
    hits = [
        Hit(replace(passages[index], score=round(score, 3)), logit, float(similarities[index]))
        for index, score, logit in zip(best, scores.tolist(), logits.tolist(), strict=True)
    ]
    return sorted(hits, key=lambda hit: -hit.passage.score)[:count]


def headings_near(snapshot: Snapshot, text: str, count: int) -> list[str]:
    """The labels of the passages that are most like the text, the nearest first. It costs a fraction of a search."""
    ids = snapshot.vectors.nearest(snapshot.encoder.vector(text), count) if len(snapshot.keywords.ids) else []
    labels = {entry.passage.id: entry.passage.label for entry in snapshot.catalogue.fetch(ids)}
    return [*dict.fromkeys(labels[one] for one in ids if one in labels)]


def extract(snapshot: Snapshot, passage: Passage, question: str) -> str:
    """The headings, and the sentences, items and rows that share most with the question. Rows are put in words."""
    lines = [line for unit in units_of(without_links(passage.text)) for line in unit.text.strip().splitlines()]
    asked = terms(question)
    shares = [snapshot.keywords.coverage(asked, line) for line in lines]
    chosen, room = [], EXTRACT * (1 if any(shares) else 2)
    for index in sorted(range(len(lines)), key=lambda index: -shares[index]):
        if room > 0:
            chosen.append((index, lines[index].encode()[:room].decode(errors="ignore")))
            room -= len(lines[index].encode())
    return "\n".join([passage.heading, *(line for _, line in sorted(chosen))])


def _candidates(snapshot: Snapshot, query: Query, vector: Vectors, keywords: Vectors, count: int) -> list[Entry]:
    if query.preferred and (entries := snapshot.catalogue.entries(snapshot.generation, query.preferred)):
        return entries
    best = np.argpartition(-keywords, min(count, len(keywords)) - 1)[:count]
    entries = snapshot.catalogue.fetch(
        {*snapshot.vectors.nearest(vector, count), *snapshot.keywords.ids[best].tolist()}
    )
    if query.label:
        return [entry for entry in entries if fold(entry.passage.label) == fold(query.label)]
    return [entry for entry in entries if entry.passage.path not in query.avoided]


def _priors(query: Query, passages: Sequence[Passage]) -> Vectors:
    """A stub is like any short question and answers none. A heading may name the customer's platform."""
    sizes = np.log([len(passage.searched.encode()) / EXTRACT for passage in passages])
    is_theirs = np.array([any(term in query.setup for term in terms(passage.heading)) for passage in passages])
    # The same section of a page for another platform.
    own = {passage.section for passage, theirs in zip(passages, is_theirs, strict=True) if theirs and passage.section}
    is_others = ~is_theirs & [passage.section in own for passage in passages]
    chances = np.array([query.pages.get(passage.path, 0) for passage in passages])
    priors = WEIGHTS["size"][language_of(query.text)] * sizes + WEIGHTS["setup"] * is_theirs
    return np.asarray(priors + WEIGHTS["same_page"] * chances - WEIGHTS["rival_of_assumed"] * is_others)


def _translations(passages: Sequence[Passage], is_foreign: NDArray[np.bool_], across: Vectors) -> NDArray[np.bool_]:
    """The passages of each page in another language that is also there in the customer's."""
    has_twin = (across >= WEIGHTS["twin"]).any(axis=1)
    translated = {passages[at].path for at in np.flatnonzero(is_foreign)[has_twin]}
    return np.asarray(is_foreign & [passage.path in translated for passage in passages])


def _standardised(scores: Vectors, among: Vectors | None = None) -> Vectors:
    among = scores if among is None else among
    # A handful of near-equal scores must not be blown up into a ranking.
    return np.asarray((scores - among.mean()) / max(float(among.std()), 0.05), dtype=np.float32)


def _distinct(snapshot: Snapshot, entries: Sequence[Entry]) -> list[Entry]:
    """Copies of one text would crowd out the others. The shortest path is most likely the original's."""
    first: dict[tuple[object, ...], Entry] = {}
    for entry in sorted(entries, key=lambda entry: (len(entry.passage.path), entry.passage.path)):
        passage = entry.passage
        first.setdefault((passage.section, passage.text, snapshot.names.subjects_of(passage)), entry)
    return list(first.values())


def _rivalry(snapshot: Snapshot, query: Query, passages: Sequence[Passage]) -> NDArray[np.float32]:
    """Parallel pages read almost alike, so the models alone can't be trusted to pick the right one."""
    named = {mention.name for mention in snapshot.names.variants_in(query.text)}
    meant = dict.fromkeys(query.assumed, WEIGHTS["rival_of_assumed"]) | dict.fromkeys(named, WEIGHTS["rival_of_named"])
    costs = np.zeros(len(passages), dtype=np.float32)
    for index, passage in enumerate(passages if meant else []):
        about = snapshot.names.subjects_of(passage)
        rival_groups = {name.group for name in about} - {name.group for name in about if name in meant}
        costs[index] = max((cost for name, cost in meant.items() if name.group in rival_groups), default=0)
        own = [name for name in query.assumed if name.text in query.context]
        costs[index] -= WEIGHTS["own_variant"] * any(
            name in about or f"| {name.text} |" in passage.text for name in own
        )
    return costs
