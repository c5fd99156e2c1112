"""Bytes to text. General detectors need a paragraph or more, so the few encodings in use here are each tried."""

import codecs
import re
from collections import Counter
from functools import cache

from ingest.document import UnreadableError
from knowledge.base.text import has_chinese, to_simplified

SAMPLE = 20_000  # runs of characters that are judged
LEAST_PLAUSIBLE = 0.8

_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_RUN = re.compile(r"[^\x00-\x7f]+")
_WESTERN = re.compile("[ß-ÿœ]{1,2}|[À-ÞŒ][À-ÿ]?|[‘’“”–—…•€£¥©®™°±×·«»§½¼¾²³µ¿¡\xa0]{1,3}|[‘’“«¿¡]?[À-ÿ][’”»…®™\xa0]?")
_CHINESE_PUNCTUATION = re.compile("[\u3000-\u3011\uff01-\uff5e‘’“”—…·‧％℃]")
# A few characters may read as usual ones in both Big5 and GB. The most frequent of all then decide.
_FREQUENT = frozenset(
    "的一是不了在有我你您这个们中来上大为和到以说时要就出会可也对能而得于下自之年过发后作用所然家成方多么去法如都同现当没"
    "动面起看定天分还进好小部其些主样理本前开但因只从实日月内费退款货运服务问题请价格元单号码账户期限免保修电话客订付支取消"
)


def decode(data: bytes, declared: str | None = None) -> str:
    """`declared` is the encoding that the file names, which is believed unless the bytes say otherwise."""
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig")
    text = _as(data, marked)
    if text is None and marked == "utf-8-sig":
        names = ["cp1252", "cp950", "gb18030", "big5hkscs", "utf-16-le", "utf-16-be"]
        readings = [reading for name in names if (reading := _as(data, name)) is not None]
        text = max((one for one in readings if plausibility(one) >= LEAST_PLAUSIBLE), key=plausibility, default=None)
        text = _as(data, declared) if text is None and declared else text
    if text is None:
        raise UnreadableError("it is not text in a known encoding; save it as UTF-8")
    return text.lstrip("\ufeff").rstrip("\x1a\0").replace("\r\n", "\n").replace("\r", "\n")


def plausibility(text: str) -> float:
    """The share of what is not ASCII that reads as English or Chinese would have it."""
    weights: Counter[float] = Counter()
    for run, _ in zip(_RUN.finditer(text), range(SAMPLE), strict=False):
        if _WESTERN.fullmatch(run[0]):
            weights[1] += len(run[0])
        elif len(run[0]) == 1 and re.search("[A-Za-z]", text[max(run.start() - 1, 0) : run.end() + 1]):
            weights[0.5] += 1  # an accent and the letter after it make one Chinese character
        else:
            weights.update(map(_usualness, run[0][:200]))
    return sum(weight * count for weight, count in weights.items()) / weights.total() if weights else 2


def _as(data: bytes, encoding: str) -> str | None:
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError):
        return None
    # A stray control character is no reason to refuse a text, but binary data and UTF-16 are full of them.
    return text if len(_CONTROL.findall(text.rstrip("\0"))) <= (len(text) + 80) // 100 else None


@cache
def _usualness(character: str) -> float:
    if not has_chinese(character):
        return float(bool(_CHINESE_PUNCTUATION.match(character) or (_WESTERN.match(character) and character < "À")))
    simplified = to_simplified(character)
    if simplified in _FREQUENT:
        return 1.2
    # GB 2312 puts the 3,755 characters in everyday use first.
    return 1 if b"\xb0" <= simplified.encode("gb2312", errors="replace") < b"\xd8" else 0.2
