"""The retriever over the bot's own index and the staff's lessons."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

from bot.answer import Source
from bot.lessons.book import Lesson, LessonBook, asks_the_same, knowledge_version
from bot.retrieval.confidence import margin_of, signals_of, suggestions_among
from bot.retrieval.query import MAX_SECTION_BYTES, Place, Query, Retrieved, Section
from bot.retrieval.sections import section_around, with_named_rows
from bot.tracing import Span
from knowledge.base.fitted import FITTED
from knowledge.base.text import figures_in, fold
from knowledge.encoders import Encoder
from knowledge.index.entities import Entities, Entity
from knowledge.language.identify import language_part
from knowledge.passage import LABEL_SEPARATOR, Passage, closest_line, lines_of
from knowledge.search import HITS, Hit, Search, headings_near, search
from knowledge.snapshot import Snapshot

AMBIGUITY = FITTED["ambiguity"]
MAX_PASSAGES = 4  # That an answer reports.
MAX_CHOICES = 6
MIN_ROOM_BYTES = 100  # For another section.
REACH = 16  # Passages on either side of a hit, from which its section is chosen.


@dataclass(frozen=True)
class IndexRetriever:
    snapshot: Snapshot
    book: LessonBook
    caution: str
    has_writer: bool = False  # An LLM, which reads several sections and follows guidance.

    @property
    def generation(self) -> int:
        return self.snapshot.generation.id

    @property
    def version(self) -> str:
        return knowledge_version(self.snapshot.generation.token, self._lessons)

    @property
    def locales(self) -> Sequence[str]:
        return self.snapshot.locales

    @property
    def closed_paths(self) -> frozenset[str]:
        return self.snapshot.closed_paths

    @property
    def entities(self) -> Entities:
        return self.snapshot.entities

    @property
    def encoder(self) -> Encoder:
        return self.snapshot.encoder

    def retrieve(self, query: Query, span: Span) -> Retrieved:
        if query.place:
            return self._read(query, query.place)
        wordings = [query.said, query.question]
        applying = [lesson for lesson in self._lessons if lesson.applies_to(wordings, self.encoder)]
        if not query.seen and (taught := next((one for one in applying if one.kind == "answer"), None)):
            return _shown(Section((taught.as_source(),)), lessons=(taught,), is_verbatim=True)
        wanted = self._search_for(query, applying)
        # An LLM reads all the hits, so their order is not worth the reranker's time and memory.
        hits = search(self.snapshot, wanted, HITS + len(query.seen), places=0 if self.has_writer else 1)
        if not (hits := [hit for hit in hits if hit.passage.id not in query.seen]):
            return Retrieved()
        meant = {*query.assumed, *self._offerings_in(query.text)}
        section = self._section(hits[0].passage, query, meant)
        signals = signals_of(wanted, hits, section, self.snapshot)
        margin = margin_of(signals, self.caution)
        if hits[0].passage.id < 0 and not asks_the_same(query.question, hits[0].passage.title, self.encoder):
            margin = min(margin, -1)
        if self._offerings_in(query.text) & self._siblings_of(self.entities.subjects_of(hits[0].passage)):
            margin = min(margin, -1)  # The question is about another plan too, or compares two.
        if margin < 0:
            section = self._widened(section, hits, query, meant)
        steering = [lesson for lesson in applying if lesson.kind != "guidance" or self.has_writer]
        return Retrieved(
            passages=tuple(hit.passage for hit in hits[:MAX_PASSAGES]),
            section=with_named_rows(section, query.question),
            margin=max(margin, 0) if hits[0].passage.path in wanted.preferred else margin,  # Staff vouch for it.
            signals=signals,
            suggestions=() if signals["other_code"] else suggestions_among(hits),
            choices=self._choices(hits, query.text, meant),
            sources=self._sources(hits, query) if self.has_writer else (),
            lessons=tuple(lesson for lesson in steering if lesson.kind != "answer"),
        )

    def passages(self, query: Query, count: int) -> list[Passage]:
        """Return the documents' best passages, without lessons."""
        wanted = replace(self._search_for(query, ()), extra=())
        return [hit.passage for hit in search(self.snapshot, wanted, count, places=count)]

    def locate(self, label: str, text: str) -> tuple[Place, tuple[int, ...]] | None:
        title = fold(label.partition(LABEL_SEPARATOR)[0])
        titles = [own for own in self.snapshot.titles if fold(own.replace("*", "")) == title]
        pages = self.snapshot.titled(titles)
        held = [passage for passage in [*pages, *self._taught] if _squeezed(passage.text) in _squeezed(text)]
        labelled = [one for one in [*held, *pages, *self._taught] if _squeezed(one.label) == _squeezed(label)]
        return (Place.of(labelled[0]), tuple(passage.id for passage in held)) if labelled else None

    def titles(self, locale: str | None = None) -> Sequence[str]:
        if not locale:
            return self.snapshot.titles
        sample = self.snapshot.cross_section
        own = [passage for passage in sample if passage.language == language_part(locale)]
        return list(dict.fromkeys(passage.title for passage in own or sample))

    def headings_near(self, text: str, count: int) -> Sequence[str]:
        return headings_near(self.snapshot, text, count)

    def mentions(self, words: str) -> bool:
        return self.snapshot.mentions(words)

    @cached_property
    def _lessons(self) -> list[Lesson]:
        """A lesson that rests on a page is only for those who may read that page."""
        return [lesson for lesson in self.book.approved() if lesson.path not in self.snapshot.closed_paths]

    @cached_property
    def _taught(self) -> list[Passage]:
        return [passage for lesson in self._lessons for passage in lesson.as_passages()]

    def _search_for(self, query: Query, applying: Sequence[Lesson]) -> Search:
        texts = [query.text, *query.rewrites]
        language = language_part(query.locale)
        if query.rewrites and language not in self.snapshot.generation.languages:  # The models may not read it.
            texts, language = list(query.rewrites), language_part(self.locales[0])
        ruled_out = {lesson.as_source().path for lesson in self._lessons if lesson.excludes(query.text, self.encoder)}
        meant = {*query.assumed, *self._offerings_in(query.text)}
        others = self._siblings_of(meant)
        ruled_out |= {
            passage.path
            for passage in self._taught
            if others & (own := self._offerings_in(passage.title)) and not own & meant
        }
        return Search(
            text=texts[0],
            language=language,
            context={**query.context, **dict.fromkeys(texts[1:], FITTED["search"]["rewrite"])},
            assumed=query.assumed,
            preferred={lesson.path for lesson in applying if lesson.kind == "prefer" and lesson.path},
            avoided={lesson.path for lesson in applying if lesson.kind == "avoid" and lesson.path},
            extra=[passage for passage in self._taught if passage.path not in ruled_out],
        )

    def _offerings_in(self, text: str) -> set[Entity]:
        return {mention.entity for mention in self.entities.offerings_in(text)}

    def _siblings_of(self, meant: Set[Entity]) -> set[Entity]:
        return {sibling for entity in meant for sibling in self.entities.siblings(entity)} - meant

    def _read(self, query: Query, place: Place) -> Retrieved:
        """Open the page at that section, or at the first passage from there on that has not been seen."""
        page = [self.snapshot.corrected(entry.passage) for entry in self.snapshot.entries([place.path])]
        page = [passage for passage in page if passage.text] or [
            passage for passage in self._taught if Place.of(passage) == place
        ]
        start = next((index for index, passage in enumerate(page) if passage.section == place.section), 0)
        unseen = [passage for passage in page[start:] + page[:start] if passage.id not in query.seen]
        return _shown(self._section(unseen[0], query, set())) if unseen else Retrieved()

    def _section(self, hit: Passage, query: Query, meant: set[Entity], reads_on: bool = False) -> Section:
        """Sections about other plans or products than the customer's are left out."""
        if hit.id < 0:
            return Section((replace(Source.of(hit), kind="lesson"),), (hit.id,))
        others = self._siblings_of(meant)
        page = [
            passage
            for passage in self.snapshot.around(hit, REACH)
            if passage.id not in query.seen
            and (passage.section == hit.section or others.isdisjoint(self.entities.subjects_of(passage)))
        ]
        return section_around(hit, page, query.max_bytes, reads_on)

    def _widened(self, section: Section, hits: Sequence[Hit], query: Query, meant: set[Entity]) -> Section:
        """In doubt, fill the room with the page's other hits, or else with what follows. The answer is often there."""
        best, wider = hits[0].passage, section
        for passage in (hit.passage for hit in hits if hit.passage.path == best.path):
            room = query.max_bytes - sum(len(source.text.encode()) for source in wider.sources)
            if passage.id not in wider.passage_ids and room > MIN_ROOM_BYTES:
                rest = replace(query, seen=query.seen.union(wider.passage_ids), max_bytes=room)
                more = self._section(passage, rest, meant)
                wider = Section(wider.sources + more.sources, wider.passage_ids + more.passage_ids, more.is_cut)
        return self._section(best, query, meant, reads_on=True) if wider is section else wider

    def _sources(self, hits: Sequence[Hit], query: Query) -> tuple[Source, ...]:
        """Return the section round each hit in turn, with no passage in two of them."""
        sources: list[Source] = []
        for index, hit in enumerate(hits):
            if hit.passage.id not in query.seen:
                max_bytes = MAX_SECTION_BYTES if index else 2 * MAX_SECTION_BYTES
                section = self._section(hit.passage, replace(query, max_bytes=max_bytes), set(), reads_on=not index)
                sources += section.sources
                query = replace(query, seen=query.seen.union(section.passage_ids))
        return tuple(sources)

    def _choices(self, hits: Sequence[Hit], question: str, meant: set[Entity]) -> tuple[str, ...]:
        """Return the plans or products to ask about, if the answer's figures depend on one that nothing names."""
        (best, *others), entities = (hit.passage for hit in hits), self.entities
        line = entities.without_offerings(closest_line(question, best))
        for subject in sorted(entities.subjects_of(best), key=lambda entity: entity.group):
            siblings = entities.siblings(subject)
            close = [other for other in others if other.score > best.score - AMBIGUITY["tie"]]
            texts = [other.text for other in close if not entities.subjects_of(other).isdisjoint(siblings)]
            lines = [entities.without_offerings(own) for text in texts for own in lines_of(text)]
            twins = get_close_matches(line, lines, len(siblings) or 1, AMBIGUITY["alike"])
            is_open = all(entity.group != subject.group for entity in meant) and 0 < len(siblings) < MAX_CHOICES
            if is_open and any(figures_in(twin) != figures_in(line) for twin in twins):
                return tuple(sorted(entity.shown for entity in [subject, *siblings]))
        return ()


def _shown(section: Section, lessons: tuple[Lesson, ...] = (), is_verbatim: bool = False) -> Retrieved:
    """The result where no search is needed, and so nothing is in doubt."""
    return Retrieved(section=section, sources=section.sources, margin=0, lessons=lessons, is_verbatim=is_verbatim)


def _squeezed(text: str) -> str:
    return re.sub(r"[\s*]+", "", fold(text))
