"""Superscripts, which as plain text would merge with the number before them."""

import re

_POWERS = str.maketrans("23", "²³")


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
