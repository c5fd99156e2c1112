"""Mend slips of the keyboard, towards the words that the documents use."""

import re
from string import ascii_lowercase

from knowledge.base.terms import terms
from knowledge.encoders import Encoder
from knowledge.index.keywords import KeywordIndex

MOST_MENDED = 8  # words in one question
_WORD = re.compile(r"(?<![\w@./'’-])[A-Za-z][a-z]{3,19}(?![\w@/'’-]|\.\w)", re.ASCII)


def respelled(question: str, keywords: KeywordIndex, english: Encoder) -> str:
    """An encoder has one token for each common word, which makes it a dictionary of words to leave alone."""

    def use(word: str) -> int:
        return min(map(keywords.frequency, terms(word)), default=0)

    def mend(word: str) -> str:
        known = [near for near in _one_slip_from(word.lower()) if use(near)]
        best = min(known, key=lambda near: (english.count_tokens(near), -use(near), near), default=word)
        return best if english.count_tokens(best) < english.count_tokens(word) else word

    def is_strange(word: str) -> bool:
        return not use(word) and min(english.count_tokens(form) for form in [word, *terms(word)]) > 1

    strange = list(filter(is_strange, _WORD.findall(question)))
    mended = {word: mend(word) for word in strange[:MOST_MENDED]}
    return _WORD.sub(lambda word: mended.get(word[0], word[0]), question)


def _one_slip_from(word: str) -> set[str]:
    """People rarely mistype the first letter, and a short word with another letter is another word."""
    near = set()
    for place in range(1, len(word) + 1):
        head, tail = word[:place], word[place:]
        near |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        near |= {head + letter + tail for letter in ascii_lowercase}
        if len(word) > 6:
            near |= {head + letter + tail[1:] for letter in ascii_lowercase}
    return near
