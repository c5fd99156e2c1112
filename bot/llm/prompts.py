"""What prompts are made of: text that is marked as data, and cut to a budget of tokens."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from math import ceil

_OUR_TAG = re.compile(
    r"<(?=\s*/?\s*(?:passage|facts|summary|conversation|message|question|titles|headings)\b)", re.IGNORECASE
)


def is_echo(text: str) -> bool:
    """Whether a model is copying out its prompt, as small ones do: tags, or a passage with its number in front."""
    return bool(
        _OUR_TAG.search(text)
        or re.match(r"\s*(?:</?[a-z_]+>\s*(?:\[\d+] ?)?$|\[\d+](?: \w|\s*\Z))", text, re.MULTILINE)
    )


def as_data(tag: str, text: str) -> str:
    """The text can neither close its own tag nor open another."""
    return f"<{tag}>\n{_OUR_TAG.sub('&lt;', text)}\n</{tag}>"


def count_tokens(text: str) -> int:
    """An estimate on the high side: 3.5 characters of English make a token, and one of Chinese makes 1.5."""
    plain = len(text.encode("ascii", errors="ignore"))
    return ceil(plain / 3.5 + (len(text) - plain) * 1.5)


def truncate(text: str, tokens: int) -> str:
    if count_tokens(text) <= tokens:
        return text
    length = bisect_right(range(len(text)), tokens - 2, key=lambda end: count_tokens(text[:end])) - 1
    return text[: max(length, 0)].rstrip() + "…"


def within(lines: Iterable[str], tokens: int) -> list[str]:
    """As many of the first lines as fit."""
    kept = []
    for line in lines:
        if (tokens := tokens - count_tokens(line) - 1) < 0:
            break
        kept.append(line)
    return kept
