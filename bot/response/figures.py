"""Whether a figure is true of what it is said of: it has its unit and its row, is the customer's, or is a sum."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import product

from bot.language.grammar import matches, pattern
from bot.language.numbers import MONEY, Literal, literals, rates_in, unit_named_in, without_numbers, without_rates
from knowledge.base.fitted import FITTED
from knowledge.base.terms import terms
from knowledge.base.text import fold
from knowledge.links import without_links
from knowledge.passage import SECTION_SEPARATOR, Passage, units_of, without_marker

SHARES = FITTED["grounding"]
LARGEST_COUNT = 12  # of steps or options, which a model may count for itself
MOST_OPERANDS = 10
_LABEL = re.compile(r"\A([^:]*[^\d:]):(?=[^:]+\Z)")  # "Weekly: $9", but not a row of such pairs
_MONTHS_A_YEAR = Literal("12", "month", "12")
HALF_A_CENT = Decimal("0.005")
LONGEST_OPERAND = 12  # digits. A longer number is a reference.
DIAL = 720  # minutes

Worked = tuple[Literal, frozenset[Literal]]  # an amount, and the figures that it comes from


@dataclass(frozen=True)
class Statement:
    """A line, a clause or a cell of the documents that has figures."""

    figures: frozenset[Literal]
    text: str  # with its row's first cell and its column's header
    heading: frozenset[str]
    group: str = ""  # names the table, list or sentence that has others like it
    is_terse: bool = False  # in a table or in code, where a name may imply a bare number's unit

    @cached_property
    def words(self) -> frozenset[str]:
        return subject_of(self.text)

    @cached_property
    def rates(self) -> set[str]:
        return rates_in(self.text)

    @property
    def about(self) -> frozenset[str]:
        return self.words | self.heading

    def beyond(self, other: "Statement") -> frozenset[str]:
        """The terms that tell it from the other."""
        return self.words - other.words if self.heading == other.heading else self.about - other.about

    def holds(self, figure: Literal) -> bool:
        able = {one for one in self.figures if self.is_terse or one.unit != "number" or figure.unit == "number"}
        return figure.stands_in(able)

    def rivals(self, figure: Literal) -> bool:
        return not self.holds(figure) and any(_is_like(one, figure) for one in self.figures)

    def is_parallel_to(self, other: "Statement") -> bool:
        is_alike = len(self.words & other.words) >= max(2, SHARES["parallel"] * len(self.words | other.words))
        return bool(self.group and self.group == other.group) or (is_alike and not self.is_terse)


def parts_of(text: str) -> list[str]:
    """Folded, and cut more finely than a message's, so that few have two figures."""
    return [part for part in pattern("between_claims").split(_LABEL.sub(r"\1,", fold(text))) if part.strip()]


@lru_cache(maxsize=2048)
def figures_in(text: str, as_source: bool = False) -> frozenset[Literal]:
    return frozenset(one for one in literals(text, as_source) if one.unit != "exact")


@lru_cache(maxsize=2048)
def subject_of(text: str) -> frozenset[str]:
    return without_numbers(frozenset(terms(without_rates(text))))


def statements_of(passage: Passage) -> Iterator[Statement]:
    heading = subject_of(passage.heading)
    titles = " ".join(map(without_marker, passage.heading.split(SECTION_SEPARATOR)))
    yield Statement(figures_in(titles, as_source=True), "", heading)
    for unit in units_of(without_links(passage.text)):
        place = f"{passage.path} {passage.id} {unit.block}"
        for header, cell in unit.cells:
            implied = unit_named_in(header) if re.fullmatch(r"[\d.,]+", cell) else ""
            figures = figures_in(f"{cell} {implied}", as_source=True) | figures_in(header)
            text = " ".join([*unit.cells[0], header, cell])
            yield Statement(figures, text, heading, place, is_terse=True)
        for line in () if unit.cells else map(without_marker, unit.text.splitlines()):
            is_entry = unit.kind == "list" and _LABEL.match(fold(line))
            yield from _statements_in(line, heading, place if is_entry else "", is_code=unit.kind == "code")


def _statements_in(line: str, heading: frozenset[str], group: str, is_code: bool) -> Iterator[Statement]:
    """One, or one for each clause of "$5 by post, and $9 by courier"."""
    whole = figures_in(line, as_source=True)
    parts = {clause: figures_in(clause) & whole for clause in parts_of(line)}
    units = [unit for own in parts.values() for unit in {figure.unit for figure in own} - {"number", "weekday"}]
    if len({*units}) < len(units):
        subject = next(iter(parts))
        yield from (
            Statement(own, f"{without_rates(subject)} {clause}", heading, line) for clause, own in parts.items()
        )
        whole = whole.difference(*parts.values())
    yield Statement(whole, line, heading, group, is_terse=is_code)


