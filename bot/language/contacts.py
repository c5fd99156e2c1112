"""Find email addresses and phone numbers in a text."""

import re

EMAIL = re.compile(r"(?<![A-Za-z0-9._%+-])[A-Za-z0-9._%+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+")
PHONE = re.compile(r"(?<![A-Za-z0-9#+-])(?<!\d[ .])\+?\(?\d(?:[ ().-]{0,2}\d){6,14}(?![ .-]?\d|[A-Za-z])")
_IBAN_OR_DATE = re.compile(
    r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?\d{1,3})?|\b\d{4}-\d\d-\d\d\b|\b\d\d[.-]\d\d[.-]\d{4}\b"
)


def contacts_in(text: str) -> list[tuple[str, re.Match[str]]]:
    """Return each contact with its concept, whoever's it is."""
    rest = text
    for other in (EMAIL, _IBAN_OR_DATE):
        rest = other.sub(lambda match: "_" * len(match[0]), rest)
    return [("email", match) for match in EMAIL.finditer(text)] + [("phone", match) for match in PHONE.finditer(rest)]
