"""Take a statement's values from the customer's own words."""

import re
from collections.abc import Sequence
from functools import cache

from bot.understanding.grammar import PUNCTUATION, any_of, fold_in_place
from bot.understanding.phrasebook import SLOT, Phrasebook
from knowledge.base.terms import STOP_WORDS, words
from knowledge.base.text import has_chinese, to_simplified
from knowledge.index.names import Names

LONGEST_VALUE = 8  # words, or twice as many Chinese characters

EMAIL = re.compile(r"[A-Za-z0-9._%+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+")
PHONE = re.compile(r"(?<![A-Za-z0-9#-])\+?\(?\d(?:[ ().-]{0,2}\d){6,14}(?![A-Za-z0-9])")
REFERENCE = re.compile(r"#?(?<![A-Za-z0-9])(?=[A-Za-z-]{0,12}\d)[A-Za-z0-9][A-Za-z0-9-]{3,}")
PATTERNS = {"email": EMAIL, "phone": PHONE, "order": REFERENCE}
_MOVE = re.compile(r"\bfrom .{1,40}? to |[从由].{1,20}?[到成为至去]")


def slot_value(clause: str, concept: str, book: Phrasebook) -> str | None:
    """What stands in the clause where the concept's examples have their brackets."""
    if concept in PATTERNS:
        found = PATTERNS[concept].search(clause)
        return found[0] if found else None
    lead_ins, lead_outs, openers = _frames(tuple(book.concepts[concept].says))
    grammar = book.grammar
    matches = list(lead_ins.finditer(fold_in_place(clause)))
    starts = [match.end() for match in matches]
    if moved := _MOVE.search(fold_in_place(clause)):  # "from Rome to Milan"
        starts = [moved.end()]
    elif not starts and openers.search(fold_in_place(clause)):
        starts = [0]
    while len(starts) > 1 and not grammar.trim(clause[starts[0] : matches[1].start()], "filler", "article"):
        starts, matches = starts[1:], matches[1:]
    if not starts:
        return None
    value = grammar.trim(clause[starts[0] :], "filler", "article", end=False)
    value = grammar.trim(grammar.split("value_end", value)[0], "filler", "ended")
    if (tail := lead_outs.search(fold_in_place(value))) and tail.start():
        value = value[: tail.start()].strip(PUNCTUATION)
    return value if 0 < len(words(value)) <= LONGEST_VALUE * (2 if has_chinese(value) else 1) else None


def is_framed_as(clause: str, concept: str, book: Phrasebook) -> bool:
    """Whether the clause is one of the concept's examples with another name in the brackets."""
    name = "[A-Z][\\w-]*(?: [A-Z][\\w-]*){0,2}" if book.language == "en" else "[^\\d一二两三四五六七八九十]{2,4}"
    frames = (SLOT.split(to_simplified(example)) for example in book.concepts[concept].says)
    # "I'm in" and 我在 frame anything.
    telling = (parts for parts in frames if len(parts) == 3 and gist(parts[0] + parts[2], book) - {"在"})
    return any(
        re.fullmatch(re.escape(head) + name + re.escape(tail), to_simplified(clause)) for head, _, tail in telling
    )


def list_items(value: str, book: Phrasebook) -> list[str]:
    """The members of "tea, coffee and cake". Anything longer than a name is no list."""
    parts = [part for item in book.grammar.split("conjunction", value) for part in re.split("[,，]", item)]
    items = [item for part in parts if (item := book.grammar.trim(part, "filler"))]
    short = all(len(words(item)) <= (6 if has_chinese(item) else 3) for item in items)
    return items if items and short else [value]


def gist(text: str, book: Phrasebook) -> frozenset[str]:
    """What a text is about, with its grammar left out."""
    bare = book.grammar.without(text, "ended", "negation", "filler", "self", "added", "changed", "conjunction")
    return frozenset(word.stem for word in words(bare)) - STOP_WORDS


def topic_of(text: str, book: Phrasebook) -> frozenset[str]:
    """What is to be recalled or forgotten, without the words that ask for it."""
    asking = ("everything", "recalling", "remembering", "forgetting", "forget", "question", "pronoun")
    return gist(book.grammar.without(re.sub(r"['’]s\b", "", text), *asking), book)


def attribute(clause: str, book: Phrasebook) -> tuple[str, str] | None:
    """The two halves of "my shoe size is 9"."""
    clause = book.grammar.trim(clause, "filler", end=False)
    for template, pattern in book.attributes.items():
        if match := pattern.match(fold_in_place(clause)):
            name, value = (book.grammar.trim(clause[slice(*match.span(part))], "filler") for part in ("name", "value"))
            if name and value:
                return template.format(name.lower()), value
    return None


@cache
def _frames(examples: Sequence[str]) -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    """The words that come before the brackets, those that come after, and those after an opening bracket."""
    before, after, openers = set[str](), set[str](), set[str]()
    for example in examples:
        if slot := SLOT.search(example):
            head, tail = example[: slot.start()].strip(), example[slot.end() :].strip()
            before.update(head[word.start :] for word in words(head))
            after.update(tail[: word.end] + "$" for word in words(tail))
            if not head:
                openers.add(tail)
    return re.compile(any_of([*before])), re.compile(any_of([*after])), re.compile(any_of([*openers]))


def without_names(text: str, names: Names) -> str:
    """What a text says, whichever plan or product it says it of."""
    for start, end in sorted({(mention.start, mention.end) for mention in names.variants_in(text)}, reverse=True):
        text = text[:start] + text[end:]
    return text
