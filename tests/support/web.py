"""Real servers on loopback: the app in a thread or a process, and a webhook's receiver."""

import json
import math
import re
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import jwt
import pytest
import uvicorn

from bot.web import create_app
from bot.web.server import listen
from knowledge.base.fitted import FITTED
from tests.support import SUPPORTBOT, eventually, variables

API_KEY = "key-of-the-backend"
JWT_SECRET = "s" * 32
ADMIN_TOKEN = "token-of-the-staff"
PASSWORD = "a long password"
KEYS = {"api_key": API_KEY, "jwt_secret": JWT_SECRET, "admin_token": ADMIN_TOKEN}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def signed(user="ken", secret=JWT_SECRET, algorithm="HS256", **claims):
    claims = {"sub": user, "aud": "supportbot", "exp": time.time() + 600} | claims
    return jwt.encode({name: value for name, value in claims.items() if value is not None}, secret, algorithm)


def visitor(client):
    return bearer(client.post("/v1/sessions").json()["token"])


def events(response):
    blocks = (block.split("\n") for block in response.text.strip().split("\n\n"))
    return [(name.removeprefix("event: "), json.loads(data.removeprefix("data: "))) for name, data in blocks]


def client_of(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=bearer(API_KEY), timeout=120)


class Console:
    """Someone's browser, without the pages."""

    def __init__(self, client, **credentials):
        self.url = f"{client.base_url}/admin"
        self.entry = httpx.post(f"{self.url}/sign-in", data=credentials or {"token": ADMIN_TOKEN}, timeout=60)
        self.options = {"cookies": self.entry.cookies, "timeout": 60}

    def get(self, path):
        return httpx.get(self.url + path, **self.options)

    def post(self, path, files=None, **fields):
        fields["csrf"] = re.search(r'name="csrf" value="(\w+)"', self.get("/try").text)[1]
        return httpx.post(self.url + path, data=fields, files=files, **self.options)


@contextmanager
def serving(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, proxy_headers=False))
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started)
            with client_of(listener.getsockname()[1]) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def server_process(*arguments, log=None, **settings):
    """`supportbot serve`, and a client that has the process as an attribute."""
    line = [SUPPORTBOT, "serve", "--port", "0", *arguments]
    with subprocess.Popen(
        line, env=variables(**KEYS | settings), stdout=subprocess.PIPE, stderr=log, text=True
    ) as process:
        try:
            with client_of(int(process.stdout.readline().rpartition(":")[2])) as client:
                client.process = process
                yield client
        finally:
            process.kill()


@pytest.fixture
def serve(make_bot):
    """Starts a server with these settings. Its client sends the API key, and has the bot as an attribute."""
    with ExitStack() as servers:

        def start(**settings):
            bot = make_bot(**KEYS | settings)
            client = servers.enter_context(serving(create_app(bot)))
            client.bot = bot
            return client

        yield start


@pytest.fixture
def never_sure(monkeypatch):
    """Every search ends unsure, with other pages to suggest, however the confidence rule is fitted."""
    thresholds = FITTED["thresholds"]
    monkeypatch.setitem(thresholds["answer"], "balanced", 1000)
    for name in ("suggest", "similarity"):
        monkeypatch.setitem(thresholds, name, -math.inf)


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Hook)
        self.status, self.received = 200, []
        self.settings = {"webhook_url": f"http://127.0.0.1:{self.server_port}/", "webhook_secret": "w" * 32}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        status = self.server.status
        self.server.received.append((status, self.headers, self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server
