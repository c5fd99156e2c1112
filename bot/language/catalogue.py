"""A catalogue holds all that the bot and the widget say in one language. Each shipped one is a file in catalogues/."""

import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from knowledge.base.text import fold
from knowledge.language.identify import DEFAULT_LOCALE, LANGUAGES, identify

FOLDER = Path(__file__).with_name("catalogues")

Tables = dict[str, Any]


@dataclass(frozen=True)
class Catalogue:
    locale: str
    load: Callable[[], Tables]  # It is called only once a word is needed, since it may have to translate.

    @cached_property
    def tables(self) -> Tables:
        return self.load()

    def template(self, key: str) -> str:
        return str(self.tables["replies"][key])

    def say(self, key: str, **values: str) -> str:
        return self.template(key).format(**values)

    def join(self, sentences: Sequence[str]) -> str:
        sentences = [sentence for sentence in sentences if sentence]
        return self.say("space").join(sentences) if sentences else ""

    def listing(self, items: Sequence[str], conjunction: str = "and") -> str:
        """Return "a, b and c"."""
        *others, last = items
        return self.say("comma").join(others) + self.say(conjunction) + last if others else last

    def label(self, concept: str) -> str:
        return str(self.tables["concepts"].get(concept) or concept.replace("_", " "))


@cache
def shipped() -> dict[str, Catalogue]:
    return {path.stem: Catalogue(path.stem, partial(_read, path)) for path in sorted(FOLDER.glob("*.toml"))}


def catalogue_for(locale: str) -> Catalogue:
    """Return the shipped catalogue, or the default language's."""
    return shipped().get(locale) or shipped()[DEFAULT_LOCALE]


def language_name(locale: str) -> str:
    """Name the language in English, for staff and for the LLM."""
    return str(shipped()[locale].tables["name"]) if locale in shipped() else LANGUAGES.get(locale, locale)


def phrase_kinds(message: str) -> dict[str, str]:
    """Return, by locale, the kind of known phrase that the whole message is: "yes", "greeting" and so on."""
    return _phrases().get(_bare(message), {})


def locale_of(message: str, usual: str | None, likely: Sequence[str]) -> str:
    """Identify a message's language. "Hola" is too short for that, but is a known phrase, and may open a chat."""
    identified, known = identify(message, usual, likely), phrase_kinds(message)
    if not known or identified in known:
        return identified
    is_greeting = "greeting" in known.values()
    expected = [locale for locale in [usual, *likely] if locale in known]
    return usual if usual and not is_greeting else next(iter(expected), None) or next(iter(known))


@cache
def _phrases() -> dict[str, dict[str, str]]:
    phrases: dict[str, dict[str, str]] = {}
    for locale, catalogue in shipped().items():
        for kind, wordings in catalogue.tables["phrases"].items():
            for wording in wordings:
                phrases.setdefault(_bare(wording), {})[locale] = kind
    return phrases


def _bare(text: str) -> str:
    """Drop case, spaces and punctuation, but not a question mark: "yes?" confirms nothing."""
    return re.sub(r"[^\w?]+", "", fold(text))


def _read(path: Path) -> Tables:
    return tomllib.loads(path.read_text(encoding="utf-8"))
