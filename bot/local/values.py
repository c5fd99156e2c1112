"""Cut a fact's value out of a customer's words, by the example statement that frames it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from bot.language.grammar import matches, pattern
from bot.local.pack import SLOT, Pack
from knowledge.base.text import fold_in_place
from knowledge.language.terms import STOP_WORDS, length, word_count, words

MAX_VALUE_WORDS = 8
MAX_ITEM_WORDS = 3
REACH = 60  # Characters round a contact in which a customer says that it is theirs.

REFERENCE = re.compile(r"#?(?<![A-Za-z0-9])(?=[A-Za-z-]{0,12}\d)[A-Za-z0-9][A-Za-z0-9-]{3,}(?: \d{2,}\b)*")


@dataclass(frozen=True)
class Slot:
    value: str
    frame_words: float  # The longer the frame, the more it says about the value.


def slot_of(clause: str, concept: str, pack: Pack) -> Slot | None:
    """Return what stands where the brackets do, in the longest of the concept's examples that the clause follows."""
    return max(_slots(clause, concept, pack), key=lambda slot: slot.frame_words, default=None)


def _slots(clause: str, concept: str, pack: Pack) -> Iterator[Slot]:
    grammar, said = pack.grammar, words(clause)
    fillers = [match.span() for match in grammar.find(clause, "filler", "self")]
    is_filler = [any(start <= word.start < end for start, end in fillers) for word in said]
    spelling = _spelling(clause)
    for head, tail in _frames(tuple(pack.concept(concept).says)):
        start = _after(head, spelling, is_filler, 0)
        if start is None or not (head or tail):
            continue
        ends = (end for end in range(start + 1, len(said)) if _after(tail, spelling, is_filler, end))
        if (end := next(ends, None) if tail else len(said)) is None or start >= end:
            continue
        value = clause[said[start - 1].end if start else 0 : said[end].start if tail else None]
        value = grammar.trim(value.lstrip(" :：="), "filler", "article", end=False)
        value = grammar.trim(grammar.split(value, "value_end")[0], "filler", "ended")
        if length(word.text for word in words(value)) >= 1 and word_count(value) <= MAX_VALUE_WORDS:
            yield Slot(value, length([*head, *tail]))


def _after(frame: Sequence[str], spelling: Sequence[str], is_filler: Sequence[bool], at: int) -> int | None:
    """Match the frame's words from `at` on, passing over fillers and words such as "I". Return where they end."""
    for word in frame:
        while at < len(spelling) and spelling[at] != word and is_filler[at]:
            at += 1
        if at >= len(spelling) or spelling[at] != word:
            return None
        at += 1
    return at


def unknown_words(clause: str, concept: str, pack: Pack) -> str:
    """Return the words that no example of the concept has, if they stand together."""
    known = pack.vocabulary(concept) | STOP_WORDS
    said = words(clause)
    unknown = [
        at for at, word in enumerate(said) if word.stem not in known and not pack.grammar.has("filler", word.text)
    ]
    is_one_run = unknown and unknown[-1] - unknown[0] == len(unknown) - 1
    return clause[said[unknown[0]].start : said[unknown[-1]].end] if is_one_run and pack.is_spaced else ""


def is_own(contact: re.Match[str], text: str) -> bool:
    """Whether the customer says that the contact is theirs."""
    before, after = text[max(0, contact.start() - REACH) : contact.start()], text[contact.end() :][:REACH]
    is_claimed = matches("before_own_contact", before) or matches("after_own_contact", after)
    return is_claimed and not matches("refused_contact", before)


def without_former(clause: str) -> str:
    """Return "I moved to Milan" for "I moved from Rome to Milan"."""
    for former in reversed(list(pattern("former").finditer(fold_in_place(clause)))):
        clause = clause[: former.start()] + clause[former.end() :]
    return clause


def list_items(value: str, pack: Pack) -> list[str]:
    """Return the members of "tea, coffee and cake". Anything longer than a name is no list."""
    parts = [part for item in pack.grammar.split(value, "conjunction") for part in re.split("[,，]", item)]
    items = [item for part in parts if (item := pack.grammar.trim(part, "filler", "article"))]
    return items if items and max(map(word_count, items)) <= MAX_ITEM_WORDS else [value]


def attribute(clause: str, pack: Pack) -> tuple[str, str] | None:
    """Return the two halves of "my shoe size is 9"."""
    clause = pack.grammar.trim(clause, "filler", end=False)
    for template, frame in pack.attributes:
        if match := frame.match(fold_in_place(clause)):
            name, value = (pack.grammar.trim(clause[slice(*match.span(part))], "filler") for part in ("name", "value"))
            if name and value:
                return template.format(name.lower()), value
    return None


@lru_cache(maxsize=200)
def _frames(examples: Sequence[str]) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Return the words before each example's brackets, and those after."""
    halves = [SLOT.split(example) for example in examples]
    frames = {(_spelling(parts[0]), _spelling(parts[2])) for parts in halves if len(parts) > 2}
    # "I moved to [Leeds] last year" also teaches "I moved to [Leeds]".
    return sorted(frames | {(head, ()) for head, _ in frames if length(head) >= 3})


def _spelling(text: str) -> tuple[str, ...]:
    return tuple("a" if word.text == "an" else word.text.replace("'", "") for word in words(text))
