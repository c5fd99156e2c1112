"""What an engine does, what it is given, and the fallback from one engine to another."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from bot.dialogue.commands import Command, Plan
from bot.dialogue.reply_policy import Outcome
from bot.dialogue.request import Request
from bot.dialogue.shortcuts import decision, shortcut
from bot.dialogue.state import Round, State
from bot.dialogue.templates import Templates
from bot.language.catalogue import Catalogue
from bot.providers.budget import Meter
from bot.retrieval.query import Retrieved, Retriever
from bot.tracing import Span


@dataclass(frozen=True)
class History:
    """As much of the conversation as the history strategy keeps in mind."""

    rounds: Sequence[Round] = field(default_factory=tuple)
    summary: str = ""  # of what came before them


@dataclass(frozen=True, kw_only=True)
class Context:
    """All that the steps of one turn share."""

    request: Request
    state: State
    history: History
    retriever: Retriever
    catalogue: Catalogue
    meter: Meter
    span: Span
    erasures: frozenset[int] = frozenset()  # changes whenever something of the customer's is erased
    # An engine adds to these, and they are stored with the turn.
    to_cache: list[dict[str, Any]] = field(default_factory=list)
    rejections: list[dict[str, str]] = field(default_factory=list)
    lookups: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Questions:
    """The plan's questions, with what was found for each."""

    plan: Plan
    results: Sequence[Retrieved]
    templates: Templates


@dataclass(frozen=True)
class Progress:
    """What the bot is doing while the customer waits. It is no part of the reply."""

    key: str  # Of its words, in the catalogue's table "widget".
    locale: str


Pieces = Generator[str | Progress, None, list[Outcome]]  # The text as it comes, and then each question's outcome.


class Engine(Protocol):
    def understand(self, context: Context) -> Sequence[Command] | None:
        """Return the message's commands, with each question condensed. None leaves it to the next engine."""

    def answer(self, questions: Questions, context: Context) -> Generator[str | Progress, None, list[Outcome] | str]:
        """Yield the answers' text. To leave them to the next engine, yield no text and return the reason, or ""."""


@dataclass(frozen=True)
class Engines:
    """Tries each engine in turn. The last one always succeeds."""

    engines: Sequence[Engine]

    def understand(self, context: Context) -> Sequence[Command]:
        if commands := decision(context.state, context.request, context.catalogue) or shortcut(context.state):
            return commands
        readings = (engine.understand(context) for engine in self.engines)
        return next(commands for commands in readings if commands is not None)

    def answer(self, questions: Questions, context: Context) -> Pieces:
        reason = ""
        for engine in self.engines if questions.results else ():
            outcomes = yield from engine.answer(questions, context)
            if not isinstance(outcomes, str):
                return [replace(outcome, fallback=reason) for outcome in outcomes] if reason else outcomes
            reason = outcomes
        return []
