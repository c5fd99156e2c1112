import json
import subprocess

import pexpect
import pytest
from typer.testing import CliRunner

from bot.cli.commands import app
from tests.support import SUPPORTBOT, command, variables, write
from tests.support.llm import Failure


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, env={"COLUMNS": "200"})
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_ingest_ask_search_and_status(tmp_path):
    folder = write(
        tmp_path / "help", {"a.md": "# Hours\n\nThe shop opens at 9 [bold]sharp[/bold].", "b.xls": "", "c.pdf": "x"}
    )
    report = run("ingest", folder)
    assert all(part in report for part in ("1 added", "1 unsupported file: 1 .xls", "c.pdf: it is damaged"))
    assert run("ask", "When does the shop open?") == "The shop opens at 9 [bold]sharp[/bold].\n  [1] Hours (a.md)\n"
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
    chat = pexpect.spawn(
        SUPPORTBOT, ["chat"], env=variables() | {"PROMPT_TOOLKIT_NO_CPR": "1"}, encoding="utf-8", timeout=90
    )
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


def test_the_demo_leaves_the_real_home_alone(tmp_path):
    result = subprocess.run(
        [SUPPORTBOT, "chat", "--demo"], input="東西忘在車籃裡怎麼辦？\n", capture_output=True, text=True
    )
    assert (result.returncode, "回報遺失物" in result.stdout, list(tmp_path.iterdir())) == (0, True, [])
