"""Call any chat model within a bounded time, with one kind of error."""

from __future__ import annotations

import contextvars
import copy
import logging
import queue
import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bot.answer import Usage
from bot.providers.budget import Meter, priced
from bot.providers.failures import (
    MisconfiguredError,
    RejectedError,
    TimedOutError,
    UnavailableError,
    explain,
    raise_if_cut_off,
)
from bot.providers.prompts import count_tokens
from bot.providers.thinking import CLOSING, after_reasoning, without_blocks
from bot.settings import Settings
from bot.store.concurrency import Semaphore
from bot.telemetry import OPERATION
from bot.tracing import Span
from knowledge.base.breaker import Breaker
from knowledge.base.errors import LLMError
from knowledge.base.text import storable

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, BaseMessage

ToolSchema = dict[str, Any]  # In OpenAI's format, which every LangChain model takes.

MAX_FAILURES = 3  # In a row, after which the provider is left alone for a while.
MAX_TIMEOUTS = 4  # A reply that keeps trickling in is given this many time-outs in all.
MAX_REASONING_TOKENS = 8000  # From a model whose reasoning comes with no opening tag.
# These models' servers say why a reply ends, so a stream without a reason has broken off.
_ALWAYS_SAY_WHY = ("AzureChatOpenAI", "ChatAnthropic", "ChatGoogleGenerativeAI", "ChatOllama")
# OpenTelemetry's names for the providers, where they differ from LangChain's.
_PROVIDER_NAMES = {"azure": "azure.ai.openai", "google_genai": "gcp.gemini", "mistral": "mistral_ai", "xai": "x_ai"}

log = logging.getLogger("supportbot")


@dataclass
class Call:
    messages: Sequence[BaseMessage]
    max_tokens: int
    meter: Meter
    span: Span
    tools: Sequence[ToolSchema] = ()
    may_call_tools: bool = True  # If not, they are still sent: Claude's thinking is bound to them.
    reply: AIMessage | None = None  # The whole message, once it has come.


