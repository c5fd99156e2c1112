"""Languages, sentences, and the folding under which two spellings match."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Literal, get_args

import opencc

Language = Literal["en", "zh"]
Locale = Literal["en", "zh-Hans", "zh-Hant"]
LOCALES: tuple[Locale, ...] = get_args(Locale)

HAN = "\u2e80-\u2fdf\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_HAN = re.compile(f"[{HAN}]")
_WIDE = re.compile(f"[{HAN}\u3000-\u303f\uff00-\uffef]")
_ASKS_IN_CHINESE = re.compile("[吗嗎呢咋啥]|[怎什][么麼办辦]|如何")  # however long the pasted error beside it
_LATIN_WORD = re.compile(r"[A-Za-z]+")
_ACCENT_OR_INVISIBLE = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufeff]")
_UNSTORABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_RADICAL = re.compile("[\u2f00-\u2fdf\uf900-\ufaff]")
# What neither Unicode nor OpenCC folds: radicals that PDFs put for characters, regional habits, and quotes.
_RADICALS = str.maketrans(
    "⻄⻑⻒⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻨⻩⻬⻮⻰⻳⻅⻆⻉⻋⺠⺟",
    "西長長长门青韦页风飞食马骨鬼鱼鸟麦黄齐齿龙龟见角贝车民母",
)
_VARIANTS = str.maketrans("帐著妳戸’‘", "账着你户''")
_SENTENCE_END = re.compile(
    r"""[。！？]+[」』”’）)]*\s*
      | (?<![!?])[!?]++["'”’)]*(?:\s+|(?=[^\x00-\x7f]))
      | (?<!\.)\.++["'”’)]*\s+(?![a-z\s])
      | (?<=[a-z]{2})[.!?](?=[A-Z][a-z]+\s)   # text scraped from a page often loses this space
      | \n\s*""",
    re.VERBOSE,
)
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|e\.g|i\.e|Mr|Mrs|Ms|Dr|St|Dept|vs|approx|Inc|Ltd|Co|Fig)\. +$")
_ITEM_NUMBER = re.compile(r"\s*\d{1,3}\. +")


@cache
def _converter(direction: str) -> opencc.OpenCC:
    return opencc.OpenCC(direction)


def has_chinese(text: str) -> bool:
    return not text.isascii() and _HAN.search(text) is not None


def to_simplified(text: str) -> str:
    return str(_converter("t2s").convert(text)) if has_chinese(text) else text


def to_traditional(text: str) -> str:
    return str(_converter("s2tw").convert(text)) if has_chinese(text) else text


def normalise(text: str) -> str:
    """One spelling for widths, accents and Chinese scripts. For matching only, never for display."""
    if text.isascii():
        return text
    bare = _ACCENT_OR_INVISIBLE.sub("", unicodedata.normalize("NFKD", text.translate(_RADICALS)))
    return to_simplified(unicodedata.normalize("NFC", bare)).translate(_VARIANTS)


def with_usual_characters(text: str) -> str:
    """A radical looks like its character, but no author typed it."""
    return _RADICAL.sub(lambda radical: unicodedata.normalize("NFKC", radical[0]), text).translate(_RADICALS)


def fold(text: str) -> str:
    return normalise(text).lower()


def fold_in_place(text: str) -> str:
    """Folded with every character left where it is, so that a match can be cut from the original."""
    return text.lower() if text.isascii() else "".join(map(_fold_character, text))


@lru_cache(maxsize=20_000)
def _fold_character(character: str) -> str:
    folded = fold(character)
    return folded if len(folded) == 1 else character


def whole_words(pattern: str) -> str:
    """The pattern, where it neither starts nor ends inside a word that is written with spaces round it."""
    edge = "(?:(?<![a-z0-9])|(?![a-z0-9]))"
    return f"{edge}(?:{pattern}){edge}"


def storable(text: str) -> str:
    """Without control characters and lone surrogates, which break databases and terminals."""
    return _UNSTORABLE.sub("", text)


def language_of(text: str) -> Language:
    """Chinese sentences often carry English names, and English ones a Chinese name: count words."""
    if not has_chinese(text):
        return "en"
    return "zh" if len(_HAN.findall(text)) >= len(_LATIN_WORD.findall(text)) * 0.9 else "en"


def widest_language(*texts: str) -> Language:
    """The language whose models can read all of the texts."""
    return "zh" if any(map(has_chinese, texts)) else "en"


def locale_of(text: str, default: Locale = "en", script: Locale = "zh-Hant") -> Locale:
    """`default` settles what the text leaves open, and then `script`: no words, or characters that both share."""
    if not has_chinese(text) and not _LATIN_WORD.search(text):
        return default
    if language_of(text) == "en" and not _ASKS_IN_CHINESE.search(text):
        return "en"
    if to_simplified(text) != text:
        return "zh-Hant"
    if to_traditional(text).replace("臺", "台") != text:
        return "zh-Hans"
    return script if default == "en" else default


def usual_script(texts: Iterable[str]) -> Locale:
    """The script that most of the Chinese among the texts is in."""
    locales = [locale_of("".join(_HAN.findall(text))) for text in texts]
    return max(("zh-Hant", "zh-Hans"), key=locales.count)


def in_script(text: str, locale: Locale) -> str:
    """The text in the locale's characters, unless it is in them already."""
    if locale == "zh-Hans":
        return to_simplified(text)
    return to_traditional(text) if locale == "zh-Hant" and to_simplified(text) == text else text


def split_sentences(text: str) -> list[str]:
    """Sentences with their trailing space, so that they join back to `text`."""
    sentences, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        abbreviated = _ABBREVIATION.search(text, max(start, end.start() - 8), end.end())
        if not abbreviated and not _ITEM_NUMBER.fullmatch(text, start, end.end()):
            sentences.append(text[start : end.end()])
            start = end.end()
    return [*sentences, text[start:]] if text[start:] else sentences


def join_lines(lines: Iterable[str]) -> str:
    """Join with spaces, except beside Chinese, which is written without them."""
    joined: list[str] = []
    for line in filter(None, map(str.strip, lines)):
        if joined and not (_WIDE.match(joined[-1][-1]) and _WIDE.match(line[0])):
            joined.append(" ")
        joined.append(line)
    return "".join(joined)
