"""The console's words in the reader's language. A catalogue in catalogues/ maps each English text to its own."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from fastapi import Request

from knowledge.base.text import to_traditional
from knowledge.language.identify import DEFAULT_LOCALE

COOKIE = "supportbot_language"
NAMES = {DEFAULT_LOCALE: "English", "zh-Hans": "简体中文", "zh-Hant": "繁體中文"}
FOLDER = Path(__file__).with_name("catalogues")


@dataclass(frozen=True)
class Words:
    locale: str
    translations: dict[str, str]

    def say(self, text: str, /, **values: object) -> str:
        """Fill in the words in braces. In English, `{s}` ends a plural unless `count` is 1."""
        filled = {name: f"{value:,}" if type(value) is int else value for name, value in values.items()}
        return self.translations.get(text, text).format(**filled, s="" if values.get("count") == 1 else "s")

    def reworded(self, message: str) -> str:
        """Translate a finished message, such as an error, if the catalogue has it. Any other stays in English."""
        for pattern, translation in self._patterns:
            if found := pattern.fullmatch(message):
                return translation.format(
                    **{name: self.translations.get(part, part) for name, part in found.groupdict().items()}
                )
        return message

    @cached_property
    def _patterns(self) -> list[tuple[re.Pattern[str], str]]:
        longest_first = sorted(self.translations.items(), key=lambda pair: -len(pair[0]))
        return [
            (re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.{0,300}?)", re.escape(text))), translation)
            for text, translation in longest_first
        ]


def words_of(request: Request) -> Words:
    """Go by the reader's own choice, and otherwise by their browser's first language."""
    if (chosen := request.cookies.get(COOKIE, "")) in NAMES:
        return words_in(chosen)
    tag = request.headers.get("accept-language", "").partition(",")[0].lower()
    is_traditional = re.search("hant|(?<!hans)-(?:tw|hk|mo)", tag)
    return words_in(DEFAULT_LOCALE if not tag.startswith("zh") else "zh-Hant" if is_traditional else "zh-Hans")


@cache
def words_in(locale: str) -> Words:
    if locale == DEFAULT_LOCALE:
        return Words(locale, {})
    tables = tomllib.loads((FOLDER / "zh-Hans.toml").read_text(encoding="utf-8"))
    translations = tables["pages"] | tables["messages"]
    if locale == "zh-Hant":
        usage = re.compile("|".join(tables["traditional"]))
        translations = {
            text: to_traditional(usage.sub(lambda word: tables["traditional"][word[0]], own))
            for text, own in translations.items()
        }
    return Words(locale, translations)
