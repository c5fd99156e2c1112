"""What print shows by position or style, as plain text: superscripts, and the labels of a list's items."""

import re

_POWERS = str.maketrans("23", "²³")
_ROMAN = {
    "m": 1000,
    "cm": 900,
    "d": 500,
    "cd": 400,
    "c": 100,
    "xc": 90,
    "l": 50,
    "xl": 40,
    "x": 10,
    "ix": 9,
    "v": 5,
    "iv": 4,
    "i": 1,
}
_CHINESE = ["", *"一二三四五六七八九"]


def ordinal(number: int, style: str) -> str:
    """Write an item's number in the style whose first label is `style`: "1", "a", "A", "i", "I" or "一"."""
    if not 0 < number < (100 if style == "一" else 4000):
        return str(number)
    if style in ("a", "A"):
        return chr(ord(style) + (number - 1) % 26) * ((number + 25) // 26)
    if style == "一":
        tens, ones = divmod(number, 10)
        return (_CHINESE[tens].strip("一") + "十" if tens else "") + _CHINESE[ones]
    if style not in ("i", "I"):
        return str(number)
    letters = ""
    for letter, value in _ROMAN.items():
        letters, number = letters + letter * (number // value), number % value
    return letters.upper() if style == "I" else letters


def raised(text: str, before: str) -> str:
    """Write a superscript as plain text with the same meaning: a power, cents, or a footnote's mark."""
    if not (mark := text.strip()) or not re.fullmatch(r"[-−]?\d[\d, ]*", mark):
        return text  # "1st", or a trade mark
    if mark in ("2", "3") and re.search(r"(?:\b|\d)(?:[mck]?m|ft|yd|mi)$", before):
        return mark.translate(_POWERS)
    if re.fullmatch(r"\d\d", mark) and re.search(r"[$€£]\d+\.?$", before):
        return mark if before.endswith(".") else f".{mark}"
    if re.search(r"(?<![\w$€£¥.,])(?:10|2)$", before):
        return f"^{mark}"
    return f" ({mark})"
