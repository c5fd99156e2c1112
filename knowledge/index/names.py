"""The names that the documents give to things, in groups of alternatives.

Sibling headings, a folder's titles and the labels of a table are alternatives: "and for teachers?" asks
for another member of the group that the last question named. Some groups are *variants*, such as plans,
products or levels: a customer has one of them, and what holds for one does not hold for its rivals.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import combinations
from pathlib import Path, PurePosixPath
from typing import Self

from knowledge.base.terms import STOP_WORDS, Word, terms, word_count, words
from knowledge.links import without_links
from knowledge.passage import SECTION_SEPARATOR, Passage, table_cells

LARGEST_GROUP = 40
LONGEST_NAME = 6  # words, or twice as many Chinese characters
PARALLEL_SHARE = 0.4  # of their terms, in two texts that say the same about different variants
_BRACKETED = re.compile(r"(.+?) ?[(（]([^)）]+)")
_QUANTITY = re.compile(r"\W*\d")


@dataclass(frozen=True)
class Name:
    text: str  # without what its group shares: "Pro", of "The Pro plan"
    label: str  # the whole title, heading or cell
    group: int
    variant: bool

    @property
    def shown(self) -> str:
        """The text, unless cutting it from the label would cut a word or a bracket."""
        is_whole = f" {self.text} " in f" {self.label} " and self.text.count("(") == self.text.count(")")
        return self.text if is_whole else self.label


@dataclass(frozen=True)
class Mention:
    name: Name
    start: int
    end: int


class Names:
    def __init__(self, names: Sequence[tuple[Name, Sequence[str]]]) -> None:
        self._by_stems: dict[tuple[str, ...], list[Name]] = defaultdict(list)
        self._by_stem: dict[str, list[Name]] = defaultdict(list)
        self._groups: dict[int, list[Name]] = defaultdict(list)
        self._variants_by_label: dict[str, list[Name]] = defaultdict(list)
        for name, stems in names:
            if name.variant:
                self._variants_by_label[name.label].append(name)
            self._by_stems[tuple(stems)].append(name)
            if name.variant and (bracketed := _BRACKETED.match(name.text)):  # either half names it
                for half in filter(terms, bracketed.groups()):
                    self._by_stems[tuple(stems_of(half))].append(name)
            self._groups[name.group].append(name)
            for stem in stems:
                self._by_stem[stem].append(name)
        self._openings = {key[0] for key, own in self._by_stems.items() if key and any(name.variant for name in own)}

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls([(Name(*fields), stems) for fields, stems in json.loads(path.read_bytes())])

    @staticmethod
    def write(path: Path, passages: Sequence[Passage]) -> None:
        names = [
            Name(text, label, number, variant)
            for number, (labels, variant) in enumerate(dict.fromkeys(_groups(passages)))
            for label, text in zip(labels, _distinctive(labels), strict=True)
        ]
        path.write_text(json.dumps([(astuple(name), stems_of(name.text)) for name in names]), encoding="utf-8")

    def variants_in(self, text: str) -> list[Mention]:
        """The longest names first. One spelling may be a name in several groups."""
        found, said = [], words(text)
        stems, taken = tuple(word.stem for word in said), set[int]()
        starts = [at for at, stem in enumerate(stems) if stem in self._openings]
        for length in range(min(len(said), 2 * LONGEST_NAME), 0, -1):
            for first in (at for at in starts if at + length <= len(said)):
                names = self._by_stems.get(stems[first : first + length], [])
                if any(name.variant for name in names) and taken.isdisjoint(range(first, first + length)):
                    taken.update(range(first, first + length))
                    found += [
                        Mention(name, said[first].start, said[first + length - 1].end) for name in names if name.variant
                    ]
        return found

    def without_variants(self, text: str, stand_in: str = "") -> str:
        """What a text says, whichever plan or product it says it of."""
        for start, end in sorted({(mention.start, mention.end) for mention in self.variants_in(text)}, reverse=True):
            text = text[:start] + stand_in + text[end:]
        return text

    def subjects_of(self, passage: Passage) -> frozenset[Name]:
        """The variants under whose title or heading the passage stands."""
        labels = [passage.title, *passage.section.split(SECTION_SEPARATOR)]
        return frozenset(name for label in labels for name in self._variants_by_label.get(label, []))

    def sharing_a_word(self, text: str) -> set[Name]:
        return {name for stem in stems_of(text) if stem not in STOP_WORDS for name in self._by_stem.get(stem, [])}

    def rivals(self, name: Name) -> list[Name]:
        return [other for other in self._groups[name.group] if other != name]


def stems_of(text: str) -> list[str]:
    return [word.stem for word in words(text)]


def _groups(passages: Sequence[Passage]) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Each group's labels, and whether they are variants."""
    siblings: dict[object, dict[str, list[Passage]]] = defaultdict(lambda: defaultdict(list))
    tables: dict[object, list[list[str]]] = {}
    for passage in passages:
        siblings[PurePosixPath(passage.path).parent][passage.title].append(passage)
        headings = passage.section.split(SECTION_SEPARATOR) if passage.section else []
        for depth, heading in enumerate(headings):
            siblings[passage.path, *headings[:depth]][heading].append(passage)
        for block in without_links(passage.text).split("\n\n"):
            if rows := table_cells(block):
                tables.setdefault((passage.path, passage.section, *rows[0]), rows[:1]).extend(rows[1:])
    variants: set[str] = set()
    for texts in siblings.values():
        labels = _nameable(texts)
        for parallel in _parallel({label: texts[label] for label in labels}):
            variants.update(_distinctive(parallel))
            # A copy of a page, under another title, is no variant of it.
            if len({tuple(passage.text for passage in texts[label]) for label in parallel}) > 1:
                yield parallel, True
        if labels:
            yield labels, False
    for header, *rows in tables.values():
        columns, first_cells = _nameable(header[1:]), _nameable(row[0] for row in rows)
        along_the_top = _compares_columns(header, columns, variants)
        if columns:
            yield columns, along_the_top
        if first_cells:
            yield first_cells, not along_the_top


