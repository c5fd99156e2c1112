"""Everything the bot says in its own words, and how to tell those sentences in a past reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from bot.language.grammar import language_file
from knowledge.base.text import LOCALES, Locale, in_script
from knowledge.links import without_links


@dataclass(frozen=True)
class Replies:
    locale: Locale

    def say(self, key: str, **values: str) -> str:
        return _template(self.locale, key).format(**values)

    def listing(self, items: Sequence[str], last: str = "and") -> str:
        return self.say(last).join(filter(None, [self.say("comma").join(items[:-1]), *items[-1:]]))

    def joined(self, sentences: Sequence[str]) -> str:
        return self.say("space").join(filter(None, sentences))


def said(reply: str, key: str) -> re.Match[str] | None:
    """Where a reply holds one of our sentences, in any language. The groups are what was filled in."""
    return next(filter(None, (_recogniser(locale, key).search(reply) for locale in LOCALES)), None)


def suggested_in(reply: str) -> list[str]:
    """The labels of the pages that a reply offers."""
    lead = said(reply, "unsure")
    return re.findall(r"(?m)^\d\. (.+)", without_links(reply[lead.end() :])) if lead else []


@cache
def _template(locale: Locale, key: str) -> str:
    return in_script(language_file(locale[:2], "replies")[key], locale)


@cache
def _recogniser(locale: Locale, key: str) -> re.Pattern[str]:
    source = re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^\n]{1,600}?)", re.escape(_template(locale, key)))
    return re.compile(source + "$" * _template(locale, key).endswith("}"))
