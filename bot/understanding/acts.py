"""Whether a clause is small talk, or asks to recall, to forget or for a person.

Likeness alone would take "can staff read my notes?" for a wish to talk to them, and grammar alone would miss
most wordings. So the plainer the grammar, the less likeness it takes.
"""

from dataclasses import dataclass

from bot.understanding.concepts import NOTE
from bot.understanding.phrasebook import SMALL_TALK, Guess, Phrasebook
from bot.understanding.values import topic_of
from knowledge.base.terms import STOP_WORDS, words

POSSIBLE, LIKELY, CLEAR, CERTAIN = 0.15, 0.3, 0.45, 0.62  # scores by the example phrases
LONGEST_ASIDE = 14  # words, or twice as many Chinese characters: no greeting or command is longer


@dataclass(frozen=True)
class Acts:
    text: str
    asks: bool
    guess: Guess
    book: Phrasebook

    def chosen(self) -> str | None:
        if len(words(self.text)) > LONGEST_ASIDE * (2 if self.book.language == "zh" else 1):
            return None
        tests = {"handoff": self._wants_a_person, "forget": self._asks_to_forget, "recall": self._asks_to_recall}
        for rank, (act, score) in enumerate(self.guess.acts.items()):
            is_best = rank == 0 and score >= LIKELY
            if score < POSSIBLE:
                break
            if tests[act](score, is_best) if act in tests else act in SMALL_TALK and is_best and self._is_small(score):
                return act
        return None

    def _has(self, kind: str) -> bool:
        return self.book.grammar.has(kind, self.text)

    def _unfamiliar(self, *acts: str) -> int:
        """How many of its words no example of those acts has."""
        return len({word.stem for word in words(self.text)} - STOP_WORDS - self.book.words_of_acts(frozenset(acts)))

    def _wants_a_person(self, score: float, is_best: bool) -> bool:
        if not self._has("person") or self._has("declining") or (self.asks and self._has("mentioning")):
            return False
        if self._has("reaching") and not self._has("inquiring"):
            return True
        is_about_more = self.asks and self._unfamiliar("handoff") > (2 if self.book.language == "zh" else 1)
        return is_best and score >= (CERTAIN if is_about_more else CLEAR if len(words(self.text)) <= 2 else LIKELY)

    def _asks_to_forget(self, _score: float, is_best: bool) -> bool:
        is_plain = self._has("forgetting") and not self._has("forgetful")
        return not self._has("how") and (is_plain or (is_best and self._has("forget")))

    def _asks_to_recall(self, _score: float, is_best: bool) -> bool:
        grammar = self.book.grammar
        if grammar.has("advice", grammar.without(self.text, "addressing")):
            return False
        if self.asks and self._has("recalling"):
            return True
        concept, score = next(iter(self.guess.concepts.items()))
        topic = topic_of(self.text, self.book)
        only_names_it = (
            concept != NOTE and score >= LIKELY and topic and topic <= self.book.vocabulary(concept, asking=True)
        )
        return self._has("self") and (is_best or bool(self.asks and only_names_it and not self._has("entitled")))

    def _is_small(self, score: float) -> bool:
        if self.asks and self._has("unreal"):
            return False
        unfamiliar = self._unfamiliar(*SMALL_TALK)
        return not unfamiliar or score >= CERTAIN or (not self.asks and unfamiliar == 1 and len(words(self.text)) > 1)
