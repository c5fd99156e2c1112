"""Notice when several plans or products fit a question equally, and nothing says which is meant."""

from difflib import get_close_matches

from bot.answer.literals import literals
from bot.answer.quoting import Quote
from bot.answer.units import units_of
from bot.condense.finding import Finding
from bot.understanding.values import without_names
from knowledge.base.text import has_chinese, language_of
from knowledge.index.names import Names

EQUAL = 2.0  # in score
ALIKE = 0.75  # of their characters, in two sentences that are written to one pattern
MOST_CHOICES = 6


def choices(finding: Finding, quote: Quote, names: Names) -> list[str]:
    """The variants to choose from, or none if the quote holds whichever is meant."""
    best, *others = (hit.passage for hit in finding.hits)
    if language_of(finding.asked) != language_of(best.text):  # it may name one, in its own language
        return []
    settled = {name.group for name in finding.variants}
    for subject in sorted(names.subjects_of(best), key=lambda name: name.group):
        rivals = names.rivals(subject)
        close = [
            one for one in others if one.score > best.score - EQUAL and not names.subjects_of(one).isdisjoint(rivals)
        ]
        is_open = subject.group not in settled and len(rivals) < MOST_CHOICES
        if is_open and any(_says_otherwise(other.text, quote.key_line, names) for other in close):
            # Chinese has no spaces to show where the distinctive part of a name ends.
            return sorted(name.label if has_chinese(name.text) else name.text for name in [subject, *rivals])
    return []


def _says_otherwise(text: str, line: str, names: Names) -> bool:
    """Whether the text has the same sentence with another price, period or number."""
    line = without_names(line, names)
    twins = get_close_matches(line, [without_names("\n".join(unit.lines), names) for unit in units_of(text)], 1, ALIKE)
    return bool(twins) and literals(twins[0]) != literals(line)
