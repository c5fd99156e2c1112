"""Search for a resolved question, and work out what of the conversation and the customer went into it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from bot.condense.resolving import Resolved
from bot.understanding.phrasebook import Phrasebook
from bot.understanding.values import gist
from knowledge.base.terms import words
from knowledge.base.text import has_chinese
from knowledge.index.names import Name
from knowledge.index.snapshot import Snapshot
from knowledge.passage import Passage
from knowledge.search import Hit, search

MOST_TOPIC_PHRASES = 4


@dataclass(frozen=True)
class Finding:
    asked: str  # the question, with a fragment completed
    query: str  # the same, with the topic and the variants that it left unsaid
    hits: Sequence[Hit]
    variants: frozenset[Name]  # named or assumed
    assumed: Sequence[Name]  # those of them that the best passage tells apart


def find(snapshot: Snapshot, resolved: Resolved, book: Phrasebook, count: int) -> Finding:
    query, names = resolved.query, snapshot.names
    hits = search(snapshot, query, count)
    named = {mention.name for mention in names.variants_in(query.text)}
    if not hits:
        return Finding(query.text, query.text, hits, frozenset(named), ())
    best = hits[0].passage
    on_the_page = {mention.name.text for mention in names.variants_in(best.with_heading)}
    assumed = [name for name in query.assumed if name.text in on_the_page]
    superseded = " ".join(rival.text for name in [*named, *query.assumed] for rival in names.rivals(name))
    said = gist(f"{query.text} {superseded} {' '.join(name.text for name in assumed)}", book)
    unsaid = dict.fromkeys([*(name.text for name in assumed), *_topic(resolved, best, said, book)])
    text = f"{query.text} ({', '.join(unsaid)})" if unsaid else query.text
    return Finding(query.text, text, hits, frozenset(named | set(query.assumed)), assumed)


def _topic(resolved: Resolved, best: Passage, said: frozenset[str], book: Phrasebook) -> list[str]:
    """The words of the last question that the best passage is about too. After a change of topic, none."""
    if not resolved.query.context:
        return []
    previous = resolved.previous
    about = gist(best.with_heading if resolved.is_follow_up else best.heading, book)
    carried = (gist(book.grammar.without(previous, "question"), book) & about) - said
    runs = (list(run) for kept, run in groupby(words(previous), key=lambda word: word.stem in carried) if kept)
    phrases = [previous[run[0].start : run[-1].end] for run in runs]
    # One Chinese character is no word, and several in a row are one only if the passage has them in a row.
    stems = "".join(word.stem for word in words(best.with_heading))
    whole = [
        phrase
        for phrase in phrases
        if not has_chinese(phrase)
        or any(a.stem + b.stem in stems for a, b in zip(words(phrase), words(phrase)[1:], strict=False))
    ]
    return whole[:MOST_TOPIC_PHRASES]
