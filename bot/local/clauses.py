"""Cut a message into clauses, and give each the intent whose examples it is most like."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from bot.concepts import NOTE, VERBATIM
from bot.language.contacts import contacts_in
from bot.language.grammar import PUNCTUATION, matches, pattern
from bot.local.pack import Pack, Packs
from bot.local.values import without_former
from knowledge.base.fitted import FITTED
from knowledge.base.text import fold_in_place, split_sentences
from knowledge.index.entities import Entities

SCORES = FITTED["intent"]
MAX_CLAUSES = 24  # the rest of a longer message, such as a pasted log, is taken as part of the question
MAX_CLAUSE_CHARACTERS = 240  # characters of a clause

# Related intents pool their scores against a question: "thanks, bye" is no less small talk for being both.
PLEASANTRIES = ("greeting", "courtesy", "thanks", "farewell", "opening", "upset")
SMALL_TALK = (*PLEASANTRIES, "okay", "acknowledgement", "yes", "no")
FORGETTING = ("forget", "forget_last", "forget_all", "delete_data")
FAMILIES = (SMALL_TALK, FORGETTING, ("identity", "abilities"), ("recall", "recall_all"), ("statement", "aside"))
_REPEATED_WORD = re.compile(r"\b(\w{1,20})(?:\W{1,3}\1\b){2,}", re.IGNORECASE)
_REPEATED_CHARACTER = re.compile(r"(\D)\1{2,}")


@dataclass(frozen=True, eq=False)
class Clause:
    text: str  # as it stands in the message
    sentence: int
    pack: Pack
    intent: str = "question"
    scores: Mapping[str, float] = field(default_factory=dict)  # by intent, a family's pooled under its best member
    concepts: Mapping[str, float] = field(default_factory=lambda: {NOTE: 0})  # the best first
    is_pasted: bool = False  # it is part of an email or a log, and so not the customer's own

    @property
    def bare(self) -> str:
        return self.text.strip(PUNCTUATION.replace(")", "").replace('"', ""))

    @property
    def concept(self) -> str:
        return next(iter(self.concepts))

    @property
    def is_clear(self) -> bool:
        return bool(self.score(self.intent) >= SCORES["clear"])

    @property
    def has_question_mark(self) -> bool:
        return self.text.rstrip().endswith(("?", "？"))

    @property
    def is_worded_as_question(self) -> bool:
        return self.has_question_mark or self.has("question")

    def has(self, kind: str) -> bool:
        """Whether it has a word of that class. The number of a list's item is no part of the clause."""
        return self.pack.grammar.has(kind, re.sub(r"^\s*\d[).]\s", "", self.text))

    def score(self, intent: str) -> float:
        return self.scores.get(intent, 0)


