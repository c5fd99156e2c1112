"""What prompts are made of: text that is marked as data, and cut to a budget of tokens."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable
from math import ceil
from typing import Any

_TAGS = "passage|facts|summary|conversation|message|question|titles|headings|earlier|reply|error|procedure|procedures"
OUR_TAG = re.compile(rf"<(?=\s*/?\s*(?:{_TAGS})\b)", re.IGNORECASE)


def as_data(tag: str, text: str) -> str:
    """Wrap the text in a tag. It can neither close that tag nor open another."""
    return f"<{tag}>\n{OUR_TAG.sub('&lt;', text)}\n</{tag}>"


def count_tokens(text: str) -> int:
    """Estimate on the high side: 3.5 ASCII characters make a token, and a character of three bytes makes 1.5."""
    return ceil(len(text) / 3.5 + 0.6 * (len(text.encode(errors="replace")) - len(text)))


def truncate(text: str, tokens: int) -> str:
    if count_tokens(text) <= tokens:
        return text
    length = bisect_right(range(len(text)), tokens - 2, key=lambda end: count_tokens(text[:end])) - 1
    return text[: max(length, 0)].rstrip() + "…"


def within(lines: Iterable[str], tokens: int) -> list[str]:
    """Return as many of the first lines as fit."""
    kept = []
    for line in lines:
        if (tokens := tokens - count_tokens(line) - 1) < 0:
            break
        kept.append(line)
    return kept


def json_in(reply: str) -> Any:
    """Return the one JSON object in a model's reply, which may have words or a code fence round it, or else None."""
    try:
        return json.loads(reply[reply.index("{") : reply.rindex("}") + 1], strict=False)
    except (ValueError, RecursionError):
        return None
