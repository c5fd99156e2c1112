"""Sentences, Chinese's two scripts, and the folding under which two spellings match."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

import opencc

HAN = "\u2e80-\u2fdf\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
KANA_OR_HANGUL = "\u3041-\u30fa\u30fc\uac00-\ud7af"
CODE = r"```.*?(?:```|\Z)|`[^`\n]+`"  # In Markdown.
_HAN = re.compile(f"[{HAN}]")
_KANA_OR_HANGUL = re.compile(f"[{KANA_OR_HANGUL}]")
_CODE_OR_ADDRESS = re.compile(rf"({CODE}|https?://[^\s)]+)", re.DOTALL)
_WIDE = re.compile(f"[{HAN}\u3000-\u30ff\uff00-\uffef]")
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
    """Return one spelling for all widths, accents and Chinese scripts. It is for matching, never for display."""
    if text.isascii():
        return text
    bare = _ACCENT_OR_INVISIBLE.sub("", unicodedata.normalize("NFKD", text.translate(_RADICALS)))
    return to_simplified(unicodedata.normalize("NFC", bare)).translate(_VARIANTS)


def for_models(text: str) -> str:
    """Return the text as a search model reads it: Chinese in one script, and every other language as it is."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text)
    return normalise(text) if has_chinese(text) and not _KANA_OR_HANGUL.search(text) else text


def with_usual_characters(text: str) -> str:
    """Replace radicals, which PDFs put for the characters that they look like."""
    return _RADICAL.sub(lambda radical: unicodedata.normalize("NFKC", radical[0]), text).translate(_RADICALS)


def fold(text: str) -> str:
    return normalise(text).lower()


def fold_in_place(text: str) -> str:
    """Fold the text without moving any character, so that a match can be cut from the original."""
    return text.lower() if text.isascii() else "".join(map(_fold_character, text))


@lru_cache(maxsize=20_000)
def _fold_character(character: str) -> str:
    folded = fold(character)
    return folded if len(folded) == 1 else character


def whole_words(pattern: str) -> str:
    """Wrap a pattern so that a match neither starts nor ends in the middle of a Latin word."""
    edge = "(?:(?<![a-z0-9])|(?![a-z0-9]))"
    return f"{edge}(?:{pattern}){edge}"


def storable(text: str) -> str:
    """Remove control characters and lone surrogates, which break databases and terminals."""
    return _UNSTORABLE.sub("", text)


def script_of(text: str) -> str | None:
    """Return "zh-Hant" or "zh-Hans", or None if the text has only characters that both scripts share."""
    if to_simplified(text) != text:
        return "zh-Hant"
    return "zh-Hans" if to_traditional(text).replace("臺", "台") != text else None


def in_script(text: str, locale: str) -> str:
    """Put Chinese into the locale's script. Code, addresses, and text in any other language stay as they are."""
    if not has_chinese(text) or _KANA_OR_HANGUL.search(text) or not locale.startswith("zh-"):
        return text
    if locale == "zh-Hant" and script_of(text) == locale:  # Converting again would change the author's choices.
        return text
    convert = to_traditional if locale == "zh-Hant" else to_simplified
    return "".join(part if index % 2 else convert(part) for index, part in enumerate(_CODE_OR_ADDRESS.split(text)))


def figures_in(text: str) -> list[str]:
    return re.findall(r"\d+(?:[.,:]\d+)*", normalise(text))


def split_sentences(text: str) -> list[str]:
    """Return the sentences with their trailing space, so that they join back to `text`."""
    sentences, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        abbreviated = _ABBREVIATION.search(text, max(start, end.start() - 8), end.end())
        if not abbreviated and not _ITEM_NUMBER.fullmatch(text, start, end.end()):
            sentences.append(text[start : end.end()])
            start = end.end()
    return [*sentences, text[start:]] if text[start:] else sentences


def join_lines(lines: Iterable[str]) -> str:
    """Join with spaces, except within Chinese or Japanese, which are written without them."""
    joined: list[str] = []
    for line in filter(None, map(str.strip, lines)):
        if joined and not (_WIDE.match(joined[-1][-1]) and _WIDE.match(line[0])):
            joined.append(" ")
        joined.append(line)
    return "".join(joined)
