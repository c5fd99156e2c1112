"""Whether a sentence says what its sources say, as far as its words and an entailment model can tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bot.language.grammar import matches, pattern
from bot.language.pack import Packs
from bot.response.figures import Statement, figures_in, parts_of, statements_of, subject_of
from knowledge.base.fitted import FITTED
from knowledge.base.terms import word_count, words
from knowledge.base.text import Language, fold_in_place, language_of, locale_of, widest_language
from knowledge.links import without_links
from knowledge.passage import Passage, units_of, without_marker

SHARES, CHANCES = FITTED["grounding"], FITTED["entailment"]
PREMISES = (150, 700)  # bytes of the sources that the model reads: the nearest lines, and then more of them
LONGEST_FRAGMENT = 5  # words
LONGEST_ITEM = 3


@dataclass(frozen=True)
class Given:
    """A passage, as the check reads it."""

    passage: Passage

    @cached_property
    def lines(self) -> dict[str, str]:
        """Each sentence, item or row in words, with its spelling in the passage."""
        units = units_of(self.passage.text)
        return {
            without_marker(without_links(unit.text if unit.cells else line)): line
            for unit in units
            for line in unit.lines
        }

    @cached_property
    def terms(self) -> frozenset[str]:
        return subject_of(self.passage.searched)

    @cached_property
    def statements(self) -> list[Statement]:
        return [one for one in statements_of(self.passage) if one.figures]

    @cached_property
    def language(self) -> Language:
        return language_of(self.passage.searched)


@dataclass(frozen=True)
class Meaning:
    sources: Sequence[Given]
    theirs: str  # the customer's words
    packs: Packs

    def fault_in(self, claim: str, has_code: bool, is_cited: bool) -> str | None:
        claim = claim[lead.end() :] if (lead := pattern("bare_answer").match(fold_in_place(claim))) else claim
        said, is_fragment = subject_of(claim), _is_fragment(claim)
        is_exact = has_code or bool(figures_in(claim) - figures_in(self.theirs))
        new = said.difference(subject_of("" if is_fragment else self.theirs), *(one.terms for one in self.sources))
        likeness = self._likeness(claim)
        lines = sorted(likeness, key=lambda line: -likeness[line])
        is_copied = any(_bare(claim) == _bare(line) for line in lines)
        if said and not lines:
            return "a claim with no source"
        if is_copied or not said or (is_fragment and (is_exact or not new)):
            return None
        if not is_fragment and self._adds_an_item(claim):
            return "an item of a list"
        entailed, contradicted = self._chances(claim, lines)
        if entailed > CHANCES["entailed"]:
            return None
        if contradicted > CHANCES["contradicted"]:
            return "a contradiction"
        if matches("waiver", claim) and matches("condition", lines[0]) and not matches("waiver", " ".join(lines)):
            return "a dropped condition"
        if self._is_translated(claim):  # then every word is new
            is_new = not is_cited or likeness[lines[0]] < SHARES["translation"]
        else:
            is_new = len(new) >= max(SHARES["new"] * len(said), 1 if is_fragment else min(2, len(said)))
        least = CHANCES["unsupported" if is_cited or is_fragment else "unsupported_if_uncited"]
        return "a claim with no source" if is_new and not is_exact and entailed < least else None

    def _is_translated(self, claim: str) -> bool:
        return all(one.language != language_of(claim) for one in self.sources)

    def _chances(self, claim: str, lines: Sequence[str]) -> tuple[float, float]:
        """Of entailment and of contradiction. Most true claims are settled by the first, short premise."""
        chances = []
        for premise in dict.fromkeys(self._premise(lines, room) for room in PREMISES):
            chances += self.packs.judge(widest_language(claim, premise)).chances([(premise, claim)])
            if chances[-1]["entailment"] > CHANCES["entailed"]:
                break
        return max(one["entailment"] for one in chances), min(one.get("contradiction", 0) for one in chances)

    def _premise(self, lines: Sequence[str], room: int) -> str:
        """The first of the lines, in the documents' order and under their headings."""
        chosen = set()
        for line in lines:
            if room > 0:
                chosen.add(line)
                room -= len(line.encode())
        parts = ((one.passage.heading, [line for line in one.lines if line in chosen]) for one in self.sources)
        return " ".join(f"{heading}: {' '.join(own)}"[: 2 * PREMISES[-1]] for heading, own in parts if own)

    def _likeness(self, claim: str) -> dict[str, float]:
        """Of each line: the terms that it shares with the claim, or across languages their cosine."""
        lines = [line for one in self.sources for line in one.lines]
        if not self._is_translated(claim):
            return {line: len(subject_of(claim) & subject_of(line)) for line in lines}
        pack = self.packs[widest_language(claim, *lines)]
        return {line: float(pack.vector(claim) @ pack.vector(line)) for line in lines}

    def _adds_an_item(self, claim: str) -> bool:
        """One member of an enumeration is strange to the sources, and the others are theirs."""
        if all(locale_of(one.passage.text) != locale_of(claim) for one in self.sources):  # regions differ in words too
            return False
        known = frozenset().union(*(one.terms for one in self.sources))
        items = [subject_of(part) for part in parts_of(claim)[1:] if 0 < word_count(part) <= LONGEST_ITEM]
        items = [frozenset(term for term in item if len(term) > 1) for item in items]
        is_list = sum(bool(item) and item <= known for item in items) >= 2 or "、" in claim
        return is_list and not matches("denial", claim) and any(item and item.isdisjoint(known) for item in items)


def _bare(text: str) -> str:
    return "".join(word.text for word in words(text))


def _is_fragment(claim: str) -> bool:
    """An item or a row, which the entailment model can't read as a statement."""
    is_labelled = ": " in claim or "：" in claim
    return not claim.endswith((".", "!", "。", "！")) and (is_labelled or word_count(claim) <= LONGEST_FRAGMENT)
