"""The terms by which texts are matched: English stems, codes, and Chinese characters and their pairs."""

import re
import threading
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import Stemmer

from knowledge.base.text import HAN, fold, has_chinese

_RUN = re.compile(rf"([{HAN}]+)|[^\W_{HAN}]+(?:['-][^\W_{HAN}]+)*")
_WORD = re.compile(rf"[{HAN}]|\d+|[^\W\d_{HAN}]+(?:['’][^\W\d_{HAN}]+)?")
_PIECE = re.compile(r"\d+|[^\W\d]+")
_CONTRACTION = re.compile(r"(?:n't|'(?:s|m|d|re|ve|ll))$")

STOP_WORDS = frozenset(
    """a about also am an and any anything are as at be been being but by ca can could did do does doing for
    from get got had has have he her here him his how i if im in into is it its just may me might my no not
    of ok okay on or our please shall she should so some tell than that the their them then there these they
    this those to us was we were what whats when where which who whom why will with wo would yes you your
    的 了 吗 呢 吧 啊 呀 喔 哦 欸 嘛 我 你 您 它 他 她 们 是 那 这 请""".split()  # noqa: SIM905
)

_stemmer, _stemmer_lock = Stemmer.Stemmer("english"), threading.Lock()


class Word(NamedTuple):
    """An English word, a number or one Chinese character, and where it stands in the unfolded text."""

    text: str  # folded
    stem: str
    start: int
    end: int


def words(text: str) -> list[Word]:
    return [Word(*_fold_and_stem(word[0]), *word.span()) for word in _WORD.finditer(text)]


def length(said: Iterable[str]) -> float:
    """In words, of which a Chinese character is half."""
    return sum(0.5 if has_chinese(word) else 1 for word in said)


def word_count(text: str) -> float:
    return length(_WORD.findall(text))


@lru_cache(maxsize=100_000)
def _fold_and_stem(word: str) -> tuple[str, str]:
    folded = fold(word)
    bare = _CONTRACTION.sub("", folded) or folded
    with _stemmer_lock:
        return folded, bare if bare in STOP_WORDS else _stemmer.stemWord(bare)


def terms(text: str) -> list[str]:
    found: list[str] = []
    for run in _RUN.finditer(fold(text)):
        if chinese := run[1]:
            found += [character for character in chinese if character not in STOP_WORDS]
            found += map("".join, pairwise(chinese))
        else:
            found += _word_terms(run[0])
    return found


@lru_cache(maxsize=100_000)
def _word_terms(word: str) -> tuple[str, ...]:
    """A word's pieces and their whole, so that E-104, e104 and "e 104" find one another."""
    pieces = _PIECE.findall(_CONTRACTION.sub("", word))
    whole = ["".join(pieces)] if len(pieces) > 1 else []
    with _stemmer_lock:
        return tuple(_stemmer.stemWords([word for word in pieces + whole if word not in STOP_WORDS]))
