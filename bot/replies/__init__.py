"""Everything the bot says in its own words, in each language."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import get_args

from knowledge.base.text import Locale, to_simplified


@cache
def _templates(language: str) -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name(f"{language}.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Replies:
    locale: Locale

    def say(self, key: str, **values: str) -> str:
        return self.in_script(_templates(self.locale[:2])[key]).format(**values)

    def in_script(self, text: str) -> str:
        """Our own Chinese is written once, in Traditional characters."""
        return to_simplified(text) if self.locale == "zh-Hans" else text

    def listing(self, items: Sequence[str], last: str = "and") -> str:
        return self.say(last).join(filter(None, [self.say("comma").join(items[:-1]), *items[-1:]]))

    def joined(self, sentences: Sequence[str]) -> str:
        return (" " if self.locale == "en" else "").join(filter(None, sentences))


def says(reply: str, key: str) -> bool:
    """Whether a reply holds one of our sentences, in any language."""
    return any(Replies(locale).say(key) in reply for locale in get_args(Locale))
