"""Real PostgreSQL and Chroma servers on loopback."""

import os
import shutil
import ssl
import subprocess
import sys
import tempfile
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
import trustme

from tests.support import eventually, free_port, is_listening, require


class Postgres:
    def __init__(self):
        found = shutil.which("pg_ctl")
        self._bin = Path(found).resolve().parent if found else None
        require(found and any(self._bin.parent.glob("share/**/vector.control")), "PostgreSQL with pgvector")
        self._folder, self.port = Path(tempfile.mkdtemp()), free_port()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k ''")

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "test", name)
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        line = [self._bin / program, *arguments]
        subprocess.run(line, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


class ChromaServer:
    def __init__(self, folder):
        self._folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        chroma = Path(sys.executable).with_name("chroma")
        line = [chroma, "run", "--path", self._folder, "--host", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen(line, stdout=subprocess.DEVNULL)
        eventually(lambda: is_listening(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def guarded(url, header, value, authority_file):
    """The address of a proxy to `url` that speaks TLS and demands a header."""

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers["content-length"] or 0))
            reply = httpx.request(
                self.command, url + self.path, content=body, headers={"content-type": "application/json"}
            )
            self.send_response_only(reply.status_code if self.headers[header] == value else 401)
            self.send_header("content-length", len(reply.content))
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = forward

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path(authority_file)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def chroma_server(tmp_path_factory):
    with ChromaServer(tmp_path_factory.mktemp("chroma")) as server:
        yield server


@pytest.fixture(params=["embedded", "postgres", "chroma-server", "pgvector"])
def backend(request):
    """The settings of an empty store of each kind."""
    if request.param == "embedded":
        return {}
    if request.param == "chroma-server":
        return {"vector_url": request.getfixturevalue("chroma_server").url}
    url = request.getfixturevalue("postgres").new_database()
    return {"database_url": url} | ({"vector_url": url} if request.param == "pgvector" else {})
