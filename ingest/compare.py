"""Find statements that another page makes with another figure or the opposite answer.

Each line of a changed page is looked up by its rarer terms, so the work grows with the change and not with the site.
"""

from collections.abc import Sequence
from functools import lru_cache

from ingest.assertions import COUNT, Assertion, assertions_in, denied_share, differing_figures
from ingest.report import Progress
from knowledge.base.fitted import FITTED
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import Entry, batches
from knowledge.conflicts import Conflict
from knowledge.encoders import load_encoder
from knowledge.encoders.models import phrase_encoder_at_hand
from knowledge.encoders.runtime import Vectors
from knowledge.index.build import ENTITIES, KEYWORDS
from knowledge.index.entities import Entities, Entity
from knowledge.index.keywords import KeywordIndex
from knowledge.language.identify import DEFAULT_LOCALE
from knowledge.publisher import Publisher

WEIGHTS = FITTED["conflicts"]
PAGES_PER_BATCH = 50  # They are stored together, so an interrupted ingest goes on from there.
MAX_FREQUENCY = 500  # A term that more passages have is not looked up.
NEIGHBOURS = 30  # Passages that each line is compared with.
MAX_KEPT_VECTORS = 100_000
BACKGROUND_LINES = 8
MAX_RIVALS = 3  # For one line, of each kind.
MAX_OTHER_TERMS = 4  # That only one of two lines has, for a plain opposite.

Depth = int
QUICK, THOROUGH = 1, 2  # A thorough comparison also finds the loose opposites that only an LLM can judge.


def is_compare_due(publisher: Publisher) -> bool:
    return any(record.compared < QUICK for record in publisher.catalogue.documents().values())


def find_conflicts(publisher: Publisher, settings: KnowledgeSettings, progress: Progress, depth: Depth = QUICK) -> None:
    """Compare the pages that are new or changed, and drop the pairs that an edit has ended."""
    documents, stored = publisher.catalogue.documents(), publisher.conflicts.all()
    if gone := [pair.id for pair in stored if not {pair.first.path, pair.second.path} <= documents.keys()]:
        publisher.conflicts.replace(gone, [])
    if not (changed := sorted(path for path, record in documents.items() if record.compared < depth)):
        return
    comparison, done = _Comparison(publisher, settings, depth), 0
    for paths in batches(changed, PAGES_PER_BATCH):
        lines = [line for path in paths for line in comparison.lines_on(path)]
        standing = {(line.statement.path, line.statement.text): line.statement for line in lines}
        known, ended = {pair.id: pair for pair in publisher.conflicts.all()}, []
        found = [pair for pair in comparison.conflicts(lines) if pair.id not in known]
        for pair in known.values():
            first, second = (
                standing.get((side.path, side.text)) if side.path in paths else side
                for side in (pair.first, pair.second)
            )
            if not (first and second):
                ended.append(pair.id)
            elif (first, second) != (pair.first, pair.second):  # A page has a new date or heading.
                found.append(Conflict(first, second, pair.score))
        if ended or found:
            publisher.conflicts.replace(ended, found)
        publisher.catalogue.mark_compared(paths, depth)
        progress("Comparing", done := done + len(paths), len(changed))


