"""Answer in the documents' own words: the sentences, the step list or the table row that answers."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from bot.answer import Source
from bot.language.pack import Packs
from bot.turn import Excerpt
from knowledge.base.fitted import FITTED
from knowledge.base.terms import terms
from knowledge.base.text import join_lines
from knowledge.index.names import Name
from knowledge.knowledge_base import Snapshot
from knowledge.passage import LIST_ITEM, Passage, Unit, row_text, units_of

WEIGHTS = FITTED["excerpt"]
ROOM = 620  # bytes of sentences or rows. A list of steps is never cut.
SHORT = 330  # bytes: a paragraph no longer than this is quoted whole
LIST_REACH = 6  # passages over which a list may run on


@dataclass(frozen=True)
class Excerpter:
    snapshot: Snapshot
    packs: Packs
    question: str
    variants: Collection[Name]  # that the customer means

    def excerpt(self, passage: Passage) -> Excerpt:
        units = [self._narrowed(unit) for unit in units_of(passage.text)]
        units = [unit for unit in units if not self._is_about_a_rival(unit)] or units
        texts = [f"{passage.section or passage.title}\n{unit.text}" for unit in units]
        logits = self.snapshot.reranker.score(self.question, texts) if len(units) > 1 else [-math.inf]
        asked = terms(self.question)
        shares = (self.snapshot.keywords.coverage(asked, unit.text) for unit in units)
        scores = (
            [logit + WEIGHTS["terms"] * share for logit, share in zip(logits, shares, strict=True)]
            if len(units) > 1
            else [0.0]
        )
        best = max(range(len(units)), key=scores.__getitem__)
        chosen = (self._rows if units[best].kind == "row" else self._prose)(units, scores, best)
        chosen = [self._completed(unit, passage) if unit.kind == "list" else unit for unit in chosen]
        support = tuple(line for unit in chosen for line in unit.lines)
        return Excerpt(_joined(chosen), Source.of(passage, support), "\n".join(units[best].lines), max(logits))

    def unshown(self, passage: Passage, shown: str) -> Excerpt | None:
        """What the passage has that the customer has not been told yet, from its start."""
        units = [self._narrowed(unit) for unit in units_of(passage.text) if not self._is_about_a_rival(unit)]
        units = [unit for unit in units if not is_shown(unit.text, shown)]
        if not units:
            return None
        chosen = _within_room(units, range(len(units)))
        chosen = [self._completed(unit, passage) if unit.kind == "list" else unit for unit in chosen]
        support = tuple(line for unit in chosen for line in unit.lines)
        return Excerpt(_joined(chosen), Source.of(passage, support), support[0], -math.inf)

    def _named_in(self, text: str) -> set[Name]:
        return {mention.name for mention in self.snapshot.names.variants_in(text)} if self.variants else set()

    def _is_about_a_rival(self, unit: Unit) -> bool:
        named = self._named_in(unit.cells[0][1] if unit.cells else unit.text)
        groups = {name.group for name in self.variants}
        return named.isdisjoint(self.variants) and any(name.group in groups for name in named)

    def _narrowed(self, unit: Unit) -> Unit:
        """Without the columns, or the list items, of other plans or products."""
        if unit.kind == "row":
            cells = unit.cells[:1] + tuple(
                cell for cell in unit.cells[1:] if not self._is_about_a_rival(replace(unit, cells=(), text=cell[0]))
            )
            return replace(unit, text=row_text(cells)) if len(cells) > 1 else unit
        if unit.kind == "list" and not unit.text[0].isdecimal():
            lines = tuple(line for line in unit.lines if not self._is_about_a_rival(replace(unit, text=line)))
            return replace(unit, text="\n".join(lines), lines=lines) if 0 < len(lines) < len(unit.lines) else unit
        return unit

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

    def _prose(self, units: Sequence[Unit], scores: Sequence[float], best: int) -> list[Unit]:
        def kind(index: int) -> str | None:
            return units[index].kind if 0 <= index < len(units) else None

        def introduces(index: int) -> bool:
            return kind(index) == "sentence" and units[index].text.rstrip().endswith((":", "：", "?", "？"))

        wanted = [best]
        if introduces(best) and kind(best + 1):
            wanted += [
                index for index, unit in enumerate(units) if index > best and unit.block == units[best + 1].block
            ]
        if kind(best) != "sentence" and introduces(best - 1):
            wanted.append(best - 1)
        if kind(best) == "sentence":
            paragraph = [index for index, unit in enumerate(units) if unit.block == units[best].block]
            if best - 1 in paragraph and self.packs.of(self.question).grammar.has("referring", units[best].text):
                wanted.append(best - 1)
            if sum(len(units[index].text.encode()) for index in paragraph) <= SHORT:
                wanted += paragraph
            wanted += [index for index in paragraph if index == best + 1]
        close = [
            index
            for index in range(len(units))
            if scores[index] > scores[best] - WEIGHTS["close"] and kind(index) != "row"
        ]
        wanted += sorted(close, key=lambda index: -scores[index])
        # "How do I...?" is answered by the steps, whichever sentence beside them reads most like it.
        steps = [index for index, unit in enumerate(units) if unit.kind == "list" and unit.text[0].isdecimal()]
        if steps and self.packs.of(self.question).grammar.has("procedure", self.question) and best not in steps:
            wanted.insert(0, min(steps, key=lambda index: abs(index - best)))
        wanted += [index + 1 for index in wanted if introduces(index) and kind(index + 1) in ("list", "code")]
        return _within_room(units, wanted)

    def _completed(self, unit: Unit, passage: Passage) -> Unit:
        """A long list is spread over several passages."""
        if not (passage.text.startswith(unit.text) or passage.text.endswith(unit.text)):
            return unit
        ids = range(passage.id - LIST_REACH, passage.id + LIST_REACH + 1)
        around = [entry.passage for entry in self.snapshot.catalogue.fetch(ids)]
        text = ""
        for other in around:
            if (other.path, other.section) == (passage.path, passage.section):
                runs_on = (
                    LIST_ITEM.match(other.text)
                    and not re.match(r"1\D", other.text)
                    and LIST_ITEM.match(text.rpartition("\n")[2])
                )
                text += ("\n" if runs_on else "\n\n") + other.text
        return next((whole for whole in units_of(text) if whole.kind == "list" and unit.text in whole.text), unit)


def is_shown(text: str, shown: str) -> bool:
    return "".join(text.split()) in "".join(shown.split())


def _within_room(units: Sequence[Unit], wanted: Sequence[int]) -> list[Unit]:
    """The first of `wanted`, and as many of the others as fit, in the document's order."""
    chosen, room = list[int](), ROOM
    for index in dict.fromkeys(wanted):
        size = len(units[index].text.encode()) + 2
        introduced = units[index].kind == "list" and chosen == [index - 1]
        if size <= room or not chosen or introduced:
            chosen.append(index)
            room -= size
    return [units[index] for index in sorted(chosen)]


def _joined(units: Sequence[Unit]) -> str:
    text = units[0].text.strip()
    for before, unit in pairwise(units):
        if unit.kind == before.kind == "sentence" and unit.block == before.block and not before.text.endswith("\n"):
            text = join_lines([text, unit.text])
        else:
            text += ("\n" if unit.block == before.block else "\n\n") + unit.text.strip()
    return text
