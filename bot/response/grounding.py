"""Check each sentence that an LLM writes against the passages it was given, before the customer sees it."""

import re
from collections.abc import Sequence

from bot.answer import Source
from bot.language.grammar import matches
from bot.language.numbers import literals
from bot.language.pack import Packs
from bot.response.figures import Figures, figures_in, parts_of, subject_of
from bot.response.meaning import Given, Meaning
from bot.response.sentences import CODE, cited_in, renumbered, without_citations
from knowledge.base.errors import LLMError
from knowledge.base.fitted import FITTED
from knowledge.base.terms import terms, word_count, words
from knowledge.base.text import language_of
from knowledge.links import without_links
from knowledge.passage import Passage, row_text, without_marker

SHARES = FITTED["grounding"]
LONGEST_LEAD_IN = 14  # words. A longer one is checked as a claim.
_TABLE_RULE = re.compile(r"[-|: ]+")
_MARKUP = re.compile(r"^\W*(?:step ?\d+|\d+\. )|[*#`]", re.IGNORECASE)
_TOKEN = re.compile(r"-{0,2}\w+(?:[-.]\w+)*", re.ASCII)
_NAME = re.compile(
    r"""(?:(?<=[a-z,]\ )|(?<=[^\x00-\x7f]\ )|(?<=^[-•]\ )(?=\w+\ ?[A-Z]))
        (?:[A-Z]+[a-z][A-Za-z]+|[A-Z]{4,}\b)(?:\ [A-Z][a-z]+)?""",
    re.VERBOSE,
)
_MENU = re.compile(r"(?:\*\*|[「“\"])+([^*」”\"]{1,60})")


class UnsupportedError(LLMError):
    def __init__(self, kind: str) -> None:
        super().__init__(f"The passages did not bear out the LLM's answer ({kind}).")


