"""One turn: who said what, and what the chain has worked out about it."""

import threading
import time
import uuid
from dataclasses import dataclass, field

from bot.memory.facts import Fact
from bot.memory.history import Conversation, History
from bot.replies import Replies
from bot.understanding.reading import Reading
from knowledge.index.snapshot import Snapshot


@dataclass(frozen=True)
class Request:
    message: str  # with its secrets masked
    subject: str
    session: str
    given: Conversation | None = None  # the history, if the caller keeps it
    keeps_facts: bool = True  # an anonymous call with no session has nobody to remember
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    started: float = field(default_factory=time.monotonic)
    stop: threading.Event = field(default_factory=threading.Event)  # set when the customer leaves


@dataclass
class Turn:
    request: Request
    snapshot: Snapshot
    history: History
    reading: Reading
    replies: Replies
    facts: list[Fact]  # all of the customer's current ones
    noted: list[Fact] = field(default_factory=list)  # by this turn
    forgotten: list[str] = field(default_factory=list)  # values that its record must not keep
    awaiting: str | None = None  # what its reply asks the customer for
