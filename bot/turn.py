"""The values that a turn's steps hand to one another."""

import hashlib
import math
import threading
import time
import uuid
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Literal, Self

from bot.answer import Answer, Fact, Source
from bot.handoff.tickets import Ticket
from bot.language.masking import mask_secrets
from bot.language.replies import Replies
from bot.language.values import CONTACTS
from bot.lessons.book import Lesson
from bot.memory.erasure import Blotter
from bot.memory.facts import Learned
from bot.memory.history import Conversation, GivenConversation, History, Round
from bot.memory.revision import Claim
from bot.settings import Settings
from bot.store.subjects import checked_id, subject_of
from knowledge.base.errors import InputError, TooLongError
from knowledge.base.text import Locale, storable
from knowledge.index.names import Name
from knowledge.knowledge_base import Snapshot
from knowledge.passage import Passage

RECENT_ROUNDS = 12  # that a turn looks back on, whatever the history strategy keeps in mind
MOST_SUGGESTIONS = 3
PASSAGES = 5  # that an answer shows

Messages = Sequence[Mapping[str, str]]


@dataclass(frozen=True, kw_only=True)
class Request:
    message: str  # with its secrets masked
    subject: str
    session: str
    id: str
    given: GivenConversation | None = None  # the history, if the caller keeps it
    stands_alone: bool = False  # no later call can name its session
    may_repeat: bool = False  # the caller chose its id, and may send it again
    client: str | None = None  # whose rate it counts against, if not the subject's
    script: Locale | None = None  # of the page that it came from, for Chinese that both scripts share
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
    ) -> Self:
        message = checked_message(question, settings.longest_message)
        key = uuid.uuid4().hex if request_id is None else checked_id("request", request_id)
        own = hashlib.sha256(repr((key, message)).encode()).hexdigest()[:32]  # the same for a retry
        name = own if session is None else checked_id("session", session)
        subject = subject_of(user, name)
        # Another customer's id never matches.
        identity = repr((user and subject, session and name, key, message))
        return cls(
            message=message,
            subject=subject,
            session=name,
            id=hashlib.sha256(identity.encode()).hexdigest()[:32],
            given=None if history is None else GivenConversation.of(history, settings.longest_message),
            stands_alone=session is None,
            may_repeat=request_id is not None,
        )

    def stop_if_abandoned(self) -> None:
        if self.stop.is_set():
            raise InputError("The caller left before the answer was complete.")

    @property
    def keeps_facts(self) -> bool:
        """An anonymous call with no session has nobody to remember."""
        return not self.stands_alone or self.subject.startswith("user:")

    @property
    def remembers(self) -> bool:
        """What isn't stored can still be read from the caller's history."""
        return self.keeps_facts or self.given is not None


def checked_message(question: str, longest: int, kind: str = "message") -> str:
    if isinstance(question, str) and len(question) > longest:
        raise TooLongError(f"The {kind} is longer than {longest:,} characters. Please shorten it.")
    if not isinstance(question, str) or not (message := storable(question).strip()):
        raise InputError("The message is empty. Type a question.")
    return mask_secrets(message)


@dataclass(frozen=True, kw_only=True)
class State:
    """Where the dialogue stands when a message comes. It is all that the policy knows."""

    message: str
    facts: tuple[Fact, ...] = ()  # the customer's current ones
    rounds: tuple[Round, ...] = ()  # the last few
    ticket: Ticket | None = None  # the one that is open
    closed_ticket: Ticket | None = None  # the last, if none is open and the conversation was just about it

    @property
    def last(self) -> Round:
        return self.rounds[-1] if self.rounds else Round("", "")

    @property
    def last_query(self) -> str | None:
        return next((past.query for past in reversed(self.rounds) if past.query), None)

    @property
    def is_held(self) -> bool:
        """A person has the conversation."""
        return bool(self.ticket and self.ticket.holder)

    @property
    def wants_contact(self) -> bool:
        """It was asked for, the ticket has none, or the one just given may have been a slip."""
        has_just_given = any(fact.concept in CONTACTS for fact in self.just_noted)
        return self.last.awaiting == "contact" or has_just_given or bool(self.ticket and not self.ticket.contact)

    @property
    def just_noted(self) -> tuple[Fact, ...]:
        return tuple(fact for fact in self.facts if fact.id in self.last.noted)


# Commands: what a message asks for. Understanding finds them, and the policy decides which are carried out.


@dataclass(frozen=True)
class Ask:
    question: str
    is_explicit: bool = True  # worded as a question, rather than as a problem
    fallback: tuple[Fact, ...] = ()  # what may answer it if the documents don't
    may_be_talk: bool = False  # it is searched for in case, but needs no decline beside something else
    queries: tuple[str, ...] = ()  # in the documents' terms. If there are any, the question stands alone.
    is_follow_up: bool = False  # it was made to stand alone


@dataclass(frozen=True)
class Continue:
    """Go on with the last question: say more, try something else, ask it with another `detail`, or open that page."""

    how: Literal["more", "failed", "instead", "open"]
    detail: str = ""
    queries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Note:
    claim: Claim


