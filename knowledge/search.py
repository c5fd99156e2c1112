"""Search one generation: fuse vectors and keywords, then rerank the best with a cross-encoder."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from knowledge.base.fitted import FITTED
from knowledge.catalogue import Entry
from knowledge.encoders.runtime import Vectors
from knowledge.index.entities import Entity
from knowledge.language.identify import DEFAULT_LOCALE
from knowledge.links import without_links
from knowledge.passage import Passage, lines_of, units_of
from knowledge.snapshot import Snapshot

POOL = 40  # Candidates from each index.
HITS = 8
MIN_RERANKED = 2
EXTRACT_BYTES = 360  # Of a passage, that the reranker reads. More took longer and ranked no better.

WEIGHTS = FITTED["search"]


@dataclass(frozen=True)
class Search:
    text: str
    language: str = DEFAULT_LOCALE
    context: Mapping[str, float] = field(default_factory=dict)  # Other texts, each weighed against 1 for `text`.
    assumed: Sequence[Entity] = ()  # The plan or product that is meant, where the text names none.
    preferred: Collection[str] = ()  # Paths. If they have passages, no other page is searched.
    avoided: Collection[str] = ()
    extra: Sequence[Passage] = ()  # Passages outside the index, which compete with those in it.


@dataclass(frozen=True)
class Hit:
    passage: Passage
    similarity: float  # The encoder's likeness to the question, alone or in its context.
    relevance: float = 0  # The reranker's log-odds that it answers, if the reranker was asked.


def search(snapshot: Snapshot, query: Search, count: int = HITS, places: int = 1) -> list[Hit]:
    """Return the best `count` hits. The reranker is slow, so it reads only those near the first `places`, if any."""
    if not len(snapshot.keywords.ids):
        return []
    texts, weights = [query.text, *query.context], np.array([1, *query.context.values()], dtype=np.float32)
    encoded, likeness = snapshot.encoder.vectors(texts), snapshot.encoder.likeness
    vector = weights @ encoded / np.linalg.norm(weights @ encoded)
    extra = _nearest_extra(snapshot, query.extra, vector)
    keywords = np.stack([_standardised(snapshot.keywords.scores(text, extra)) for text in texts])
    keywords = _standardised(weights @ keywords)

    entries = _candidates(snapshot, query, vector, keywords[: len(snapshot.keywords.ids)], max(POOL, count))
    stored = snapshot.vectors_of(entries)
    entries = [entry for entry in entries if entry.vector_key in stored]
    if not (passages := [*(entry.passage for entry in entries), *extra]):
        return []
    vectors = np.stack(
        [stored[entry.vector_key] for entry in entries]
        + [snapshot.encoder.passage_vector(passage.searched) for passage in extra]
    )
    rows = np.searchsorted(snapshot.keywords.ids, [entry.passage.id for entry in entries]).tolist()
    scores = _standardised(likeness(vectors @ vector), among=likeness(snapshot.sample @ vector))
    scores += WEIGHTS["keywords"] * keywords[[*rows, *range(len(snapshot.keywords.ids), len(keywords))]]
    scores -= _sibling_costs(snapshot, query, passages)
    scores -= WEIGHTS["translation"] * _is_translation(snapshot, query.language, passages, vectors)
    scores += WEIGHTS["size"] * _log_sizes(passages)
    scores[len(entries) :] -= [WEIGHTS["narrower"] * _narrowness(snapshot, query, passage) for passage in extra]

    best = np.argsort(-scores, kind="stable")[: max(HITS, count)]
    totals, relevances = scores[best], np.zeros(len(best))
    if places:
        read = max(MIN_RERANKED, int((totals > totals[:places].min() - WEIGHTS["reach"]).sum()))
        logits = snapshot.reranker.score(
            query.text, [_extract(snapshot, passages[at], query.text) for at in best[:read]]
        )
        relevances = np.pad(logits, (0, len(best) - len(logits)), mode="minimum")
        totals = totals + WEIGHTS["reranker"] * relevances
    similarities = likeness(np.maximum(vectors @ encoded[0], vectors @ vector))
    hits = [
        Hit(replace(passages[index], score=round(total, 3)), float(similarities[index]), relevance)
        for index, total, relevance in zip(best, totals.tolist(), relevances.tolist(), strict=True)
    ]
    return _current(snapshot, query, sorted(hits, key=lambda hit: -hit.passage.score))[:count]


def headings_near(snapshot: Snapshot, text: str, count: int) -> list[str]:
    """Return the labels of the passages most like the text, the nearest first. It costs a fraction of a search."""
    ids = snapshot.nearest(snapshot.encoder.vector(text), count)
    labels = {entry.passage.id: entry.passage.label for entry in snapshot.fetch(ids)}
    return [*dict.fromkeys(labels[number] for number in ids if number in labels)]


def _current(snapshot: Snapshot, query: Search, hits: Sequence[Hit]) -> list[Hit]:
    """Where a hit matches the question by a line that another page overrules, put that page's passage in its place."""
    current: dict[tuple[int, str], Hit] = {}
    for hit in hits:
        passage = hit.passage
        if overruling := snapshot.overruling(passage):
            vector, lines = snapshot.encoder.vector(query.text), lines_of(passage.text)
            closest = max(lines, key=lambda line: float(snapshot.encoder.passage_vector(without_links(line)) @ vector))
            passage = replace(overruling.get(closest, passage), score=passage.score)
        if (passage := snapshot.corrected(passage)).text:
            current.setdefault((passage.id, passage.title), replace(hit, passage=passage))
    return list(current.values())


