"""Each provider's own LangChain package, against a server on loopback that speaks its protocol."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from bot import SupportBotError
from bot.providers.connect import connect
from bot.settings import Settings
from tests.support import eventually
from tests.support.llm import Cut, Endless, Failure, Tool, citing

QUESTION = "How long does a refund take to reach my card?"
COPIED = "A refund reaches your card within 5 business days [1]."
UNDERSTOOD = json.dumps({"questions": [{"question": QUESTION}]})


@tool
def dock(name: str) -> str:
    """Look up a dock."""
    return "The dock has 7 bikes."


def events(*items):
    return "".join(f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n" for kind, data in items)


def anthropic_stream(reason="end_turn", text=COPIED, blocks=None, ending=None):
    usage = {"input_tokens": 9, "cache_read_input_tokens": 20, "output_tokens": 1}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    items = [("message_start", {"message": message})]
    blocks = blocks or [[{"type": "text", "text": ""}, {"type": "text_delta", "text": text}]]
    for index, (block, *deltas) in enumerate(blocks):
        items.append(("content_block_start", {"index": index, "content_block": block}))
        items += [("content_block_delta", {"index": index, "delta": delta}) for delta in deltas]
        items.append(("content_block_stop", {"index": index}))
    if reason:
        items += [("message_delta", {"delta": {"stop_reason": reason}, "usage": usage}), ("message_stop", {})]
    return events(*items, *ending or [])


def gemini_stream(reason="STOP", text=COPIED):
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": reason}
    return f"data: {json.dumps({'candidates': [candidate]})}\n\n"


def ollama_stream(reason="stop", text=COPIED):
    message = {"role": "assistant", "content": text}
    return json.dumps({"model": "m", "message": message, "done": bool(reason), "done_reason": reason}) + "\n"


def chat_stream(reason="stop", text=COPIED, deltas=None):
    deltas = deltas or [{"content": text}]
    choices = [{"index": 0, "delta": {"role": "assistant"} | delta} for delta in deltas]
    choices[-1]["finish_reason"] = reason
    chunk = {"id": "1", "object": "chat.completion.chunk", "created": 0, "model": "m"}
    return "".join(f"data: {json.dumps(chunk | {'choices': [choice]})}\n\n" for choice in choices)


def responses_stream(status="completed", text=COPIED, output=None):
    response = {"id": "resp_1", "object": "response", "created_at": 0, "model": "m", "status": status, "output": []}
    items = [("response.created", {"response": response | {"status": "in_progress"}})]
    for index, item in enumerate(output or []):
        items += [(f"response.output_item.{step}", {"output_index": index, "item": item}) for step in ("added", "done")]
    if not output:
        place = {"output_index": 0, "content_index": 0, "item_id": "msg_1"}
        items.append(("response.output_text.delta", place | {"delta": text}))
    return events(
        *items, *[(f"response.{status}", {"response": response | {"output": output or []}})] if status else []
    )


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, server = self.rfile.read(int(self.headers["content-length"])), self.server
        server.requests.append(json.loads(body) | {"path": self.path, "headers": self.headers})
        if b"Work out what" in body and server.understanding:
            reply = server.understanding
        else:
            reply = server.replies.pop(0) if server.replies[1:] else server.replies[0]
        self.send_response(server.status)
        self.send_header("content-type", "text/event-stream" if server.status == 200 else "application/json")
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider(make_bot):
    """Its bots get the replies in turn, and then the last for good. With a `stream`, their question is understood."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}"

        def bot_for(name, *replies, stream=None, status=200, path="", options=None, **settings):
            server.replies, server.status, server.requests = list(replies), status, []
            server.understanding = stream and stream(text=UNDERSTOOD)
            options = options or {}
            if isinstance(name, str) and name.startswith(("anthropic", "google_genai")):
                options["base_url"] = server.url
            elif isinstance(name, str):
                settings["llm_base_url"] = server.url + path
            if name == "azure_openai:m" and not path:
                options["api_version"] = "2024-10-21"
            return make_bot(llm=name, llm_api_key="k", llm_options=options, **settings)

        server.bot_for = bot_for
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "stream", "cuts"),
    [
        ("anthropic:m", anthropic_stream, ["max_tokens", "refusal", None]),
        ("google_genai:m", gemini_stream, ["RECITATION", "MAX_TOKENS", "SAFETY", "OTHER", None]),
        ("ollama:m", ollama_stream, ["length", None]),
        ("azure_openai:m", chat_stream, ["length", "content_filter", None]),
        ("gpt-5-pro", responses_stream, ["incomplete", None]),
    ],
)
def test_only_a_reply_that_ended_well_is_served_and_cached(provider, name, stream, cuts):
    for reason in cuts:
        assert "cut" in provider.bot_for(name, stream(reason), stream=stream).ask(QUESTION).fallback
    answer = provider.bot_for(name, stream(), stream=stream).ask(QUESTION)
    assert (answer.text, answer.fallback, answer.cached) == (COPIED, None, False)


