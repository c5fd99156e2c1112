"""A language pack: one language's grammar and example phrases, ours and the operator's."""

import logging
import re
import threading
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bot.language.classifier import Classifier, Example, Guess, Topics
from bot.language.grammar import LANGUAGES, Grammar, for_folded_text, language_file
from bot.settings import Settings
from knowledge.base.errors import SettingsError, first_line
from knowledge.base.terms import STOP_WORDS, words
from knowledge.base.text import Language, language_of
from knowledge.encoders.models import Encoder, EntailmentModel, load_encoder, load_entailment_model
from knowledge.encoders.runtime import Vectors

SLOT = re.compile(r"\[([^]]*)\]")

log = logging.getLogger(__name__)
_fitting = threading.Lock()


class ConceptPhrases(BaseModel, extra="forbid"):
    label: str = ""
    says: list[str] = []
    asks: list[str] = []


class Phrases(BaseModel, extra="forbid"):
    """The tables of a phrase file."""

    words: dict[str, list[str]] = {}
    attributes: dict[str, re.Pattern[str]] = {}
    acts: dict[str, list[str]] = {}  # by intent
    concepts: dict[str, ConceptPhrases] = {}

    def examples(self) -> Iterator[Example]:
        yield from (Example(text, intent) for intent, texts in self.acts.items() for text in texts)
        for keyword, concept in self.concepts.items():
            yield from (Example(SLOT.sub(r"\1", text), "statement", keyword) for text in concept.says)
            yield from (Example(text, "recall", keyword) for text in concept.asks)


class Pack:
    def __init__(self, language: Language, added: Phrases, settings: Settings) -> None:
        self.language, self._added, self._settings = language, added, settings
        grammar = language_file(language, "grammar")
        self.grammar = Grammar({kind: own + added.words.get(kind, []) for kind, own in grammar["words"].items()})
        own = {name: re.compile(for_folded_text(source)) for name, source in grammar["attributes"].items()}
        self.attributes = [*added.attributes.items(), *own.items()]
        self.is_spelt: bool = grammar["is_spelt"]
        self.ordinals: dict[str, int] = grammar["ordinals"]
        self.stand_ins: dict[str, str] = grammar["stand_ins"]
        self._encoder: Encoder | None = None
        self._sorters: dict[str, Classifier] = {}

    @property
    def encoder(self) -> Encoder:
        if not self._encoder:
            name = Encoder.for_phrases(self.language, self._settings.encoder)
            self._encoder = load_encoder(name, self._settings.device)
        return self._encoder

    def warm_up(self, has_llm: bool) -> None:
        self.guess("hello")
        self.topics("hello", 1)
        self.about_ticket("hello")
        if has_llm:
            self.is_remark("hello")

    def guess(self, text: str) -> Guess:
        with _fitting:
            classifier = self._classifier
        return classifier.guess(text, self.vector(text))

    def topics(self, text: str, count: int) -> dict[str, float]:
        with _fitting:
            topics = self._topics
        return topics.nearest(self.vector(text), count)

    def is_remark(self, sentence: str) -> bool:
        """Whether an agent's sentence is courtesy or an admission, rather than a claim or a promise."""
        return next(iter(self._sorted("remarks", sentence))) == "remark"

    def about_ticket(self, clause: str) -> dict[str, float]:
        """Scores for the kinds in tickets.toml. They mean something only where there is a ticket."""
        return self._sorted("tickets", clause)

    def concept(self, keyword: str) -> ConceptPhrases:
        own, added = (phrases.concepts.get(keyword, ConceptPhrases()) for phrases in (self._own, self._added))
        label = added.label or own.label or keyword.replace("_", " ")
        return ConceptPhrases(label=label, says=own.says + added.says, asks=own.asks + added.asks)

    def gist(self, text: str) -> frozenset[str]:
        """What a text is about, with its grammar left out."""
        bare = self.grammar.without(text, "ended", "negation", "filler", "self", "added", "changed", "conjunction")
        return frozenset(word.stem for word in words(bare)) - STOP_WORDS

    def vocabulary(self, keyword: str) -> set[str]:
        """The words in which the concept is spoken of, its example values aside."""
        concept = self.concept(keyword)
        return {word.stem for word in words(SLOT.sub(" ", " ".join([concept.label, *concept.asks, *concept.says])))}

    def vector(self, text: str) -> Vectors:
        return self.encoder.vector(text)

    @cached_property
    def _own(self) -> Phrases:
        return Phrases(**language_file(self.language, "intents"), **language_file(self.language, "concepts"))

    @cached_property
    def _topics(self) -> Topics:
        return Topics(language_file(self.language, "topics"), self.encoder)

    def _sorted(self, file: str, text: str) -> dict[str, float]:
        """Into the kinds of which that file has examples, the likeliest first."""
        with _fitting:
            if file not in self._sorters:
                kinds = language_file(self.language, file)
                examples = [Example(example, kind) for kind, own in kinds.items() for example in own]
                self._sorters[file] = Classifier(examples, [], self.encoder)
        return self._sorters[file].guess(text, self.vector(text)).intents

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier([*self._own.examples()], [*self._added.examples()], self.encoder)


class Packs:
    """One for each language. Its model is loaded when a text first needs it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._packs = {language: Pack(language, _added(language, settings), settings) for language in LANGUAGES}

    def judge(self, language: Language) -> EntailmentModel:
        """The entailment model for lessons, and for an LLM's claims."""
        name = self._settings.judge or EntailmentModel.usual_for(language)
        return load_entailment_model(name, self._settings.device)

    def __getitem__(self, language: Language) -> Pack:
        return self._packs[language]

    def of(self, text: str) -> Pack:
        return self._packs[language_of(text)]


def _added(language: Language, settings: Settings) -> Phrases:
    """The operator's phrases. Their concepts' keywords and descriptions serve as examples too."""
    path = settings.phrases / f"{language}.toml" if settings.phrases else None
    phrases = _usable(_read(path), language, path) if path and path.exists() else Phrases()
    frames = language_file(language, "grammar")["any_concept"]
    for concept in settings.concepts:
        own = phrases.concepts.setdefault(concept.keyword, ConceptPhrases())
        own.says += [example for example in concept.examples if language_of(example) == language]
        for name in filter(None, [concept.keyword.replace("_", " "), concept.description]):
            if language_of(name) == language:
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


def _usable(phrases: Phrases, language: Language, path: Path) -> Phrases:
    """Whatever can't be used is named in a warning."""
    grammar, intents = language_file(language, "grammar"), [*language_file(language, "intents")["acts"], "statement"]
    for kind in sorted(phrases.words.keys() - grammar["words"].keys()):
        if use := grammar["examples_of_words"].get(kind):
            entries = [entry.strip("^$").replace("*", "") for entry in phrases.words[kind]]
            phrases.acts.setdefault(use["act"], []).extend(map(use["example"].format, entries))
        else:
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
