"""Cut a message into clauses, and give each the intent whose examples it is most like."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from bot.language.grammar import PUNCTUATION, matches, pattern
from bot.language.pack import Pack, Packs
from bot.language.values import NOTE, VERBATIM, contacts_in
from knowledge.base.fitted import FITTED
from knowledge.base.text import fold_in_place, split_sentences
from knowledge.index.names import Names

SCORES = FITTED["intent"]
MOST_CLAUSES = 24  # the rest of a longer message, such as a pasted log, is taken as part of the question
LONGEST_READ = 240  # characters of a clause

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
        """A word of that class. The number of a list's item is no part of the clause."""
        return self.pack.grammar.has(kind, re.sub(r"^\s*\d[).]\s", "", self.text))

    def score(self, intent: str) -> float:
        return self.scores.get(intent, 0)


def read_clauses(message: str, packs: Packs, names: Names) -> list[Clause]:
    pieces = [(number, text) for number, sentence in enumerate(_sentences(message)) for text in clauses_of(sentence)]
    clauses = [
        replace(_classified(_unjoined(text, packs) if at else text, number, packs, names), text=text)
        for at, (number, text) in enumerate(pieces[:MOST_CLAUSES])
    ]
    sentences = (list(group) for _, group in groupby(clauses, key=lambda clause: clause.sentence))
    read = [clause for sentence in sentences for clause in _in_the_light_of_the_whole(sentence, packs, names)]
    known = {clause.text.strip(PUNCTUATION) for clause in clauses}
    if rest := "".join(text for _, text in pieces[MOST_CLAUSES:] if text.strip(PUNCTUATION) not in known):
        read.append(Clause(rest, pieces[MOST_CLAUSES][0], packs.of(rest)))
    return read or [Clause(message, 0, packs.of(message), "acknowledgement")]  # an emoji, or dots


def encode_ahead(messages: Sequence[str], packs: Packs) -> None:
    """On every core at once, the clauses that reading these messages will ask for one by one."""
    texts = [text for message in messages for sentence in _sentences(message) for text in clauses_of(sentence)]
    for pack, own in groupby(texts[:MOST_CLAUSES], key=packs.of):
        pack.encoder.vectors([_with_stand_ins(text, pack) for text in own])


def _unjoined(text: str, packs: Packs) -> str:
    """The "and" that joins two clauses is part of neither."""
    return packs.of(text).grammar.trim(text, "conjunction", end=False) or text


def _classified(text: str, sentence: int, packs: Packs, names: Names) -> Clause:
    """A variant's name may mislead, as a plan called Harvest does, or tell, as a course called Python does."""
    pack, readings = packs.of(text), []
    plain = _with_stand_ins(text, pack)
    for wording in dict.fromkeys([names.without_variants(plain, pack.stand_ins["variant"]), plain]):
        guess = pack.guess(wording)
        scores = dict(guess.intents)
        for family in FAMILIES:
            best = max(family, key=scores.__getitem__)
            scores[best] = max(scores[best], sum(scores[member] for member in family))
        scores["question"] += SCORES["question"]
        intent = max(scores, key=scores.__getitem__)
        readings.append(Clause(text, sentence, pack, intent, scores, guess.concepts))
    is_problem = readings[-1].intent == "question" and readings[-1].score("question") >= SCORES["problem"]
    return (
        readings[-1]
        if is_problem and readings[0].intent == "statement"
        else max(readings, key=lambda one: one.score(one.intent))
    )


def _in_the_light_of_the_whole(clauses: list[Clause], packs: Packs, names: Names) -> list[Clause]:
    """A comma may cut one thought in two, and half of it reads like anything."""
    for at in reversed(range(1, len(clauses))):
        before, clause = clauses[at - 1 : at + 1]
        if (before.intent, clause.intent) == ("statement", "aside") and before.concept in VERBATIM:
            is_naming = clause.has("naming")  # "I have a cat, she's called Miso"
            clauses[at - 1 : at + 1] = (
                [replace(before, text=before.text + clause.text)] if is_naming else [before, clause]
            )
    telling = [clause for clause in clauses if not (clause.is_clear and clause.intent in PLEASANTRIES)]
    if len(telling) < 2:
        return clauses
    whole = _classified("".join(clause.text for clause in telling), clauses[0].sentence, packs, names)
    has_statement = any(clause.is_clear and clause.intent == "statement" for clause in clauses)
    is_unsure = whole.intent == "correction" and not all(clause.is_clear for clause in telling)
    if (is_unsure or (whole.is_clear and whole.intent in ("correction", "retract"))) and not has_statement:
        return [whole]
    if not whole.is_clear or whole.intent in ("statement", "aside"):
        return clauses
    return [clause if clause.is_clear else replace(whole, text=clause.text) for clause in clauses]


def _with_stand_ins(text: str, pack: Pack) -> str:
    """Those that the examples have, so that what a value happens to mean misleads nothing."""
    text = _REPEATED_CHARACTER.sub(r"\1\1", _REPEATED_WORD.sub(r"\1", text))[:LONGEST_READ]
    for kind, found in sorted(contacts_in(text), key=lambda pair: -pair[1].start()):
        text = text[: found.start()] + pack.stand_ins[kind] + text[found.end() :]
    if pattern("quotation").sub("", text).strip(PUNCTUATION):
        text = pattern("quotation").sub(pack.stand_ins["quotation"], text)
    return pattern("given_name").sub(pack.stand_ins["name"], text).strip(" \t\n,;.!，。；！")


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
        if re.search(r"\w", sentence[before:end]) and not matches("supposing", sentence[start:end][:LONGEST_READ]):
            yield sentence[start : (start := end)]
    if re.search(r"\w", sentence[start:]):
        yield sentence[start:]


def _unquoted(text: str) -> str:
    return pattern("quotation").sub(lambda quotation: "_" * len(quotation[0]), text)
