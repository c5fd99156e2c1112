"""One turn: who said what, and what the chain has worked out about it."""

import hashlib
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from bot.memory.facts import Fact
from bot.memory.history import Conversation, GivenConversation, History, Round
from bot.memory.subjects import checked_id, subject_of
from bot.replies import Replies
from bot.settings import Settings
from bot.understanding.reading import Reading
from bot.understanding.secrets import mask_secrets
from knowledge.base.errors import InputError, TooLongError
from knowledge.base.text import storable
from knowledge.index.snapshot import Snapshot

Messages = Sequence[Mapping[str, str]]


@dataclass(frozen=True, kw_only=True)
class Request:
    message: str  # with its secrets masked
    subject: str
    session: str
    id: str
    given: Conversation | None = None  # the history, if the caller keeps it
    stands_alone: bool = False  # no later call can name its session
    may_repeat: bool = False  # the caller chose its id, and may send it again
    client: str | None = None  # whose rate it counts against, if not the subject's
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
    ) -> Self:
        message = checked_message(question, settings.longest_message)
        key = uuid.uuid4().hex if request_id is None else checked_id("request", request_id)
        name = uuid.uuid4().hex if session is None else checked_id("session", session)
        subject = subject_of(user, name)
        # A retry names no new session, and another customer's id never matches.
        identity = repr((user and subject, session and name, key, message))
        return cls(
            message=message,
            subject=subject,
            session=name,
            id=hashlib.sha256(identity.encode()).hexdigest()[:32],
            given=None if history is None else GivenConversation(history, settings.longest_message),
            stands_alone=session is None,
            may_repeat=request_id is not None,
        )

    @property
    def keeps_facts(self) -> bool:
        """An anonymous call with no session has nobody to remember."""
        return not self.stands_alone or self.subject.startswith("user:")


def checked_message(question: str, longest: int) -> str:
    if isinstance(question, str) and len(question) > longest:
        raise TooLongError(f"The message is longer than {longest:,} characters. Please shorten it.")
    if not isinstance(question, str) or not (message := storable(question).strip()):
        raise InputError("The message is empty. Type a question.")
    return mask_secrets(message)


@dataclass
class Turn:
    request: Request
    snapshot: Snapshot
    conversation: Conversation
    last: Round | None
    history: History
    reading: Reading
    replies: Replies
    facts: list[Fact]  # all of the customer's current ones
    noted: list[Fact] = field(default_factory=list)  # by this turn
    forgotten: list[str] = field(default_factory=list)  # values that its record must not keep
    awaiting: str | None = None  # what its reply asks the customer for
    knowledge_version: str = ""  # of the documents and lessons that it was answered from

    @property
    def awaited(self) -> str | None:
        """What the reply before asked for."""
        return self.last.awaiting if self.last else None
