"""One nested trace for each turn, for LangChain's callbacks and for OpenTelemetry. Neither is imported unless used."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from bot.telemetry import OPERATION, Operation

if TYPE_CHECKING:
    from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
    from langchain_core.runnables import RunnableConfig

# The name and the attributes that a step has in OpenTelemetry, where they are not just its own name.
_OPERATIONS: dict[str, tuple[str, dict[str, str]]] = {
    "supportbot": ("invoke_agent supportbot", {OPERATION: "invoke_agent", "gen_ai.agent.name": "supportbot"}),
    "condense": ("understand", {}),
    "retrieve": ("retrieve", {OPERATION: "retrieval"}),
}


@dataclass(frozen=True)
class Span:
    """A step of the trace. Spans are passed on by hand, since a turn is a generator and crosses threads."""

    manager: CallbackManager | None = None  # It serves the runs inside this step.
    allows_langsmith: bool = False
    operation: Operation = field(default_factory=Operation)
    outputs: dict[str, Any] = field(default_factory=dict)  # They are reported when the step ends.

    @classmethod
    def root(cls, handlers: Sequence[BaseCallbackHandler], allows_langsmith: bool) -> Span:
        """Join the run that the caller is in, if any, and add the bot's own handlers."""
        inherited = None
        if "langchain_core.runnables.config" in sys.modules:  # Without this module, the caller can be in no run.
            from langchain_core.runnables.config import ensure_config

            inherited = ensure_config().get("callbacks")
        if not (handlers or inherited or allows_langsmith):
            return cls(operation=Operation.current())
        from langchain_core.callbacks import CallbackManager

        with _langsmith(allows_langsmith):
            manager = CallbackManager.configure(inherited)
        for handler in handlers:
            manager.add_handler(handler)
        return cls(manager, allows_langsmith, Operation.current())

    @contextmanager
    def child(self, name: str, **inputs: Any) -> Iterator[Span]:
        run = self.manager.on_chain_start(None, inputs, name=name) if self.manager else None
        with self.operation.child(*_OPERATIONS.get(name, (name, {}))) as operation:
            span = Span(run.get_child() if run else None, self.allows_langsmith, operation)
            try:
                yield span
            except BaseException as error:
                if run:
                    run.on_chain_error(error)
                raise
        if run:
            run.on_chain_end(span.outputs)

    @contextmanager
    def within(self, name: str, attributes: dict[str, Any] | None = None) -> Iterator[Span]:
        """Start a span for OpenTelemetry alone. LangChain reports its calls to models and tools by itself."""
        with self.operation.child(name, attributes) as operation:
            yield replace(self, operation=operation)

    @contextmanager
    def langchain_call(self) -> Iterator[RunnableConfig]:
        """Enter this round a call to a model, tool or retriever, and pass it the config."""
        from langchain_core.runnables.config import ensure_config, var_child_runnable_config

        # A model with bound tools would otherwise take the caller's run for its parent, whatever config it is passed.
        token = var_child_runnable_config.set(config := ensure_config({"callbacks": self.manager}))
        try:
            with _langsmith(self.allows_langsmith), self.operation.activated():
                yield config
        finally:
            var_child_runnable_config.reset(token)


def _langsmith(is_allowed: bool) -> AbstractContextManager[None]:
    """An inherited LANGSMITH_TRACING must not upload conversations."""
    from langsmith import tracing_context

    return tracing_context(enabled=None if is_allowed else False)
