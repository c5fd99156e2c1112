"""Mask card numbers, passwords and keys. A message passes through here before anything else sees it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from bot.language.contacts import EMAIL
from bot.language.grammar import pattern
from knowledge.base.text import fold_in_place
from knowledge.language.terms import STOP_WORDS, word_count

MASK, FORGOTTEN = "[hidden]", "[forgotten]"
MAX_TOKENS = 8  # after a secret's name
REACH = 60  # characters after a secret's name in which its value may stand

_DIGIT_GROUPS = re.compile(r"(?<![\d+])\d+(?:[\s.,/_–—-]{1,3}\d+)*")
# The lengths of a card's groups, as printed or typed, and the networks' first digits for each length.
_LAYOUTS = [(4, 4, 4, 4, 3), (4, 4, 4, 4), (4, 6, 5), (4, 6, 4), (4, 4, 4, 3), (8, 8), (6, 13), (2,) * 8]
_ISSUERS = {13: "4", 14: "3[0689]", 15: "3[47]", 16: "[456]|2[2-7]|35", 17: "62", 18: "6", 19: "[46]"}
_KEY = re.compile(
    r"""(?<![\w-])(?:
        (?:sk|pk|rk|ghp|gho|ghs|github_pat|glpat|xox[abprs]|hf|whsec)[-_][\w-]{12,}
      | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{30,} | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*
      | (?<![/=])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{32,}
    ) | -----BEGIN[A-Z ]*PRIVATE\ KEY-----[\s\S]*?(?:-----END[A-Z ]*KEY-----|\Z)""",
    re.VERBOSE | re.ASCII,
)
_TOKEN = re.compile(r"""["“「][^"”」]{1,64}["”」]|\d[\d -]{2,24}\d(?![!-~])|[!-~]{1,200}""")
_STRONG = re.compile(r"(?=.*[a-z])(?=.*\d)(?!.*@.*\.|.*//|\d+-?[a-z]+$)\S{6,}")  # no address, link or "12-character"
# Order numbers and error codes have no small letters. A model's name has no symbol, and so needs a cue to be masked.
_LIKELY_PASSWORD = re.compile(r"(?=.*[a-z])(?=.*[\d!#$%^&*])(?!.*@.*\.|.*//|[A-Za-z']+!+$|\d+-?[a-z]+$).+")
_SURELY_PASSWORD = re.compile(
    r"(?=.{8})(?=.*[a-z])(?=.*\d)(?!.*@.*\.|.*/|#)(?:.*[!#$%^&*@].*|(?=.*[A-Z])(?:.*[A-Za-z]\d+[a-z].*\d.*|.*[a-z]\d{3,}))"
)
_PASSPHRASE = re.compile(r"(?: [a-z]+){1,5}(?=[.,]|$)")

Span = tuple[int, int]


def mask_secrets(text: str) -> str:
    folded = fold_in_place(text)
    spans = [key.span() for key in _KEY.finditer(text)] + [*_cards(folded)]
    for kind in ("password", "code", "login"):
        for name in pattern(kind).finditer(folded):
            spans += [*_values(text, folded, name.end(), kind), *_value_before(folded, name.start(), kind)]
    return _masked(text, spans)


def mask_cards(text: str) -> str:
    """Mask only card numbers. Staff may well need to send a customer a code or a temporary password."""
    return _masked(text, [*_cards(fold_in_place(text))])


def mask_bare_password(message: str, previous: str) -> str:
    """Mask a password that comes without its name: alone in the message, or after talk of one in `previous`."""
    is_expected = pattern("password").search(fold_in_place(previous)) is not None
    tokens = list(re.finditer(r"[!-~]{6,}(?<![.,;?])", message))
    is_alone = len(tokens) == 1 and tokens[0][0] == message.strip(" .")
    if not (is_alone or (is_expected and word_count(message) <= MAX_TOKENS + 4)):
        return message
    likely = _LIKELY_PASSWORD if is_expected else _SURELY_PASSWORD
    return _masked(message, [token.span() for token in tokens if likely.fullmatch(token[0])])


