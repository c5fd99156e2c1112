"""Split a message into clauses."""

import re
from dataclasses import dataclass

from bot.understanding.grammar import PUNCTUATION
from knowledge.base.text import HAN

_SENTENCE_END = re.compile(
    r"(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<!\bMrs)(?<!\b[A-Z])[.!?…]+(?:\s+|$)|[。！？；\n]+\s*|[!?]+(?=[^\x00-\x7f])"
)
_CLAUSE_END = re.compile(
    rf"""[,;](?:\s+|(?=[^\x00-\x7f]))|[，～~]+\s*|\s[-–—]+\s|—
       | (?<=[{HAN}])\s+(?=[{HAN}]) | (?<=[!-~])\s+(?=[我請请想幫帮])
       | (?<=[{HAN}])(?=但是?|不[過过]我|而且|[請请][問问]|想[問问])(?<![我想])(?<![我想][想請请])
       | \s+(?=(?:and|but|so)\s+(?:i|i'm|im|i’m|i've|my|we|how|what|can|do|is|where)\b)
       | \s+(?=(?:how\ (?:much|many|long|do|can|often)|what's|whats|what\ (?:is|are|do))\b)""",
    re.VERBOSE | re.IGNORECASE,
)
_OPENS_WITH_SELF = re.compile(r"(?:\w+ )?(?:i'?m|i’m|i am|i have|i live|i use|my \w+ is)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Span:
    text: str  # with its closing punctuation and space, so that spans join back to the message
    sentence: int

    @property
    def bare(self) -> str:
        return self.text.strip(PUNCTUATION.replace("'", "").replace('"', ""))

    @property
    def has_question_mark(self) -> bool:
        return self.text.rstrip(" \n!！").endswith(("?", "？"))


def split_clauses(message: str) -> list[Span]:
    return [
        Span(clause, number)
        for number, sentence in enumerate(_cut(message, _SENTENCE_END))
        for clause in _cut(sentence, _CLAUSE_END)
    ]


def _cut(text: str, boundary: re.Pattern[str]) -> list[str]:
    pieces, start = [], 0
    for match in boundary.finditer(text):
        piece = text[start : match.end()]
        # "How much" opens a clause in "I'm on Pro how much...", but not in "tell me how much...".
        embedded = re.match(r"(?i)how|what", text[match.end() :]) and match[0].isspace()
        if piece.strip(PUNCTUATION) and not (embedded and "\n" not in match[0] and not _OPENS_WITH_SELF.match(piece)):
            pieces.append(piece)
            start = match.end()
    rest = text[start:]
    if pieces and not rest.strip(PUNCTUATION):
        return [*pieces[:-1], pieces[-1] + rest]
    return [*pieces, rest] if rest else pieces
