"""One language's example phrases, ours and the operator's, ready to compare a clause with."""

import re
import threading
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bot.understanding.concepts import Concept
from bot.understanding.grammar import Grammar
from bot.understanding.similarity import Classifier, Likeness
from knowledge.base.errors import SettingsError, first_line
from knowledge.base.terms import words
from knowledge.base.text import Language, language_of
from knowledge.encoders import Encoder, SearchModels, load_encoder
from knowledge.encoders.runtime import Vectors

PHRASES = Path(__file__).with_name("phrases")
SMALL_TALK = frozenset(
    {
        "greeting",
        "courtesy",
        "thanks",
        "farewell",
        "acknowledgement",
        "yes",
        "no",
        "opening",
        "upset",
        "wrong",
        "identity",
    }
)
SLOT = re.compile(r"\[([^]]*)\]")


class ConceptPhrases(BaseModel, extra="forbid"):
    label: str = ""
    says: list[str] = []
    asks: list[str] = []


class PhraseFile(BaseModel, extra="forbid"):
    words: dict[str, list[str]] = {}
    attributes: dict[str, re.Pattern[str]] = {}
    acts: dict[str, list[str]] = {}
    concepts: dict[str, ConceptPhrases] = {}

    def extend(self, other: "PhraseFile") -> None:
        for mine, theirs in [(self.words, other.words), (self.acts, other.acts)]:
            for kind, entries in theirs.items():
                mine.setdefault(kind, []).extend(entries)
        for keyword, phrases in other.concepts.items():
            own = self.concepts.setdefault(keyword, ConceptPhrases(label=keyword.replace("_", " ")))
            own.label = phrases.label or own.label
            own.says += phrases.says
            own.asks += phrases.asks


@dataclass(frozen=True)
class Guess:
    """Scores by label, the best first."""

    acts: dict[str, float]
    concepts: dict[str, float]


class Phrasebook:
    def __init__(self, language: Language, extra: Path | None, concepts: Sequence[Concept], device: str) -> None:
        self.language, self._device = language, device
        phrases = _read(PHRASES / f"{language}.toml")
        if extra and (extra / f"{language}.toml").exists():
            phrases.extend(_read(extra / f"{language}.toml"))
        phrases.extend(PhraseFile(concepts={c.keyword: _phrases_of(c, language) for c in concepts}))
        self.grammar = Grammar(phrases.words)
        self.concepts, self.attributes, self._acts = phrases.concepts, phrases.attributes, phrases.acts
        self.words_of_acts = cache(self._words_of_acts)
        self.vector = lru_cache(maxsize=8192)(self._vector)
        self._lock = threading.Lock()

    def label(self, concept: str) -> str:
        return self.concepts[concept].label if concept in self.concepts else concept.replace("_", " ")

    def vocabulary(self, concept: str, asking: bool = False) -> set[str]:
        """The words in which the concept is spoken of, or only asked about, its example values aside."""
        phrases = self.concepts[concept]
        wordings = [phrases.label, *phrases.asks, *([] if asking else phrases.says)]
        return {word.stem for word in words(SLOT.sub(" ", " ".join(wordings)))}

    def guess(self, text: str) -> Guess:
        with self._lock:
            likeness, acts, concepts = self._classifiers
        to_examples = likeness.to(text, self.vector(text))
        return Guess(acts.scores(to_examples), concepts.scores(to_examples))

    @property
    def encoder(self) -> Encoder:
        return load_encoder(SearchModels.for_languages([self.language]).encoder, self._device)

    def _words_of_acts(self, acts: frozenset[str]) -> set[str]:
        return {word.stem for act in acts for phrase in self._acts[act] for word in words(phrase)}

    def _vector(self, text: str) -> Vectors:
        return self.encoder.encode_queries([text]).ravel()

    @cached_property
    def _classifiers(self) -> tuple[Likeness, Classifier, Classifier]:
        examples: list[tuple[str, str, str | None]] = [
            (phrase, act, None) for act, phrases in self._acts.items() for phrase in phrases
        ]
        for keyword, concept in self.concepts.items():
            examples += [(SLOT.sub(r"\1", phrase), "statement", keyword) for phrase in concept.says]
            examples += [(phrase, "recall", keyword) for phrase in concept.asks]
        texts, acts, concepts = zip(*examples, strict=True)
        likeness = Likeness(texts, self.encoder)
        return likeness, Classifier(likeness, acts), Classifier(likeness, concepts)


def _read(path: Path) -> PhraseFile:
    try:
        return PhraseFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        fault = error.errors()[0]
        raise SettingsError(f"Correct {'.'.join(map(str, fault['loc']))} in {path}: {fault['msg']}.") from error
    except (OSError, ValueError) as error:
        raise SettingsError(f"Can't read {path}: {first_line(error)}. Correct it and save it as UTF-8.") from error


def _phrases_of(concept: Concept, language: Language) -> ConceptPhrases:
    """An operator's concept. Its keyword and description serve as examples too."""
    says = [example for example in concept.examples if language_of(example) == language]
    asks = []
    for name in filter(None, [concept.keyword.replace("_", " "), concept.description]):
        if language_of(name) == language:
            says.append(f"my {name} is [this]" if language == "en" else f"我的{name}是[這個]")
            asks.append(f"what is my {name}" if language == "en" else f"我的{name}是什麼")
    return ConceptPhrases(says=says, asks=asks)
