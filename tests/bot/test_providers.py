"""Each provider's own LangChain package, against a server on loopback that speaks its protocol."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain_core.tools import tool

from bot import SupportBotError
from bot.llm.connect import connect
from bot.settings import Settings
from tests.support import eventually
from tests.support.llm import Cut, Endless, Failure, Tool, citing

QUESTION = "How long does a refund take to reach my card?"
WRITTEN = "Your refund arrives within five business days [1]."


def anthropic_stream(reason):
    usage = {"input_tokens": 9, "output_tokens": 1}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    events = {
        "message_start": {"message": message},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": WRITTEN}},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": reason}, "usage": usage},
        "message_stop": {},
    }
    return "".join(f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n" for kind, data in events.items())


def gemini_stream(reason):
    candidate = {"content": {"role": "model", "parts": [{"text": WRITTEN}]}, "finishReason": reason}
    return f"data: {json.dumps({'candidates': [candidate]})}\n\n"


def ollama_stream(reason):
    message = {"role": "assistant", "content": WRITTEN}
    return json.dumps({"model": "m", "message": message, "done": True, "done_reason": reason}) + "\n"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.calls += 1
        status, body = self.server.reply
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if status == 200 else "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider(make_bot):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

        def bot_for(name, body, status=200):
            server.reply, server.calls = (status, body), 0
            address = {"base_url": f"http://127.0.0.1:{server.server_port}"}
            return make_bot(llm=f"{name}:m", llm_api_key="k", llm_options=address)

        server.bot_for = bot_for
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "stream", "whole", "cuts"),
    [
        ("anthropic", anthropic_stream, "end_turn", ["max_tokens", "refusal"]),
        ("google_genai", gemini_stream, "STOP", ["RECITATION", "MAX_TOKENS", "SAFETY", "OTHER"]),
        ("ollama", ollama_stream, "stop", ["length"]),
    ],
)
def test_only_a_reply_that_ended_well_is_served_and_cached(provider, name, stream, whole, cuts):
    for reason in cuts:
        assert "cut" in provider.bot_for(name, stream(reason)).ask(QUESTION).fallback
    answer = provider.bot_for(name, stream(whole)).ask(QUESTION)
    assert (answer.text, answer.fallback, answer.cached) == (WRITTEN, None, False)


def test_a_compatible_servers_own_word_for_the_end_is_taken(llm_bot, llm):
    llm.script["answer"] = Cut(WRITTEN, "eos")
    assert llm_bot.ask(QUESTION).text == WRITTEN


@pytest.mark.parametrize(
    ("name", "status", "error", "fix"),
    [
        ("google_genai", 400, {"details": [{"reason": "API_KEY_INVALID"}]}, "API_KEY"),
        ("google_genai", 404, {"status": "NOT_FOUND"}, "know that model"),
        ("anthropic", 401, {}, "API_KEY"),
        ("ollama", 404, {}, "know that model"),
    ],
)
def test_a_wrong_key_or_model_is_named_at_start_up(provider, name, status, error, fix):
    bot = provider.bot_for(name, json.dumps({"error": {"code": status, "message": "no"} | error}), status)
    with pytest.raises(SupportBotError, match=fix):
        bot.check()


@pytest.mark.parametrize(
    ("status", "fix"), [(401, "API_KEY"), (402, "billing"), (403, "rights"), (404, "model"), (400, "LLM_OPTIONS")]
)
def test_so_is_any_refusal_of_a_plain_request(llm_bot, llm, status, fix):
    llm.script["check"] = Failure(status)
    with pytest.raises(SupportBotError, match=fix):
        llm_bot.check()


@pytest.mark.parametrize("name", ["anthropic", "google_genai"])
def test_no_call_is_retried(provider, name):
    assert "503" in provider.bot_for(name, '{"error": {"code": 503}}', 503).ask(QUESTION).fallback
    assert provider.calls == 1


def test_a_key_goes_to_its_own_vendor_alone(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    settings = Settings(llm="claude-sonnet-4-5", llm_api_key="for-anthropic")
    assert connect(settings.llm, {}, settings).anthropic_api_key.get_secret_value() == "for-anthropic"
    assert connect("openai:gpt-4.1", {}, settings).openai_api_key.get_secret_value() == "for-openai"
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(SupportBotError, match="needs a key"):
        connect("gpt-4.1", {}, settings)


def test_no_cap_on_tokens_is_sent_and_options_are(make_bot, llm):
    make_bot(**llm.settings, llm_options={"reasoning_effort": "low"}).ask(QUESTION)
    (request,) = llm.requests
    assert request["reasoning_effort"] == "low"
    assert request.keys().isdisjoint({"max_tokens", "max_completion_tokens"})


@pytest.mark.parametrize("failure", [Failure(429, retry_after="1"), Failure(403), Failure(503), Endless("")])
def test_one_failure_costs_the_next_customer_nothing(make_bot, llm, failure):
    llm.script["answer"] = [failure, WRITTEN]
    bot = make_bot(**llm.settings, llm_timeout=3)
    assert [bool(bot.ask(QUESTION).fallback) for _ in range(2)] == [True, False]


def test_repeated_failure_rests_the_provider_for_as_long_as_it_asks(llm_bot, llm):
    llm.script["answer"] = Failure(503)
    assert all(llm_bot.ask(QUESTION).fallback for _ in range(5))
    assert len(llm.requests) == 3
    llm.script |= {"answer": [*[Failure(429, retry_after="1")] * 3, WRITTEN]}
    llm_bot.check()
    eventually(lambda: llm_bot.ask(QUESTION).text == WRITTEN, seconds=25)


def test_a_provider_that_starts_and_then_hangs_is_rested_too(make_bot, llm):
    llm.script["answer"] = Endless("Your")
    bot = make_bot(**llm.settings, llm_timeout=0.3)
    assert all(bot.ask(QUESTION).fallback for _ in range(5))
    assert len(llm.requests) <= 3


def test_a_model_that_timed_out_is_not_waited_for_twice_in_a_turn(make_bot, llm):
    llm.script["understand"] = Endless("")
    make_bot(**llm.settings, llm_timeout=0.3).ask(f"I'm Ken. {QUESTION}")
    assert not llm.calls("answer")


def test_reasoning_and_its_signature_go_back_with_a_tools_result(make_bot, llm):
    @tool
    def dock(name: str) -> str:
        """Look up a dock."""
        return "The dock has 7 bikes."

    call = Tool("dock", {"name": "Quay"}, reasoning="I will\nlook.", signature="abc")
    llm.script["answer"] = [call, citing("The dock has 7 bikes {}.", "7 bikes")]
    assert make_bot(**llm.settings, tools=[dock]).ask("Any bikes at Quay?").text == "The dock has 7 bikes [1]."
    sent = llm.calls()[-1]["messages"][-2]
    assert sent["reasoning_content"] == "I will\nlook."
    assert sent["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "abc"}}
