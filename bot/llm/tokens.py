"""Estimate a chat model's tokens without its tokenizer, erring on the high side."""

from bisect import bisect_right
from math import ceil


def count_tokens(text: str) -> int:
    """Three and a half characters of English make a token, and a Chinese character makes one and a half."""
    plain = len(text.encode("ascii", errors="ignore"))
    return ceil(plain / 3.5 + (len(text) - plain) * 1.5)


def truncate(text: str, tokens: int) -> str:
    if count_tokens(text) <= tokens:
        return text
    length = bisect_right(range(len(text)), tokens - 2, key=lambda end: count_tokens(text[:end])) - 1
    return text[: max(length, 0)].rstrip() + "…"
