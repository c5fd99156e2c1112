"""Tell which language a text is in. A locale is a language's tag, with the script for Chinese: "es", "zh-Hant"."""

import re
import threading
import tomllib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from knowledge.base.cache import cache_folder, cached_arrays
from knowledge.base.errors import ModelError
from knowledge.base.text import HAN, KANA_OR_HANGUL, script_of

DEFAULT_LOCALE = "en"
CHINESE, CHINESE_LOCALES = "zh", ("zh-Hant", "zh-Hans")
MAX_CHARACTERS = 2000  # More of a text doesn't change the verdict.
MIN_WORDS = 2
# A short message fits many languages, so the conversation's, the site's and the most used ones get a head start.
USUAL_PRIOR, LIKELY_PRIOR, COMMON_PRIOR = 80, 40, 5
COMMON = ("en", "es", "fr", "de", "pt")
LANGUAGES: dict[str, str] = tomllib.loads(Path(__file__).with_name("languages.toml").read_text(encoding="utf-8"))
RIGHT_TO_LEFT = frozenset({"ar", "fa", "he", "ur"})

_HAN = re.compile(f"[{HAN}]")
_KANA_OR_HANGUL = re.compile(f"[{KANA_OR_HANGUL}]")
_HANGUL = re.compile("[\uac00-\ud7af]")
_ASKS_IN_CHINESE = re.compile("[吗嗎呢咋啥]|[怎什][么麼办辦]|如何")  # However long the English error pasted beside it.
_CODE_OR_ADDRESS = re.compile(r"```.*?```|`[^`\n]*`|\[hidden]|(?<![!-~])[!-~]*?[\d@/_][!-~]*", re.DOTALL)
_WORD = re.compile(rf"[^\W\d_{HAN}{KANA_OR_HANGUL}]+(?:['’][a-z]+)?")
_loading = threading.Lock()


def language_part(locale: str) -> str:
    return locale.partition("-")[0]


def identify(text: str, usual: str | None = None, likely: Sequence[str] = ()) -> str:
    """Return the text's locale. `usual` is the conversation's, and `likely` are the site's, the main one first.

    A text that doesn't tell, such as "OK", a code or a name, keeps the first of those.
    """
    expected = [usual, *likely, DEFAULT_LOCALE] if usual else [*likely, DEFAULT_LOCALE]
    text = _CODE_OR_ADDRESS.sub(" ", text[:MAX_CHARACTERS])
    words, han, syllables = _WORD.findall(text), len(_HAN.findall(text)), len(_KANA_OR_HANGUL.findall(text))
    # Asian sentences often carry English names, and English ones an Asian name, so the words are counted.
    if (han or syllables) and (han + syllables >= 0.9 * len(words) or _ASKS_IN_CHINESE.search(text)):
        return _east_asian(text, expected)
    is_latin = all(ord(character) < 0x250 for word in words for character in word)
    is_name = len(words) <= 3 and all(word[0].isupper() for word in words)
    if is_latin and (len(words) < MIN_WORDS or is_name):
        return expected[0]
    priors = dict.fromkeys(COMMON, COMMON_PRIOR) | dict.fromkeys(likely or [DEFAULT_LOCALE], LIKELY_PRIOR)
    priors |= {usual: USUAL_PRIOR} if usual else {}
    with _loading:
        identifier = _identifier()
    ranked = identifier.rank(" ".join(words).lower())
    language: str = max(ranked, key=lambda pair: pair[1] * priors.get(pair[0], 1))[0]
    return language


def usual_script(texts: Iterable[str]) -> str:
    """Return the locale that most of the Chinese among the texts is written in."""
    return max(CHINESE_LOCALES, key=[script_of(text) for text in texts].count)


def _east_asian(text: str, expected: Sequence[str]) -> str:
    if _KANA_OR_HANGUL.search(text):
        return "ko" if _HANGUL.search(text) else "ja"
    # Characters alone are Chinese, unless they are a word or two in a Japanese conversation, and Japanese has them.
    if expected[0] == "ja" and len(text) <= 8 and b"?" not in "".join(_HAN.findall(text)).encode("cp932", "replace"):
        return "ja"
    return script_of(text) or next((locale for locale in expected if locale in CHINESE_LOCALES), CHINESE_LOCALES[0])


@cache
def _identifier() -> Any:
    """The library takes a second to unpack its model, so the part for our languages is kept unpacked."""
    from py3langid import __version__
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    def unpack() -> list[Any]:
        try:
            model = LanguageIdentifier.from_model_file(MODEL_FILE)
        except OSError as error:
            raise ModelError(
                f"Can't unpack the model that identifies languages: {error}. Free some disk space."
            ) from error
        model.set_languages(list(LANGUAGES))
        parts = (model.nb_ptc, model.nb_pc, model.nb_classes, model.tk_nextmove, model.tk_output, model.tk_row)
        return [np.asarray(part) for part in parts]

    weights, priors, languages, moves, outputs, rows = cached_arrays(cache_folder(), (__version__, LANGUAGES), unpack)
    return LanguageIdentifier(
        weights, priors, languages.tolist(), memoryview(moves), outputs.tolist(), norm_probs=True, tk_row=rows.tolist()
    )
