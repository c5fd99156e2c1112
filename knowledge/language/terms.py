"""The terms by which texts are matched: stems, codes, and pairs of characters where no spaces mark the words."""

import re
import threading
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import Stemmer

from knowledge.base.text import HAN, KANA_OR_HANGUL, fold, has_chinese
from knowledge.language.identify import DEFAULT_LOCALE

_UNSPACED = f"{HAN}{KANA_OR_HANGUL}\u0e00-\u0eff\u1780-\u17ff"  # With Thai, Lao and Khmer.
_RUN = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+(?:['-][^\W_{_UNSPACED}]+)*")
_WORD = re.compile(rf"[{_UNSPACED}]|\d+|[^\W\d_{_UNSPACED}]+(?:['’][^\W\d_{_UNSPACED}]+)?")
_PIECE = re.compile(r"\d+|[^\W\d]+")
_CONTRACTION = re.compile(r"(?:n't|'(?:s|m|d|re|ve|ll))$")

# Other languages have no list: a search gives their common words little weight anyway.
STOP_WORDS = frozenset(
    """a about also am an and any anything are as at be been being but by ca can could did do does doing for
    from get got had has have he her here him his how i if im in into is it its just may me might my no not
    of ok okay on or our please shall she should so some tell than that the their them then there these they
    this those to us was we were what whats when where which who whom why will with wo would yes you your
    的 了 吗 呢 吧 啊 呀 喔 哦 欸 嘛 我 你 您 它 他 她 们 是 那 这 请""".split()  # noqa: SIM905
)

_stemmer_lock = threading.Lock()


class Word(NamedTuple):
    """A word, a number or one Chinese character, and where it stands in the unfolded text."""

    text: str  # Folded.
    stem: str
    start: int
    end: int


def words(text: str) -> list[Word]:
    return [Word(*_fold_and_stem(word[0]), *word.span()) for word in _WORD.finditer(text)]


def length(said: Iterable[str]) -> float:
    """Return the length in words, counting a Chinese character as half a word."""
    return sum(0.5 if has_chinese(word) else 1 for word in said)


def word_count(text: str) -> float:
    return length(_WORD.findall(text))


def terms(text: str, language: str = DEFAULT_LOCALE) -> list[str]:
    found: list[str] = []
    for run in _RUN.finditer(fold(text)):
        if characters := run[1]:
            found += [character for character in characters if has_chinese(character) and character not in STOP_WORDS]
            found += map("".join, pairwise(characters))
        else:
            found += _word_terms(run[0], language)
    return found


@lru_cache(maxsize=100_000)
def _fold_and_stem(word: str) -> tuple[str, str]:
    folded = fold(word)
    bare = _CONTRACTION.sub("", folded) or folded
    with _stemmer_lock:
        return folded, bare if bare in STOP_WORDS else _stemmer(DEFAULT_LOCALE).stemWord(bare)


@lru_cache(maxsize=100_000)
def _word_terms(word: str, language: str) -> tuple[str, ...]:
    """Return a word's pieces and their whole, so that E-104, e104 and "e 104" find one another."""
    pieces = _PIECE.findall(_CONTRACTION.sub("", word))
    whole = ["".join(pieces)] if len(pieces) > 1 else []
    with _stemmer_lock:
        return tuple(_stemmer(language).stemWords([word for word in pieces + whole if word not in STOP_WORDS]))


@cache
def _stemmer(language: str) -> Any:
    try:
        return Stemmer.Stemmer(language)
    except KeyError:  # Such a language's words in Latin letters are mostly English.
        return Stemmer.Stemmer(DEFAULT_LOCALE)