def test_a_compatible_servers_own_word_for_the_end_is_taken(llm_bot, llm):
    llm.script["answer"] = Cut(COPIED, "eos")
    assert llm_bot.ask(QUESTION).text == COPIED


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
    bot = provider.bot_for(f"{name}:m", json.dumps({"error": {"code": status, "message": "no"} | error}), status=status)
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
    assert "503" in provider.bot_for(f"{name}:m", '{"error": {"code": 503}}', status=503).ask(QUESTION).fallback
    assert len(provider.requests) == 2  # One understands, and one answers.


def test_a_key_goes_to_its_own_vendor_alone(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    settings = Settings(llm="claude-sonnet-4-5", llm_api_key="for-anthropic")
    assert connect(settings.llm, {}, settings, False).anthropic_api_key.get_secret_value() == "for-anthropic"
    assert connect("openai:gpt-4.1", {}, settings, False).openai_api_key.get_secret_value() == "for-openai"
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(SupportBotError, match="needs a key"):
        connect("gpt-4.1", {}, settings, False)


def test_no_cap_on_tokens_is_sent_and_options_are(make_bot, llm):
    make_bot(**llm.settings, llm_options={"reasoning_effort": "low"}).ask(QUESTION)
    (request,) = llm.calls()
    assert request["reasoning_effort"] == "low"
    assert request.keys().isdisjoint({"max_tokens", "max_completion_tokens"})


@pytest.mark.parametrize("failure", [Failure(429, retry_after="1"), Failure(403), Failure(503), Endless("")])
def test_one_failure_costs_the_next_customer_nothing(make_bot, llm, failure):
    llm.script["answer"] = [failure, COPIED]
    bot = make_bot(**llm.settings, llm_timeout=3)
    assert [bool(bot.ask(QUESTION).fallback) for _ in range(2)] == [True, False]


def test_repeated_failure_rests_the_provider_for_as_long_as_it_asks(llm_bot, llm):
    llm.script |= dict.fromkeys(["understand", "answer"], Failure(503))
    assert all(llm_bot.ask(QUESTION).fallback for _ in range(5))
    assert len(llm.requests) == 3
    limited = Failure(429, retry_after="1")
    llm.script |= {"understand": [limited, limited, *["{}"] * 99], "answer": [limited, COPIED]}
    llm_bot.check()
    eventually(lambda: llm_bot.ask(QUESTION).text == COPIED, seconds=25)


def test_a_provider_that_starts_and_then_hangs_is_rested_too(make_bot, llm):
    llm.script |= dict.fromkeys(["understand", "answer"], Endless("Your"))
    bot = make_bot(**llm.settings, llm_timeout=0.3)
    assert all(bot.ask(QUESTION).fallback for _ in range(5))
    assert len(llm.requests) <= 3


def test_a_model_that_timed_out_is_not_waited_for_twice_in_a_turn(make_bot, llm):
    llm.script["understand"] = Endless("")
    make_bot(**llm.settings, llm_timeout=0.3).ask(f"I'm Ken. {QUESTION}")
    assert not llm.calls("answer")


def test_reasoning_and_its_signature_go_back_with_a_tools_result(make_bot, llm):
    call = Tool("dock", {"name": "Quay"}, reasoning="I will\nlook.", signature="abc")
    llm.script["answer"] = [call, citing("The dock has 7 bikes {}.", "7 bikes")]
    assert make_bot(**llm.settings, tools=[dock]).ask("Any bikes at Quay?").text == "The dock has 7 bikes [1]."
    sent = llm.calls()[-1]["messages"][-2]
    assert sent["reasoning_content"] == "I will\nlook."
    assert sent["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "abc"}}


def test_openrouters_reasoning_details_go_back_whole_and_in_order(provider):
    details = [
        {"type": "reasoning.text", "text": "I will look.", "index": 0},
        {"type": "reasoning.encrypted", "data": "abc", "index": 0},
    ]
    call = {"index": 0, "id": "c1", "type": "function", "function": {"name": "dock", "arguments": '{"name": "Quay"}'}}
    deltas = [*({"reasoning_details": [detail]} for detail in details), {"tool_calls": [call]}]
    replies = chat_stream("tool_calls", deltas=deltas), chat_stream()
    assert provider.bot_for("google/gemini-3", *replies, stream=chat_stream, tools=[dock]).ask(QUESTION).text == COPIED
    assert provider.requests[-1]["messages"][-2]["reasoning_details"] == details


@pytest.mark.parametrize(
    ("name", "options"), [("gpt-5-pro", {}), ("gpt-5.1-codex", {}), ("gpt-5", {"reasoning": {"effort": "low"}})]
)
def test_the_responses_api_is_told_to_keep_nothing(provider, name, options):
    bot = provider.bot_for(name, responses_stream(), stream=responses_stream, options=options)
    bot.check()
    assert bot.ask(QUESTION).text == COPIED
    assert [(request["path"], request["store"]) for request in provider.requests] == [("/responses", False)] * 3


@pytest.mark.parametrize(("store", "sent"), [(None, False), (True, True)])
def test_so_is_a_hosts_own_model_unless_the_host_has_chosen(provider, store, sent):
    model = ChatOpenAI(model="m", base_url=provider.url, api_key="k", use_responses_api=True, store=store)
    provider.bot_for(model, responses_stream(), tools=[dock]).check()
    assert provider.requests[0]["store"] is sent


@pytest.mark.parametrize(
    ("name", "options", "tools", "path"),
    [
        ("gpt-5.6", {}, [dock], "/responses"),
        ("gpt-5.4-mini", {"reasoning_effort": "low"}, [dock], "/responses"),
        ("gpt-5.4-mini", {}, [dock], "/chat/completions"),
        ("gpt-5.6", {}, [], "/chat/completions"),
    ],
)
def test_start_up_sends_the_tools_to_the_api_that_takes_them(provider, name, options, tools, path):
    reply = responses_stream() if path == "/responses" else chat_stream()
    provider.bot_for(name, reply, options=options, tools=tools).check()
    (request,) = provider.requests
    assert (request["path"], len(request.get("tools", []))) == (path, len(tools))
    assert request.get("store") is (False if path == "/responses" else None)


def test_a_tool_turn_on_the_responses_api_sends_the_reasoning_back_since_it_was_not_kept(provider):
    output = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "dock", "arguments": '{"name": "Quay"}'},
    ]
    replies = responses_stream(output=output), responses_stream()
    bot = provider.bot_for("gpt-5.6", *replies, stream=responses_stream, tools=[dock], tool_calls=1)
    assert bot.ask(QUESTION).text == COPIED
    last = provider.requests[-1]
    assert (last["tool_choice"], last["store"], last["input"][-3]["encrypted_content"]) == ("none", False, "abc")
    assert [item["type"] for item in last["input"][-2:]] == ["function_call", "function_call_output"]
    assert "7 bikes" in last["input"][-1]["output"]


