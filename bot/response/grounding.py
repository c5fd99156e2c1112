"""Check each sentence that an LLM writes against the passages it was given, before the customer sees it."""

import re
from collections.abc import Iterable, Iterator, Sequence

from bot.answer import Source
from bot.language.numbers import MONEY, Literal, literals
from knowledge.base.fitted import FITTED
from knowledge.base.terms import terms
from knowledge.base.text import language_of, split_sentences
from knowledge.passage import LIST_ITEM, Passage, units_of

SHARES = FITTED["grounding"]
LONGEST_COURTESY = 5  # terms

CITATION = re.compile(r"[ \t]*[\[【]\^?(\d{1,3}(?:\s*[,，、]\s*\d{1,3})*)[\]】](?!\()")
_CITATIONS = re.compile(rf"(?:{CITATION.pattern})+[.。]?\s*")
_MAY_CITE = re.compile(r"\s*(?:[\[【][\^\d,，、 ]*)?\Z")
_THEIRS = re.compile(r"\byour?\b|[您你]", re.IGNORECASE)
_THEY_SAID = re.compile(
    r"\b(?:you(?:'ve| have)? (?:said|say|mention(?:ed)?|told|paid|bought|ordered|were charged)|your budget)\b"
    r"|[您你]的?(?:提到|說|说|付了|預算|预算)",
    re.IGNORECASE,
)
_TERMS_OF_TRADE = MONEY | {"percent", "minute", "month", "working day"}


def whole_sentences(pieces: Iterable[str]) -> Iterator[str]:
    """Each sentence with its citations, even those after its full stop, as soon as the next one begins."""
    held = ""
    for piece in pieces:
        held += piece
        while len(sentences := split_sentences(held)) > 1:
            end = len(sentences[0])
            if trailing := _CITATIONS.match(held, end):
                end = trailing.end()
            if _MAY_CITE.match(held, end):
                break
            yield held[:end]
            held = held[end:]
    if held.strip():
        yield held


class GroundingCheck:
    """Passes sentences on with true citations, numbered in order of appearance, or withholds them."""

    def __init__(self, passages: Sequence[Passage], customers_words: str) -> None:
        self._passages: list[Passage] = []
        self._literals: list[set[Literal]] = []
        self._terms: list[set[str]] = []
        for passage in passages:
            self.add(passage)
        self._theirs = literals(customers_words, as_source=True)
        self._their_terms = set(terms(customers_words))
        self._support: dict[int, dict[str, None]] = {}
        self.withheld = self.passed = 0

    def add(self, passage: Passage) -> int:
        """Returns the number by which it is cited."""
        self._passages.append(passage)
        self._literals.append(literals(passage.with_heading, as_source=True))
        self._terms.append(set(terms(passage.with_heading)))
        return len(self._passages)

    @property
    def sources(self) -> list[Source]:
        return [Source.of(self._passages[index], tuple(support)) for index, support in self._support.items()]

    def check(self, sentence: str) -> str:
        bare = CITATION.sub("", sentence)
        numbers = [int(number) for group in CITATION.findall(sentence) for number in re.findall(r"\d+", group)]
        cited = [number - 1 for number in dict.fromkeys(numbers) if 0 < number <= len(self._passages)]
        marker = LIST_ITEM.match(bare)
        claim = bare[marker.end() :] if marker else bare
        exact = {one for one in literals(claim) if not self._is_the_customers(one, claim)}
        sources = self._sources_for(claim, exact, cited)
        if not sources:
            harmless = not exact and not numbers and self._is_courtesy(claim)
            self.withheld += not harmless
            return bare if harmless else ""
        self.passed += 1
        for index in sources:
            self._support.setdefault(index, {}).update(dict.fromkeys(self._supporting(claim, exact, index)))
        markers = "".join(f"[{list(self._support).index(index) + 1}]" for index in sources)
        body = bare.rstrip()
        end = len(body.rstrip(".!?:。！？："))
        return f"{body[:end]} {markers}{bare[end:]}"

    def _sources_for(self, claim: str, exact: set[Literal], cited: list[int]) -> list[int]:
        shares = [self._share(claim, index) for index in range(len(self._passages))]
        able = [index for index, held in enumerate(self._literals) if all(one.stands_in(held) for one in exact)]
        best = max(able, key=lambda index: shares[index] or 0, default=None)
        best_share = shares[best] or 0 if best is not None else 0
        # A sentence may draw on several passages, if each has its part in it.
        useful = [index for index in cited if not exact or any(one.stands_in(self._literals[index]) for one in exact)]
        together = {one for index in useful for one in self._literals[index]}
        if useful and all(one.stands_in(together) for one in exact):
            share = max(1 if (own := shares[index]) is None else own for index in useful)
            if share + SHARES["clearly_better"] > best_share and (
                share >= SHARES["borne_out"] or len(terms(claim)) < 3
            ):
                return useful
        # A number alone, found in a passage in another language, may well be about something else.
        if best is not None and best_share >= SHARES["supported"]:
            return [best]
        return []

    def _share(self, claim: str, index: int) -> float | None:
        """Of the claim's terms, that stand in the passage. Across languages there is no telling."""
        if language_of(claim) != language_of(self._passages[index].text):
            return None
        said = set(terms(claim))
        return len(said & self._terms[index]) / len(said) if said else 0

    def _is_the_customers(self, one: Literal, claim: str) -> bool:
        """Their own value may be said back to them as theirs, but never as a price or a policy."""
        if not one.stands_in(self._theirs) or any(one.stands_in(held) for held in self._literals):
            return False
        attribution = _THEY_SAID if one.unit in _TERMS_OF_TRADE | {"number"} else _THEIRS
        parts = [part for part in re.split(r"[,;，；] ?(?!\d{3})", claim) if one in literals(part)]
        return bool(parts) and all(attribution.search(part) for part in parts)

    def _is_courtesy(self, claim: str) -> bool:
        """A question back, a lead-in to a list, or a few words such as "Happy to help!"."""
        own = set(terms(claim)) - self._their_terms
        most: float = LONGEST_COURTESY * FITTED["grounding"]["terms_per_word"][language_of(claim)]
        if claim.rstrip().endswith(("?", "？", ":", "：")):
            return True
        return len(own) <= (most if claim.rstrip().endswith(("!", "！")) or _THEY_SAID.search(claim) else most // 4)

    def _supporting(self, claim: str, exact: set[Literal], index: int) -> list[str]:
        """The passage's sentences that hold the claim's literals, or else the most of its words."""
        said = set(terms(claim))
        lines = [line for unit in units_of(self._passages[index].text) for line in unit.lines]
        lines.sort(key=lambda line: -len(said & set(terms(line))))
        holding = (next((line for line in lines if one.stands_in(literals(line, True))), None) for one in exact)
        return [line for line in holding if line] or lines[:1]
