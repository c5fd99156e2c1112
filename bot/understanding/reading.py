"""Decide what each clause of a message does. Whatever is in doubt counts as a question for the documents."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from bot.understanding.acts import CERTAIN, CLEAR, LIKELY, POSSIBLE, Acts
from bot.understanding.claims import Claim, claims_of
from bot.understanding.clauses import Span, split_clauses
from bot.understanding.concepts import IDENTITY, NOTE, VERBATIM, Concept
from bot.understanding.guessing import guess_at
from bot.understanding.phrasebook import SMALL_TALK, Guess, Phrasebook
from bot.understanding.secrets import MASK
from bot.understanding.values import EMAIL, gist
from knowledge.base.terms import words
from knowledge.base.text import Language, language_of
from knowledge.index.names import Names

MOST_CLAUSES = 24  # the rest of a longer message is read as one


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
        """Whether a clause plainly wants an answer, as against words that could not be placed."""
        return any(clause.is_clear for clause in self.having("question"))

    @property
    def says_more(self) -> bool:
        return any(len(words(clause.text)) > 4 for clause in self.having("question"))

    @property
    def is_closing(self) -> bool:
        return bool(self.having("thanks", "farewell", "acknowledgement", "upset")) and not self.says_more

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
        if not asks and (completed := _with_its_subject(text, before, book)):
            whole = self._clause(replace(span, text=completed), [], names)
            if whole.claims:
                return replace(whole, span=span, claims=tuple(replace(claim, quote=text) for claim in whole.claims))
        if grammar.has("clarifying", text):
            return Clause(span, "question")
        guess = guess_at(text, names, book)
        concept, certainty = next(iter(guess.concepts.items()))
        if act := Acts(text, asks, guess, book).chosen():
            is_clear = min(guess.acts[act], certainty) >= CLEAR
            return Clause(span, act, concept if certainty >= LIKELY else None, is_clear=is_clear)
        if asks:
            return Clause(span, "question", is_clear=True)
        return _statement(span, before, guess, names, book)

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


def _statement(span: Span, before: list[Clause], guess: Guess, names: Names, book: Phrasebook) -> Clause:
    """Unless it turns out to be a supposition, about someone else, a mood or a report of trouble."""
    text, grammar, score = span.bare, book.grammar, guess.acts["statement"]
    variants = names.variants_in(text)
    has_a_value = EMAIL.search(text) or (
        variants and next(iter(guess.concepts)) == "plan" and grammar.has("changed", text)
    )
    is_stated = next(iter(guess.acts)) == "statement" or bool(has_a_value and score >= POSSIBLE)
    if _is_about_others(text, book):
        return Clause(span, "aside" if is_stated or score >= LIKELY else "question")
    if any(grammar.has("unreal", earlier) for earlier in [*(clause.text for clause in before), text]):
        return Clause(span, "aside" if is_stated else "question")
    introduces = next(iter(guess.concepts)) in IDENTITY and score >= CERTAIN and not grammar.has("third_person", text)
    personal = grammar.has("self", text) or (is_stated and introduces)
    if not is_stated or not personal:
        return Clause(span, "question", personal=personal and score >= POSSIBLE)
    claims = claims_of(text, guess.concepts, variants, book)
    mood = max(sorted(SMALL_TALK), key=guess.acts.__getitem__)
    if claims[0].concept == NOTE and not claims[0].denies:
        if grammar.has("passing", text) or (guess.acts[mood] >= POSSIBLE and score < 0.75):
            return Clause(span, mood if len(words(text)) <= 6 else "aside")
        subject = grammar.find("self", grammar.trim(text, "filler", end=False))
        if not subject or subject[0].start() > 0:  # "a part is missing from my box"
            return Clause(span, "question")
    return Clause(span, "statement", claims[0].concept, tuple(claims), personal=True)


def _with_its_subject(text: str, before: list[Clause], book: Phrasebook) -> str | None:
    """ "Moved to Leeds" is about the customer. In Chinese, so is what carries on from a statement of theirs."""
    grammar = book.grammar
    bare = grammar.trim(text, "filler", end=False)
    if inverted := re.fullmatch(r"([A-Z][\w ]{1,30}) is (my [\w -]{2,30})", bare):
        return (
            None if re.match(r"(?i)(?:this|that|it|here|there|he|she)\b", bare) else f"{inverted[2]} is {inverted[1]}"
        )
    if any(grammar.has(kind, text) for kind in ("self", "others")):
        return None
    if any(
        grammar.has("unreal", clause.text) or (grammar.has("others", clause.text) and not clause.claims)
        for clause in before
    ):
        return None
    follows_own = any(clause.claims for clause in before[-1:])
    if book.language == "zh":
        return f"我{bare}" if follows_own or grammar.has("having_done", text) else None
    if grammar.has("being", text) or (follows_own and re.match(r"an? |from ", bare)):
        return "I'm " + re.sub(r"(?i)^as |(?<=r) here$", "", bare)
    if re.fullmatch(r"[A-Za-z .-]{3,25} is #?[\w.+@-]*[\d@][\w.+@-]{3,}", bare) and not re.match(
        r"(?i)the |it |error", bare
    ):
        return f"my {bare}"  # "order number is A1234"
    return (
        f"I {bare}"
        if grammar.has("having_done", text)
        else f"I've {bare}"
        if bare.lower().startswith("been ")
        else None
    )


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
