"""Whom something is stored about. The prefixes keep users, visitors and organisations from ever colliding."""

import re

from knowledge.base.errors import InputError
from knowledge.base.text import storable

MAX_ID_CHARACTERS = 256


def checked_id(kind: str, value: object) -> str:
    """An empty or mangled id would merge different people, so it is refused rather than repaired."""
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    if not isinstance(value, str) or not value.strip() or len(value) > MAX_ID_CHARACTERS or storable(value) != value:
        raise InputError(f"A {kind} id must be printable text of 1 to {MAX_ID_CHARACTERS} characters.")
    return value


def user_subject(user: str) -> str:
    return f"user:{checked_id('user', user)}"


def visitor_subject(session: str) -> str:
    return f"visitor:{checked_id('session', session)}"


def subject_of(user: str | None, session: str) -> str:
    return visitor_subject(session) if user is None else user_subject(user)


def organisation_subject(organisation: str) -> str:
    return f"organisation:{checked_id('organisation', organisation)}"


def prefix_of_browsers(subject: str) -> str | None:
    """Each unverified browser of a Chatwoot contact is a user of its own. Return how their subjects start."""
    return f"{subject}:" if re.fullmatch(r"user:chatwoot:\d+:\d+", subject) else None


def user_of(subject: str) -> str | None:
    return subject.removeprefix("user:") if subject.startswith("user:") else None
