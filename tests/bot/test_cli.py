import json
import re
import subprocess
import threading

import pexpect
import pytest
from typer.testing import CliRunner

from bot.cli.commands import app
from ingest import ingest_folder
from knowledge.base.cache import cache_folder
from tests.support import SUPPORTBOT, command, eventually, variables, write
from tests.support.llm import Failure, citing

KAYAKS = """# Renting a kayak

1. Book on the [harbour page](https://example.com/book).
2. Bring **dry** clothes.

| Kayak | Price |
|---|---|
| Single | $15 |
"""


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, env={"COLUMNS": "200"})
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def in_terminal(*arguments, **settings):
    environment = variables(**settings) | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    return pexpect.spawn(SUPPORTBOT, list(arguments), env=environment, encoding="utf-8", timeout=90)


def test_ingest_ask_search_and_status(tmp_path):
    folder = write(
        tmp_path / "help", {"a.md": "# Hours\n\nThe shop opens at 9 [bold]sharp[/bold].", "b.xls": "", "c.pdf": "x"}
    )
    report = run("ingest", folder)
    assert all(part in report for part in ("1 added", "1 unsupported file: 1 .xls", "c.pdf: it is damaged"))
    reply = run("ask", "When does the shop open?")
    assert reply == "**Hours**\n\nThe shop opens at 9 [bold]sharp[/bold].\n  [1] Hours (a.md)\n"
    assert run("ask", "When does the shop open?", "--json")["sources"][0]["path"] == "a.md"
    assert run("search", "shop", "--json")[0]["title"] == "Hours"
    assert run("status", "--json")["documents"] == 1


def test_output_is_utf_8_whatever_the_locale(home):
    result = subprocess.run(
        [SUPPORTBOT, "ask", "謝謝"], env=variables() | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert result.stdout.decode() == "不客氣！\n"


def test_memory_commands(home):
    run("ask", "I'm Ken", "--user", "ken")
    run("memory", "set", "ken", "plan", "Plus")
    assert [fact["value"] for fact in run("memory", "show", "ken", "--json")] == ["Ken", "Plus"]
    assert json.loads(run("memory", "export", "ken"))["turns"][0]["message"] == "I'm Ken"
    assert run("memory", "forget", "ken") == "Erased facts: 2, turns: 1.\n"


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["ask", "hi"], {}, "supportbot ingest FOLDER"),
        (["ingest", "nowhere"], {}, "is missing"),
        (["status"], {"window_rounds": "many"}, "SUPPORTBOT_WINDOW_ROUNDS"),
        (["ask", "hi"], {"llm": "openai:gpt"}, "SUPPORTBOT_LLM_API_KEY"),
    ],
)
def test_an_error_is_one_line_with_the_fix(arguments, settings, message):
    result = command(*arguments, **settings)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert message in result.stderr


@pytest.mark.parametrize("arguments", [["status"], ["ask", "What is the lost bike fee?"]])
def test_a_wrong_key_fails_the_command(home, llm, arguments):
    llm.script |= {"check": Failure(401), "answer": Failure(401)}
    result = command(*arguments, **llm.settings)
    assert result.returncode == 1
    assert "refused the key" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("leave", ["\x03", "\x04"])
def test_chat_in_a_terminal(home, leave):
    chat = in_terminal("chat")
    for typed, shown in [
        ("I'm on the Plus plan", "Noted"),
        ("How many free repairs do I get?", "leasing/plus.md"),
        ("/why", "Searched for: .*Plus"),
        ("/memory", "plan +Plus"),
        ("\x1b[A", "plan +Plus"),
        ("/new", "new conversation"),
        ("/nope", "no command"),
        ("/help", "/quit"),
    ]:
        chat.expect_exact("\x1b[?2004h")  # the line editor is listening
        chat.send(typed + "\r")
        chat.expect(shown)
    chat.expect_exact("\x1b[?2004h")
    chat.send(leave)
    assert "Traceback" not in chat.read()
    assert chat.wait() == 0


def test_a_terminal_gets_rendered_markdown_and_a_pipe_gets_the_text_as_it_is(tmp_path):
    files = {"kayaks.md": KAYAKS, "locks.txt": "To lock a bike, type <b>LOCK</b> in the app."}
    ingest_folder(write(tmp_path / "help", files), tmp_path / ".supportbot")

    def shown(question):
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", in_terminal("ask", question).read())

    screen = shown("How do I go about renting a kayak?")
    assert re.search(r"1 Book on the harbour page \(https://example.com/book\)\.\s+2 Bring dry clothes", screen)
    assert re.search(r"Kayak +Price\s+─+\s+Single +\$15", screen)
    assert "type <b>LOCK</b> in" in shown("How do I lock a bike?")
    piped = command("ask", "How do I go about renting a kayak?").stdout
    assert "[harbour page](https://example.com/book)" in piped
    assert "\x1b" not in piped


def test_while_an_answer_is_held_a_terminal_is_told_what_is_happening_and_a_pipe_is_not(home, llm):
    release = threading.Event()
    llm.script["answer"] = citing("Losing it costs $400 {}.", "$400")
    llm.script["verify"] = lambda _: (release.wait(60), {"unsupported": []})[1]
    settings = llm.settings | {"llm_timeout": 120, "cache_size": 0}
    terminal = in_terminal("ask", "What is the lost bike fee?", **settings)
    terminal.expect_exact("Checking the answer")
    assert "$400" not in terminal.before
    release.set()
    terminal.expect_exact("Losing it costs $400")
    assert terminal.wait() == 0
    assert command("ask", "What is the lost bike fee?", **settings).stdout.startswith("Losing it costs $400 [1].\n")


def test_the_demo_leaves_the_real_home_alone(tmp_path):
    result = subprocess.run(
        [SUPPORTBOT, "chat", "--demo"], input="東西忘在車籃裡怎麼辦？\n", capture_output=True, text=True
    )
    assert (result.returncode, "回報遺失物" in result.stdout, list(tmp_path.iterdir())) == (0, True, [])


def test_in_a_terminal_an_ingest_returns_with_the_quick_index_and_improves_it_afterwards(docs, make_bot):
    output = pexpect.run(f"{SUPPORTBOT} ingest {docs}", env=variables(search_quality="best"), timeout=300)
    assert b"in the background" in output
    eventually(lambda: "mpnet" in make_bot().status().encoder, 300)


def test_the_demo_takes_its_chinese_pages_only_for_a_visitor_who_needs_them(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "models").symlink_to(cache_folder() / "models")

    def languages_after(question):
        assert command("ask", "--demo", question, cache=tmp_path / "cache").returncode == 0
        return json.loads(command("status", "--json", home=tmp_path / "cache" / "demo").stdout)["languages"]

    assert languages_after("What is the lost bike fee?") == ["en"]
    assert languages_after("東西忘在車籃裡怎麼辦？") == ["en", "zh"]
