"""A server on loopback that speaks OpenAI's protocol and says what a test tells it to."""

import json
import re
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PURPOSES = {
    "Work out what": "understand",
    "Summarise": "summarise",
    "From this support": "summarise",
    "A customer was unhappy": "reflect",
    "Reply with the word": "check",
    "Verify a support bot's": "verify",
    "Translate the values": "translate",
    "Find the contradictions": "conflicts",
    "Draft a help-centre": "article",
    "Play a customer": "customer",
    "Write test questions": "cases",
    "Describe the picture": "picture",
}


@dataclass
class Failure:
    status: int
    code: str = "error"
    body: str | None = None
    retry_after: str = ""


@dataclass
class Cut:
    """The stream ends early, with no finish reason or with this one."""

    text: str
    reason: str | None = None


@dataclass
class Tool:
    name: str
    arguments: dict
    reasoning: str = ""  # as DeepSeek sends it
    signature: str = ""  # as Gemini does


@dataclass
class Several:
    tools: list[Tool]


@dataclass
class Endless:
    text: str
    filler: str = ""  # It is sent again and again after the text.


class ScriptedLLM(ThreadingHTTPServer):
    """`script` maps a purpose to a reply, a list of replies to use in turn, or a function of the prompt."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = {
            "answer": "NO_ANSWER",
            "understand": "{}",
            "check": "OK",
            "summarise": "",
            "reflect": "",
            "verify": {"unsupported": [], "answers": "yes"},
            "translate": "{}",
            "picture": "NO_PICTURE",
            "conflicts": {"contradictions": []},
        }
        self.requests = []
        self.usage = {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}  # Of each call.
        self.hung_up = threading.Event()
        self.settings = {"llm": "openai:scripted", "llm_base_url": f"http://127.0.0.1:{self.server_port}/v1"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def calls(self, purpose="answer"):
        return [request for request in self.requests if request["purpose"] == purpose]

    def purposes(self):
        return [request["purpose"] for request in self.requests]

    def prompt(self, purpose="answer"):
        return self.calls(purpose)[-1]["prompt"]


def citing(sentence, words):
    """A reply whose {} becomes the citation of the passage that holds `words`."""

    def reply(prompt):
        passages = re.findall(r"<passage>\n(\[\d+])(.*?)</passage>", prompt, re.DOTALL)
        return sentence.replace("{}", next(number for number, text in passages if words in text))

    return reply


def asking(question, *queries, **more):
    """An understanding that finds this one question."""
    return {"questions": [{"question": question, "queries": queries} | more]}


def rejecting(*sentences, why="no source says so"):
    """A verdict against the sentences with these numbers."""
    return {"unsupported": [{"sentence": number, "why": why} for number in sentences], "answers": "yes"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        system = body["messages"][0]["content"]
        purpose = next((name for opening, name in PURPOSES.items() if system.startswith(opening)), "answer")
        prompt = "\n".join(str(message["content"] or "") for message in body["messages"])
        self.server.requests.append(body | {"purpose": purpose, "prompt": prompt, "key": self.headers["authorization"]})
        reply = self.server.script[purpose]
        reply = reply.pop(0) if isinstance(reply, list) else reply
        reply = reply(prompt) if callable(reply) else reply
        reply = json.dumps(reply) if isinstance(reply, dict) else reply
        try:
            self._fail(reply) if isinstance(reply, Failure) else self._stream(reply)
        except ConnectionError:
            self.server.hung_up.set()

    def _fail(self, failure):
        self._begin(failure.status, "text/html" if failure.body else "application/json", failure.retry_after)
        self.wfile.write((failure.body or json.dumps({"error": {"message": "no", "code": failure.code}})).encode())

    def _stream(self, reply):
        self._begin(200, "text/event-stream")
        if isinstance(reply, Tool | Several):
            for index, tool in enumerate(getattr(reply, "tools", [reply])):
                function = {"name": tool.name, "arguments": json.dumps(tool.arguments)}
                call = {"index": index, "id": f"call_{index + 1}", "type": "function", "function": function}
                call |= {"extra_content": {"google": {"thought_signature": tool.signature}}} if tool.signature else {}
                for word in tool.reasoning.splitlines(keepends=True):
                    self._send({"reasoning_content": word})
                self._send({"tool_calls": [call]})
        else:
            text = getattr(reply, "text", reply)
            for start in range(0, len(text), 3):  # small enough to split every tag and citation
                self._send({"content": text[start : start + 3]})
        while isinstance(reply, Endless):
            self._send({"content": reply.filler})
            time.sleep(0.02)
        if reason := getattr(reply, "reason", "stop"):
            self._send({}, reason, usage=self.server.usage)
            self.wfile.write(b"data: [DONE]\n\n")

    def _begin(self, status, content_type, retry_after=""):
        self.send_response(status)
        if retry_after:
            self.send_header("retry-after", retry_after)
        self.send_header("content-type", content_type)
        self.end_headers()

    def _send(self, delta, finish=None, **more):
        choice = {"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": finish}
        chunk = {"id": "1", "object": "chat.completion.chunk", "created": 0, "model": "scripted", "choices": [choice]}
        self.wfile.write(f"data: {json.dumps(chunk | more)}\n\n".encode())

    def log_message(self, *_):
        pass