class LLM:
    def __init__(
        self,
        model: str | BaseChatModel,
        options: Mapping[str, Any],
        settings: Settings,
        cpu: Semaphore,
        has_tools: bool,
    ) -> None:
        if isinstance(model, str):
            from bot.providers.connect import connect

            self.name, self.model = model, connect(model, options, settings, has_tools)
        else:
            name = getattr(model, "model_name", None) or getattr(model, "model", None) or model.get_name()
            self.name, self.model = str(name), model
        self.reasons_untagged = False  # It has been seen to send reasoning with only a closing tag.
        self._settings, self._cpu, self._breaker = settings, cpu, Breaker(MAX_FAILURES)
        self._last_failure: UnavailableError | None = None

    def check(self, meter: Meter | None, tools: Sequence[ToolSchema] = ()) -> None:
        """Raise what only the operator can repair. With a meter a new call is made, and else the last one counts."""
        if meter:
            self._record(None)
            try:
                call = Call(_messages("Reply with the word OK.", "Are you there?"), 1000, meter, Span(), tools)
                "".join(self.stream(call))
            except RejectedError as error:  # Nothing in this request is a customer's.
                advice = "Check the key's rights, SUPPORTBOT_LLM_OPTIONS and SUPPORTBOT_TEMPERATURE."
                raise MisconfiguredError(f"{error} {advice}") from error
            except LLMError as error:
                if not isinstance(error, MisconfiguredError):
                    log.warning("Answers are quoted until the LLM works. %s", error)
        if isinstance(self._last_failure, MisconfiguredError):
            raise MisconfiguredError(*self._last_failure.args)

    def complete(self, instructions: str, content: str, max_tokens: int, meter: Meter, span: Span) -> str:
        with self._cpu.released():
            text = "".join(self.stream(Call(_messages(instructions, content), max_tokens, meter, span)))
        return after_reasoning(text).strip()

    def stream(self, call: Call) -> Generator[str]:
        """Yield the reply's text, without blocks of reasoning."""
        if refusal := call.meter.refusal():
            raise LLMError(refusal)
        if self.name in call.meter.timed_out:  # The customer has waited long enough.
            raise explain(TimeoutError())
        if not self._breaker.allows_call() and (failure := self._last_failure):
            raise type(failure)(*failure.args)
        with call.span.within(f"chat {self._attributes['gen_ai.request.model']}", self._attributes) as span:
            yield from self._metered(call, span)

    @cached_property
    def _attributes(self) -> dict[str, str]:
        names = self.model._get_ls_params()
        provider = names.get("ls_provider", "unknown")
        return {
            OPERATION: "chat",
            "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
            "gen_ai.request.model": names.get("ls_model_name") or self.name,
        }

    def _metered(self, call: Call, span: Span) -> Generator[str]:
        try:
            with closing(self._chunks(call, span)) as chunks:
                yield from self._within_limit(without_blocks(chunks), call)
            self._record(None)
        except UnavailableError as error:
            self._record(copy.copy(error))  # Without the traceback, whose frames hold the conversation.
            if isinstance(error, TimedOutError):
                call.meter.timed_out.add(self.name)
            raise
        finally:
            if call.reply is not None:
                call.meter.add(usage := priced(_usage(call.messages, call.reply), self.name, self._settings))
                span.operation.set(
                    {
                        "gen_ai.usage.input_tokens": usage.input_tokens,
                        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
                        "gen_ai.usage.output_tokens": usage.output_tokens,
                    }
                )

    def _within_limit(self, pieces: Iterator[str], call: Call) -> Iterator[str]:
        """Hang up on a reply that runs on. The estimate of tokens is on the high side, so twice as many are read."""
        room = 2 * call.max_tokens + (MAX_REASONING_TOKENS if self.reasons_untagged else 0)
        text = ""
        for piece in filter(None, pieces):
            text += piece
            if CLOSING.search(piece):
                self.reasons_untagged, room, text = True, 2 * call.max_tokens, after_reasoning(piece)
            if count_tokens(text) > room:
                raise LLMError("The LLM's reply was cut off at its limit. Raise SUPPORTBOT_ANSWER_TOKENS.")
            yield storable(piece)
        if not (text.strip() or (call.reply and call.reply.tool_calls)):
            raise LLMError("The LLM's reply was empty.")

    def _record(self, failure: UnavailableError | None) -> None:
        self._last_failure = failure
        if failure:
            self._breaker.record_failure(failure.cooldown_s)
        else:
            self._breaker.record_success()

    def _chunks(self, call: Call, span: Span) -> Generator[str]:
        """The model runs in a thread, since not every model has a time-out of its own."""
        inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        abandoned, has_ended = threading.Event(), False
        threading.Thread(
            target=contextvars.copy_context().run, args=(self._run, call, span, inbox, abandoned), daemon=True
        ).start()
        try:
            for chunk in self._await_each(inbox, call.meter.stop):
                call.reply = chunk if call.reply is None else call.reply + chunk
                yield chunk.text
                has_ended |= raise_if_cut_off(chunk.response_metadata)
            if not has_ended and type(self.model).__name__ in _ALWAYS_SAY_WHY:
                raise LLMError("The LLM's reply was cut off.")
        finally:
            abandoned.set()

    def _await_each(self, inbox: queue.SimpleQueue[Any], stop: threading.Event) -> Iterator[Any]:
        timeout = self._settings.llm_timeout
        started = heard = time.monotonic()
        while not stop.is_set():
            if time.monotonic() > min(heard + timeout, started + MAX_TIMEOUTS * timeout) and inbox.empty():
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

    def _run(self, call: Call, span: Span, inbox: queue.SimpleQueue[Any], abandoned: threading.Event) -> None:
        from bot.providers.connect import bound

        try:
            with span.langchain_call() as config:
                chunks: Any = bound(self.model, call.tools, call.may_call_tools).stream(call.messages, config)
                with closing(chunks):
                    for chunk in chunks:
                        if abandoned.is_set():
                            return
                        inbox.put(chunk)
            inbox.put(None)
        except Exception as error:
            inbox.put(error)


def _messages(instructions: str, content: str) -> list[BaseMessage]:
    from langchain_core.messages import HumanMessage, SystemMessage

    return [SystemMessage(instructions), HumanMessage(content)]


def _usage(messages: Sequence[BaseMessage], reply: AIMessage) -> Usage:
    """Return what the provider reports, or else an estimate."""
    if not (reported := reply.usage_metadata):
        sent = sum(count_tokens(message.text) for message in messages)
        return Usage(input_tokens=sent, output_tokens=count_tokens(reply.text))
    return Usage(
        input_tokens=reported["input_tokens"],
        cached_tokens=reported.get("input_token_details", {}).get("cache_read") or 0,
        output_tokens=reported["output_tokens"],
    )
