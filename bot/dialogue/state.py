"""Where the dialogue stands when a message comes. It is all that the policy knows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from bot.answer import ActionCall, Fact
from bot.concepts import CONTACTS
from bot.dialogue.acts import Act, AskContact, ConfirmAction, FollowProcedure, Quote, Suggest, Write
from bot.handoff.tickets import Ticket
from bot.procedures import Procedure
from bot.retrieval.query import Place
from knowledge.language.identify import DEFAULT_LOCALE

MAX_TURNS = 12  # that the state holds, whatever the history strategy keeps in mind
PROCEDURE_TURNS = 6  # after which a procedure that no message has gone on with has ended
SUGGESTION_TURNS = 3  # for which a suggested page can be picked by its number

FILES_MARK = "📎"  # It starts a message that has only files.

File = dict[str, str]  # An attachment's id, name and media type, and the text that was read in it.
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
    lookups: Sequence[dict[str, Any]] = ()  # the tools' results, as sources, if a procedure was under way
    files: Sequence[File] = ()
    time: str = ""  # in ISO's form, if it is known

    @property
    def said(self) -> str:
        """The message, with what was read in its files."""
        return _with_files(self.message, self.files)

    @property
    def messages(self) -> list[dict[str, str]]:
        """The turn as a ticket's transcript holds it."""
        reply = {"role": "assistant", "content": self.reply} | ({"author": self.author} if self.author else {})
        stamp = {"time": self.time, "turn": self.id}
        return [{"role": "user", "content": self.message} | stamp, reply | stamp]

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
    calls: tuple[ActionCall, ...] = ()  # the conversation's actions, the oldest first
    untold: tuple[ActionCall, ...] = ()  # those whose outcome the customer has not seen, from any session
    procedures: tuple[Procedure, ...] = ()  # all that there are
    files: tuple[File, ...] = ()  # the message's
    # These two are what the turn itself has stored, once its plan is committed.
    learned: Learned = field(default_factory=Learned)
    changed_ticket: Ticket | None = None

    @property
    def said(self) -> str:
        """The message, with what was read in its files."""
        return _with_files(self.message, self.files)

    @property
    def is_only_files(self) -> bool:
        return bool(self.files) and self.message.startswith(FILES_MARK)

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
    def asked_call(self) -> ActionCall | None:
        """The action that the reply to their last message asked about, in whatever state it is by now."""
        asked = next((turn.act(ConfirmAction) for turn in reversed(self.turns) if turn.message), None)
        return self.call_by_id(asked.call_id) if asked and not self.is_held else None

    @property
    def pending(self) -> ActionCall | None:
        """The only action that a yes can confirm."""
        return call if (call := self.asked_call) and call.state == "proposed" else None

    @property
    def procedure(self) -> Procedure | None:
        """The procedure that is under way. It outlasts a few messages about something else."""
        follows = (turn.act(FollowProcedure) for turn in reversed(self.turns[-PROCEDURE_TURNS:]))
        last_id = next((follow.procedure_id for follow in follows if follow), None)
        return next((procedure for procedure in self.procedures if procedure.id == last_id), None)

    def call_by_id(self, call_id: str) -> ActionCall | None:
        return next((call for call in (*self.untold, *self.calls) if call.id == call_id), None)

    def with_call(self, call: ActionCall) -> Self:
        """Return the state with the call as it now stands."""
        others = tuple(other for other in self.calls if other.id != call.id)
        untold = tuple(other for other in self.untold if other.id != call.id)
        return replace(self, calls=(*others, call), untold=(*untold, call) if call.delivery == "owed" else untold)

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


def _with_files(message: str, files: Sequence[File]) -> str:
    return "\n".join(
        [message, *(f"(Their file {file['name']} shows: {file['text']})" for file in files if file["text"])]
    )
