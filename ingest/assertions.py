"""What a line of a page asserts, as far as its words tell: its figures, and whether it says no."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from knowledge.base.text import fold
from knowledge.conflicts import Statement
from knowledge.language.terms import terms
from knowledge.links import without_links
from knowledge.passage import Passage, units_of, without_marker

MIN_TERMS = 2
MAX_CHARACTERS = 600
MAX_DENIED_TERMS = 5
COUNT = "count"  # The kind of a figure that has no known unit, as in "8 steps".

_NUMBERS = dict(zip("two three four five six seven eight nine ten eleven twelve".split(), range(2, 13), strict=True))  # noqa: SIM905
_NUMBERS |= {"one": 1, "fourteen": 14, "fifteen": 15, "twenty": 20, "thirty": 30, "sixty": 60, "ninety": 90}
_NUMBERS |= dict(zip("一两二三四五六七八九十", [1, 2, *range(2, 11)], strict=True))
# Units that convert into one another, each with its kind and its size.
_UNITS = {
    **dict.fromkeys(["$", "€", "£", "¥", "usd", "eur", "gbp", "dollar", "euro", "元"], ("money", 1.0)),
    **dict.fromkeys(["%", "percent"], ("share", 1.0)),
    **dict.fromkeys(["second", "秒"], ("time", 1 / 86400)),
    **dict.fromkeys(["minute", "min", "分钟"], ("time", 1 / 1440)),
    **dict.fromkeys(["hour", "小时"], ("time", 1 / 24)),
    **dict.fromkeys(["day", "天", "日", "工作日", "工作天"], ("time", 1.0)),
    **dict.fromkeys(["week", "周", "星期"], ("time", 7.0)),
    **dict.fromkeys(["month", "月"], ("time", 30.0)),
    **dict.fromkeys(["year", "年"], ("time", 360.0)),
    **{"cent": ("money", 0.01), "kb": ("size", 0.001), "mb": ("size", 1.0), "gb": ("size", 1000.0)},
}
_FIGURE = re.compile(
    rf"(?P<sign>[$€£¥] ?)?(?<![a-z\d.,/#_=-])(?P<number>\d+(?:[.,]\d+)*|(?:{'|'.join(_NUMBERS)})(?![a-z]))"
    r"(?:(?: to |[-–~至到])(?P<upper>\d+))?"
    r"(?:[ -]?(?:business |working |calendar |full |个)?(?P<unit>%|[a-z]+|工作[日天]|分钟|小时|星期|[^\W\d]))?"
)
# A negation, and the words that it bears on.
_DENIAL = re.compile(
    r"(?:\b(?:not(?! only)|no|never|cannot|unable|impossible|pas|nicht|keine?|nao)\b|n't\b|不|无法|没有|禁止)"
    r"([^,;:.，；。]*)"
)
_EXAMPLE = re.compile(r"\b(?:for (?:example|instance)|e\.g\.|imagine|suppose|let's say|say you)|例如|比如|假设")
_CONDITION = re.compile(r"(?:\b(?:if|unless|whether|when)\b|如果|若)[^,，]*")
_QUOTATION = re.compile(r'["“「][^"”」]*["”」]')  # Mostly a button's or a setting's name, as in "Last 7 days".


@dataclass(frozen=True)
class Assertion:
    statement: Statement
    passage: Passage
    gist: str  # Its words, with a neutral word for each figure, so that an encoder reads past the difference.
    terms: frozenset[str]  # Without its figures or a negation.
    topic: frozenset[str]  # The terms of its headings.
    names: frozenset[str]  # Those of its terms that have a capital within the sentence.
    figures: dict[str, set[float]]  # By what they measure.
    denied: frozenset[str]  # The terms that it negates.

    @property
    def is_conditional(self) -> bool:
        return bool(_CONDITION.search(self.gist))


def assertions_in(passage: Passage) -> Iterator[Assertion]:
    topic = frozenset(terms(passage.heading, passage.language))
    for line, said in _lines(passage.text):
        affirmed = said.replace("不", "")  # In English a negation is a stop word, and so no term either.
        own = frozenset(terms(_FIGURE.sub(r" \g<unit> ", affirmed), passage.language))
        is_statement = not (line.endswith(("?", "？", ":", "：")) or _EXAMPLE.search(said))
        if is_statement and len(own) >= MIN_TERMS and len(line) <= MAX_CHARACTERS:
            denial = _DENIAL.search(_CONDITION.sub("", said))
            yield Assertion(
                statement=Statement(passage.path, passage.label, line, passage.date),
                passage=passage,
                gist=_FIGURE.sub(_neutral, affirmed),
                terms=own,
                topic=topic,
                names=frozenset(terms(" ".join(re.findall(r"(?<=[a-z] )[A-Z]\w+", line)), passage.language)),
                figures=_figures(_QUOTATION.sub("", said)),
                denied=frozenset(terms(denial[1], passage.language)[:MAX_DENIED_TERMS] if denial else ()),
            )


def differing_figures(assertion: Assertion, other: Assertion) -> list[str]:
    """Return what both measure, each with a value that the other lacks. A line may well add a figure of its own."""
    own, others = assertion.figures, other.figures
    return [kind for kind in own if kind in others and own[kind] - others[kind] and others[kind] - own[kind]]


def denied_share(assertion: Assertion, other: Assertion) -> float:
    """Return the share of what one line negates that the other asserts."""
    denying, asserting = (assertion, other) if assertion.denied else (other, assertion)
    if not denying.denied or asserting.denied:
        return 0
    return len(denying.denied & asserting.terms) / len(denying.denied)


def _lines(text: str) -> Iterator[tuple[str, str]]:
    """Yield each line as it stands, and folded as it is read: a table's row with its headers."""
    for unit in units_of(text):
        for line in map(without_links, unit.lines if unit.kind != "code" else ()):
            yield line, fold(without_links(unit.text) if unit.kind == "row" else without_marker(line))


def _neutral(figure: re.Match[str]) -> str:
    return f"{'$5' if figure['sign'] else 'some'} {figure['unit'] or ''}"


def _figures(said: str) -> dict[str, set[float]]:
    figures: dict[str, set[float]] = defaultdict(set)
    for figure in _FIGURE.finditer(said):
        unit, number = (figure["sign"] or figure["unit"] or "").strip().removesuffix("s"), figure["number"]
        digits = re.sub(r",(?=\d{3}\b)", "", number).replace(",", ".")
        is_count = terms(unit) and number not in ("one", "一")  # These two are mostly articles.
        is_year_or_version = (unit == "年" and len(number) == 4) or digits.count(".") > 1
        if (unit in _UNITS or is_count) and not is_year_or_version:
            kind, size = _UNITS.get(unit, (COUNT, 1))
            values = filter(None, [str(_NUMBERS.get(number, digits)), figure["upper"]])
            figures[kind] |= {round(size * float(value), 4) for value in values}
    return dict(figures)
