"""What the tests and the benchmarks share."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SUPPORTBOT = str(Path(sys.executable).with_name("supportbot"))


def talk(bot, *messages, user="ken", session="s1"):
    """The last answer."""
    return [bot.ask(message, user, session) for message in messages][-1]


def values(bot, user="ken"):
    return sorted(fact.value for fact in bot.facts(user))


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def variables(**settings):
    spelled = {name: json.dumps(value) if isinstance(value, dict) else str(value) for name, value in settings.items()}
    return os.environ | {f"SUPPORTBOT_{name.upper()}": value for name, value in spelled.items()}


def command(*arguments, stdin=None, **settings):
    """Run `supportbot` as a process."""
    return subprocess.run(
        [SUPPORTBOT, *map(str, arguments)], env=variables(**settings), input=stdin, capture_output=True, text=True
    )


def python(code, *arguments, stdin=None, **settings):
    line = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(line, env=variables(**settings), stdin=stdin, stdout=subprocess.PIPE, text=True)


def eventually(check, seconds=90):
    """The first true result. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def readable_in(home, text):
    return any(text.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def require(found, what):
    """A machine may lack a program, but CI may not."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found
