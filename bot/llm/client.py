"""Call any chat model within a bounded time, with one kind of error."""

from __future__ import annotations

import contextvars
import logging
import queue
import re
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from bot.llm.prompts import count_tokens
from bot.settings import Settings
from knowledge.base.errors import LLMError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, BaseMessage

ToolSchema = dict[str, Any]  # in OpenAI's format, which every LangChain model takes

REST_S = 30  # for which a provider that is down is left alone
TIMEOUTS_IN_ALL = 4  # a reply that keeps trickling in is given this many time-outs
_BLOCK = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)|</(?:think|thinking|reasoning)>", re.DOTALL)
_UNFINISHED_TAG = re.compile(r"</?[a-z]{0,9}\Z")

log = logging.getLogger("supportbot")


class MisconfiguredError(LLMError):
    """Only a change of settings will mend it."""


class UnavailableError(LLMError):
    """The provider is at fault, so the next call would most likely fail too."""


class Ledger(Protocol):
    """Where the day's tokens are counted."""

    def count(self, name: str, period: str) -> int: ...

    def add(self, name: str, period: str, amount: int) -> int: ...


@dataclass
class Call:
    """What one use of the model cost and, once it has ended, the model's whole last message."""

    tokens: int = 0
    message: AIMessage | None = None
    stop: threading.Event = field(default_factory=threading.Event)  # set it to hang up


class LLM:
    def __init__(self, model: str | BaseChatModel, settings: Settings, counters: Ledger) -> None:
        self.name = model if isinstance(model, str) else str(getattr(model, "model_name", model.get_name()))
        if isinstance(model, str):
            from bot.llm.connect import connect

            model = connect(model, settings)
        self.model, self._settings, self._counters = model, settings, counters
        self.outage: LLMError | None = None
        self._retry_at = 0.0

    def check(self, call: bool) -> None:
        """Raise a MisconfiguredError if a call shows one: a new call, or else the last."""
        if call:
            self._retry_at = 0.0
            try:
                self.complete("Reply with the word OK.", "Are you there?", 16)
            except LLMError as error:
                if not isinstance(error, MisconfiguredError):
                    log.warning("Answers are quoted until the LLM works. %s", error)
        if isinstance(self.outage, MisconfiguredError):
            raise MisconfiguredError(*self.outage.args)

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
        if self.outage:
            if time.monotonic() < self._retry_at:
                raise type(self.outage)(*self.outage.args)
            self._retry_at = time.monotonic() + REST_S  # this call finds out; the others don't wait with it
        call.message = None
        chunks = self._chunks(messages, call, tools)
        try:
            yield from without_thinking(chunks)
        except (MisconfiguredError, UnavailableError) as error:
            self.outage, self._retry_at = type(error)(*error.args), time.monotonic() + REST_S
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
                self.outage = None
                call.message = chunk if call.message is None else call.message + chunk
                yield chunk.text
                if chunk.response_metadata.get("finish_reason") == "length":  # its last sentence is not whole
                    raise LLMError("The LLM's reply was cut off at its limit. Raise SUPPORTBOT_ANSWER_TOKENS.")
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


def explain(error: BaseException) -> LLMError:
    """Why a call failed, in words that hold no key and no customer's text."""
    status, code = getattr(error, "status_code", None), getattr(error, "code", None)
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    if status in (401, 403):
        return MisconfiguredError("The LLM server refused the key. Check SUPPORTBOT_LLM_API_KEY.")
    if status == 404:
        return MisconfiguredError(
            "The LLM server doesn't know that model or address. Check SUPPORTBOT_LLM and SUPPORTBOT_LLM_BASE_URL."
        )
    if code == "insufficient_quota":
        return UnavailableError("The LLM account's quota is used up. Check its billing.")
    if status == 429:
        return UnavailableError("The LLM server is limiting the rate of calls (429).")
    if code == "context_length_exceeded" or "ContextOverflow" in kinds:
        return LLMError("The prompt overflowed the LLM's context. Lower SUPPORTBOT_PROMPT_TOKENS.")
    if isinstance(status, int) and status >= 500:
        return UnavailableError(f"The LLM server failed ({status}).")
    if isinstance(status, int):
        return LLMError(f"The LLM server rejected the request ({status} {code or ''}".strip() + ").")
    if "Timeout" in kinds:
        return UnavailableError("The LLM timed out. If it is only slow, raise SUPPORTBOT_LLM_TIMEOUT.")
    if "Connect" in kinds:
        return UnavailableError("The LLM server can't be reached. Check SUPPORTBOT_LLM_BASE_URL.")
    if "IncompleteStream" in kinds or "Protocol" in kinds:
        return LLMError("The LLM's reply was cut off, or was not a chat completion.")
    return LLMError(f"The LLM's reply could not be read ({type(error).__name__}).")


def without_thinking(pieces: Iterable[str]) -> Iterator[str]:
    """Drop a reasoning model's <think> blocks. A tag may be split, so what could start one is held back."""
    raw, shown = "", 0
    for piece in pieces:
        raw += piece
        visible = _UNFINISHED_TAG.sub("", _BLOCK.sub("", raw)).lstrip()
        if len(visible) > shown:
            yield visible[shown:]
            shown = len(visible)
    if rest := _BLOCK.sub("", raw).lstrip()[shown:]:
        yield rest
