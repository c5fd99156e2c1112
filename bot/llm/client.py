"""Call any chat model within a bounded time, with one kind of error."""

from __future__ import annotations

import contextvars
import copy
import logging
import queue
import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from bot.llm.failures import (
    Breaker,
    MisconfiguredError,
    RejectedError,
    TimedOutError,
    UnavailableError,
    check_finish,
    explain,
)
from bot.llm.prompts import count_tokens
from bot.llm.thinking import Thinking
from bot.settings import Settings
from knowledge.base.errors import LLMError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, BaseMessage

ToolSchema = dict[str, Any]  # in OpenAI's format, which every LangChain model takes

TIMEOUTS_IN_ALL = 4  # a reply that keeps trickling in is given this many time-outs

log = logging.getLogger("supportbot")


class Ledger(Protocol):
    """Where the day's tokens are counted."""

    def count(self, name: str, period: str) -> int: ...

    def add(self, name: str, period: str, amount: int) -> int: ...


@dataclass
class Call:
    """A turn's use of models: what it has cost, and the whole of the last message."""

    tokens: int = 0
    message: AIMessage | None = None
    stop: threading.Event = field(default_factory=threading.Event)  # set it to hang up
    timed_out: set[str] = field(default_factory=set)  # the models' names


class LLM:
    def __init__(
        self, model: str | BaseChatModel, options: Mapping[str, Any], settings: Settings, counters: Ledger
    ) -> None:
        self.name = model if isinstance(model, str) else str(getattr(model, "model_name", model.get_name()))
        if isinstance(model, str):
            from bot.llm.connect import connect

            model = connect(model, options, settings)
        self.model, self._settings, self._counters = model, settings, counters
        self._breaker, self._thinking = Breaker(), Thinking()

    def check(self, call: bool) -> None:
        """Raise a MisconfiguredError if a call shows one: a new call, or else the last."""
        if call:
            self._breaker.record(None)
            try:
                self.complete("Reply with the word OK.", "Are you there?", 16)
            except RejectedError as error:  # nothing in this request is a customer's
                advice = "Check the key's rights, SUPPORTBOT_LLM_OPTIONS and SUPPORTBOT_TEMPERATURE."
                raise MisconfiguredError(f"{error} {advice}") from error
            except LLMError as error:
                if not isinstance(error, MisconfiguredError):
                    log.warning("Answers are quoted until the LLM works. %s", error)
        if isinstance(failure := self._breaker.last, MisconfiguredError):
            raise MisconfiguredError(*failure.args)

    def complete(self, instructions: str, content: str, most_tokens: int, call: Call | None = None) -> str:
        from langchain_core.messages import HumanMessage, SystemMessage

        text = ""
        with closing(self.stream([SystemMessage(instructions), HumanMessage(content)], call or Call())) as pieces:
            for piece in pieces:
                text += piece
                if count_tokens(text) > 2 * most_tokens:
                    break
        if not text.strip():
            raise LLMError("The LLM's reply was empty.")
        return text.strip()

    def stream(self, messages: Sequence[BaseMessage], call: Call, tools: Sequence[ToolSchema] = ()) -> Generator[str]:
        cap = self._settings.daily_tokens
        if cap and self._counters.count("tokens", "day") >= cap:
            raise LLMError("The day's tokens are used up. Raise SUPPORTBOT_DAILY_TOKENS to allow more.")
        if self.name in call.timed_out:  # the customer has waited long enough
            raise explain(TimeoutError())
        self._breaker.admit()
        call.message = None
        chunks = self._chunks(messages, call, tools)
        try:
            yield from self._thinking.dropped_from(chunks)
            self._breaker.record(None)
        except GeneratorExit:  # we had heard enough
            self._breaker.record(None)
            raise
        except UnavailableError as error:
            self._breaker.record(copy.copy(error))  # without the traceback, whose frames hold the conversation
            if isinstance(error, TimedOutError):
                call.timed_out.add(self.name)
            raise
        finally:
            chunks.close()
            if call.message is not None:
                usage = call.message.usage_metadata
                estimate = sum(count_tokens(message.text) for message in [*messages, call.message])
                used = usage["total_tokens"] if usage else estimate
                call.tokens += used
                if cap:
                    self._counters.add("tokens", "day", used)

    def _chunks(self, messages: Sequence[BaseMessage], call: Call, tools: Sequence[ToolSchema]) -> Generator[str]:
        """The model runs in a thread, since not every model has a time-out of its own."""
        inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        abandoned = threading.Event()
        context = contextvars.copy_context()  # it carries the host's LangChain callbacks
        threading.Thread(target=context.run, args=(self._run, messages, tools, inbox, abandoned), daemon=True).start()
        try:
            for chunk in self._await_each(inbox, call.stop):
                call.message = chunk if call.message is None else call.message + chunk
                yield chunk.text
                check_finish(chunk.response_metadata)
        finally:
            abandoned.set()

    def _await_each(self, inbox: queue.SimpleQueue[Any], stop: threading.Event) -> Iterator[Any]:
        timeout = self._settings.llm_timeout
        started = heard = time.monotonic()
        while not stop.is_set():
            if time.monotonic() > min(heard + timeout, started + TIMEOUTS_IN_ALL * timeout) and inbox.empty():
                raise explain(TimeoutError())
            try:
                item = inbox.get(timeout=0.1)
            except queue.Empty:
                continue
            if item is None:
                return
            if isinstance(item, Exception):
                raise explain(item) from item
            heard = time.monotonic()
            yield item
        raise LLMError("The customer left before the answer was complete.")

    def _run(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[ToolSchema],
        inbox: queue.SimpleQueue[Any],
        abandoned: threading.Event,
    ) -> None:
        from langsmith import tracing_context

        try:
            model = self.model.bind_tools(tools) if tools else self.model
            # An inherited LANGSMITH_TRACING must not be enough to upload customers' conversations.
            with nullcontext() if self._settings.tracing else tracing_context(enabled=False):
                chunks: Any = model.stream(list(messages))
                with closing(chunks):
                    for chunk in chunks:
                        if abandoned.is_set():
                            return
                        inbox.put(chunk)
            inbox.put(None)
        except Exception as error:
            inbox.put(error)
