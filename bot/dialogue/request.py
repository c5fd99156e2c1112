"""A customer's message as the chain takes it, checked and with its secrets masked."""

import hashlib
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, Self

from bot.attachments.store import Attachment, require_few
from bot.dialogue.state import FILES_MARK, Round
from bot.language.masking import mask_bare_password, mask_secrets
from bot.settings import Settings
from bot.store.subjects import checked_id, subject_of, user_of
from knowledge.base.database import now
from knowledge.base.errors import InputError, TooLongError
from knowledge.base.text import storable

Button = Literal["person", "confirm", "decline"]
Messages = Sequence[Mapping[str, str]]  # each with a role and a content


@dataclass(kw_only=True)
class Request:
    message: str
    subject: str  # the user, or the anonymous session
    session: str
    id: str
    history: Sequence[Round] | None = None  # if the caller keeps it
    has_session: bool = True  # the caller named one, so that a later call can go on with it
    has_request_id: bool = False  # the caller chose the id, and may send it again
    button: Button | None = None  # the message is only this button's label
    action: str | None = (
        None  # the id of the action that was on show when it was sent, or "" for none, if that is known
    )
    files: Sequence[Attachment] = ()
    sent: datetime = field(default_factory=now)
    address: str | None = None  # of an anonymous visitor on the web, for limits
    locale: str | None = None  # of the page that it came from, for a message that could be in any language
    is_reachable: bool = False  # staff can answer on its channel, so no contact is asked for
    started: float = field(default_factory=time.monotonic)
    stop: threading.Event = field(default_factory=threading.Event)  # set when the customer leaves

    @classmethod
    def of(
        cls,
        settings: Settings,
        question: str,
        user: str | None = None,
        session: str | None = None,
        history: Messages | None = None,
        request_id: str | None = None,
        files: Sequence[Attachment] = (),
    ) -> Self:
        require_few(files)
        if files and not question.strip():
            question = f"{FILES_MARK} {', '.join(file.name for file in files)}"
        message = checked_message(question, settings.longest_message)
        key = uuid.uuid4().hex if request_id is None else checked_id("request", request_id)
        # A call without a session gets one of its own, which is the same for a retry.
        name = _digest(key, message) if session is None else checked_id("session", session)
        subject = subject_of(user, name)
        return cls(
            message=message,
            subject=subject,
            session=name,
            id=_digest(user and subject, session and name, key, message),  # never that of another customer's call
            history=None if history is None else turns_of(history, settings.longest_message),
            files=files,
            has_session=session is not None,
            has_request_id=request_id is not None,
        )

    def raise_if_stopped(self) -> None:
        if self.stop.is_set():
            raise InputError("The caller left before the answer was complete.")

    @property
    def stores_facts(self) -> bool:
        """An anonymous call with no session has nobody to remember."""
        return self.has_session or user_of(self.subject) is not None

    @property
    def remembers(self) -> bool:
        """Facts that aren't stored can still be read from the caller's history."""
        return self.stores_facts or self.history is not None


def checked_message(text: str, max_characters: int, kind: str = "message") -> str:
    if isinstance(text, str) and len(text) > max_characters:
        raise TooLongError(f"The {kind} is longer than {max_characters:,} characters. Please shorten it.")
    if not isinstance(text, str) or not (message := storable(text).strip()):
        raise InputError("The message is empty. Type a question.")
    return mask_secrets(message)


def turns_of(messages: Messages, max_characters: int) -> list[Round]:
    """Pair up a caller's messages. System and tool messages are no part of the conversation, and are left out."""
    turns: list[Round] = []
    for message in messages:
        if not isinstance(message, Mapping) or not isinstance(message.get("content"), str):
            raise InputError('Each message of a history must look like {"role": "user", "content": "..."}.')
        role, text = message.get("role"), mask_secrets(storable(message["content"][:max_characters]))
        if role in ("user", "human"):
            turns.append(Round(mask_bare_password(text, turns[-1].message if turns else ""), "", len(turns) + 1))
        elif role in ("assistant", "ai"):
            last = turns.pop() if turns else Round("", "", 1)
            turns.append(replace(last, reply=f"{last.reply}\n{text}".strip()))
        elif role not in ("system", "developer", "tool"):
            raise InputError(f"A message's role must be 'user' or 'assistant', not {role!r}.")
    return turns


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
