"""Where the dialogue stands when a message comes. It is all that the policy knows."""

from dataclasses import dataclass, field
from typing import TypeVar

from bot.answer import Fact
from bot.concepts import CONTACTS
from bot.dialogue.acts import Act, AskContact, Quote, Suggest, Write
from bot.handoff.tickets import Ticket
from bot.retrieval.query import Place
from knowledge.language.identify import DEFAULT_LOCALE

MAX_TURNS = 12  # that the state holds, whatever the history strategy keeps in mind
SUGGESTION_TURNS = 3  # for which a suggested page can be picked by its number

ActType = TypeVar("ActType", bound=Act)


@dataclass(frozen=True)
class Round:
    """A past turn: a customer's message and the reply to it."""

    message: str
    reply: str
    number: int = 0  # grows with time
    status: str | None = None  # None if another bot may have written the reply
    query: str | None = None  # the message's question, condensed
    locale: str | None = None
    acts: tuple[Act, ...] = ()
    noted: tuple[str, ...] = ()  # the ids of the facts that the message stated
    id: str = ""
    author: str | None = None  # the staff member who wrote the reply, if one did

    def act(self, kind: type[ActType]) -> ActType | None:
        """Return the reply's last act of that kind."""
        return next((act for act in reversed(self.acts) if isinstance(act, kind)), None)

    @property
    def place(self) -> Place | None:
        """The section that the reply showed or rested on."""
        if quote := self.act(Quote):
            return quote.place
        written = self.act(Write)
        return written.places[0] if written and written.places else None


@dataclass(frozen=True)
class Learned:
    """What a message's claims did to the customer's facts."""

    facts: tuple[Fact, ...] = ()  # all that are current afterwards
    noted: tuple[Fact, ...] = ()
    ended: tuple[Fact, ...] = ()
    upheld: tuple[Fact, ...] = ()  # the host's facts, which the customer contradicted


@dataclass(frozen=True, kw_only=True)
class Channel:
    """What the way in which the message came allows."""

    has_session: bool = True  # a person's reply can reach this conversation
    has_next_turn: bool = True  # the answer to a question of the bot's will come with its context
    needs_contact: bool = True  # staff can't reach a customer who has left, unless they have a contact
    asks_name: bool = False


@dataclass(frozen=True, kw_only=True)
class State:
    message: str
    locale: str = DEFAULT_LOCALE
    facts: tuple[Fact, ...] = ()  # the customer's current ones
    turns: tuple[Round, ...] = ()  # the session's last few, the oldest first
    earlier: tuple[Round, ...] = ()  # the last questions of the customer's other sessions
    ticket: Ticket | None = None  # the session's open one
    past_ticket: Ticket | None = None  # if there is none: one that is closed, or that is of another session
    channel: Channel = field(default_factory=Channel)
    # These two are what the turn itself has stored, once its plan is committed.
    learned: Learned = field(default_factory=Learned)
    changed_ticket: Ticket | None = None

    @property
    def last(self) -> Round:
        return self.turns[-1] if self.turns else Round("", "")

    @property
    def last_asked(self) -> Round | None:
        """The newest turn that had a question."""
        return next((turn for turn in reversed(self.turns) if turn.query), None)

    @property
    def suggested(self) -> tuple[Place, ...]:
        """The pages that a number picks. A number is still good after another of them has been read."""
        lists = (turn.act(Suggest) for turn in reversed(self.turns[-SUGGESTION_TURNS:]))
        return next((suggest.places for suggest in lists if suggest), ())

    @property
    def is_held(self) -> bool:
        """Whether a person has the conversation."""
        return bool(self.ticket and self.ticket.holder)

    @property
    def wants_contact(self) -> bool:
        """Whether a contact was asked for, the ticket has none, or the one just given may have been a slip."""
        has_just_given = any(fact.concept in CONTACTS for fact in self.just_noted)
        return bool(self.last.act(AskContact) or has_just_given or (self.ticket and not self.ticket.contact))

    @property
    def just_noted(self) -> tuple[Fact, ...]:
        return self.facts_by_id(self.last.noted)

    def facts_by_id(self, ids: tuple[str, ...]) -> tuple[Fact, ...]:
        return tuple(fact for fact in self.facts if fact.id in ids)
