"""The kinds of fact that a customer can state, and how a value is cut out of their own words."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

from bot.language.grammar import matches, pattern
from bot.language.masking import EMAIL
from bot.language.pack import SLOT, Pack
from bot.settings import Concept
from knowledge.base.terms import word_count, words
from knowledge.base.text import fold_in_place

NOTE = "note"
BUILT_IN = (
    Concept(keyword="name", description="what the customer is called", scope="cross-product"),
    Concept(keyword="email", description="their email address", scope="cross-product"),
    Concept(keyword="phone", description="their phone number", scope="cross-product"),
    Concept(keyword="contact", description="how they want to be reached", scope="cross-product"),
    Concept(keyword="language", description="the language they prefer", scope="cross-product"),
    Concept(keyword="location", description="where they live", scope="cross-product"),
    Concept(keyword="job", description="their occupation", scope="cross-product"),
    Concept(keyword="employer", description="where they work", scope="cross-product"),
    Concept(keyword="plan", description="their plan, tier or level"),
    Concept(keyword="device", description="a product or device they use", multiple=True),
    Concept(keyword="order", description="an order or booking number", multiple=True),
    Concept(keyword="preference", description="something they like", multiple=True),
    Concept(keyword="restriction", description="something they avoid or can't do", multiple=True),
    Concept(keyword="activity", description="something they learn or practise", multiple=True),
    Concept(keyword=NOTE, description="anything else that is lastingly true of them", multiple=True),
)

# These keep the whole statement as their value: "nuts" alone could be a treat or an allergy.
VERBATIM = frozenset({"preference", "restriction", "activity", NOTE})
CONTACTS = frozenset({"email", "phone"})
# These say who the customer is, and nothing of which page answers them.
IDENTITY = frozenset({"name", "email", "phone", "contact"})

LONGEST_VALUE = 8  # words
LONGEST_ITEM = 3
REACH = 60  # characters round a contact in which a customer says that it is theirs

PHONE = re.compile(r"(?<![A-Za-z0-9#+-])(?<!\d[ .])\+?\(?\d(?:[ ().-]{0,2}\d){6,14}(?![ .-]?\d|[A-Za-z])")
REFERENCE = re.compile(r"#?(?<![A-Za-z0-9])(?=[A-Za-z-]{0,12}\d)[A-Za-z0-9][A-Za-z0-9-]{3,}(?: \d{2,}\b)*")
PATTERNS = {"email": EMAIL, "phone": PHONE, "order": REFERENCE}
_NO_PHONE = re.compile(
    r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?\d{1,3})?|\b\d{4}-\d\d-\d\d\b|\b\d\d[.-]\d\d[.-]\d{4}\b"
)


def contacts_in(text: str) -> list[tuple[str, re.Match[str]]]:
    """Each email address and phone number, whoever's it is. An IBAN or a date is none."""
    rest = text
    for other in (EMAIL, _NO_PHONE):
        rest = other.sub(lambda found: "_" * len(found[0]), rest)
    return [("email", found) for found in EMAIL.finditer(text)] + [("phone", found) for found in PHONE.finditer(rest)]


def is_own(contact: re.Match[str], text: str) -> bool:
    """Whether the customer says that it is theirs."""
    before, after = text[max(0, contact.start() - REACH) : contact.start()], text[contact.end() :][:REACH]
    is_claimed = matches("before_own_contact", before) or matches("after_own_contact", after)
    return is_claimed and not matches("refused_contact", before)


def without_former(clause: str) -> str:
    """ "I moved to Milan", of "I moved from Rome to Milan"."""
    for former in reversed(list(pattern("former").finditer(fold_in_place(clause)))):
        clause = clause[: former.start()] + clause[former.end() :]
    return clause


def slot_value(clause: str, concept: str, pack: Pack) -> str | None:
    """What stands where the brackets do, in the concept's example that frames the clause best."""
    if concept in PATTERNS:
        found = PATTERNS[concept].search(clause)
        return found[0] if found else None
    clause = pack.grammar.trim(clause, "filler", end=False)
    said, texts = words(clause), _spelling(clause)
    fits = []
    for head, tail in _frames(tuple(pack.concept(concept).says)):
        for start in range(len(texts) if head else min(1, len(texts))):
            before = _shared(reversed(texts[:start]), reversed(head))
            if before or not head:
                ends = [(_shared(texts[end:], tail), -end) for end in range(start + 1, len(texts))]
                after, end = max([(0, 0), *ends])
                is_whole = (before, after) == (len(head), len(tail))
                fits.append((before + after + is_whole / 2, start, -end))
    for fit, start, end in sorted(fits, key=lambda found: (-found[0], found[1])):
        value = clause[said[start - 1].end if start else 0 : said[end].start if end else None]
        value = pack.grammar.trim(value.rpartition(": ")[2], "filler", "article", end=False)
        value = pack.grammar.trim(pack.grammar.split(value, "value_end")[0], "filler", "ended")
        if fit >= 1 and value:
            return value if word_count(value) <= LONGEST_VALUE else None
    return None


def list_items(value: str, pack: Pack) -> list[str]:
    """The members of "tea, coffee and cake". Anything longer than a name is no list."""
    parts = [part for item in pack.grammar.split(value, "conjunction") for part in re.split("[,，]", item)]
    items = [item for part in parts if (item := pack.grammar.trim(part, "filler"))]
    return items if items and max(map(word_count, items)) <= LONGEST_ITEM else [value]


def attribute(clause: str, pack: Pack) -> tuple[str, str] | None:
    """The two halves of "my shoe size is 9"."""
    clause = pack.grammar.trim(clause, "filler", end=False)
    for template, frame in pack.attributes:
        if match := frame.match(fold_in_place(clause)):
            name, value = (pack.grammar.trim(clause[slice(*match.span(part))], "filler") for part in ("name", "value"))
            if name and value:
                return template.format(name.lower()), value
    return None


@lru_cache(maxsize=200)
def _frames(examples: Sequence[str]) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
    """The words before each example's brackets, and those after."""
    halves = (SLOT.split(example) for example in examples)
    return sorted({(_spelling(parts[0]), _spelling(parts[2])) for parts in halves if len(parts) > 2})


def _spelling(text: str) -> tuple[str, ...]:
    return tuple(word.text.replace("'", "") for word in words(text))


def _shared(one: Iterable[str], other: Iterable[str]) -> int:
    """How many words both begin with."""
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))