def _masked(text: str, spans: Sequence[Span]) -> str:
    kept, end = [], 0
    for start, stop in sorted(spans):
        kept += [text[end:start], MASK] if start >= end else []
        end = max(end, stop)
    return "".join(kept) + text[end:]


def _cards(text: str) -> Iterator[Span]:
    for run in _DIGIT_GROUPS.finditer(text):
        before = text[max(0, run.start() - REACH) : run.start()]
        if pattern("before_reference").search(before):
            continue
        groups = list(re.finditer(r"\d+", run[0]))
        if 13 <= sum(len(group[0]) for group in groups) <= 19 and pattern("before_card").search(before):
            yield run.span()  # mistyped, but no less theirs
        for at, first in enumerate(groups):
            # Further groups of four make a tracking number. An expiry date or a security code doesn't.
            if len(groups) > 4 and {len(group[0]) for group in groups[:5]} == {4} and groups[0][0][0] not in "23456":
                break
            for layout in [*_LAYOUTS, (len(first[0]),)]:
                card = groups[at : at + len(layout)]
                if tuple(len(group[0]) for group in card) == layout and _is_card("".join(one[0] for one in card)):
                    yield run.start() + first.start(), run.start() + card[-1].end()


def _is_card(number: str) -> bool:
    checksum = sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(number[::-1][:20]))
    return checksum % 10 == 0 and re.match(_ISSUERS.get(len(number), "(?!)"), number) is not None


def _values(text: str, folded: str, start: int, kind: str) -> Iterator[Span]:
    """Yield what is given as the value of the secret whose name ends at `start`."""
    for token in islice(_TOKEN.finditer(text, _past_link(folded, start)), MAX_TOKENS):
        between = folded[start : token.start()]
        if len(between) > REACH or pattern("other_subject").search(between) or token[0].startswith(MASK):
            return
        value = token[0].rstrip(".,;?")
        if re.fullmatch(r"\d{1,3}", value) and pattern("unit").match(folded, token.end()):  # "90 days old"
            continue
        span = token.start(), token.start() + len(value)
        is_given = pattern("gives").fullmatch(between) is not None
        is_word = kind != "code" and re.search(r"\w", value) and not pattern("state").fullmatch(value.lower())
        phrase = _PASSPHRASE.match(text, token.end()) if value.isalpha() and kind == "password" else None
        if kind == "login":  # "ken / abc12345"
            if (
                between.rstrip().endswith("/")
                or re.fullmatch(r"[^/:]+/[^/]+", value)
                or (is_given and _STRONG.fullmatch(value))
            ):
                yield span[0] + value.find("/") + 1, span[1]
        elif is_given and phrase and _is_passphrase(phrase[0].split(), bool(is_word)):
            yield span[0], phrase.end()
        elif (
            (is_given and is_word)
            or (kind == "password" and _STRONG.fullmatch(value))
            or (is_word and pattern("changes").search(between) and pattern("after_change").match(folded, span[1]))
            or (_looks_secret(value) and (is_given or pattern("leads_to_value").search(between)))
        ):
            yield span


def _value_before(folded: str, end: int, kind: str) -> Iterator[Span]:
    """Yield the value in "Basil#2024 is my password"."""
    start = max(0, end - REACH)
    link = pattern("after_value").search(folded, start, end)
    value = re.compile(r"[!-~]+$").search(folded, start, link.start()) if link and kind != "login" else None
    if value and _looks_secret(value[0]):
        yield value.span()


def _is_passphrase(following: Sequence[str], opens_with_any_word: bool) -> bool:
    """True of "correct horse battery staple", but not of "wrong again and I'm locked out"."""
    is_plain = not any(pattern("state").fullmatch(word) or word in STOP_WORDS for word in following)
    return is_plain and (opens_with_any_word or len(following) > 2)


def _past_link(folded: str, start: int) -> int:
    link = pattern("gives").match(folded, start)
    return link.end() if link else start


def _looks_secret(value: str) -> bool:
    if EMAIL.fullmatch(value) or re.fullmatch(r"\d+-[a-z]+", value):  # "12-character"
        return False
    return value.startswith(('"', "“", "「")) or (len(value) >= 3 and bool(re.search(r"\d|\w[!@#$%^&*_]\w", value)))
