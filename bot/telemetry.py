"""OpenTelemetry spans, by its conventions for generative AI. They hold a customer's words only if the host asks."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opentelemetry import trace

CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
OPERATION = "gen_ai.operation.name"


@dataclass(frozen=True)
class Operation:
    """An OpenTelemetry span, or none if nobody listens."""

    span: trace.Span | None = None

    @classmethod
    def current(cls) -> Operation:
        """Return the span that the caller is in. A host that has set up an SDK has imported the API already."""
        api = sys.modules.get("opentelemetry.trace")
        return cls(api.get_current_span() if api else None)

    @contextmanager
    def child(self, name: str, attributes: Mapping[str, Any] | None = None) -> Iterator[Operation]:
        if self.span is None:
            yield self
            return
        from opentelemetry import trace

        kind = trace.SpanKind.CLIENT if (attributes or {}).get(OPERATION) == "chat" else trace.SpanKind.INTERNAL
        parent = trace.set_span_in_context(self.span)
        child = Operation(span := trace.get_tracer("supportbot").start_span(name, parent, kind, attributes))
        try:
            yield child
        except Exception as error:
            child.fail(type(error).__name__)  # Its message may quote the customer.
            raise
        finally:
            span.end()

    def activated(self) -> AbstractContextManager[object]:
        """Make this the parent of the spans that other libraries start in this thread."""
        if self.span is None:
            return nullcontext()
        from opentelemetry import trace

        return trace.use_span(self.span, record_exception=False, set_status_on_exception=False)

    def set(self, attributes: Mapping[str, Any]) -> None:
        if self.span:
            self.span.set_attributes(attributes)

    def capture(self, name: str, content: object) -> None:
        """Set an attribute that holds somebody's words, if the host has asked for those."""
        if self.span and os.environ.get(CAPTURE_VARIABLE, "").lower() in ("true", "span_only", "span_and_event"):
            self.span.set_attribute(name, json.dumps(content, ensure_ascii=False, default=str))

    def capture_messages(self, message: str, reply: str) -> None:
        self.capture("gen_ai.input.messages", [{"role": "user", "parts": [{"type": "text", "content": message}]}])
        said = {"role": "assistant", "parts": [{"type": "text", "content": reply}], "finish_reason": "stop"}
        self.capture("gen_ai.output.messages", [said])

    def fail(self, error_type: str) -> None:
        if self.span:
            from opentelemetry import trace

            self.span.set_attribute("error.type", error_type)
            self.span.set_status(trace.StatusCode.ERROR)
