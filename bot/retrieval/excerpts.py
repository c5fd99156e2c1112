"""Answer in the documents' own words: the section round the hit, or only the row or paragraph that has the figure."""

import re
from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, pairwise, takewhile

import numpy as np

from bot.answer import Source
from bot.language.numbers import literals
from bot.language.pack import Pack
from bot.turn import Excerpt
from knowledge.base.fitted import FITTED
from knowledge.base.terms import terms
from knowledge.base.text import Locale, fold, in_script, join_lines
from knowledge.index.names import Name
from knowledge.knowledge_base import Snapshot
from knowledge.links import without_links
from knowledge.passage import LIST_ITEM, SECTION_SEPARATOR, Passage, Unit, row_text, units_of
from knowledge.search import Hit

WEIGHTS = FITTED["excerpt"]
ROOM = 1350  # bytes. Only steps and code run over,
LONGEST = 6000  # up to this.
SHORT = 620  # bytes of rows, or of the sentences round a figure
REACH = 16  # passages on either side of the hit
READ_ON = 12  # passages of a page in which "tell me more" looks for something new
COPIES = 5  # of a paragraph, that are told apart
QUOTED = 0.9  # the share of a paragraph's terms that a passage has, if the paragraph is our quotation of it
_STEP = re.compile(r"^(\d{1,3})[.)、](?!\d)", re.MULTILINE)
_NUMBERED = re.compile(r"(?:step |步[骤驟] ?)?\d{1,2}[.):：、 ]|第.步", re.IGNORECASE)


