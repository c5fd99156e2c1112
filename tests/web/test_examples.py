"""Run the programs in examples/, and the code in the docs as it is written."""

import re
import runpy
import subprocess
import sys

import httpx
import pytest

from bot.settings import Settings
from knowledge.base.cache import cache_folder
from tests.support import ROOT, eventually, free_port, is_listening, talk, variables, write
from tests.support.llm import Tool
from tests.support.web import KEYS, bearer, serving

EXAMPLES = ROOT / "examples"


def example(page, words):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    (code,) = (block for block in blocks if words in block)
    return code


def run(page, words):
    exec(example(page, words), names := {"__name__": "example"})
    return names


def test_the_readme(docs, capsys):
    docs.rename("help")
    run("README.md", "ingest_folder")
    assert "10% discount" in capsys.readouterr().out


def test_langchain(home, capsys):
    runpy.run_path(EXAMPLES / "langchain_chain.py")
    assert re.search(r"\$35.*\$59.*rider-guide.pdf", capsys.readouterr().out, re.DOTALL)


def test_the_library_page(docs, capsys):
    docs.rename("help")
    run("docs/library.md", "bot.stream")
    assert "$59" in capsys.readouterr().out


def test_every_link_of_the_docs_leads_to_a_file_and_a_heading():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *EXAMPLES.glob("README.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings], page.name


def test_fastapi_with_the_mounted_app(home, monkeypatch):
    for name, value in variables(**KEYS).items():
        monkeypatch.setenv(name, value)
    with serving(runpy.run_path(EXAMPLES / "fastapi_app.py")["app"]) as client:
        *_, reply = (client.post("/ask", json={"question": one}) for one in ("What does Basic cost?", "and Plus?"))
        assert ("$59" in reply.json()["text"], reply.json()["sources"][0]["title"]) == (True, "The Plus plan")
        assert client.post("/ask", json={"question": ""}).status_code == 400
        assert client.get("/support/metrics").status_code == 404
        token = run("docs/website.md", "jwt.encode")["token"]
        assert client.get("/support/v1/facts", headers=bearer(token)).json()[0]["value"] == "Plus"
        assert "customElements" in client.get("/support/widget.js").text
        signed_in = client.post("/support/admin/sign-in", data={"token": KEYS["admin_token"]}, follow_redirects=True)
        assert 'href="/support/admin/gaps"' in signed_in.text


DJANGO_PROJECT = """
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from types import SimpleNamespace

def signed_in(get_response):
    def middleware(request):
        request.user = SimpleNamespace(pk=7)
        return get_response(request)
    return middleware

settings.configure(
    ROOT_URLCONF="example",
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="x",
    SESSION_ENGINE="django.contrib.sessions.backends.cache",
    MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware", "project.signed_in"],
)
app = get_wsgi_application()
"""


@pytest.mark.parametrize(
    ("file", "project"),
    [
        ("flask_app.py", "from example import app"),
        ("flask_app.py", "from example import app, bot; bot.ask('Can I get a helmet?')"),
        ("django_urls.py", DJANGO_PROJECT),
    ],
    ids=["flask", "flask, asked before the fork", "django"],
)
def test_flask_and_django_under_gunicorn_with_preload(home, tmp_path, file, project):
    write(tmp_path, {"example.py": (EXAMPLES / file).read_text(), "project.py": project})
    port = free_port()
    line = [
        sys.executable,
        "-m",
        "gunicorn",
        "--preload",
        "--workers=2",
        "--timeout=120",
        "--log-file=log",
        f"--bind=127.0.0.1:{port}",
        "project:app",
    ]
    with subprocess.Popen(
        line, env=variables() | {"HOME": str(tmp_path), "SECRET_KEY": "x", "SUPPORTBOT_CACHE": str(cache_folder())}
    ) as server:
        try:
            eventually(lambda: is_listening(port))
            for _ in range(4):
                reply = httpx.post(
                    f"http://127.0.0.1:{port}/ask", data={"question": "What is the lost bike fee?"}, timeout=120
                )
                assert "$400" in reply.json()["text"]
        finally:
            server.terminate()
    assert "SIGKILL" not in (tmp_path / "log").read_text()  # no worker hung on its way out


def test_the_actions_page(home, llm, monkeypatch):
    for name, value in variables(**llm.settings, tool_secret="t" * 32).items():
        monkeypatch.setenv(name, value)
    llm.script["answer"] = Tool("refund", {"order": "17", "amount": 20})
    with run("docs/actions.md", "Action(refund")["bot"] as bot:
        assert "within five days" in talk(bot, "Please refund order 17", "yes").text
    settings = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/actions.md").read_text(encoding="utf-8"), re.DOTALL)
    write(home.parent, {"supportbot.toml": "".join(settings)})
    assert [tool.name for tool in Settings.load().http_tools] == ["order_status", "refund"]