class Figures:
    """Follows one reply, since a sum may use what was said before."""

    def __init__(self, customers_words: str) -> None:
        self._theirs = figures_in(customers_words, as_source=True)
        self._said: dict[Literal, None] = {}
        self._given: set[Literal] = set()  # rates in the cited passages, which a reply may apply without naming
        self.sums: set[Literal] = set()
        self.unproven: list[Literal] = []  # amounts that the next sentences may show to be sums

    def are_true(
        self, claim: str, before: Sequence[str], cited: Sequence[Statement], shown: Sequence[Statement]
    ) -> bool:
        """`before` is what came before the claim, the nearest first. `shown` is all that the model was given."""
        clauses, doubtful = parts_of(claim), []
        for at, clause in enumerate(clauses):
            around = [*reversed(clauses[:at]), *clauses[at + 1 :], *before]
            others = [one for one in shown if one.figures.isdisjoint(figures_in(clause))]
            for figure in figures_in(clause) & figures_in(claim):
                holders = [one for one in cited if one.holds(figure)]
                if any(_fits(figure, clause, around, holder, others) for holder in holders):
                    self._said[figure] = None
                else:
                    doubtful.append((figure, clause, [one for one in others if one.rivals(figure)], bool(holders)))
        self._given |= {figure for one in cited for figure in one.figures if figure.unit == "percent"}
        for figure, clause, rivals, is_anothers in doubtful:
            is_repeated = any(
                (one.value, one.unit) == (figure.value, figure.unit) and (one != figure or not is_anothers)
                for one in self._said
            )
            is_factor = any(_is_multiple(total, figure, self._said) for total, *_ in doubtful)
            if is_repeated or is_factor or self._is_theirs_or_a_count(figure, clause, claim, rivals):
                self._said[figure] = None
            elif not is_anothers and self._is_a_sum(figure):
                self._said[figure] = None
                self.sums.add(figure)
            elif figure.unit in {*MONEY, "time"} and not is_anothers:  # a result often comes before its working
                self.unproven.append(figure)
                self.sums.add(figure)
            else:
                return False
        self.unproven = [total for total in self.unproven if not self._is_a_sum(total)]
        return True

    def _is_theirs_or_a_count(self, figure: Literal, clause: str, claim: str, rivals: Sequence[Statement]) -> bool:
        """Neither may take the place of the documents' own figure."""
        said = subject_of(clause)
        least = max(1 + (figure.unit == "number"), SHARES["displaces"] * len(said))
        displaced = [other for one in rivals if len(said & one.about) >= least for other in one.figures]
        if figure.stands_in({*self._theirs}):
            is_attributed = figure.unit == "weekday" or matches("they_said", clause)
            is_compared = any(other.stands_in({*self._said}) for other in displaced)
            is_no_price = figure.unit not in {*MONEY, "percent"} or matches("addressing", claim)
            return is_attributed or is_compared or (is_no_price and not displaced)
        is_count = figure.unit == "number" and figure.value.isdecimal() and int(figure.value) <= LARGEST_COUNT
        is_count |= figure == _MONTHS_A_YEAR and bool(self._said)
        return is_count and (clause.endswith(":") or not displaced)

    def _is_a_sum(self, figure: Literal) -> bool:
        """Money may take two steps, and anything else one: with more, almost any number would come out."""
        operands = [*dict.fromkeys([*self._theirs, *self._said])][-MOST_OPERANDS:]
        operands += [*self._given] * (figure.unit in MONEY) + [_MONTHS_A_YEAR] * (figure.unit in {*MONEY, "month"})
        said = [(one, frozenset([one])) for one in operands if len(one.value) <= LONGEST_OPERAND]
        results = _results(figure, said, said)
        if figure.unit in MONEY:
            results |= _results(figure, results, said)
        return any(abs(Decimal(result.value) - Decimal(figure.value)) <= HALF_A_CENT for result, _ in results)


def _fits(figure: Literal, clause: str, around: Sequence[str], holder: Statement, others: Sequence[Statement]) -> bool:
    """Whether the figure is said of what the holder says it of, and for the same period."""
    if matches("comparing", clause):  # it is another thing's on purpose
        return True
    rates = rates_in(clause)
    if rates and holder.rates and rates.isdisjoint(holder.rates):
        return False
    spellings = [figure, *(one for one in holder.figures if figure.stands_in({one}) and one.unit != "number")]
    # A neighbour with a figure of this kind names that one's subject.
    around = [text for text in around if not any(_is_like(*pair) for pair in product(figures_in(text), spellings))]
    rivals = (one for one in others if any(map(one.rivals, spellings)) and one.is_parallel_to(holder))
    return not any(_outranks(rival, holder, clause, around) for rival in rivals)


def _outranks(rival: Statement, holder: Statement, clause: str, around: Sequence[str]) -> bool:
    """Whether the figure's clause speaks of the rival, or else the nearest words that speak of only one of them."""
    for text in [clause, *around]:
        said = subject_of(text)
        theirs, own = len(said & rival.beyond(holder)), len(said & holder.beyond(rival))
        if theirs != own and (text is clause or not (theirs and own)):
            return theirs > own
    return False


def _results(like: Literal, amounts: Collection[Worked], others: Collection[Worked]) -> set[Worked]:
    """What one step of arithmetic makes of an amount of that kind. No figure is used twice."""
    found = set[Worked]()
    for (one, used), (other, also_used) in product(amounts, others):
        a, b, count = Decimal(one.value), Decimal(other.value), Decimal(other.written or other.value)
        if not (_is_like(one, like) and used.isdisjoint(also_used) and count):
            continue
        if other.unit == "percent" and like.unit != "percent":
            values = [a * b / 100, a * (100 - b) / 100, a * (100 + b) / 100]
        elif like.unit == "time":
            values = [(a + sign * b / 60 % DIAL + DIAL) % DIAL for sign in (1, -1) if other.unit == "second"]
        else:
            values = [a + b, abs(a - b)] * _is_like(other, like)
            values += [a * count, a / count] * (like.unit == "number" or not _is_like(other, like))
        found |= {(Literal(str(value), like.unit), used | also_used) for value in values}
    return found


def _is_multiple(total: Literal, count: Literal, prices: Collection[Literal]) -> bool:
    """As in "two months cost $44", where the model chose the two."""
    times = Decimal(count.written or count.value)
    is_count = total.unit in MONEY and count.unit not in MONEY and 1 < times <= LARGEST_COUNT
    return is_count and any(
        _is_like(one, total) and Decimal(one.value) * times == Decimal(total.value) for one in prices
    )


def _is_like(one: Literal, other: Literal) -> bool:
    return one.unit == other.unit or {one.unit, other.unit} <= MONEY
