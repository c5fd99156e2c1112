"""Decide what each clause of a message does. Whatever is in doubt counts as a question for the documents."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from bot.understanding.claims import Claim, claims_of
from bot.understanding.clauses import Span, split_clauses
from bot.understanding.concepts import IDENTITY, VERBATIM, Concept
from bot.understanding.phrasebook import SMALL_TALK, Guess, Phrasebook
from bot.understanding.secrets import MASK
from bot.understanding.values import EMAIL, PHONE, gist
from knowledge.base.terms import STOP_WORDS, words
from knowledge.base.text import Language, language_of
from knowledge.index.names import Names

MOST_CLAUSES = 24  # the rest of a longer message is read as one
LONGEST_ASIDE = 14  # words, or twice as many Chinese characters: no greeting or command is longer
LEAST_SCORE = 0.3
CLEAR_SCORE = 0.45
CERTAIN_SCORE = 0.62
# How the example phrases spell the name of any plan or product, and of any person.
A_PLAN, A_PERSON = "Premium", "Tom"
_ONE_NAME = re.compile(r"^((?:[\w'’]+ ){1,2})[A-Z][a-z]+(?: [A-Z][a-z]+)?((?: here)?)$|^[A-Z][a-z]+( here| speaking)$")


@dataclass(frozen=True)
class Clause:
    """`act` is a table of [acts] in the phrase files, or "statement", "aside", "secret" or "correction"."""

    span: Span
    act: str
    concept: str | None = None
    claims: tuple[Claim, ...] = ()
    personal: bool = False  # by its grammar, it could be a statement about the customer
    is_clear: bool = False  # both its act and its concept

    @property
    def text(self) -> str:
        return self.span.bare


@dataclass(frozen=True)
class Reading:
    clauses: tuple[Clause, ...]

    def having(self, *acts: str) -> list[Clause]:
        return [clause for clause in self.clauses if clause.act in acts]

    @property
    def asks(self) -> bool:
        """Whether a clause plainly wants an answer, as against a few words that could not be placed."""
        return any(clause.is_clear or len(words(clause.text)) > 4 for clause in self.having("question"))

    @property
    def claims(self) -> list[Claim]:
        return [claim for clause in self.clauses for claim in clause.claims]

    def question(self, *also: str) -> str:
        """The message without its small talk, and without statements that only say who is asking."""
        acts = ("question", "aside", "statement", *also)
        kept = [clause for clause in self.having(*acts) if clause.concept not in IDENTITY or not clause.claims]
        return "".join(clause.span.text for clause in kept).strip(" ,，\n")


class Reader:
    def __init__(self, extra: Path | None = None, concepts: Sequence[Concept] = (), device: str = "cpu") -> None:
        self._options = extra, tuple(concepts), device
        self.book_for("en")  # so that a faulty phrase file shows at start-up
        self.book_for("zh")

    def book_for(self, language: Language) -> Phrasebook:
        return _phrasebook(language, *self._options)

    def book(self, text: str) -> Phrasebook:
        return self.book_for(language_of(text))

    def read(self, message: str, names: Names) -> Reading:
        spans = split_clauses(message)
        if len(spans) > MOST_CLAUSES:
            spans[MOST_CLAUSES:] = [replace(spans[-1], text="".join(span.text for span in spans[MOST_CLAUSES:]))]
        clauses: list[Clause] = []
        for span in spans:
            before = [clause for clause in clauses if clause.span.sentence == span.sentence]
            clause = self._clause(span, before, names)
            if before and self._continues(before[-1], clause):
                joined = self._clause(replace(span, text=before[-1].span.text + span.text), before[:-1], names)
                if joined.claims:
                    clauses[-1] = joined
                    continue
            clauses.append(clause)
        return Reading(tuple(clauses))

    def _clause(self, span: Span, before: list[Clause], names: Names) -> Clause:
        text, book = span.bare, self.book(span.text)
        grammar = book.grammar
        asks = span.has_question_mark or grammar.has("question", text)
        if MASK in text:
            return Clause(span, "question" if asks and grammar.has("advice", text) else "secret")
        if not words(text):
            return Clause(span, "acknowledgement")
        if not asks and (subject := _left_out_subject(text, before, book)):
            whole = self._clause(replace(span, text=subject + grammar.trim(text, "filler", end=False)), [], names)
            if whole.claims:
                return replace(whole, span=span, claims=tuple(replace(claim, quote=text) for claim in whole.claims))
        if grammar.has("clarifying", text):
            return Clause(span, "question")
        guess = self._guess(text, names, book)
        act, score = next(iter(guess.acts.items()))
        concept = next(iter(guess.concepts))
        brief = len(words(text)) <= LONGEST_ASIDE * (2 if book.language == "zh" else 1)
        if brief and score >= LEAST_SCORE and _grammar_allows(act, score, text, asks, book):
            is_clear = min(score, guess.concepts[concept]) >= CLEAR_SCORE
            return Clause(span, act, concept if guess.concepts[concept] >= LEAST_SCORE else None, is_clear=is_clear)
        if asks:
            return Clause(span, "question", is_clear=True)
        unreal = any(grammar.has("unreal", earlier) for earlier in [*(c.text for c in before), text])
        stated = act == "statement" or bool(EMAIL.search(text) and guess.acts["statement"] >= 0.15)
        if unreal or _is_about_others(text, book):
            return Clause(
                span,
                "aside" if stated or (_is_about_others(text, book) and guess.acts["statement"] >= 0.25) else "question",
            )
        introduces = concept in IDENTITY and score >= (CLEAR_SCORE if _ONE_NAME.match(text) else CERTAIN_SCORE)
        personal = grammar.has("self", text) or (stated and introduces)
        if not stated or not personal:
            return Clause(span, "question", personal=personal and guess.acts["statement"] >= 0.15)
        claims = claims_of(text, guess.concepts, names.variants_in(text), book)
        return Clause(span, "statement", claims[0].concept, tuple(claims), personal=True)

    def _guess(self, text: str, names: Names, book: Phrasebook) -> Guess:
        """A plan or a person may be called anything, so the clause is also tried with a stand-in for the name."""
        text = PHONE.sub("555 0100 123", EMAIL.sub("a@example.com", text))
        guess = book.guess(text)
        if mentions := names.variants_in(text):
            other = book.guess(text[: mentions[0].start] + A_PLAN + text[mentions[0].end :])
        elif _may_be_a_name(text, guess, book):
            other = book.guess(_ONE_NAME.sub(rf"\1{A_PERSON}\2\3", _capitalised(text)))
        else:
            return guess
        return Guess(_blend(guess.acts, other.acts), _blend(guess.concepts, other.concepts))

    def _continues(self, statement: Clause, clause: Clause) -> bool:
        """Whether a comma only parted a list, an address or "I have a cat, she's called Mia"."""
        text, book = clause.text, self.book(clause.span.text)
        if not statement.claims or clause.act not in ("question", "aside") or clause.span.has_question_mark:
            return False
        if any(book.grammar.has(kind, text) for kind in ("question", "self", "unreal")):
            return False
        if statement.concept in VERBATIM and book.grammar.has("naming", text):
            return True
        listed = book.grammar.has("conjunction", text) or text[0].isupper() or book.grammar.has("former", text)
        return statement.concept not in IDENTITY and listed and len(gist(text, book)) <= 4


@cache
def _phrasebook(language: Language, extra: Path | None, concepts: tuple[Concept, ...], device: str) -> Phrasebook:
    return Phrasebook(language, extra, concepts, device)


def _grammar_allows(act: str, score: float, text: str, asks: bool, book: Phrasebook) -> bool:
    """Likeness alone would take "can staff read my notes?" for a wish to talk to them."""
    grammar = book.grammar
    said = {word.stem for word in words(text)} - STOP_WORDS
    if act == "handoff":
        is_about_more = asks and len(said - book.words_of_acts(frozenset({act}))) > (3 if book.language == "zh" else 1)
        least = CERTAIN_SCORE if is_about_more else CLEAR_SCORE if len(words(text)) <= 2 else LEAST_SCORE
        return grammar.has("person", text) and score >= least
    if act == "forget":
        return grammar.has("forget", text) and not grammar.has("how", text)
    if act == "recall":
        return grammar.has("self", text) and not grammar.has("advice", grammar.without(text, "addressing"))
    if act not in SMALL_TALK or (asks and grammar.has("unreal", text)):
        return False
    unfamiliar = len(said - book.words_of_acts(SMALL_TALK))
    return not unfamiliar or score >= CERTAIN_SCORE or (not asks and unfamiliar == 1 and len(words(text)) > 1)


def _may_be_a_name(text: str, guess: Guess, book: Phrasebook) -> bool:
    """The encoder knows the common names. A rare one shows by its capital, and by being no word that it knows."""
    concept, score = next(iter(guess.concepts.items()))
    if concept == "name":
        return bool(_ONE_NAME.match(_capitalised(text))) and next(iter(guess.acts)) in ("statement", "upset")
    return bool(_ONE_NAME.match(text)) and score < CLEAR_SCORE and book.encoder.count_tokens(text.split()[-1]) > 1


def _capitalised(text: str) -> str:
    return re.sub(r"(?i)(?:(?<=^im )|(?<=^i'm )|(?<=^i am ))[a-z](?=[a-z]+$)", lambda letter: letter[0].upper(), text)


def _left_out_subject(text: str, before: list[Clause], book: Phrasebook) -> str | None:
    """ "Moved to Leeds" is about the customer. In Chinese, so is what carries on from a statement of theirs."""
    grammar = book.grammar
    if any(grammar.has(kind, text) for kind in ("self", "others")):
        return None
    if any(
        grammar.has("unreal", clause.text) or (grammar.has("others", clause.text) and not clause.claims)
        for clause in before
    ):
        return None
    if book.language == "zh":
        return "我" if any(clause.claims for clause in before[-1:]) or grammar.has("having_done", text) else None
    return "I " if grammar.has("having_done", text) else "I'm " if grammar.has("being", text) else None


def _is_about_others(text: str, book: Phrasebook) -> bool:
    """Whether someone else is the subject: "my sister is...", but not "I live with my sister"."""
    text = book.grammar.trim(text, "filler", end=False)
    others = book.grammar.find("others", text)
    opening = [word.text for word in words(text[: others[0].start()])] if others else None
    if opening is None:
        return False
    if book.language == "zh":
        return set(opening) <= set("我们的家一个位有那男女好大小表堂老") and "有" not in opening
    return len(opening) <= 3 and not {"i", "i'm", "im", "i've", "we", "we're", "is"} & set(opening)


def _blend(one: dict[str, float], other: dict[str, float]) -> dict[str, float]:
    blended = {label: (score + other[label]) / 2 for label, score in one.items()}
    return dict(sorted(blended.items(), key=lambda pair: -pair[1]))