@dataclass(frozen=True)
class Excerpter:
    snapshot: Snapshot
    pack: Pack
    locale: Locale
    question: str
    variants: Collection[Name]  # that the customer means

    def excerpt(self, hits: Sequence[Hit]) -> Excerpt:
        """Of the first, and of those others on its page that come close."""
        best, *others = (hit.passage for hit in hits)
        gap = WEIGHTS["joined_if_sure" if hits[0].relevance >= WEIGHTS["sure"] else "joined"]
        if short := self._short(best):
            return Excerpt(self._written(short), (Source.of(best, _lines(short)),))
        page = self.snapshot.around(best, REACH)
        close = [one for one in filter(self._applies, others) if one.path == best.path and one.score > best.score - gap]
        close = [one for one in close if one.section == best.section or not _is_faq_entry(best)]
        page = [one for one in page if one.id == best.id or self._applies(one)]
        return self._quoted(_window(page, best, close), best, page)

    def unshown(self, passage: Passage, shown: str) -> Excerpt | None:
        """From the passage on, what its section has that the customer has not been told yet."""
        units = [unit for unit in self._units(passage.text) if not _is_caption(unit)]
        if not self._applies(passage) or all(_is_shown(unit, shown) for unit in units):
            return None
        page = [
            other for other in self.snapshot.around(passage, REACH) if other.id >= passage.id and self._applies(other)
        ]
        return self._quoted(_window(page, passage), passage, page, shown)

    def sections(self, hits: Sequence[Passage]) -> list[Passage]:
        """The window round each hit in turn, a passage for each of its sections, with nothing in two of them."""
        found, taken = list[Passage](), set[int]()
        for hit in hits:
            if hit.id not in taken:
                window = _window([one for one in self.snapshot.around(hit, REACH) if one.id not in taken], hit)
                taken |= {one.id for one in window}
                found += _by_section(window, hit)
        return found

    def _quoted(self, chosen: Sequence[Passage], best: Passage, page: Sequence[Passage], shown: str = "") -> Excerpt:
        sections: list[tuple[Passage, list[Unit]]] = []
        for section in _by_section(chosen, best):
            units = [unit for unit in self._units(section.text) if not (shown and _is_shown(unit, shown))]
            while units[1:] and _is_caption(units[-1]):  # of a picture
                units.pop()
            if units:
                sections.append((section, units))
        parts = []
        for section, units in sections:
            heading = in_script(section.section.rpartition(SECTION_SEPARATOR)[2], self.locale)
            parts += [f"**{heading}**"] * bool(heading and (len(sections) > 1 or shown)) + [self._written(units)]
        sources = sorted((Source.of(one, _lines(units)) for one, units in sections), key=lambda one: one.id != best.id)
        last = max(one.id for one in chosen if one.section == best.section)
        is_cut = any(one.id == last + 1 and one.section == best.section for one in page)
        return Excerpt("\n\n".join(parts), tuple(sources), is_cut)

    def _applies(self, passage: Passage) -> bool:
        """It stands under no heading that names another plan or product than the customer's."""
        return not self._are_rivals(self.snapshot.names.subjects_of(passage))

    def _units(self, text: str) -> list[Unit]:
        units = units_of(text)
        if not any(self._named_in(unit.text).intersection(self.variants) for unit in units):
            return units
        units = [self._narrowed(unit) for unit in units]
        return [unit for unit in units if not self._is_about_a_rival(unit)] or units

    def _short(self, passage: Passage) -> list[Unit]:
        """The rows that are asked about, or the sentences round the figure that is asked for. Else nothing."""
        if not self.pack.grammar.has("figure", self.question):
            return []
        if len(units := self._units(passage.text)) < 2:  # a sheet has a passage for each row
            names_it = (
                units and units[0].cells and self.pack.gist(units[0].cells[0][1]) <= self.pack.gist(self.question)
            )
            return units if names_it else []
        asked, texts = terms(self.question), [without_links(unit.text) for unit in units]
        logits = self.snapshot.reranker.score(self.question, [f"{passage.label}\n{text}" for text in texts])
        scores = [
            logit + WEIGHTS["terms"] * self.snapshot.keywords.coverage(asked, text)
            for logit, text in zip(logits, texts, strict=True)
        ]
        best = max(range(len(units)), key=scores.__getitem__)
        if units[best].kind == "row":
            return self._rows(units, scores, best)
        if units[best].kind != "sentence" or not literals(texts[best]):
            return []
        paragraph = [index for index, unit in enumerate(units) if unit.block == units[best].block]
        close = [index for index, unit in enumerate(units) if scores[index] > scores[best] - WEIGHTS["close"]]
        if _is_caption(units[paragraph[-1]]):  # the answer follows it
            return []
        return _within_room(units, sorted(paragraph, key=lambda index: abs(index - best)) + close)

    def _rows(self, units: Sequence[Unit], scores: Sequence[float], best: int) -> list[Unit]:
        rows = [index for index, unit in enumerate(units) if unit.block == units[best].block]
        if named := [index for index in rows if not self._named_in(units[index].cells[0][1]).isdisjoint(self.variants)]:
            rows = [index for index in named if scores[index] > scores[best] - 2 * WEIGHTS["close"]] or [best]
        else:
            own = {index: set(terms(" ".join(cell for _, cell in units[index].cells))) for index in rows}
            telling = set(terms(self.question)) - set.intersection(*own.values())
            pointed = {index: sum(map(self.snapshot.keywords.rarity, own[index] & telling)) for index in rows}
            # A question that points to no row, such as "what are your prices?", gets them all.
            rows = [index for index in rows if pointed[index] >= 0.7 * max(pointed.values())]
            margin = 0.5 if any(pointed.values()) else 1.5
            rows = [index for index in rows if scores[index] > max(map(scores.__getitem__, rows)) - margin]
        return _within_room(units, sorted(rows, key=lambda index: -scores[index]))

    def _named_in(self, text: str) -> set[Name]:
        return {mention.name for mention in self.snapshot.names.variants_in(text)} if self.variants else set()

    def _is_about_a_rival(self, unit: Unit) -> bool:
        return self._are_rivals(self._named_in(unit.cells[0][1] if unit.cells else unit.text))

    def _are_rivals(self, named: Set[Name]) -> bool:
        groups = {name.group for name in self.variants}
        return named.isdisjoint(self.variants) and any(name.group in groups for name in named)

    def _narrowed(self, unit: Unit) -> Unit:
        """Without the columns, or the list items, of other plans or products."""
        if unit.kind == "row":
            cells = unit.cells[:1] + tuple(
                cell for cell in unit.cells[1:] if not self._is_about_a_rival(replace(unit, cells=(), text=cell[0]))
            )
            return replace(unit, text=row_text(cells), cells=cells) if len(cells) > 1 else unit
        if unit.kind == "list" and not unit.text[0].isdecimal():
            lines = tuple(line for line in unit.lines if not self._is_about_a_rival(replace(unit, text=line)))
            return replace(unit, text="\n".join(lines), lines=lines) if 0 < len(lines) < len(unit.lines) else unit
        return unit

    def _written(self, units: Sequence[Unit]) -> str:
        """In the customer's script, but for code. Rows stand under their table's header."""
        text = ""
        for before, unit in pairwise([replace(units[0], block=-1), *units]):
            piece, is_same_block = _as_markdown(unit), unit.block == before.block
            if unit.kind == "row" and not (before.kind == "row" and _header(before) == _header(unit) and text):
                piece = f"{_header(unit)}\n{piece}"
            elif unit.kind == "row":
                is_same_block = True
            piece = piece if unit.kind == "code" else in_script(piece, self.locale)
            if unit.kind == "sentence" and is_same_block and not before.text.endswith("\n"):
                text = text[:-1] + join_lines([text[-1:], piece])
            else:
                text += ("\n" if is_same_block else "\n\n") + piece
        return text.strip()


def quoted_in(reply: str, snapshot: Snapshot, likely: Collection[str] = ()) -> Passage | None:
    """The passage that a reply of ours quotes. Of copies, the one on a `likely` page."""
    keywords, text = snapshot.keywords, without_links(max(reply.split("\n\n"), key=len))[:SHORT]
    best = np.argsort(-keywords.scores(text))[:COPIES]
    if not (ids := keywords.ids[best[keywords.coverages(terms(text))[best] >= QUOTED]].tolist()):
        return None
    quoted = [entry.passage for entry in snapshot.catalogue.fetch(ids)]
    return min(quoted, key=lambda passage: (passage.path not in likely, ids.index(passage.id)), default=None)