@dataclass(frozen=True)
class Retract:
    """What was just noted is not true of the customer."""


@dataclass(frozen=True)
class Recall:
    facts: tuple[Fact, ...] = ()
    everything: bool = False


@dataclass(frozen=True)
class Forget:
    facts: tuple[Fact, ...] = ()
    everything: bool = False
    is_plain: bool = False  # worded as an order that can mean nothing else
    beyond_chat: bool = False  # it asks for an account's data too, which is not ours to erase


@dataclass(frozen=True)
class Escalate:
    """Pass the conversation to a person."""


@dataclass(frozen=True)
class AboutTicket:
    act: Literal["status", "cancel", "no_contact"]


@dataclass(frozen=True)
class GiveContact:
    """One that is only written down. One that the customer calls their own is a Note."""

    contact: str


@dataclass(frozen=True)
class Chat:
    intent: str  # small talk, or a yes or no


Command = Ask | Continue | Note | Retract | Recall | Forget | Escalate | AboutTicket | GiveContact | Chat


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What the turn will do."""

    claims: tuple[Claim, ...] = ()
    withdraw: tuple[Fact, ...] = ()
    erase: Forget | None = None
    confirm: Forget | None = None  # an erasure to ask about first
    escalate: bool = False
    contact: str | None = None  # for the ticket
    problem: str | None = None  # likewise
    report: bool = False  # say where the ticket stands
    cancel: bool = False
    waive_contact: bool = False  # the customer will give none
    is_silent: bool = False  # the message is for the person who has the conversation
    recalls: tuple[Recall, ...] = ()
    questions: tuple[Ask | Continue, ...] = ()
    chat: tuple[str, ...] = ()  # intents, of which the first gets a reply if nothing else does

    @property
    def hands_off(self) -> bool:
        """It opens or changes a ticket."""
        return bool(self.escalate or self.contact or self.problem or self.cancel)

    @property
    def lone_question(self) -> Ask | None:
        """The one thing that the message asks, if it has nothing but small talk beside."""
        is_lone = len(self.questions) == 1 and self == Plan(questions=self.questions, chat=self.chat)
        return ask if is_lone and isinstance(ask := self.questions[0], Ask) else None


@dataclass(frozen=True)
class Changes:
    """What the turn has stored."""

    learned: Learned = field(default_factory=Learned)
    ticket: Ticket | None = None
    erased_all: bool = False
    blotter: Blotter = field(default_factory=Blotter)


@dataclass(frozen=True, kw_only=True)
class Context:
    request: Request
    snapshot: Snapshot
    conversation: Conversation
    history: History  # as much of the conversation as the strategy keeps in mind
    replies: Replies
    state: State
    facts: tuple[Fact, ...]  # as in the state, until the turn's changes are committed
    erasures: frozenset[int] = frozenset()
    changes: Changes = field(default_factory=Changes)


@dataclass(frozen=True)
class Excerpt:
    text: str
    sources: tuple[Source, ...]  # one for each section, the best first
    is_cut: bool = False  # its section goes on


@dataclass(frozen=True)
class Retrieved:
    """What was found for one question."""

    command: Ask | Continue
    question: str
    knowledge_version: str  # of the documents and lessons
    said: str = ""  # the customer's own words for it
    cache_key: str = ""  # none, if those words may mean something else another time
    query: str = ""  # the question, with the topic and the variants that it left unsaid
    is_follow_up: bool = False
    passages: tuple[Passage, ...] = ()
    sections: tuple[Passage, ...] = ()  # round those, for an LLM to read
    variants: frozenset[Name] = frozenset()  # named or assumed
    excerpt: Excerpt | None = None  # round the best passage
    evidence: Mapping[str, float] = field(default_factory=dict)  # that it answers
    margin: float = -math.inf  # by which the evidence clears the bar for answering
    suggestions: tuple[Passage, ...] = ()  # the best of each page that is near
    choices: tuple[str, ...] = ()  # variants, if the answer depends on which is meant
    facts: tuple[Fact, ...] = ()  # that settled which is meant
    lessons: tuple[Lesson, ...] = ()

    @property
    def taught(self) -> Lesson | None:
        return next((lesson for lesson in self.lessons if lesson.kind == "answer"), None)


def suggested_by(*found: Retrieved) -> list[Passage]:
    """The best page of each first. Where several suggest one page, the earliest chooses its section."""
    best = {page.path: page for one in reversed(found) for page in one.suggestions}
    ranks = zip_longest(*(one.suggestions for one in found))
    paths = dict.fromkeys(page.path for rank in ranks for page in rank if page)
    return [best[path] for path in paths][:MOST_SUGGESTIONS]


@dataclass(frozen=True)
class Reply:
    answer: Answer
    to_cache: tuple[Mapping[str, Any], ...] = ()  # rows


Pieces = Generator[str, None, Reply]  # the text as it comes, and then all of it
