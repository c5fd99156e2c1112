"""The things in a sentence that must be exactly right, in one spelling whatever the language."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from knowledge.base.text import fold

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_DIGITS = (
    {word: value for value, word in enumerate(_SMALL.split())}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
    | {character: value for value, character in enumerate("零一二三四五六七八九")}
    | {"两": 2, "〇": 0}
)
_SCALES = {
    "十": 10,
    "百": 100,
    "千": 1000,
    "万": 10**4,
    "亿": 10**8,
    "hundred": 100,
    "thousand": 1000,
    "million": 10**6,
}
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905

# Each unit's spellings, and its size in the smallest unit that it converts to exactly.
_UNITS: list[tuple[str, str, int]] = [
    (r"(?:business|working|work) ?days?|个?(?:工作|营业)[日天]", "working day", 1),
    (r"(?:calendar )?days?|天|个?自然日|日(?=[内后前])", "minute", 1440),
    (r"weeks?|个?(?:星期|礼拜)|周", "minute", 7 * 1440),
    (r"hours?|hrs?|个?(?:小时|钟头)", "minute", 60),
    (r"minutes?|mins?|分钟", "minute", 1),
    (r"months?|个月", "month", 1),
    (r"years?|年", "month", 12),
    (r"%|percent|per cent", "percent", 1),
    (r"(?:us )?dollars?|usd|美元|美金", "$", 1),
    (r"euros?|eur|€|欧元", "€", 1),
    (r"gbp|英镑", "£", 1),
    (r"元|块|yuan|rmb|ntd|twd", "money", 1),
    (r"[kmgt]b(?:ps)?", "", 1),  # the unit is its own name
    (r"(?=[次位人名份件张台岁倍项笔])", "number", 1),
]
_CURRENCIES = {"nt$": "money", "¥": "money", "$": "$", "€": "€", "£": "£"}
MONEY = frozenset(_CURRENCIES.values())

_ENGLISH = "|".join(sorted((word for word in [*_DIGITS, *_SCALES] if word.isascii()), key=len, reverse=True))
_NUMBER = rf"""\d+(?:,\d{{3}})*(?:\.\d+)?(?:\ ?(?:[千万亿]|thousand|million))?
    | \b(?:{_ENGLISH})(?:(?:[ -]|(?<=hundred)\ and\ )(?:{_ENGLISH}))*\b
    | [零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千万亿]*"""
_QUANTITY = re.compile(rf"(?P<before>nt\$|[$€£¥]|百分之)?\ ?(?P<number>{_NUMBER})[ -]?(?P<after>折|月)?", re.VERBOSE)
_UNIT = [(re.compile(rf"(?:{spellings})(?![a-z])"), unit, size) for spellings, unit, size in _UNITS]
_EXACT = re.compile(
    r"""[a-z0-9._%+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+
      | (?:https?://|www\.)[!-~]*[a-z0-9/]
      | (?<![a-z0-9])[a-z0-9-]+(?:\.[a-z0-9-]+)*\.(?:com|org|net|gov|edu|io|co|app|example|tw|cn|uk)\b
        (?:/[!-~]*[a-z0-9])?
      | (?<![a-z0-9$.])(?:[a-z]{1,12}-?\d+[a-z0-9]*(?:-[a-z0-9]+)*|\d{2,}(?:[ -]\d{3,}){2,})(?![a-z0-9])""",
    re.VERBOSE,
)
_SHOUTED_CODE = re.compile(r"(?i:code|coupon|voucher|[碼码])\W{0,4}(?:is |是)?([A-Z]{4,})\b")
_STREET = re.compile(
    r"\d+ ((?:[A-Z][a-z]+ ){1,3})(?:Street|St|Road|Rd|Avenue|Ave|Lane|Boulevard|Drive|Way)\b"
    r"|([^\W\da-zA-Z]{2}(?:路|街|大道))(?:[一二三四五\d]段)? ?\d+ ?[號号]"
)
_DATE_WORD = re.compile(
    rf"\b(?:(?P<month>{'|'.join(m for m in _MONTHS if m not in ('may', 'march'))}"
    r"|(?:may|march)(?= \d)|(?<=\d )(?:may|march))"
    rf"|(?P<day>{'|'.join(_WEEKDAYS)})s?)\b|(?:星期|礼拜|周)(?P<chinese>[一二三四五六日天])(?![次天])"
)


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
        text = re.sub(r"\b(?:an?|per|each|every) (?=hour|day|week|month|year)", "1 ", text)
        text = re.sub(r"half price|半价", "50%", text)
        found |= {Literal(_bare(pair), "exact") for pair in re.findall(r"[a-z]+ \d+", text)}
        found |= {
            Literal(site[0], "exact")
            for site in re.finditer(r"[a-z0-9-]+(?:\.[a-z]{2,})+(?=/)", text.replace("www.", ""))
        }
    else:
        text = _EXACT.sub(" ", text)
    found.update(_dates(text))
    found.update(_quantities(_DATE_WORD.sub(" ", text), as_source))
    return found


def without_numbers(stems: frozenset[str]) -> frozenset[str]:
    return frozenset(stem for stem in stems if not (stem.isdecimal() or stem in _DIGITS or stem in _SCALES))


def _bare(exact: str) -> str:
    exact = re.sub(r"^(?:https?://)?(?:www\.)?", "", exact).rstrip("/")
    return exact if "." in exact else re.sub("[ -]", "", exact)


def _dates(text: str) -> Iterator[Literal]:
    for match in _DATE_WORD.finditer(text):
        if match["month"]:
            yield Literal(str(_MONTHS.index(match["month"]) + 1), "month of the year")
        else:
            day = _WEEKDAYS.index(match["day"]) if match["day"] else min("一二三四五六日天".index(match["chinese"]), 6)
            yield Literal(_WEEKDAYS[day], "weekday")


def _quantities(text: str, as_source: bool) -> Iterator[Literal]:
    for match in _QUANTITY.finditer(text):
        number, spelled = _value(match["number"]), not match["number"][0].isdecimal()
        written = _plain(number)
        unit = next(((m[0], unit, size) for p, unit, size in _UNIT if (m := p.match(text, match.end()))), None)
        if match["after"] == "折":  # 九折 is 10% off, and 85折 15%
            yield Literal(_plain(100 - (number * 10 if number < 10 else number)), "percent")
        elif match["after"]:
            yield Literal(written, "month of the year")
        elif match["before"]:
            yield Literal(written, _CURRENCIES.get(match["before"], "percent"))
        elif unit and unit[1] != "number":
            yield Literal(_plain(number * unit[2]), unit[1] or unit[0], written)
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