def _is_shown(unit: Unit, shown: str) -> bool:
    return "".join(fold(_as_markdown(unit)).split()) in _bare(shown)


@lru_cache(maxsize=8)
def _bare(text: str) -> str:
    return "".join(fold(text).split())


def _window(page: Sequence[Passage], hit: Passage, close: Sequence[Passage] = ()) -> list[Passage]:
    """The hit, and as far as there is room: the other hits, its section, what stands under it, and the next steps."""
    parent, _, heading = hit.section.rpartition(SECTION_SEPARATOR)

    def is_under(passage: Passage) -> bool:
        return not hit.section or passage.section.startswith(hit.section + SECTION_SEPARATOR)

    def is_next_step(passage: Passage) -> bool:
        its_parent, _, its_heading = passage.section.rpartition(SECTION_SEPARATOR)
        return bool(its_parent == parent and _NUMBERED.match(heading) and _NUMBERED.match(its_heading))

    own = [one for one in page if one.section == hit.section]
    opening = [one for one in own if one.id < hit.id]
    # A reply starts where its section does, or else at the hit.
    own = opening[::-1] * (_size([*opening, hit]) <= ROOM) + [one for one in own if one.id > hit.id]
    after = [one for one in page if one.id > hit.id and one.section != hit.section]
    pieces = _pieces(page)
    chosen = {one.id: one for one in pieces.get(hit.id, [hit])}
    for wanted in [*([one] for one in close), own, takewhile(is_under, after), takewhile(is_next_step, after)]:
        for passage in wanted:
            more = chosen | {one.id: one for one in pieces.get(passage.id, [passage])}
            if _size([*more.values()]) > ROOM:
                break
            chosen = more
    return [*chosen.values()]


def _by_section(chosen: Sequence[Passage], hit: Passage) -> list[Passage]:
    runs = (list(run) for _, run in groupby(sorted(chosen, key=lambda one: one.id), key=lambda one: one.section))
    return [replace(hit if any(one.id == hit.id for one in run) else run[0], text=_rejoined(run)) for run in runs]


def _pieces(page: Sequence[Passage]) -> dict[int, list[Passage]]:
    """For each passage, those that must be quoted with it."""
    runs = [[passage] for passage in page[:1]]
    for before, passage in pairwise(page):
        if _runs_on(before, passage) and _size([*runs[-1], passage]) <= LONGEST:
            runs[-1].append(passage)
        else:
            runs.append([passage])
    return {passage.id: run for run in runs for passage in run}


def _runs_on(before: Passage, after: Passage) -> bool:
    """Whether the cut between them falls within steps or code, or after the words that introduce something."""
    is_later_step = (step := _STEP.search(after.text)) and int(step[1]) > 1
    is_within = is_later_step or _is_one_code(before, after)
    return before.section == after.section and bool(is_within or before.text.endswith((":", "：")))


def _is_one_code(before: Passage, after: Passage) -> bool:
    return before.text.endswith("\n```") and after.text.startswith("```\n")


def _rejoined(run: Sequence[Passage]) -> str:
    text = run[0].text
    for before, after in pairwise(run):
        is_one_list = LIST_ITEM.match(after.text) and LIST_ITEM.match(before.text.rpartition("\n")[2])
        if _is_one_code(before, after):
            text = text.removesuffix("```") + after.text.removeprefix("```\n")
        else:
            text += ("\n" if is_one_list and not re.match(r"1\D", after.text) else "\n\n") + after.text
    return text


def _is_caption(unit: Unit) -> bool:
    return unit.kind == "sentence" and unit.text.rstrip().endswith((":", "："))


def _is_faq_entry(passage: Passage) -> bool:
    return passage.section.endswith(("?", "？"))


def _size(passages: Sequence[Passage]) -> int:
    headings = {passage.section.rpartition(SECTION_SEPARATOR)[2] for passage in passages}
    return sum(len(text.encode()) + 4 for text in [*headings, *(passage.text for passage in passages)])


def _lines(units: Sequence[Unit]) -> tuple[str, ...]:
    return tuple(line for unit in units for line in unit.lines)


def _as_markdown(unit: Unit) -> str:
    return _row([cell for _, cell in unit.cells]) if unit.kind == "row" else unit.text.strip()


def _header(row: Unit) -> str:
    return f"{_row([header for header, _ in row.cells])}\n|{'---|' * len(row.cells)}"


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _within_room(units: Sequence[Unit], wanted: Sequence[int]) -> list[Unit]:
    """The first of `wanted`, and as many of the others as fit, in the document's order."""
    chosen, room = list[int](), SHORT
    for index in dict.fromkeys(wanted):
        size = len(units[index].text.encode()) + 2
        if size <= room or not chosen:
            chosen.append(index)
            room -= size
    return [units[index] for index in sorted(chosen)]
