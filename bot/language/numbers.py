"""The things in a sentence that must be exactly right, in one spelling whatever the language."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import reduce
from typing import NamedTuple

from text_to_num import text2num

from bot.language.grammar import LANGUAGES, language_file
from knowledge.base.text import fold, whole_words

_FILES = [language_file(language, "numbers") for language in LANGUAGES]
_DIGITS = {word for file in _FILES for word in file["digits"]}
_SCALES, _IMPLIED = (
    {key: value for file in _FILES for key, value in file[table].items()} for table in ("scales", "implied")
)
# In the smallest unit that each converts to exactly.
_SIZES = {"minute": ("second", 60), "hour": ("second", 3600), "day": ("second", 86_400), "week": ("second", 604_800)}
_SIZES["year"] = ("month", 12)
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
_TO = "|".join(file["to"] for file in _FILES)
_UP_TO = re.compile(rf" ?(?:{_TO}|or|或) ?(?:{_NUMBER})[ -]?")
_QUALIFIER = re.compile("|".join(file["qualifier"] for file in _FILES))
_RATES = [
    (re.compile(rf"(?:{file['per']})(?:{spellings})(?![a-z])"), rate)
    for file in _FILES
    for rate, spellings in file["rates"].items()
]
_TIME = re.compile(
    r"""(?<![\d:.])(?P<hour>[012]?\d|[一二两三四五六七八九十]{1,3}(?=点(?:[钟半整到至前后]|\W|$)))
        (?=:\d\d(?![\d:])|\.\d\d\ ?[ap]m\b|\ ?[ap]\.?m\b|\ ?点(?![击选开数]))
        (?:[:.](?=\d)|\ ?点\ ?)?(?P<minute>\d\d)?(?P<half>半)?(?:\ ?[ap]\.?m\b|\ ?分)?""",
    re.VERBOSE,
)
_HOURS_AND_MINUTES = re.compile(r"(\d{1,2}) ?(?:hours?|小时)(?: and)? ?(\d{1,2}) ?(?:minutes?|分钟?)")
_WEEKDAY = "|".join(name for file in _FILES for name in file["weekdays"])
_SPAN_OF_DAYS = re.compile(rf"({_WEEKDAY}) ?(?:{_TO}) ?({_WEEKDAY})")
_EXACT = re.compile(
    r"""[a-z0-9._%+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+
      | (?:https?://|www\.)[!#-&*-;=?-Z_a-z~]*[a-z0-9/]
      | (?<![a-z0-9])[a-z0-9-]+(?:\.[a-z0-9-]+)*\.(?:com|org|net|gov|edu|io|co|app|example|tw|cn|uk)\b
        (?:/[!#-&*-;=?-Z_a-z~]*[a-z0-9])?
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
    text = fold(text).replace("24/7", "always")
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
    text = _HOURS_AND_MINUTES.sub(lambda both: f"{60 * int(both[1]) + int(both[2])} minutes", text)
    found |= {_time(match) for match in _TIME.finditer(text)}
    text = _TIME.sub(" ", text)
    for first, last in _SPAN_OF_DAYS.findall(text):
        start, end = (next(int(number) for name, number, _ in _DATES if name.search(day)) for day in (first, last))
        found |= {Literal(f"{start}{end}", "span of weekdays")}
        found |= {Literal(str(day), "weekday") for day in range(start, end) if as_source}
    for name, number, unit in _DATES:
        text, count = name.subn(" ", text)
        found |= {Literal(number, unit)} if count else set()
    return found | set(_quantities(text, as_source))


def unit_named_in(header: str) -> str:
    """ "minutes", of "Free minutes per ride"."""
    return next((found[0] for spellings, _ in _UNITS if (found := spellings.search(without_rates(header)))), "")


def rates_in(text: str) -> set[str]:
    """ "month", of "$9 a month"."""
    return {rate for spellings, rate in _RATES if spellings.search(fold(text))}


def without_rates(text: str) -> str:
    return reduce(lambda rest, rate: rate[0].sub(" ", rest), _RATES, fold(text))


def without_numbers(stems: frozenset[str]) -> frozenset[str]:
    return frozenset(stem for stem in stems if not (stem.isdecimal() or stem in _DIGITS or stem in _SCALES))


def _bare(exact: str) -> str:
    exact = re.sub(r"^(?:https?://)?(?:www\.)?", "", exact).rstrip("/")
    return exact if "." in exact else re.sub("[ -]", "", exact)


def _time(match: re.Match[str]) -> Literal:
    """On a twelve-hour dial, since "8 pm", "20:00" and "8點" may all be one time."""
    hour, minute = _value(match["hour"]), int(match["minute"] or 0) + 30 * bool(match["half"])
    return Literal(str(hour % 12 * 60 + minute), "time")


def _quantities(text: str, as_source: bool) -> Iterator[Literal]:
    for match in _QUANTITY.finditer(text):
        number, spelled = _value(match["number"]), not match["number"][0].isdecimal()
        written = _plain(number)
        end = upper.end() if (upper := _UP_TO.match(text, match.end())) else match.end()  # "3 to 5 days"
        end = qualifier.end() if (qualifier := _QUALIFIER.match(text, end)) else end
        unit = next(((found[0], unit) for spellings, unit in _UNITS if (found := spellings.match(text, end))), None)
        if number.is_nan():
            yield from [Literal(match["number"], "exact")] if unit or match["before"] else []
        elif match["after"] == "折":  # 九折 is 10% off, and 85折 15%
            yield Literal(_plain(100 - (number * 10 if number < 10 else number)), "percent")
        elif match["after"]:
            yield Literal(written, "month of the year")
        elif match["before"]:
            yield Literal(written, _CURRENCIES.get(match["before"], "percent"))
        elif unit and unit[1] != "number":
            smallest, size = _SIZES.get(unit[1], (unit[0][0] + "b" if unit[1] == "size" else unit[1], 1))
            yield Literal(_plain(number * size), smallest, written)
        elif not as_source and re.match("[a-z]{3}", text[match.end("number") :]):
            continue  # part of a name, such as 1Password
        elif as_source or not spelled or (number > 1 and (unit or len(match["number"]) > 2)):
            yield Literal(written, "number")  # "one" and 一 are mostly articles


def _value(number: str) -> Decimal:
    """NaN for words that make no one number, such as 三四十."""
    try:
        if figures := re.fullmatch(r"([\d,.]+) ?(.*)", number):
            return Decimal(figures[1].replace(",", "")) * int(_SCALES.get(figures[2], 1))
        if number.isascii():
            return Decimal(text2num(number, "en"))
        from cn2an import cn2an  # it takes a fifth of a second

        return Decimal(cn2an(number, "normal"))
    except (ValueError, LookupError):
        return Decimal("nan")


def _plain(number: Decimal) -> str:
    return f"{number.normalize():f}"