def _compares_columns(header: list[str], columns: tuple[str, ...], variants: set[str]) -> bool:
    """Whether a table has its variants along the top and their features down the side."""
    side = header[0].strip().lower()
    features = ("", "feature", "features", "benefit", "benefits", "功能", "項目", "项目", "權益", "权益")
    return bool(columns) and (side in features or not variants.isdisjoint(_distinctive(columns)))


def _nameable(labels: Iterable[str]) -> tuple[str, ...]:
    kept = tuple(
        label
        for label in dict.fromkeys(labels)
        if 0 < word_count(label) <= LONGEST_NAME
        and not _QUANTITY.match(label)
        and not label.endswith(("?", "？"))
        and terms(label)
    )
    return kept if 1 < len(kept) <= LARGEST_GROUP else ()


def _parallel(texts: dict[str, list[Passage]]) -> list[tuple[str, ...]]:
    """The sets of siblings that are written to one pattern, each about what its own label names."""
    vocabulary = {
        label: {term for passage in under[:12] for term in terms(f"{passage.section} {without_links(passage.text)}")}
        for label, under in texts.items()
    }
    sets = {label: {label} for label in texts}
    for one, other in combinations(texts, 2):
        shared = len(vocabulary[one] & vocabulary[other])
        if shared >= max(4, PARALLEL_SHARE * max(len(vocabulary[one]), len(vocabulary[other]))):
            joined = sets[one] | sets[other]
            sets.update(dict.fromkeys(joined, joined))
    return sorted({tuple(sorted(labels)) for labels in sets.values() if len(labels) > 1})


def _distinctive(labels: Sequence[str]) -> list[str]:
    """Each label without the opening and closing words that all of them share."""
    split = [words(label) for label in labels]
    for end in (0, -1):
        while all(_can_lose_one(own) for own in split) and len(Counter(own[end].stem for own in split)) == 1:
            split = [own[1:] if end == 0 else own[:-1] for own in split]
    return [label[own[0].start : own[-1].end] for label, own in zip(labels, split, strict=True)]


def _can_lose_one(name: Sequence[Word]) -> bool:
    """One Chinese character, or a letter or number alone, would be found everywhere."""
    return len(name) > 2 or (len(name) == 2 and all(len(word.stem) > 1 for word in name))
