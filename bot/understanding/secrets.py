"""Mask card numbers, passwords and keys. A message passes through here before anything else sees it."""

import re

MASK = "[hidden]"

_DIGIT_RUN = re.compile(r"(?<![\d+])\d(?:[ .\u3000\xa0－-]{0,2}\d){12,}")
_KEY = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        (?:sk|pk|rk|ghp|gho|ghs|github_pat|glpat|xox[abprs]|hf|whsec)[-_][\w-]{12,}
      | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{30,} | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*
      | (?<![/=])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{32,}
    ) | -----BEGIN[A-Z ]*PRIVATE\ KEY-----[\s\S]*?(?:-----END[A-Z ]*KEY-----|\Z)""",
    re.VERBOSE | re.ASCII,
)
_SECRET_NAME = re.compile(
    r"(?<![a-z])(?:pass(?:word|wd|code|phrase| word)|pwd?|pin(?: code| number)?|cv[vc]2?|otp|token|secret"
    r"|(?:api|access|secret|licen[cs]e|private)[ _-]?key|(?:security|verification|backup|2fa) code"
    r"|ssn|social security number|(?:card|cc) (?:number|no|#))(?![a-z])"
    r"|密[碼码]|口令|[驗验][證证][碼码]|安全[碼码]|金[鑰钥]|密[鑰钥]|卡[號号]",
    re.IGNORECASE,
)
_LINK = re.compile(r"\s*(?:is(?: now)?\b|[:=：]|是|[為为]|就是|改[成為为])\s*[:：]?\s*", re.IGNORECASE)
_TOKEN = re.compile(r"""["“「][^"”」]{1,64}["”」]|\d[\d -]{2,}\d(?![!-~])|[!-~]+""")
_REACH = 60  # characters after a secret's name in which its value may stand
# "My password is wrong" gives none away.
_STATE = re.compile(
    r"(?:not|no|n't|too|still|an?|the|my|in|on|being|now|also|very|so|always|never|only|just|about|for|at|what"
    r"|wrong|incorrect|invalid|correct|right|valid|weak|strong|long|short|lost|gone|stolen|safe|secure|fine|ok"
    r"|old|new|same|different|blank|empty|broken|forgotten|reset|case|case-sensitive|visible|hidden|due|it"
    r"|how|where|when|why|can|i|is|does|do|[a-z]+(?:ed|ing|ly))",
    re.IGNORECASE,
)


def mask_secrets(text: str) -> str:
    text = _KEY.sub(MASK, _DIGIT_RUN.sub(_mask_card, text))
    for name in reversed(list(_SECRET_NAME.finditer(text))):
        if span := _value_after(text, name.end()):
            text = text[: span[0]] + MASK + text[span[1] :]
    return text


def _mask_card(run: re.Match[str]) -> str:
    """The run may go on past the card, with its expiry date or security code."""
    digits = [int(character) for character in run[0] if character.isdecimal()]
    in_fours = re.match(r"(?:\d{4}\D){3}\d{4}(?!\d)", run[0])
    lengths = {len(digits)} | ({15, 16} if not run[0].isdecimal() else set())
    is_card = digits[0] in range(2, 7) and any(n <= 19 and _luhn(digits[:n]) for n in lengths)
    return MASK if in_fours or is_card else run[0]


def _luhn(digits: list[int]) -> bool:
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits[::-1])) % 10 == 0


def _value_after(text: str, start: int) -> tuple[int, int] | None:
    link = _LINK.match(text, start)
    for token in _TOKEN.finditer(text, link.end() if link else start):
        value = token[0].rstrip(".,;?")
        if token.start() > start + _REACH or MASK in value:
            break
        if link and token.start() == link.end() and value and not _STATE.fullmatch(value.rstrip("!")):
            phrase = re.compile(r"(?: [a-z]+){1,5}(?=[.,]|$)").match(text, token.end())  # a passphrase
            return token.start(), phrase.end() if phrase and value.isalpha() else token.start() + len(value)
        adjacent = bool(re.search(r"(?:^|\b(?:is|was|to|it's|its)|[是為为成:：])\s*$", text[start : token.start()]))
        if adjacent and _looks_secret(value):
            return token.start(), token.start() + len(value)
        if token[0].endswith((".", "?")):
            break
    return None


def _looks_secret(value: str) -> bool:
    if re.fullmatch(r"\S+@\S+\.\w+|\d+-[a-z]+", value):  # an address, or "12-character"
        return False
    return value.startswith(('"', "“", "「")) or (len(value) >= 3 and bool(re.search(r"\d|\w[!@#$%^&*_]\w", value)))
