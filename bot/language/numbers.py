"""The things in a sentence that must be exactly right, in one spelling whatever the language."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from bot.language.grammar import LANGUAGES, language_file
from knowledge.base.text import fold, whole_words

_FILES = [language_file(language, "numbers") for language in LANGUAGES]
_DIGITS, _SCALES, _IMPLIED = (
    {key: value for file in _FILES for key, value in file[table].items()} for table in ("digits", "scales", "implied")
)
# In the smallest unit that each converts to exactly.
_SIZES = {"hour": ("minute", 60), "day": ("minute", 1440), "week": ("minute", 7 * 1440), "year": ("month", 12)}
_UNITS = [
    (re.compile(rf"(?:{spellings})(?![a-z])"), unit) for file in _FILES for unit, spellings in file["units"].items()
]
_CURRENCIES = {"nt$": "money", "¥": "money", "$": "$", "€": "€", "£": "£"}
MONEY = frozenset(_CURRENCIES.values())

_SPELT = "|".join(
    file["spelt_number"].replace("DIGIT", f"(?:{'|'.join(sorted([*file['digits'], *file['scales']], key=len)[::-1])})")
    for file in _FILES
)
_LARGE = "|".join(word for word, scale in _SCALES.items() if scale >= 1000)
_NUMBER = rf"\d+(?:,\d{{3}})*(?:\.\d+)?(?: ?(?:{_LARGE}))?|{_SPELT}"
_QUANTITY = re.compile(rf"(?P<before>nt\$|[$€£¥]|百分之)? ?(?P<number>{_NUMBER})[ -]?(?P<after>折|月)?")
_EXACT = re.compile(
    r"""[a-z0-9._%+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+
      | (?:https?://|www\.)[!-~]*[a-z0-9/]
      | (?<![a-z0-9])[a-z0-9-]+(?:\.[a-z0-9-]+)*\.(?:com|org|net|gov|edu|io|co|app|example|tw|cn|uk)\b
        (?:/[!-~]*[a-z0-9])?
      | (?<![a-z0-9$.])(?:[a-z]{1,12}-?\d+[a-z0-9]*(?:-[a-z0-9]+)*|\d{2,}(?:[ -]\d{3,}){2,})(?![a-z0-9])""",
    re.VERBOSE,
)
_SHOUTED_CODE = re.compile(rf"(?:{'|'.join(file['before_code'] for file in _FILES)})([A-Z]{{4,}})\b")
_STREET = re.compile("|".join(file["street"] for file in _FILES))
_DATES = [
    (re.compile(whole_words(name)), str(number), unit)
    for file in _FILES
    for table, unit in [("months", "month of the year"), ("weekdays", "weekday")]
    for number, name in enumerate(file[table], 1)
]


class Literal(NamedTuple):
    value: str
    unit: str  # "number" for a bare one, "exact" for a code, link or address
    written: str = ""  # the number before its unit was converted

    def stands_in(self, others: set["Literal"]) -> bool:
        return any(self._matches(other) for other in others)

    def _matches(self, other: "Literal") -> bool:
        if "number" in (self.unit, other.unit):  # a table has its units in the header
            return (self.written or self.value) == (other.written or other.value)
        same_unit = self.unit == other.unit or ({self.unit, other.unit} <= MONEY and "money" in (self.unit, other.unit))
        return same_unit and self.value == other.value


def literals(text: str, as_source: bool = False) -> set[Literal]:
    """A source is read generously: its "a week" supports "7 days", and its codes support their numbers."""
    found = {Literal(fold(match[match.lastindex or 0]).strip(), "exact") for match in _STREET.finditer(text)}
    found |= {
        Literal(code.lower(), "exact")
        for code in (re.findall("[A-Z]{4,}", text) if as_source else _SHOUTED_CODE.findall(text))
    }
    text = fold(text)
    found |= {Literal(_bare(match[0]), "exact") for match in _EXACT.finditer(text)}
    if as_source:
        for wording, plain in _IMPLIED.items():
            text = re.sub(wording, plain, text)
        found |= {Literal(_bare(pair), "exact") for pair in re.findall(r"[a-z]+ \d+", text)}
        found |= {
            Literal(site[0], "exact")
            for site in re.finditer(r"[a-z0-9-]+(?:\.[a-z]{2,})+(?=/)", text.replace("www.", ""))
        }
    else:
        text = _EXACT.sub(" ", text)
    for name, number, unit in _DATES:
        text, count = name.subn(" ", text)
        found |= {Literal(number, unit)} if count else set()
    return found | set(_quantities(text, as_source))


def without_numbers(stems: frozenset[str]) -> frozenset[str]:
    return frozenset(stem for stem in stems if not (stem.isdecimal() or stem in _DIGITS or stem in _SCALES))


def _bare(exact: str) -> str:
    exact = re.sub(r"^(?:https?://)?(?:www\.)?", "", exact).rstrip("/")
    return exact if "." in exact else re.sub("[ -]", "", exact)


def _quantities(text: str, as_source: bool) -> Iterator[Literal]:
    for match in _QUANTITY.finditer(text):
        number, spelled = _value(match["number"]), not match["number"][0].isdecimal()
        written = _plain(number)
        unit = next(
            ((found[0], unit) for spellings, unit in _UNITS if (found := spellings.match(text, match.end()))), None
        )
        if match["after"] == "折":  # 九折 is 10% off, and 85折 15%
            yield Literal(_plain(100 - (number * 10 if number < 10 else number)), "percent")
        elif match["after"]:
            yield Literal(written, "month of the year")
        elif match["before"]:
            yield Literal(written, _CURRENCIES.get(match["before"], "percent"))
        elif unit and unit[1] != "number":
            smallest, size = _SIZES.get(unit[1], (unit[0] if unit[1] == "size" else unit[1], 1))
            yield Literal(_plain(number * size), smallest, written)
        elif as_source or not spelled or (number > 1 and (unit or match["number"].isascii())):
            yield Literal(written, "number")  # "one" and 一 are mostly articles


def _value(number: str) -> Decimal:
    parts = re.findall(r"[\d.]+|[a-z]+|[^\x00-\x7f]", number.replace(",", "").replace(" and ", " "))
    total = group = digit = Decimal(0)
    for part in parts:
        if part not in _SCALES:
            value = Decimal(_DIGITS.get(part, part))
            digit = digit + value if part.isascii() else digit * 10 + value  # "twenty five", but 六五
        elif _SCALES[part] > 1000 or part == "thousand":
            total, group, digit = total + (group + digit or 1) * _SCALES[part], Decimal(0), Decimal(0)
        else:
            group, digit = group + (digit or 1) * _SCALES[part], Decimal(0)
    return total + group + digit


def _plain(number: Decimal) -> str:
    return f"{number.normalize():f}"
