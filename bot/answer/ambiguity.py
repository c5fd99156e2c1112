"""Notice when several plans or products fit a question equally, and nothing says which is meant."""

from bot.answer.quoting import Quote
from bot.condense.finding import Finding
from bot.understanding.values import without_names
from knowledge.index.names import Names

EQUAL = 1.5  # in score
MOST_CHOICES = 6


def choices(finding: Finding, quote: Quote, names: Names) -> list[str]:
    """The variants to choose from, or none if the quote holds whichever is meant."""
    best, *others = (hit.passage for hit in finding.hits)
    settled = {name.group for name in finding.variants}
    for subject in sorted(names.subjects_of(best), key=lambda name: name.group):
        rivals = names.rivals(subject)
        if subject.group in settled or len(rivals) >= MOST_CHOICES:
            continue
        for other in others:
            is_parallel = not names.subjects_of(other).isdisjoint(rivals) and other.score > best.score - EQUAL
            if is_parallel and without_names(quote.key_line, names) not in without_names(other.text, names):
                return sorted(name.text for name in [subject, *rivals])
    return []
