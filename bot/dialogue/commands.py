"""What a message asks for. An engine finds the commands, and the policy turns them into a plan."""

from dataclasses import dataclass
from typing import Literal

from bot.answer import ActionCall, Fact
from bot.procedures import Procedure
from bot.retrieval.query import Query


@dataclass(frozen=True)
class Claim:
    """Something that the customer says is true of them, or is true no longer."""

    concept: str
    value: str
    quote: str  # the words of the message that say it
    ends: tuple[str, ...] = ()  # the ids of the facts that it contradicts
    is_denial: bool = False  # it only ends facts, and is none itself
    adds: bool = False  # it joins the earlier value of a concept that usually has just one


@dataclass(frozen=True)
class Ask:
    """A question or a problem, condensed so that it stands without the conversation."""

    query: Query
    is_explicit: bool = True  # it is worded as a question, rather than as a problem
    may_be_talk: bool = False  # it is searched for just in case, and needs no decline if the message did more
    fallback_facts: tuple[Fact, ...] = ()  # the facts that may answer it if the documents don't
    follows: Literal["more", "failed", "pick", "receipt"] | None = None  # how it goes on from the last answer


@dataclass(frozen=True)
class Continue:
    """The customer wants more of the last answer, or has tried it in vain."""

    how: Literal["more", "failed"]


@dataclass(frozen=True)
class Pick:
    """The customer chooses one of the suggested pages."""

    index: int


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
class Resume:
    """The customer refers to an earlier conversation, without saying what it was about."""


@dataclass(frozen=True)
class Forget:
    facts: tuple[Fact, ...] = ()
    everything: bool = False
    is_plain: bool = False  # it is worded as an order that can mean nothing else
    beyond_chat: bool = False  # it covers an account's data too, which the bot can't erase


@dataclass(frozen=True)
class Escalate:
    """Pass the conversation to a person."""


@dataclass(frozen=True)
class AboutTicket:
    wish: Literal["status", "cancel", "no_contact"]


@dataclass(frozen=True)
class GiveContact:
    """An email address or phone number with no word on whose it is. It counts only where one is wanted."""

    contact: str


@dataclass(frozen=True)
class Decide:
    """A button, or a plain yes or no, in reply to an action. No engine gives this command, so no model can confirm."""

    call_id: str
    agrees: bool


@dataclass(frozen=True)
class Follow:
    """The message starts a procedure or goes on with it. With none, the customer gives up the one under way."""

    procedure: Procedure | None
    is_sure: bool = True  # otherwise a person is at most offered


@dataclass(frozen=True)
class Chat:
    intent: str  # small talk, or a yes or no


Command = (
    Ask
    | Continue
    | Pick
    | Note
    | Retract
    | Recall
    | Resume
    | Forget
    | Escalate
    | AboutTicket
    | GiveContact
    | Decide
    | Follow
    | Chat
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What the turn will do."""

    claims: tuple[Claim, ...] = ()
    withdraw: tuple[Fact, ...] = ()
    erase: Forget | None = None
    confirm: Forget | None = None  # an erasure to ask about first
    escalate: bool = False
    contact: str | None = None  # for the ticket
    problem: str | None = None  # for the ticket
    report: bool = False  # say where the ticket stands
    cancel: bool = False  # close the ticket
    withdraws_actions: bool = False  # drop those that wait for approval
    waive_contact: bool = False  # the customer will give none
    resume: bool = False  # say what earlier conversations were about
    is_silent: bool = False  # the message is for the person who has the conversation
    run: ActionCall | None = None  # the customer has confirmed it
    drop: ActionCall | None = None
    ask_about: ActionCall | None = None  # an action to ask a yes for
    report_on: ActionCall | None = None  # an action to say the state of
    repeats: ActionCall | None = None  # the model has proposed this action a second time
    procedure: Procedure | None = None  # the one that this message is a step of
    ends_procedure: bool = False
    recalls: tuple[Recall, ...] = ()
    questions: tuple[Ask, ...] = ()
    chat: tuple[str, ...] = ()  # intents, of which the first gets a reply if nothing else does

    @property
    def changes_ticket(self) -> bool:
        return bool(self.escalate or self.contact or self.problem or self.cancel)

    @property
    def writes(self) -> bool:
        return bool(
            self.claims or self.withdraw or self.erase or self.changes_ticket or self.drop or self.withdraws_actions
        )