def test_the_last_call_of_a_tool_turn_keeps_the_tools_and_claudes_thinking(provider):
    thinking = [
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "thinking_delta", "thinking": "I will look."},
        {"type": "signature_delta", "signature": "abc"},
    ]
    call = [
        {"type": "tool_use", "id": "c1", "name": "dock", "input": {}},
        {"type": "input_json_delta", "partial_json": '{"name": "Quay"}'},
    ]
    replies = anthropic_stream("tool_use", blocks=[thinking, call]), anthropic_stream()
    options = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    bot = provider.bot_for(
        "anthropic:m", *replies, stream=anthropic_stream, options=options, tools=[dock], tool_calls=1
    )
    answer = bot.ask(QUESTION)
    _, first, last = provider.requests
    assert (answer.text, answer.usage.input_tokens, answer.usage.cached_tokens) == (COPIED, 87, 60)
    assert (last["tools"], last["system"], last["tool_choice"]) == (first["tools"], first["system"], {"type": "none"})
    assert last["messages"][-2]["content"][0] == {"type": "thinking", "thinking": "I will look.", "signature": "abc"}


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("m", chat_stream(None, "A ref") + 'data: {"error": {"message": "overloaded"}}\n\n'),
        ("m", chat_stream("error", "A ref")),
        ("anthropic:m", anthropic_stream(None, ending=[("error", {"error": {"type": "overloaded_error"}})])),
        ("ollama:m", ollama_stream(None) + '{"error": "out of memory"}\n'),
        ("gpt-5-pro", responses_stream(None) + events(("error", {"code": "server_error", "message": "no"}))),
    ],
    ids=["chat", "openrouter", "anthropic", "ollama", "responses"],
)
def test_an_error_inside_a_stream_is_named_and_rests_the_provider(provider, name, reply):
    bot = provider.bot_for(name, reply)
    assert all("LLM server" in bot.ask(QUESTION).fallback for _ in range(4))
    assert len(provider.requests) == 3


