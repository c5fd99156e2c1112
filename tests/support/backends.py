"""Real PostgreSQL, MySQL, MariaDB, Redis and Chroma servers on loopback."""

import getpass
import os
import shutil
import signal
import ssl
import subprocess
import sys
import tempfile
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pymysql
import pytest
import redis
import trustme

from tests.support import eventually, free_port, is_listening, require


@contextmanager
def _frozen(*processes):
    def send(number):
        for process in processes:
            with suppress(ProcessLookupError):
                os.kill(int(process), number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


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

    def frozen(self):
        first = (self._folder / "data/postmaster.pid").read_text().split()[0]
        return _frozen(first, *Path(f"/proc/{first}/task/{first}/children").read_text().split())

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "test", name)
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def new_user(self):
        """An ordinary user with all privileges on a database that is not theirs. Returns its URL, and a superuser's."""
        superuser = self.new_database()
        name = superuser.rpartition("/")[2]
        self.run(superuser, f"CREATE USER {name}; GRANT ALL PRIVILEGES ON DATABASE {name} TO {name}")
        return superuser.replace("test@", f"{name}@"), superuser

    def run(self, url, statements):
        self._run("psql", url, "-c", statements)

    def _run(self, program, *arguments):
        line = [self._bin / program, *arguments]
        subprocess.run(line, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


class Server:
    """A process that listens on `port`."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        folder.mkdir(exist_ok=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.process = subprocess.Popen(
            self.line(), cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        eventually(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None, "it has ended"

    def stop(self):
        self.process.kill()
        self.process.wait()

    def frozen(self):
        return _frozen(self.process.pid)


class ChromaServer(Server):
    url = property(lambda self: f"http://127.0.0.1:{self.port}")

    def line(self):
        return [
            Path(sys.executable).with_name("chroma"),
            "run",
            "--path",
            ".",
            "--host",
            "127.0.0.1",
            "--port",
            str(self.port),
        ]


class RedisServer(Server):
    url = property(lambda self: f"redis://127.0.0.1:{self.port}")
    options = ()

    def line(self):
        program = require(shutil.which("redis-server"), "Redis")
        return [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self.options]


class RedisCluster(RedisServer):
    """One shard, in cluster mode."""

    def __enter__(self):
        self.options = ["--cluster-enabled", "yes", "--cluster-port", str(free_port())]
        self.start()
        with redis.Redis(port=self.port) as client:
            client.execute_command("CLUSTER ADDSLOTSRANGE 0 16383")
            eventually(lambda: client.cluster("info")["cluster_state"] == "ok")
        return self


class PgBouncer(Server):
    def __init__(self, folder, postgres, mode):
        super().__init__(folder)
        (folder / "users").write_text('"test" ""')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {self.port}\nunix_socket_dir =\nauth_type = trust\nauth_file = users\npool_mode = {mode}\n"
        )

    def line(self):
        as_user = ["--user=nobody"] if os.geteuid() == 0 else []  # It refuses to run as root.
        return [require(shutil.which("pgbouncer"), "PgBouncer"), *as_user, "pgbouncer.ini"]


class MySqlServer(Server):
    """`program` is mysqld or mariadbd."""

    def __init__(self, folder, program="mysqld"):
        super().__init__(folder)
        self._program = Path(require(shutil.which(program), program)).resolve()
        self._options = ["--no-defaults", f"--datadir={folder}", f"--user={getpass.getuser()}", "--skip-log-bin"]
        if program == "mysqld":
            subprocess.run([self._program, *self._options, "--initialize-insecure"], check=True, capture_output=True)
        self._options += ["--mysqlx=OFF"] if program == "mysqld" else ["--skip-grant-tables"]

    def line(self):
        return [self._program, *self._options, "--bind-address=127.0.0.1", f"--port={self.port}", "--socket=socket"]

    def run(self, statement):
        with (
            pymysql.connect(host="127.0.0.1", port=self.port, user="root") as connection,
            connection.cursor() as cursor,
        ):
            cursor.execute(statement)
            return cursor.fetchall()

    def new_database(self):
        """With the worst defaults, which the tables must not inherit."""
        self.run(f"CREATE DATABASE {(name := f'test_{uuid.uuid4().hex}')} CHARACTER SET latin1")
        return f"mysql://root@127.0.0.1:{self.port}/{name}"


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


@pytest.fixture(scope="session")
def mysql(tmp_path_factory):
    with MySqlServer(tmp_path_factory.mktemp("mysql")) as server:
        yield server


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    with MySqlServer(tmp_path_factory.mktemp("mariadb"), "mariadbd") as server:
        yield server


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


DATABASES = ["embedded", "postgres", "mysql", "mariadb"]
VECTOR_STORES = ["embedded", "chroma-server", "pgvector", "qdrant", "milvus"]
on_every_database = pytest.mark.parametrize("backend", DATABASES, indirect=True)
on_every_vector_store = pytest.mark.parametrize("backend", VECTOR_STORES, indirect=True)


@pytest.fixture
def backend(request, tmp_path):
    """The settings of an empty store of that kind. MySQL comes with Redis."""
    fixture = request.getfixturevalue
    match request.param:
        case "postgres" | "mariadb":
            return {"database_url": fixture(request.param).new_database()}
        case "mysql":
            return {"database_url": fixture("mysql").new_database(), "redis_url": fixture("redis_server").url}
        case "pgvector":
            return dict.fromkeys(["database_url", "vector_url"], fixture("postgres").new_database())
        case "chroma-server":
            return {"vector_url": fixture("chroma_server").url}
        case "qdrant" | "milvus":
            return {"vector_url": f"{request.param}://{tmp_path}/vectors.db"}
    return {}
