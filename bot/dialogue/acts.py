"""What the bot did in a turn. Acts are stored with the turn, and its text is only their rendering.

They hold ids, keys and paths, but never a customer's words, so an erasure need not look inside them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter

from bot.retrieval.query import Place


@dataclass(frozen=True)
class Say:
    """A fixed sentence."""

    key: str  # in the catalogue


@dataclass(frozen=True)
class Recite:
    """A sentence that names some of the customer's facts."""

    key: str
    fact_ids: tuple[str, ...]


@dataclass(frozen=True)
class RecallQuestions:
    """Remind the customer of what they asked in earlier sessions."""

    turn_ids: tuple[str, ...]


@dataclass(frozen=True)
class Quote:
    """Show a section of a page in the page's own words."""

    place: Place
    passage_ids: tuple[int, ...] = ()
    is_sure: bool = True
    is_second_try: bool = False  # the customer has said that the last answer didn't help


@dataclass(frozen=True)
class Write:
    """An LLM's answer, with the sections that it cites."""

    places: tuple[Place, ...] = ()
    knows: bool = True  # It does more than admit that the documents don't say.


@dataclass(frozen=True)
class Unanswered:
    """Name the question that went unanswered, where a message had several."""

    index: int  # among the plan's questions


@dataclass(frozen=True)
class Suggest:
    """List pages that the customer can pick by number."""

    places: tuple[Place, ...]
    is_first_shown: bool = True


@dataclass(frozen=True)
class AskWhich:
    """Ask which plan or product is meant."""

    choices: tuple[str, ...]


@dataclass(frozen=True)
class ConfirmErase:
    fact_ids: tuple[str, ...] = ()
    everything: bool = False


@dataclass(frozen=True)
class ConfirmAction:
    """Show an action's exact arguments, and ask for a yes."""

    call_id: str


@dataclass(frozen=True)
class ReportAction:
    """Give an action's receipt, or say what else became of it."""

    call_id: str


@dataclass(frozen=True)
class FollowProcedure:
    """It has no words. It tells later turns which procedure is under way, or by an empty id that none is."""

    procedure_id: str


@dataclass(frozen=True)
class ReportTicket:
    """Say what became of a ticket."""

    key: str
    ticket_id: str


@dataclass(frozen=True)
class PromiseReply:
    """Say who will answer the ticket, where and when."""


@dataclass(frozen=True)
class OfferPerson:
    pass


@dataclass(frozen=True)
class AskContact:
    pass


@dataclass(frozen=True)
class AskName:
    pass


Act = (
    Say
    | Recite
    | RecallQuestions
    | Quote
    | Write
    | Unanswered
    | Suggest
    | AskWhich
    | ConfirmErase
    | ConfirmAction
    | ReportAction
    | FollowProcedure
    | ReportTicket
    | PromiseReply
    | OfferPerson
    | AskContact
    | AskName
)


def dump_acts(acts: Iterable[Act]) -> list[dict[str, Any]]:
    """Return the acts as JSON. A stored act is known by its class's name, so a rename needs a migration."""
    return [{"act": type(act).__name__, **asdict(act)} for act in acts]


def load_acts(stored: Iterable[Mapping[str, Any]]) -> tuple[Act, ...]:
    return tuple(_adapter(fields["act"]).validate_python(fields) for fields in stored)


@cache
def _adapter(name: str) -> TypeAdapter[Act]:
    return TypeAdapter(next(kind for kind in get_args(Act) if kind.__name__ == name))