@dataclass(frozen=True)
class ClauseReader:
    packs: Packs
    locale: str
    entities: Entities

    def read(self, message: str) -> list[Clause]:
        pasted = start.end() if (start := pattern("pasted").search(fold_in_place(message))) else len(message)
        pieces, offset = [], 0  # Each with its sentence's number, and whether it is pasted.
        for number, sentence in enumerate(_sentences(message)):
            pieces += [(text, number, offset >= pasted) for text in clauses_of(sentence)]
            offset += len(sentence)
        clauses = [self._classified(*piece) for piece in pieces[:MAX_CLAUSES]]
        sentences = (list(group) for _, group in groupby(clauses, key=lambda clause: clause.sentence))
        read = [clause for sentence in sentences for clause in self._reclassified_in_context(sentence)]
        known = {clause.text.strip(PUNCTUATION) for clause in clauses}
        if rest := "".join(text for text, *_ in pieces[MAX_CLAUSES:] if text.strip(PUNCTUATION) not in known):
            read.append(Clause(rest, pieces[MAX_CLAUSES][1], self.packs.of(rest, self.locale), is_pasted=True))
        return read or [Clause(message, 0, self.packs.for_locale(self.locale), "acknowledgement")]  # An emoji, or dots.

    def _classified(self, text: str, sentence: int, is_pasted: bool) -> Clause:
        """An offering's name may mislead, as a plan called Harvest does, or tell, as a course called Python does."""
        pack, readings = self.packs.of(text, self.locale), []
        plain = _with_placeholders(text, pack)
        for wording in dict.fromkeys([self.entities.without_offerings(plain, pack.placeholders["offering"]), plain]):
            prediction = pack.predict(wording)
            scores = defaultdict(float, prediction.intents)
            for family in FAMILIES:
                best = max(family, key=scores.__getitem__)
                scores[best] = max(scores[best], sum(scores[member] for member in family))
            scores["question"] += SCORES["question"]
            intent = max(scores, key=scores.__getitem__)
            readings.append(Clause(text, sentence, pack, intent, scores, prediction.concepts or {NOTE: 0}, is_pasted))
        is_problem = readings[-1].intent == "question" and readings[-1].score("question") >= SCORES["problem"]
        if is_problem and readings[0].intent == "statement" and readings[0].score("statement") < SCORES["problem"]:
            return readings[-1]
        return max(readings, key=lambda reading: reading.score(reading.intent))

    def _reclassified_in_context(self, clauses: list[Clause]) -> list[Clause]:
        """A comma may cut one thought in two, and half of it reads like anything."""
        for at in reversed(range(1, len(clauses))):
            before, clause = clauses[at - 1 : at + 1]
            is_naming = (before.intent, clause.intent) == ("statement", "aside") and clause.has("naming")
            is_listing = before.intent in FORGETTING and clause.intent == "recall" and not clause.has("question")
            # "I have a cat, she's called Miso", and "forget my email and my number".
            if (is_naming and before.concept in VERBATIM) or is_listing:
                clauses[at - 1 : at + 1] = [replace(before, text=before.text + clause.text)]
        telling = [clause for clause in clauses if not (clause.is_clear and clause.intent in PLEASANTRIES)]
        if len(telling) < 2:
            return clauses
        whole = self._classified("".join(clause.text for clause in telling), clauses[0].sentence, clauses[0].is_pasted)
        has_statement = any(clause.is_clear and clause.intent == "statement" for clause in clauses)
        is_unsure = whole.intent == "correction" and not all(clause.is_clear for clause in telling)
        if (is_unsure or (whole.is_clear and whole.intent in ("correction", "retract"))) and not has_statement:
            return [whole]
        if not whole.is_clear or whole.intent in ("statement", "aside"):
            return clauses
        return [clause if clause.is_clear else replace(whole, text=clause.text) for clause in clauses]


def detail_of(clause: Clause) -> str:
    """Return "Porto" for "oops, I meant Porto, not Lisbon"."""
    grammar, pieces = clause.pack.grammar, [*clauses_of(without_former(clause.bare))]
    meant = [
        piece for piece in pieces if not grammar.has("denying", piece) and grammar.trim(piece, "correction", "filler")
    ]
    said = grammar.split((meant or pieces or [""])[-1], "restating", "clarifying")
    parts = (grammar.trim(part, "correction", "filler", "article", "self") for part in reversed(said))
    return next(filter(None, parts), "")


def _with_placeholders(text: str, pack: Pack) -> str:
    """Put in the examples' own values, so that what a value happens to mean misleads nothing."""
    text = pack.grammar.trim(text, "conjunction", end=False) or text
    text = _REPEATED_CHARACTER.sub(r"\1\1", _REPEATED_WORD.sub(r"\1", text))[:MAX_CLAUSE_CHARACTERS]
    for kind, contact in sorted(contacts_in(text), key=lambda pair: -pair[1].start()):
        text = text[: contact.start()] + pack.placeholders[kind] + text[contact.end() :]
    if pattern("quotation").sub("", text).strip(PUNCTUATION):
        text = pattern("quotation").sub(pack.placeholders["quotation"], text)
    if name := pattern("given_name").search(text) or pattern("given_name").search(fold_in_place(text)):
        text = text[: name.start()] + pack.placeholders["name"] + text[name.end() :]
    return text.strip(" \t\n,;.!，。；！")


def _sentences(message: str) -> Iterator[str]:
    """Someone else's words stay in one piece."""
    start = 0
    for sentence in split_sentences(_unquoted(message)):
        yield message[start : (start := start + len(sentence))]


def clauses_of(sentence: str) -> Iterator[str]:
    ends = [end.end() for end in pattern("clause_end").finditer(fold_in_place(_unquoted(sentence)))]
    start = 0
    for before, end in pairwise([0, *ends]):
        # What follows "if" is no more true than the condition, so both stay together.
        if re.search(r"\w", sentence[before:end]) and not matches(
            "supposing", sentence[start:end][:MAX_CLAUSE_CHARACTERS]
        ):
            yield sentence[start : (start := end)]
    if re.search(r"\w", sentence[start:]):
        yield sentence[start:]


def _unquoted(text: str) -> str:
    return pattern("quotation").sub(lambda quotation: "_" * len(quotation[0]), text)
