"""Short-term memory: which of a session's turns the bot has in mind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from bot.replies import says
from bot.understanding.secrets import mask_secrets
from knowledge.base.errors import InputError
from knowledge.base.text import Locale, storable


@dataclass(frozen=True)
class Round:
    """A customer's message and the reply to it."""

    message: str
    reply: str
    number: int = 0  # grows with time
    # Known only of the turns that the bot stored itself:
    status: str | None = None
    query: str | None = None
    locale: Locale | None = None
    awaiting: str | None = None
    noted: tuple[str, ...] = ()  # ids of facts
    id: str = ""


@dataclass(frozen=True)
class History:
    rounds: Sequence[Round] = field(default_factory=tuple)
    summary: str = ""  # of what came before them


@dataclass(frozen=True)
class Summary:
    text: str = ""
    through: int = 0  # the number of the last round in it


class Conversation(Protocol):
    def last(self, count: int, after: int = 0) -> list[Round]:
        """The newest `count` rounds whose number is above `after`, the oldest first."""

    def summary(self) -> Summary: ...

    def save_summary(self, summary: Summary) -> None: ...


class HistoryStrategy(Protocol):
    def recall(self, conversation: Conversation) -> History:
        """Called before each answer, so it should be quick."""

    def compress(self, conversation: Conversation) -> None:
        """Called in the background after each stored turn."""


@dataclass(frozen=True)
class LastRounds:
    """Both `window` and `buffer`, which differ only in how far back they go."""

    count: int

    def recall(self, conversation: Conversation) -> History:
        return History(conversation.last(self.count))

    def compress(self, conversation: Conversation) -> None:
        pass


class GivenConversation:
    """A history that the caller keeps, as messages with a role and a content."""

    def __init__(self, messages: Sequence[Mapping[str, str]], longest: int) -> None:
        self._rounds: list[Round] = []
        for message in messages:
            if not isinstance(message, Mapping) or not isinstance(message.get("content"), str):
                raise InputError('Each message of a history must look like {"role": "user", "content": "..."}.')
            role, text = message.get("role"), mask_secrets(storable(message["content"][:longest]))
            if role in ("user", "human"):
                self._rounds.append(Round(text, "", len(self._rounds) + 1))
            elif role in ("assistant", "ai"):
                last = self._rounds.pop() if self._rounds else Round("", "", 1)
                self._rounds.append(Round(last.message, f"{last.reply}\n{text}".strip(), last.number))
            elif role not in ("system", "developer", "tool"):  # those aren't the conversation, and are left out
                raise InputError(f"A message's role must be 'user' or 'assistant', not {role!r}.")

    def last(self, count: int, after: int = 0) -> list[Round]:
        rounds = self._rounds[max(after, len(self._rounds) - count) :]
        return [replace(turn, awaiting="handoff") if says(turn.reply, "offer") else turn for turn in rounds]

    def summary(self) -> Summary:
        return Summary()

    def save_summary(self, summary: Summary) -> None:
        pass
