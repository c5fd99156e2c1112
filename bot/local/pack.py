"""A language pack: one language's grammar and example phrases, ours and the operator's, and their classifiers."""

import logging
import re
import threading
import tomllib
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bot.language.catalogue import shipped
from bot.language.grammar import FULL_LANGUAGES, Grammar, for_folded_text, grammar_language, language_file
from bot.local.classifier import Classifier, Example, Prediction
from bot.settings import Settings
from knowledge.base.errors import SettingsError, first_line
from knowledge.encoders.models import Encoder, load_encoder, phrase_encoder_at_hand
from knowledge.language.identify import DEFAULT_LOCALE, language_part
from knowledge.language.terms import STOP_WORDS, words

SLOT = re.compile(r"\[([^]]*)\]")

log = logging.getLogger("supportbot")


class ConceptPhrases(BaseModel, extra="forbid"):
    label: str = ""
    says: list[str] = []
    asks: list[str] = []


class Phrases(BaseModel, extra="forbid"):
    """The tables of a phrase file."""

    words: dict[str, list[str]] = {}
    attributes: dict[str, re.Pattern[str]] = {}
    acts: dict[str, list[str]] = {}  # By intent.
    concepts: dict[str, ConceptPhrases] = {}

    def examples(self) -> Iterator[Example]:
        yield from (Example(text, intent) for intent, texts in self.acts.items() for text in texts)
        for keyword, concept in self.concepts.items():
            yield from (Example(SLOT.sub(r"\1", text), "statement", keyword) for text in concept.says)
            yield from (Example(text, "recall", keyword) for text in concept.asks)


class Pack:
    """A language that has only a catalogue has its examples, and no grammar or concepts."""

    def __init__(self, language: str, added: Phrases, open_encoder: Callable[[str], Encoder]) -> None:
        self.language, self._added, self._open_encoder = language, added, open_encoder
        self.is_full = language in FULL_LANGUAGES
        grammar = language_file(language if self.is_full else DEFAULT_LOCALE, "grammar")
        classes = grammar["words"] if self.is_full else {}
        self.grammar = Grammar({kind: own + added.words.get(kind, []) for kind, own in classes.items()})
        attributes = {name: re.compile(for_folded_text(source)) for name, source in grammar["attributes"].items()}
        self.attributes = [*added.attributes.items(), *attributes.items()]
        self.is_spaced: bool = grammar["is_spaced"]
        self.ordinals: dict[str, int] = grammar["ordinals"]
        self.placeholders: dict[str, str] = grammar["placeholders"]
        self._classifiers: dict[str, Classifier] = {}
        self._fitting = threading.Lock()  # Each language has its own, so that fitting one holds up no other.

    @cached_property
    def encoder(self) -> Encoder:
        return self._open_encoder(self.language)

    def warm_up(self) -> None:
        self.predict("hello")
        self.about_ticket("hello")

    def predict(self, text: str) -> Prediction:
        return self._classifier("intents").predict(text)

    def about_ticket(self, text: str) -> dict[str, float]:
        """Return scores for the kinds in tickets.toml. They mean something only where there is a ticket."""
        return self._classifier("tickets").predict(text).intents if self.is_full else {"other": 1}

    def concept(self, keyword: str) -> ConceptPhrases:
        own, added = (phrases.concepts.get(keyword, ConceptPhrases()) for phrases in (self._own, self._added))
        label = added.label or own.label or keyword.replace("_", " ")
        return ConceptPhrases(label=label, says=own.says + added.says, asks=own.asks + added.asks)

    def gist(self, text: str) -> frozenset[str]:
        """Return the stems of what a text is about, with its grammar left out."""
        bare = self.grammar.without(text, "ended", "negation", "filler", "self", "added", "changed", "conjunction")
        return frozenset(word.stem for word in words(bare)) - STOP_WORDS

    def vocabulary(self, keyword: str) -> set[str]:
        """Return the stems in which the concept is spoken of, its example values aside."""
        concept = self.concept(keyword)
        return {word.stem for word in words(SLOT.sub(" ", " ".join([concept.label, *concept.asks, *concept.says])))}

    def cosine(self, text: str, other: str) -> float:
        return float(self.encoder.vector(text) @ self.encoder.vector(other))

    @cached_property
    def _own(self) -> Phrases:
        if not self.is_full:
            return Phrases(acts=shipped()[self.language].tables["examples"])
        return Phrases(**language_file(self.language, "intents"), **language_file(self.language, "concepts"))

    def _classifier(self, name: str) -> Classifier:
        with self._fitting:
            if name not in self._classifiers:
                is_main = name == "intents"
                own = self._own if is_main else Phrases(acts=language_file(self.language, name))
                added = [*self._added.examples()] if is_main else []
                self._classifiers[name] = Classifier([*own.examples()], added, self.encoder)
            return self._classifiers[name]


