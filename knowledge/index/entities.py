"""Entities: the things that the documents name, in groups of siblings.

A page's headings, a folder's titles and a table's labels are siblings: "and for teachers?" asks about a sibling of
what the last question named. Some groups are *offerings*, such as plans, products or platforms. A customer has one of
them, and what holds for it doesn't hold for its siblings.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import astuple, dataclass
from itertools import combinations
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from knowledge.language.terms import STOP_WORDS, Word, terms, word_count, words
from knowledge.links import without_links
from knowledge.passage import SECTION_SEPARATOR, Passage, table_cells

MAX_GROUP_SIZE = 40
MAX_PLACES = 50  # Of the passages that name an entity, only this many are recorded.
MAX_NAME_WORDS = 6  # words, or twice as many Chinese characters
PARALLEL_SHARE = 0.4  # of their terms, in two texts that say the same about different offerings
_BRACKETED = re.compile(r"(.+?) ?[(（]([^)）]+)")
_EDITION = re.compile(
    r"\b(?:20\d\d|old|new|legacy|archived?|previous|current|updated?|copy|policy|faqs?|guide|our)\b|[舊旧新]版|政策",
    re.IGNORECASE | re.ASCII,
)
_NAME = re.compile(
    r"(?<=[^\s.!?] )[a-z]?[A-Z]\w*|(?<=[^\x00-\x7f])[A-Z]\w*", re.ASCII
)  # It has a capital within a sentence.
_QUANTITY = re.compile(r"\W*\d")
_PRICE = re.compile(r"[$€£¥￥₹₩] ?\d|\d ?[$€£元円]|\d (?:USD|EUR|GBP)\b")


class Group(NamedTuple):
    labels: tuple[str, ...]
    is_offering: bool = False
    is_priced: bool = False
    kind: str = ""


@dataclass(frozen=True)
class Entity:
    text: str  # without what its group shares: "Pro", of "The Pro plan"
    label: str  # the whole title, heading or cell
    group: int
    is_offering: bool
    is_priced: bool = False  # The documents give a price for it, as they do for a plan.
    kind: str = ""  # The heading, folder or column under which its group stands, such as "Plans".

    @property
    def shown(self) -> str:
        """The text, unless cutting it from the label would cut a word or a bracket."""
        is_whole = f" {self.text} " in f" {self.label} " and self.text.count("(") == self.text.count(")")
        return self.text if is_whole else self.label


@dataclass(frozen=True)
class Mention:
    entity: Entity
    start: int
    end: int


class Entities:
    def __init__(self, entities: Sequence[tuple[Entity, Sequence[str], Sequence[int]]]) -> None:
        """Each entity comes with its stems, and the ids of the passages in which its label stands."""
        self._entities = entities
        self._by_stems: dict[tuple[str, ...], list[Entity]] = defaultdict(list)
        self._by_stem: dict[str, list[Entity]] = defaultdict(list)
        self._groups: dict[int, list[Entity]] = defaultdict(list)
        self._offerings_by_label: dict[str, list[Entity]] = defaultdict(list)
        for entity, stems, _ in entities:
            if entity.is_offering:
                self._offerings_by_label[entity.label].append(entity)
            self._by_stems[tuple(stems)].append(entity)
            if entity.is_offering and (bracketed := _BRACKETED.match(entity.text)):  # Either half names it.
                for half in filter(terms, bracketed.groups()):
                    self._by_stems[tuple(stems_of(half))].append(entity)
            self._groups[entity.group].append(entity)
            for stem in stems:
                self._by_stem[stem].append(entity)
        self._openings = {
            key[0] for key, own in self._by_stems.items() if key and any(entity.is_offering for entity in own)
        }

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls([(Entity(*fields), stems, ids) for fields, stems, ids in json.loads(path.read_bytes())])

    @staticmethod
    def write(path: Path, passages: Sequence[Passage]) -> None:
        entities = [
            Entity(text, label, number, group.is_offering, group.is_priced, group.kind)
            for number, group in enumerate(dict.fromkeys(_groups(passages)))
            for label, text in zip(group.labels, _distinctive(group.labels), strict=True)
        ]
        ids = defaultdict(list)
        for passage in passages:
            for label in _labels_in(passage):
                ids[label].append(passage.id)
        rows = [(astuple(entity), stems_of(entity.text), ids[entity.label][:MAX_PLACES]) for entity in entities]
        path.write_text(json.dumps(rows), encoding="utf-8")

    def without(self, hidden: Set[int]) -> Self:
        """Leave out the entities that only these passages name."""
        return type(self)([row for row in self._entities if not hidden >= set(row[2])]) if hidden else self

    def offerings_in(self, text: str) -> list[Mention]:
        """Return the offerings that the text names, the longest first. One spelling may be in several groups."""
        found, said = [], words(text)
        stems, taken = tuple(word.stem for word in said), set[int]()
        starts = [at for at, stem in enumerate(stems) if stem in self._openings]
        for length in range(min(len(said), 2 * MAX_NAME_WORDS), 0, -1):
            for first in (at for at in starts if at + length <= len(said)):
                entities = self._by_stems.get(stems[first : first + length], [])
                if any(entity.is_offering for entity in entities) and taken.isdisjoint(range(first, first + length)):
                    taken.update(range(first, first + length))
                    found += [
                        Mention(entity, said[first].start, said[first + length - 1].end)
                        for entity in entities
                        if entity.is_offering
                    ]
        return found

    def without_offerings(self, text: str, placeholder: str = "") -> str:
        """Put the placeholder in the place of each plan or product that the text names."""
        for start, end in sorted({(mention.start, mention.end) for mention in self.offerings_in(text)}, reverse=True):
            text = text[:start] + placeholder + text[end:]
        return text

    def subjects_of(self, passage: Passage) -> frozenset[Entity]:
        """Return the offerings under whose title or heading the passage stands."""
        labels = [passage.title, *passage.section.split(SECTION_SEPARATOR)]
        return frozenset(entity for label in labels for entity in self._offerings_by_label.get(label, []))

    def sharing_a_word(self, text: str) -> set[Entity]:
        return {entity for stem in stems_of(text) if stem not in STOP_WORDS for entity in self._by_stem.get(stem, [])}

    def siblings(self, entity: Entity) -> list[Entity]:
        return [other for other in self._groups[entity.group] if other != entity]


def stems_of(text: str) -> list[str]:
    return [word.stem for word in words(text)]


def _labels_in(passage: Passage) -> set[str]:
    rows = [row for block in without_links(passage.text).split("\n\n") for row in table_cells(block)]
    return {passage.title, *passage.section.split(SECTION_SEPARATOR), *(cell for row in rows for cell in row)}


def _groups(passages: Sequence[Passage]) -> Iterator[Group]:
    siblings: dict[tuple[str, ...], dict[str, list[Passage]]] = defaultdict(lambda: defaultdict(list))
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for passage in passages:
        siblings[(str(PurePosixPath(passage.path).parent),)][passage.title].append(passage)
        headings = passage.section.split(SECTION_SEPARATOR) if passage.section else []
        for depth, heading in enumerate(headings):
            siblings[passage.path, passage.title, *headings[:depth]][heading].append(passage)
        for block in without_links(passage.text).split("\n\n"):
            if rows := table_cells(block):
                tables.setdefault((passage.path, passage.heading, *rows[0]), rows[:1]).extend(rows[1:])
    offerings: set[str] = set()
    for parent, texts in siblings.items():
        labels = _nameable(texts)
        for parallel in _parallel({label: texts[label] for label in labels}):
            offerings.update(_distinctive(parallel))
            # A copy of a page, under another title, is no sibling of it.
            if len({tuple(passage.text for passage in texts[label]) for label in parallel}) > 1:
                is_priced = all(any(_PRICE.search(under.text) for under in texts[label]) for label in parallel)
                yield Group(parallel, True, is_priced, parent[-1])
        if labels:
            yield Group(labels)
    for (_, heading, *_), (header, *rows) in tables.items():
        yield from _table_groups(heading, header, rows, offerings)


def _table_groups(heading: str, header: list[str], rows: list[list[str]], offerings: set[str]) -> Iterator[Group]:
    columns, first_cells = _nameable(header[1:]), _nameable(row[0] for row in rows)
    is_along_the_top = _compares_columns(header, columns, offerings)
    has_prices = any(_PRICE.search(cell) for row in rows for cell in row)
    if columns:
        yield Group(columns, is_along_the_top, has_prices and is_along_the_top, heading)
    if first_cells:
        yield Group(first_cells, not is_along_the_top, has_prices and not is_along_the_top, header[0] or heading)


def _compares_columns(header: list[str], columns: tuple[str, ...], offerings: set[str]) -> bool:
    """Whether a table has its offerings along the top and their features down the side."""
    side = header[0].strip().lower()
    features = ("", "feature", "features", "benefit", "benefits", "功能", "項目", "项目", "權益", "权益")
    return bool(columns) and (side in features or not offerings.isdisjoint(_distinctive(columns)))


def _nameable(labels: Iterable[str]) -> tuple[str, ...]:
    kept = tuple(
        label
        for label in dict.fromkeys(labels)
        if 0 < word_count(label) <= MAX_NAME_WORDS
        and not _QUANTITY.match(label)
        and not label.endswith(("?", "？"))
        and terms(label)
    )
    return kept if 1 < len(kept) <= MAX_GROUP_SIZE else ()


def _parallel(texts: dict[str, list[Passage]]) -> list[tuple[str, ...]]:
    """Return the sets of siblings that are written to one pattern, each about what its own label names."""
    vocabulary = {
        label: {term for passage in under[:12] for term in terms(f"{passage.section} {without_links(passage.text)}")}
        for label, under in texts.items()
    }
    sets = {label: {label} for label in texts}
    for one, other in combinations(texts, 2):
        shared = len(vocabulary[one] & vocabulary[other])
        is_parallel = shared >= max(4, PARALLEL_SHARE * max(len(vocabulary[one]), len(vocabulary[other])))
        if is_parallel and not _are_editions({one: texts[one][:12], other: texts[other][:12]}):
            joined = sets[one] | sets[other]
            sets.update(dict.fromkeys(joined, joined))
    return sorted({tuple(sorted(labels)) for labels in sets.values() if len(labels) > 1})


def _are_editions(texts: dict[str, list[Passage]]) -> bool:
    """Whether two alike pages are about the same thing, as "Returns" and "Refund policy 2023" are."""
    subjects = [set(terms(_EDITION.sub("", label))) for label in texts]
    prose = [" ".join(passage.text for passage in under) for under in texts.values()]
    is_a_year_apart = len({(under[0].date or "")[:4] for under in texts.values()}) > 1
    if is_a_year_apart and not any(_PRICE.search(text) for text in prose):  # Then only a name tells them apart.
        names = set(terms(" ".join(_NAME.findall(" ".join(prose))))) | set(re.findall(r"\d+", " ".join(texts)))
        return names.isdisjoint(subjects[0] ^ subjects[1])
    first, second = (set(terms(f"{label} {_NAME.sub('', text)}")) for label, text in zip(texts, prose, strict=True))
    return not all(subjects) or (subjects[0] <= second and subjects[1] <= first)


def _distinctive(labels: Sequence[str]) -> list[str]:
    """Return each label without the opening and closing words that all of them share."""
    split = [words(label) for label in labels]
    for end in (0, -1):
        while all(_can_lose_one(own) for own in split) and len(Counter(own[end].stem for own in split)) == 1:
            split = [own[1:] if end == 0 else own[:-1] for own in split]
    return [label[own[0].start : own[-1].end] for label, own in zip(labels, split, strict=True)]


def _can_lose_one(name: Sequence[Word]) -> bool:
    """Whether the name stays distinctive with a word less. A single character would be found everywhere."""
    return len(name) > 2 or (len(name) == 2 and all(len(word.stem) > 1 for word in name))
