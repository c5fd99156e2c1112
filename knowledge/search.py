"""Search one generation: fuse vectors and keywords, then rerank the best with a cross-encoder."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from knowledge.base.fitted import FITTED
from knowledge.base.terms import terms
from knowledge.base.text import language_of
from knowledge.catalogue import Entry
from knowledge.encoders.runtime import Vectors
from knowledge.index.names import Name
from knowledge.knowledge_base import Snapshot
from knowledge.passage import Passage, row_text, table_cells

POOL = 40  # candidates from each index
RERANKED = 6
ROWS_READ = 3  # of a table, by the reranker

WEIGHTS = FITTED["search"]


@dataclass(frozen=True)
class Query:
    text: str
    context: Mapping[str, float] = field(default_factory=dict)  # earlier turns, weighed against 1 for the text
    assumed: Sequence[Name] = ()  # variants that the customer means where the text names none
    preferred: Collection[str] = ()  # paths: if they have passages, no other is searched
    avoided: Collection[str] = ()


@dataclass(frozen=True)
class Hit:
    passage: Passage
    relevance: float  # the reranker's logit
    similarity: float  # cosine with the question, alone or in its context
    fused: float  # how far it stands out by vectors and keywords


def search(snapshot: Snapshot, query: Query, count: int) -> list[Hit]:
    if not len(snapshot.keywords.ids):
        return []
    texts, weights = [query.text, *query.context], np.array([1, *query.context.values()], dtype=np.float32)
    encoded = snapshot.encoder.encode_queries(texts)
    vector = weights @ encoded
    keywords = _standardised(weights @ np.stack([_standardised(snapshot.keywords.scores(text)) for text in texts]))

    entries = _candidates(snapshot, query, vector, keywords, max(POOL, count))
    stored = snapshot.catalogue.vectors({entry.vector_key for entry in entries})
    entries = _distinct(snapshot, [entry for entry in entries if entry.vector_key in stored])
    if not entries:
        return []
    vectors = np.stack([stored[entry.vector_key] for entry in entries])
    passages = [entry.passage for entry in entries]

    fused = _standardised(vectors @ vector, among=snapshot.sample @ vector)
    language = language_of(query.text)
    fused += (
        WEIGHTS["keywords"][language]
        * keywords[np.searchsorted(snapshot.keywords.ids, [passage.id for passage in passages])]
    )
    fused -= _rivalry(snapshot, query, passages)

    best = np.argsort(-fused, kind="stable")[: max(RERANKED, count)]
    texts = [as_prose(passages[index], query.text) for index in best]
    logits = np.array(snapshot.reranker.score(query.text, texts))
    logits -= [WEIGHTS["other_language"] * (language_of(text) != language) for text in texts]
    scores = fused[best] + WEIGHTS["reranker"] * logits
    cosines = np.maximum(vectors @ encoded[0], vectors @ vector / np.linalg.norm(vector))
    hits = [
        Hit(replace(passages[index], score=round(score, 3)), logit, float(cosines[index]), float(fused[index]))
        for index, score, logit in zip(best, scores.tolist(), logits.tolist(), strict=True)
    ]
    return sorted(hits, key=lambda hit: -hit.passage.score)[:count]


def _candidates(snapshot: Snapshot, query: Query, vector: Vectors, keywords: Vectors, count: int) -> list[Entry]:
    if query.preferred and (entries := snapshot.catalogue.entries(snapshot.generation, query.preferred)):
        return entries
    best = np.argpartition(-keywords, min(count, len(keywords)) - 1)[:count]
    entries = snapshot.catalogue.fetch(
        {*snapshot.vectors.nearest(vector, count), *snapshot.keywords.ids[best].tolist()}
    )
    return [entry for entry in entries if entry.passage.path not in query.avoided]


def as_prose(passage: Passage, question: str) -> str:
    """A reranker makes little of a table, so it reads the rows nearest the question, in words."""
    blocks, asked = passage.text.split("\n\n"), set(terms(question))
    for index, block in enumerate(blocks):
        if len(table := table_cells(block)) > 1:
            rows = sorted(table[1:], key=lambda row: -len(asked.intersection(terms(" ".join(row)))))
            blocks[index] = ".\n".join(row_text(list(zip(table[0], row, strict=False))) for row in rows[:ROWS_READ])
    return "\n".join([passage.heading, *blocks])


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