def _nearest_extra(snapshot: Snapshot, extra: Sequence[Passage], vector: Vectors) -> list[Passage]:
    return sorted(extra, key=lambda passage: -(snapshot.encoder.passage_vector(passage.searched) @ vector))[:HITS]


def _candidates(snapshot: Snapshot, query: Search, vector: Vectors, keywords: Vectors, count: int) -> list[Entry]:
    entries = snapshot.entries(query.preferred) if query.preferred else []
    if not entries:
        best = np.argpartition(-keywords, min(count, len(keywords)) - 1)[:count]
        ids = {*snapshot.nearest(vector, count), *snapshot.keywords.ids[best].tolist()}
        entries = [entry for entry in snapshot.fetch(ids) if entry.passage.path not in query.avoided]
    # Copies of one text would crowd out the others. The shortest path is most likely the original's.
    originals: dict[tuple[object, ...], Entry] = {}
    for entry in sorted(entries, key=lambda entry: (len(entry.passage.path), entry.passage.path)):
        passage = entry.passage
        originals.setdefault((passage.section, passage.text, snapshot.entities.subjects_of(passage)), entry)
    return list(originals.values())


def _log_sizes(passages: Sequence[Passage]) -> Vectors:
    """Penalise very short passages: they match any short query."""
    return np.asarray(np.log([len(passage.searched.encode()) / EXTRACT_BYTES for passage in passages]))


def _narrowness(snapshot: Snapshot, query: Search, passage: Passage) -> float:
    """Return how far the passage's title asks the same and more: "a refund on a gift card", for "a refund"."""
    coverage = snapshot.keywords.coverage
    return coverage(query.text, passage.title, query.language) * (
        1 - coverage(passage.title, query.text, query.language)
    )


def _sibling_costs(snapshot: Snapshot, query: Search, passages: Sequence[Passage]) -> Vectors:
    """Penalise passages about another plan or product. Parallel pages read too much alike for the models to tell."""
    named = [mention.entity for mention in snapshot.entities.offerings_in(query.text)]
    meant = dict.fromkeys(query.assumed, WEIGHTS["sibling_of_assumed"])
    meant |= dict.fromkeys(named, WEIGHTS["sibling_of_named"])
    costs = np.zeros(len(passages), dtype=np.float32)
    for index, passage in enumerate(passages if meant else []):
        about = snapshot.entities.subjects_of(passage)
        other_groups = {entity.group for entity in about} - {entity.group for entity in about if entity in meant}
        costs[index] = max((cost for entity, cost in meant.items() if entity.group in other_groups), default=0)
    return costs


def _is_translation(
    snapshot: Snapshot, language: str, passages: Sequence[Passage], vectors: Vectors
) -> NDArray[np.bool_]:
    """Mark the passages of each page in another language that is also there in the customer's."""
    is_foreign = np.array([passage.language not in (language, "") for passage in passages])
    likenesses = snapshot.encoder.likeness(np.vecdot(vectors[is_foreign, None], vectors[~is_foreign]))
    has_twin = (likenesses >= WEIGHTS["twin"]).any(axis=1)
    translated = {passages[index].path for index in np.flatnonzero(is_foreign)[has_twin]}
    return np.asarray(is_foreign & [passage.path in translated for passage in passages])


def _extract(snapshot: Snapshot, passage: Passage, question: str) -> str:
    """Return the headings, and the sentences, items and rows that share most with the question."""
    lines = [line for unit in units_of(without_links(passage.text)) for line in unit.text.strip().splitlines()]
    shares = [snapshot.keywords.coverage(question, line, passage.language) for line in lines]
    chosen, room = [], EXTRACT_BYTES * (1 if any(shares) else 2)
    for index in sorted(range(len(lines)), key=lambda index: -shares[index]):
        if room > 0:
            chosen.append((index, lines[index].encode()[:room].decode(errors="ignore")))
            room -= len(lines[index].encode())
    return "\n".join([passage.heading, *(line for _, line in sorted(chosen))])


def _standardised(scores: Vectors, among: Vectors | None = None) -> Vectors:
    among = scores if among is None else among
    # A handful of near-equal scores must not be blown up into a ranking.
    return np.asarray((scores - among.mean()) / max(float(among.std()), 0.05), dtype=np.float32)