@pytest.mark.parametrize("code", ["credit_balance_exhausted", "insufficient_quota"])
def test_spent_credit_is_no_rate_limit(llm_bot, llm, code):
    llm.script["check"] = Failure(429, code)
    with pytest.raises(SupportBotError, match="billing"):
        llm_bot.check()


def test_a_vendors_own_option_reaches_its_server(make_bot, llm):
    llm.script["answer"] = COPIED
    bot = make_bot(**llm.settings, llm_options={"enable_thinking": False, "extra_body": {"top_k": 5}})
    assert bot.ask(QUESTION).text == COPIED
    assert {(request["enable_thinking"], request["top_k"]) for request in llm.requests} == {(False, 5)}


@pytest.mark.filterwarnings("ignore:WARNING! enable_thinking")
def test_an_option_that_the_client_cannot_send_is_named_at_start_up(provider):
    with pytest.raises(SupportBotError, match="no option 'enable_thinking'"):
        provider.bot_for("anthropic:m", anthropic_stream(), options={"enable_thinking": False}).check()


@pytest.mark.parametrize("path", ["", "/v1"])
def test_ollama_is_given_a_context_that_holds_the_prompt(provider, path):
    provider.bot_for("ollama:qwen3:8b", ollama_stream(), path=path, prompt_tokens=6000).check()
    (request,) = provider.requests
    assert (request["path"], request["model"]) == ("/api/chat", "qwen3:8b")
    assert request["options"]["num_ctx"] > 6600


DEPLOYMENT = "/openai/deployments/m/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize(
    ("name", "given", "called"),
    [
        ("azure_openai:m", "", DEPLOYMENT),
        ("azure_openai:m", DEPLOYMENT, DEPLOYMENT),
        ("m", DEPLOYMENT, DEPLOYMENT),
        ("azure_openai:m", "/openai/v1/", "/openai/v1/chat/completions"),
        ("m", "/openai/responses?api-version=preview", "/openai/responses?api-version=preview"),
    ],
)
def test_an_azure_address_works_in_each_form_that_its_portal_shows(provider, name, given, called):
    stream = responses_stream if "responses" in given else chat_stream
    assert provider.bot_for(name, stream(), stream=stream, path=given).ask(QUESTION).text == COPIED
    request = provider.requests[-1]
    assert request["path"] == called
    assert request["headers"]["api-key" if "api-version" in called else "authorization"].endswith("k")
