"""Compare a clause with the example phrases. Names say nothing of what a clause does, so stand-ins replace them."""

import re

from bot.understanding.phrasebook import Guess, Phrasebook
from bot.understanding.values import EMAIL, PHONE
from knowledge.index.names import Names

# How the example phrases spell them.
A_PLAN, A_PERSON, AN_EMAIL, A_PHONE = "Premium", "Tom", "a@example.com", "555 0100 123"
UNCLEAR = 0.45

_INTRODUCTION = re.compile(
    r"(?i:i'?m|i’m|i am|this is|it'?s|it’s) (?P<after>[A-Za-z]{2,}(?: [A-Z][a-z]+)?)(?: here| again)?"
    r"|(?P<before>[A-Z][a-z]+(?: [A-Z][a-z]+)?) (?:here|speaking)"
)


def guess_at(text: str, names: Names, book: Phrasebook) -> Guess:
    text = PHONE.sub(A_PHONE, EMAIL.sub(AN_EMAIL, text))
    guess = book.guess(text)
    if mentions := names.variants_in(text):
        other = book.guess(text[: mentions[0].start] + A_PLAN + text[mentions[0].end :])
        return Guess(_blend(guess.acts, other.acts), _blend(guess.concepts, other.concepts))
    if match := _INTRODUCTION.fullmatch(text):
        name = match["after"] or match["before"]
        if _is_a_name(name, guess, book) or (match["before"] and book.encoder.count_tokens(name) > 1):
            return book.guess(f"my name is {A_PERSON}")
    return guess


def _is_a_name(word: str, guess: Guess, book: Phrasebook) -> bool:
    """The encoder knows the common names. A rare one is no word that it knows at all."""
    concept, score = next(iter(guess.concepts.items()))
    is_rare = book.encoder.count_tokens(word.split()[0]) > 1
    if word.istitle():
        return concept == "name" or (is_rare and score < UNCLEAR)
    return concept == "name" and is_rare and not word.endswith(("ed", "ing", "y"))


def _blend(one: dict[str, float], other: dict[str, float]) -> dict[str, float]:
    blended = {label: (score + other[label]) / 2 for label, score in one.items()}
    return dict(sorted(blended.items(), key=lambda pair: -pair[1]))
