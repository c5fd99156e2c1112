"""Traces as a collector gets them, from a process that has set up OpenTelemetry's SDK."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from bot.telemetry import CAPTURE_VARIABLE
from tests.support import python
from tests.support.llm import Failure, Tool, asking

HOST = '''
import sys
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from fastapi.testclient import TestClient
from bot import SupportBot
from bot.web import create_app

def order_status(order: str) -> str:
    """Look an order up."""
    return "shipped"

trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(sys.argv[1], insecure=True)))
with SupportBot(tools=[order_status]) as bot, trace.get_tracer("shop").start_as_current_span("request"):
    bot.ask("Where is my order ZQ77?", "odile", "secret-session")
    for path in ("/v1/transcript?user=odile", "/admin/setup?token=secret-session"):
        TestClient(create_app(bot)).get(path)
'''


class Collector(trace_service_pb2_grpc.TraceServiceServicer, list):
    def Export(self, request, _context):
        self.extend(
            span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans
        )
        return trace_service_pb2.ExportTraceServiceResponse()


@pytest.fixture
def traced(home, llm):
    """Run one turn, and return its spans."""
    llm.script["understand"] = asking("Where is order ZQ77?")
    llm.script["answer"] = [Tool("order_status", {"order": "ZQ77"}), "Good news, your parcel ZQ77 has left us."]
    server = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(spans := Collector(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()

    def run():
        assert python(HOST, f"127.0.0.1:{port}", **llm.settings).wait() == 0
        return sorted(spans, key=lambda span: span.start_time_unix_nano)

    yield run
    server.stop(None)


def attributes_of(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}


def test_a_turn_is_one_trace_under_the_hosts_with_none_of_the_customers_words(traced):
    spans = traced()
    names = {span.span_id: span.name for span in spans}
    assert [(names.get(span.parent_span_id), span.name) for span in spans] == [
        (None, "request"),
        ("request", "invoke_agent supportbot"),
        ("invoke_agent supportbot", "understand"),
        ("understand", "chat scripted"),
        ("invoke_agent supportbot", "retrieve"),
        ("invoke_agent supportbot", "answer"),
        ("answer", "chat scripted"),
        ("answer", "execute_tool order_status"),
        ("answer", "chat scripted"),
        ("answer", "verify"),
        ("verify", "chat scripted"),
    ]
    assert attributes_of(spans[3]) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "scripted",
        "gen_ai.usage.input_tokens": 90,
        "gen_ai.usage.cache_read.input_tokens": 0,
        "gen_ai.usage.output_tokens": 10,
    }
    assert not any(private in str(spans) for private in ("ZQ77", "odile", "secret-session"))


def test_the_words_are_there_if_asked_for_and_a_failure_has_only_its_type(traced, llm, monkeypatch):
    monkeypatch.setenv(CAPTURE_VARIABLE, "true")
    llm.script["answer"] = Failure(400)
    spans = traced()
    assert "Where is my order ZQ77?" in attributes_of(spans[1])["gen_ai.input.messages"]
    assert [attributes_of(span)["error.type"] for span in spans if span.status.code] == ["RejectedError"]