class GroundingCheck:
    """Follows one reply. It passes sentences on with true citations, numbered in order of appearance."""

    def __init__(self, passages: Sequence[Passage], theirs: Sequence[str], packs: Packs) -> None:
        """`theirs` is what the customer has said, the question first."""
        self._given, self._packs = [*map(Given, passages)], packs
        self._question, self._theirs = theirs[0], "\n".join(theirs)
        self._figures = Figures(self._theirs)
        self._support: dict[Given, dict[str, None]] = {}
        self._before: list[str] = []  # the claims so far, the last first
        self._last = ""
        self._header = ""  # of the table that is being written

    def add(self, passage: Passage) -> int:
        """Returns the number by which it is cited."""
        self._given.append(Given(passage))
        return len(self._given)

    @property
    def sources(self) -> list[Source]:
        return [Source.of(given.passage, tuple(support)) for given, support in self._support.items()]

    @property
    def is_complete(self) -> bool:
        """Something has a source, every total is proven, and the last sentence doesn't lead in to another."""
        leads_in = self._before and (self._before[0].endswith((":", "：")) or _TABLE_RULE.fullmatch(self._before[0]))
        return bool(self._support) and not (leads_in or self._figures.unproven)

    def finish(self) -> None:
        if self._figures.unproven:
            raise UnsupportedError("a figure")
        if self._support and self._last.endswith((":", "：")):
            raise LLMError("The LLM's reply ended before what it had announced.")

    def checked(self, sentence: str) -> str:
        """Raises an UnsupportedError, or returns the sentence as it may be shown."""
        cited = [self._given[number - 1] for number in cited_in(sentence) if 0 < number <= len(self._given)]
        text = without_citations(sentence).strip()
        self._check_spelling(text, cited)
        self._last = text
        is_code = text.startswith("```")
        claim = text if is_code else self._in_words(text)
        sources = self._sources_of_code(text, cited) if is_code else self._sources_for(text, claim, cited)
        self._before.insert(0, claim)
        for source in sources:
            self._support.setdefault(source, {}).update(dict.fromkeys(_supporting(text, source)))
        numbers = {self._given.index(source) + 1: [*self._support].index(source) + 1 for source in sources}
        return renumbered(sentence, lambda own: [numbers[one] for one in own if one in numbers] or numbers.values())

    def _in_words(self, text: str) -> str:
        is_first_row, self._header = not self._header, (self._header or text) if text.startswith("|") else ""
        if self._header and not _TABLE_RULE.fullmatch(text):
            header, row = ([cell.strip() for cell in line.strip("|").split("|")] for line in (self._header, text))
            text = f"{' '.join(row)}:" if is_first_row else row_text([*zip(header, row, strict=False)])
        text = without_marker(text)
        is_heading = text.startswith("#") or re.fullmatch(r"\*\*[^*.。]+\*\*", text)
        return _MARKUP.sub("", without_links(text)).strip() + ":" * bool(is_heading)

    def _check_spelling(self, text: str, cited: Sequence[Given]) -> None:
        """Links, addresses, codes and whatever is set as code must stand in a passage or in the customer's words."""
        known = "\n".join([self._theirs, *(given.passage.with_heading for given in self._given)])
        code = " ".join(re.sub(r"\A```\w*", "", found) for found in re.findall(CODE, text, re.DOTALL))
        if code and not _tokens(code) <= _tokens(known) | _tokens(re.sub("[-.]", " ", known)):
            raise UnsupportedError("code")
        prose = re.sub(CODE, " ", text, flags=re.DOTALL)
        exact = [one for one in literals(prose) if one.unit == "exact"]
        held = literals(known, as_source=True) if exact else set()
        if not all(one.stands_in(held) for one in exact):
            raise UnsupportedError("a link, address or code")
        names = [] if text.startswith(("#", "|")) else _names_in(prose)
        if names and any(one.language == language_of(text) for one in cited or self._given):
            spelt = f" {' '.join(word.stem for word in words(known))} "
            if any(f" {' '.join(word.stem for word in words(name))} " not in spelt for name in names):
                raise UnsupportedError("a name")

    def _sources_of_code(self, block: str, cited: Sequence[Given]) -> Sequence[Given]:
        sources = self._likeliest(block, cited)
        for line in block.splitlines()[1:]:
            if not any(line.strip() in given.passage.text for given in self._given):
                self._check_figures(line, sources)
        return sources

    def _sources_for(self, text: str, claim: str, cited: Sequence[Given]) -> Sequence[Given]:
        """Only the cited, for what states nothing about the business: a heading, a question, sympathy or ignorance."""
        is_short = word_count(claim) <= LONGEST_LEAD_IN or text.startswith("|")
        is_lead_in = claim.endswith((":", "：")) and is_short and not matches("promise", claim)
        is_frame = is_lead_in or claim.endswith(("?", "？")) or not terms(claim)
        sources = self._likeliest(claim, cited)
        self._check_figures(claim, self._given if is_frame and not cited else sources)
        if is_frame or (not cited and self._packs.of(claim).is_remark(claim)):
            return cited
        if not figures_in(claim).isdisjoint(self._figures.sums):  # which no entailment model can follow
            claim = ", ".join(one for one in parts_of(claim) if matches("promise", one) and not figures_in(one))
        if fault := Meaning(sources, self._theirs, self._packs).fault_in(claim, "`" in text, bool(cited)):
            raise UnsupportedError(fault)
        return sources

    def _check_figures(self, claim: str, sources: Sequence[Given]) -> None:
        cited, shown = (
            [one for given in some for one in given.statements] for some in ([*sources, *self._support], self._given)
        )
        if not self._figures.are_true(claim, [*self._before[:2], self._question], cited, shown):
            raise UnsupportedError("a figure")

    def _likeliest(self, claim: str, cited: Sequence[Given]) -> Sequence[Given]:
        """The cited passages, unless another is clearly the one that says it."""
        said, figures = subject_of(claim), figures_in(claim)

        def share(some: Sequence[Given]) -> float:
            held = [
                figure for figure in figures if any(one.holds(figure) for given in some for one in given.statements)
            ]
            found = said.intersection(term for given in some for term in given.terms)
            return (len(found) + len(held)) / (len(said) + len(figures) or 1)

        meant = cited or [*self._support][-1:]
        best = max(([given] for given in self._given), key=share, default=[])
        is_translated = all(given.language != language_of(claim) for given in meant)
        return meant if meant and (is_translated or share(meant) + SHARES["clearly_better"] > share(best)) else best


def _tokens(code: str) -> set[str]:
    """Only in a flag does the letter case tell."""
    return {token if token.startswith("-") else token.lower() for token in _TOKEN.findall(code)}


def _names_in(text: str) -> list[str]:
    """Products, ways to pay and menus. A capital means nothing where a sentence starts or a label ends."""
    plain = re.sub(r"^\W*[^:：]{0,40}[:：]|\*", "", without_links(text))
    names = [found[0] for found in _NAME.finditer(plain) if not figures_in(found[0])]
    menus = [found[1] for found in _MENU.finditer(text) if matches("before_menu", text[: found.start()])]
    return names + [part for menu in menus for part in re.split("[>→›]", menu) if words(part) and not figures_in(part)]


def _supporting(claim: str, source: Given) -> list[str]:
    """The passage's lines that hold the claim's figures, or else the most of its words."""
    said = subject_of(claim)
    lines = sorted(source.lines, key=lambda line: -len(said & subject_of(line)))
    holding = (next((line for line in lines if one.stands_in(literals(line, True))), None) for one in literals(claim))
    return [source.lines[line] for line in [line for line in holding if line] or lines[:1]]