class Packs:
    """One pack for each shipped language. Its model is loaded when a text first needs it."""

    def __init__(self, settings: Settings, index_encoder: Callable[[], str | None]) -> None:
        def open_encoder(language: str) -> Encoder:
            return load_encoder(phrase_encoder_at_hand(language, index_encoder()), settings.device)

        languages = {language_part(locale) for locale in shipped()}
        self._packs = {language: Pack(language, _added(language, settings), open_encoder) for language in languages}

    def of(self, text: str, locale: str = DEFAULT_LOCALE) -> Pack:
        """Return the pack for a piece of a message in that locale. Messages mix the languages that have a grammar."""
        pack = self._packs.get(language_part(locale))
        return pack if pack and not pack.is_full else self._packs[grammar_language(text)]

    def for_locale(self, locale: str) -> Pack:
        return self._packs.get(language_part(locale)) or self._packs[DEFAULT_LOCALE]


def _added(language: str, settings: Settings) -> Phrases:
    """Return the operator's phrases. Their concepts' keywords and descriptions serve as examples too."""
    path = settings.phrases / f"{language}.toml" if settings.phrases else None
    phrases = _usable(_read(path), path) if path and path.exists() else Phrases()
    for concept in settings.concepts if language in FULL_LANGUAGES else ():
        frames = language_file(language, "grammar")["any_concept"]
        own = phrases.concepts.setdefault(concept.keyword, ConceptPhrases())
        own.says += [example for example in concept.examples if grammar_language(example) == language]
        for name in filter(None, [concept.keyword.replace("_", " "), concept.description]):
            if grammar_language(name) == language:
                own.says.append(frames["says"].format(name))
                own.asks.append(frames["asks"].format(name))
    return phrases


def _read(path: Path) -> Phrases:
    try:
        return Phrases.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        fault = error.errors()[0]
        raise SettingsError(f"Correct {'.'.join(map(str, fault['loc']))} in {path}: {fault['msg']}.") from error
    except (OSError, ValueError) as error:
        raise SettingsError(f"Can't read {path}: {first_line(error)}. Correct it and save it as UTF-8.") from error


def _usable(phrases: Phrases, path: Path) -> Phrases:
    """Drop whatever can't be used, and name it in a warning."""
    intents = [*language_file(DEFAULT_LOCALE, "intents")["acts"], "statement"]
    for kind in sorted(phrases.words.keys() - language_file(DEFAULT_LOCALE, "grammar")["words"].keys()):
        log.warning("%s: words.%s is not used. Give whole example phrases under [acts] instead.", path, kind)
    for act in sorted(phrases.acts.keys() - set(intents)):
        meant = ", ".join(get_close_matches(act, intents, 1) or intents)
        log.warning("%s: acts.%s is not used, as there is no such act. Did you mean %s?", path, act, meant)
        del phrases.acts[act]
    for name, source in list(phrases.attributes.items()):
        phrases.attributes[name] = re.compile(for_folded_text(source.pattern))
        if not {"name", "value"} <= source.groupindex.keys() or re.search("[{}]", name.replace("{}", "", 1)):
            log.warning("%s: attributes.%s is not used. It needs the groups `name` and `value`.", path, name)
            del phrases.attributes[name]
    return phrases
