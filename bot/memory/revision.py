"""Which of a customer's facts a new claim repeats, replaces or ends, so that no two contradict each other."""

from dataclasses import dataclass

from bot.answer import Fact
from bot.language.numbers import without_numbers
from bot.language.pack import Packs
from bot.language.values import NOTE, VERBATIM, slot_value
from knowledge.base.terms import words
from knowledge.base.text import fold
from knowledge.index.names import Names


@dataclass(frozen=True)
class Claim:
    concept: str
    value: str
    quote: str
    denies: bool = False  # "I don't...", "not any more"
    ends: bool = False  # it was true once
    replaces: bool = False  # "I switched to..."
    adds: bool = False  # "I also speak..."
    corrects: str | None = None  # the id of a fact, stated a moment ago, that was a slip


class Revision:
    def __init__(self, claim: Claim, multiple: bool, packs: Packs, names: Names) -> None:
        self._claim, self._multiple, self._packs, self._names = claim, multiple, packs, names
        self._gist = self._gist_of(claim.value)
        self._object = self._object_of(claim.concept, claim.value)

    @property
    def says_something(self) -> bool:
        """ "We have moved" only announces the fact that follows."""
        announces = self._claim.concept == NOTE and self._claim.replaces and len(self._gist) <= 1
        return not announces

    def repeats(self, fact: Fact) -> bool:
        claim = self._claim
        if fact.concept != claim.concept or claim.denies != self._denies(fact):
            return False
        if claim.concept not in VERBATIM:
            return fold(fact.value) == fold(claim.value)
        # "I like jazz" and "I love jazz" are one fact; "I keep bees" and "I fear bees" are two.
        same_object = claim.concept == "preference" and self._object_of(fact.concept, fact.value) == self._object
        return same_object or self._gist_of(fact.value) == self._gist

    def ends(self, fact: Fact) -> bool:
        claim = self._claim
        if claim.denies != self._denies(fact):
            return self._is_about(fact)
        if claim.denies:
            return False
        if fact.concept != claim.concept:
            return self._turns_against(fact) or (claim.replaces and self._names_a_rival(fact))
        if not self._multiple and not (claim.adds and claim.concept in ("language", "job")):
            return not self._of_unrelated_kinds(fact.value, claim.value)
        if claim.concept in VERBATIM:
            return self._updates(fact)
        return claim.replaces

    def _denies(self, fact: Fact) -> bool:
        grammar = self._packs.of(fact.value).grammar
        return fact.concept in VERBATIM and (grammar.has("negation", fact.value) or grammar.has("ended", fact.value))

    def _is_about(self, fact: Fact) -> bool:
        if fact.concept in ("name", "email", "phone") and fact.concept != self._claim.concept:
            return False
        theirs = self._object_of(fact.concept, fact.value)
        if theirs and theirs <= self._gist_of(self._claim.value):
            return True
        # "I don't have a dog any more" ends the dog's name too.
        whole = self._gist_of(fact.value if fact.concept in VERBATIM else f"{fact.concept} {fact.value}")
        return bool(self._object) and self._object <= whole and (self._claim.ends or len(self._object) > 1)

    def _turns_against(self, fact: Fact) -> bool:
        """ "I hate olives" after "I love olives", or the reverse."""
        opposed = {fact.concept, self._claim.concept} == {"preference", "restriction"}
        return opposed and self._object_of(fact.concept, fact.value) == self._object

    def _names_a_rival(self, fact: Fact) -> bool:
        chosen = self._names.variants_in(self._claim.value) if self._claim.concept == "plan" else []
        rivals = {rival for mention in chosen for rival in self._names.rivals(mention.name)}
        return fact.concept in VERBATIM and any(
            mention.name in rivals for mention in self._names.variants_in(fact.value)
        )

    def _updates(self, fact: Fact) -> bool:
        """The same statement with another number, or with another object and a word like "now"."""
        theirs = self._gist_of(fact.value)
        if without_numbers(theirs) == without_numbers(self._gist):
            return True
        if self._claim.concept == "preference":  # "I prefer evening rides now", after morning rides
            return self._claim.replaces and bool(self._object & self._object_of(fact.concept, fact.value))
        frame = self._gist - self._object or {word.stem for word in words(self._claim.value)[1:2]} & self._gist
        return self._claim.replaces and self._claim.concept in (NOTE, "activity") and bool(frame) and frame <= theirs

    def _of_unrelated_kinds(self, one: str, other: str) -> bool:
        """A phone plan and a broadband plan can both be current."""
        groups = [{mention.name.group for mention in self._names.variants_in(value)} for value in (one, other)]
        return (
            self._claim.concept == "plan"
            and all(groups)
            and groups[0].isdisjoint(groups[1])
            and not self._claim.replaces
        )

    def _gist_of(self, text: str) -> frozenset[str]:
        return self._packs.of(text).gist(text)

    def _object_of(self, concept: str, value: str) -> frozenset[str]:
        """ "Jazz", of "I like jazz"."""
        slot = slot_value(value, concept, self._packs.of(value)) if concept in VERBATIM else None
        return self._gist_of(slot or value)
