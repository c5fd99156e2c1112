"""One generation as one audience sees it. A turn reads through this alone, so no other page reaches it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from knowledge.catalogue import Entry
from knowledge.conflicts import Conflict, Statement
from knowledge.encoders import Reranker, load_reranker
from knowledge.encoders.runtime import Vectors
from knowledge.index.opened import OpenIndex
from knowledge.language.identify import CHINESE, DEFAULT_LOCALE, usual_script
from knowledge.links import without_links
from knowledge.passage import Passage, lines_of

CROSS_SECTION = 12


class Snapshot:
    def __init__(
        self, index: OpenIndex, hidden: frozenset[int], closed_paths: frozenset[str], conflicts: Sequence[Conflict]
    ) -> None:
        """`hidden` has the ids of the passages to leave out, and `closed_paths` the pages that are left out whole."""
        self._index, self._catalogue, self._hidden = index, index.catalogue, hidden
        self.generation, self.encoder, self.sample = index.generation, index.encoder, index.sample
        self.keywords, self.entities = index.keywords.without(hidden), index.entities.without(hidden)
        self.closed_paths = closed_paths
        self._conflicts: dict[str, list[Conflict]] = defaultdict(list)
        for conflict in conflicts:
            self._conflicts[conflict.overruled.path].append(conflict)

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        return self._index.vectors.nearest(vector, count, self.keywords.ids) if len(self.keywords.ids) else []

    def fetch(self, ids: Collection[int]) -> list[Entry]:
        return self._visible(self._catalogue.fetch(ids))

    def entries(self, paths: Collection[str]) -> list[Entry]:
        return self._visible(self._catalogue.entries(self.generation, paths))

    def titled(self, titles: Collection[str]) -> list[Passage]:
        return [entry.passage for entry in self._visible(self._catalogue.titled(self.generation, titles))]

    def vectors_of(self, entries: Sequence[Entry]) -> dict[str, Vectors]:
        return self._catalogue.vectors({entry.vector_key for entry in entries})

    def around(self, passage: Passage, reach: int) -> list[Passage]:
        """Return the passages of its page, up to `reach` before and after it."""
        ids, place = self.keywords.ids, int(np.searchsorted(self.keywords.ids, passage.id))
        near = self.fetch(ids[max(0, place - reach) : place + reach + 1].tolist())
        page = [self.corrected(entry.passage) for entry in near if entry.passage.path == passage.path]
        return [own for own in page if own.text]

    def mentions(self, words: str) -> bool:
        return self._catalogue.mentions(words, self._hidden)

    def overruling(self, passage: Passage) -> dict[str, Passage]:
        """Map each of the passage's lines that another page overrules to the passage that does."""
        winners = {line: self._holding(conflict.preferred) for line, conflict in self._disputed(passage)}
        return {line: winner for line, winner in winners.items() if winner}

    def corrected(self, passage: Passage) -> Passage:
        """Take out the lines that another page overrules."""
        text = passage.text
        for line, _ in self._disputed(passage):
            text = re.sub(rf"(?m)^ *{re.escape(line)}$\n?|{re.escape(line)} ?", "", text)
        return passage if text == passage.text else replace(passage, text=re.sub(r"\n{3,}", "\n\n", text).strip())

    @property
    def reranker(self) -> Reranker:
        """It is loaded on first use, since a bot with an LLM needs none."""
        return load_reranker(self.generation.reranker, self._index.device)

    @cached_property
    def titles(self) -> list[str]:
        return self._catalogue.titles(self.generation, self._hidden)

    @cached_property
    def locales(self) -> list[str]:
        """The locales that the documents are written in, the commonest first."""
        languages = [language for language in self.keywords.languages if language in self.generation.languages]
        script = usual_script(passage.text for passage in self.cross_section)
        languages = list(dict.fromkeys([*languages, *self.generation.languages])) or [DEFAULT_LOCALE]
        return [script if language == CHINESE else language for language in languages]

    @cached_property
    def cross_section(self) -> list[Passage]:
        """A few passages from across the documents."""
        ids = self.keywords.ids[:: max(1, len(self.keywords.ids) // CROSS_SECTION)]
        return [entry.passage for entry in self.fetch(ids.tolist())]

    def _visible(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry.passage.id not in self._hidden]

    def _disputed(self, passage: Passage) -> list[tuple[str, Conflict]]:
        return [
            (line, conflict)
            for conflict in self._conflicts.get(passage.path, ())
            for line in lines_of(passage.text)
            if without_links(line) == conflict.overruled.text
        ]

    def _holding(self, statement: Statement | None) -> Passage | None:
        page = [entry.passage for entry in self.entries([statement.path])] if statement else []
        return next((passage for passage in page if statement and statement.text in without_links(passage.text)), None)