class _Comparison:
    def __init__(self, publisher: Publisher, settings: KnowledgeSettings, depth: Depth) -> None:
        generation, catalogue = publisher.current, publisher.catalogue
        assert generation
        self._keywords, self._is_thorough = KeywordIndex(publisher.folder() / KEYWORDS), depth == THOROUGH
        self._entities = Entities.read(publisher.folder() / ENTITIES)
        language = min(set(generation.languages) - {DEFAULT_LOCALE}, default=DEFAULT_LOCALE)
        name = phrase_encoder_at_hand(language, generation.encoder)
        self._encoder, self._vectors = load_encoder(name, settings.device), dict[str, Vectors]()
        self._rarity = lru_cache(maxsize=100_000)(self._keywords.rarity)
        self._lines_of = lru_cache(maxsize=20_000)(lambda number: _lines_in(catalogue.fetch([number])))
        self.lines_on = lru_cache(maxsize=2000)(lambda path: _lines_in(catalogue.entries(generation, [path])))

    def conflicts(self, lines: Sequence[Assertion]) -> list[Conflict]:
        if len(self._vectors) > MAX_KEPT_VECTORS:
            self._vectors.clear()
        if self._is_thorough:
            self._embed(lines)
        pairs = [(line, other) for line in lines for other in self._rivals(line)]
        self._embed([line for pair in pairs for line in pair])
        conflicts = []
        for line, other in pairs:
            likeness = self._cosine(line, other) + WEIGHTS["words"] * self._overlap(line, other)
            least = WEIGHTS["possible_figure" if differing_figures(line, other) else "possible_denial"]
            is_comparable = line.passage.audiences == other.passage.audiences
            if likeness >= least and is_comparable:
                first, second = sorted((line.statement, other.statement), key=lambda side: side.path)
                score = likeness - WEIGHTS["doubt"] * self._doubts(line, other)
                # Prominence embeds many more lines, so it is worked out only where it could get the pair listed.
                at_most = score + self._cosine(line, other) - (1 + WEIGHTS["own_page"]) * WEIGHTS["background"]
                if score >= WEIGHTS["possible_figure"] and max(score, at_most) >= WEIGHTS["likely"]:
                    score += self._prominence(line, other)
                conflicts.append(Conflict(first, second, round(score, 3)))
        return conflicts

    def _neighbours(self, line: Assertion) -> list[Assertion]:
        """Return the lines of the other pages' passages that share most with this one."""
        count = NEIGHBOURS if line.figures or self._is_thorough else NEIGHBOURS // 10
        near = self._keywords.sharing(line.terms | line.topic, count, MAX_FREQUENCY)
        return [other for number in near for other in self._lines_of(number) if other.passage.path != line.passage.path]

    def _rivals(self, line: Assertion) -> list[Assertion]:
        """Return the neighbours that are most like the line, and yet differ from it."""
        others = self._neighbours(line)
        with_figures = [other for other in others if line.figures and differing_figures(line, other)]
        by_words = sorted(with_figures, key=lambda other: -self._overlap(line, other))[:MAX_RIVALS]
        rivals = [other for other in by_words if self._overlap(line, other) >= WEIGHTS["shared"]]
        rivals += [other for other in others if self._is_plain_opposite(line, other)]
        if self._is_thorough:
            self._embed(others)
            rivals += self._nearest(line, with_figures)
            nearest = self._nearest(line, others)
            rivals += [other for other in nearest if bool(other.denied) != bool(line.denied)]
            # An opposite needs no negation, as with "is optional" and "is required".
            rivals += [
                other
                for other in nearest[:1]
                if other.terms != line.terms and self._cosine(line, other) >= WEIGHTS["possible_opposite"]
            ]
        return rivals

    def _prominence(self, line: Assertion, other: Assertion) -> float:
        """Return how far the two are more alike than either is to anything else. Lines on one topic all read alike."""
        pair = (line, other)
        elsewhere = min(self._background(side, self._neighbours(side), pair) for side in pair)
        at_home = min(self._background(side, self.lines_on(side.passage.path), pair) for side in pair)
        return float(self._cosine(line, other) - elsewhere - WEIGHTS["own_page"] * at_home)

    def _background(self, line: Assertion, others: Sequence[Assertion], pair: Sequence[Assertion]) -> float:
        """Return the mean cosine with the nearest of the others. A small site has none, and gets the usual one."""
        others = [other for other in others if all(other.gist != side.gist for side in pair)]
        self._embed(closest := sorted(others, key=lambda other: -self._overlap(line, other))[:BACKGROUND_LINES])
        cosines = [self._cosine(line, other) for other in self._nearest(line, closest)]
        return max(sum(cosines) / MAX_RIVALS, WEIGHTS["background"])

    def _nearest(self, line: Assertion, others: Sequence[Assertion]) -> list[Assertion]:
        return sorted(others, key=lambda other: -self._cosine(line, other))[:MAX_RIVALS]

    def _embed(self, lines: Sequence[Assertion]) -> None:
        if gists := [*{line.gist for line in lines if line.gist not in self._vectors}]:
            self._vectors.update(zip(gists, self._encoder.encode_passages(gists), strict=True))

    def _cosine(self, line: Assertion, other: Assertion) -> float:
        return float(self._vectors[line.gist] @ self._vectors[other.gist])

    def _is_plain_opposite(self, line: Assertion, other: Assertion) -> bool:
        """Whether the two have nearly the same words, and one negates what the other asserts."""
        is_denied = denied_share(line, other) >= WEIGHTS["denied"] and len(line.terms ^ other.terms) <= MAX_OTHER_TERMS
        return is_denied and self._overlap(line, other) >= WEIGHTS["denied"]

    def _overlap(self, line: Assertion, other: Assertion) -> float:
        """Return the share of their terms that the other line or its headings have, the rare ones counting most."""
        shared = [
            *(line.terms & (other.terms | other.topic)),
            *(other.terms & (line.terms | line.topic)),
        ]
        return sum(map(self._rarity, shared)) / sum(map(self._rarity, [*line.terms, *other.terms]))

    def _doubts(self, line: Assertion, other: Assertion) -> int:
        """Count the signs that two lines which read alike can both be true."""
        doubts = int(line.is_conditional or other.is_conditional)
        # "Express takes 2 days" and "Standard takes 5" swap one word, and the rates to two countries a name.
        is_swap = len(line.terms - other.terms) == len(other.terms - line.terms) == 1
        if is_swap or (line.names - other.terms - other.topic and other.names - line.terms - line.topic):
            doubts += 6
        if self._are_of_siblings(line, other):
            doubts += 15  # Only an LLM's word lists such a pair.
        years = {side.statement.date[:4] for side in (line, other) if side.statement.date}
        doubts -= len(years) == 2  # An older page is the usual cause.
        if not (kinds := differing_figures(line, other)):  # Most negations only put the same thing another way.
            is_repeated = any(
                theirs.statement.text == line.statement.text for theirs in self.lines_on(other.passage.path)
            )
            return doubts + (2 if self._is_plain_opposite(line, other) and not is_repeated else 8)
        is_also_there = all(self._is_on(line, other, kind) or self._is_on(other, line, kind) for kind in kinds)
        has_many = any(sum(map(len, side.figures.values())) > 2 for side in (line, other))
        has_row = any(side.statement.text.startswith("|") for side in (line, other))
        return doubts + 2 * is_also_there + has_many + has_row + (kinds == [COUNT])

    def _is_on(self, line: Assertion, other: Assertion, kind: str) -> bool:
        """Whether the other line's page has the line's figure too, and so probably means something else here."""
        return any(
            line.figures[kind] <= theirs.figures.get(kind, set()) for theirs in self.lines_on(other.passage.path)
        )

    def _are_of_siblings(self, line: Assertion, other: Assertion) -> bool:
        """Whether they are about different plans or products, whose figures may well differ."""
        own, others = self._offerings(line), self._offerings(other)
        return not {entity.group for entity in own - others}.isdisjoint(entity.group for entity in others - own)

    def _offerings(self, line: Assertion) -> set[Entity]:
        named = {mention.entity for mention in self._entities.offerings_in(line.statement.text)}
        return named | self._entities.subjects_of(line.passage)


def _lines_in(entries: Sequence[Entry]) -> list[Assertion]:
    return [line for entry in entries for line in assertions_in(entry.passage)]
