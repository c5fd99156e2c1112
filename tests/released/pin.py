"""Record what a release offers and stores, for test_promises.py to hold later code to.

Run it with the release's code first on the path:  PYTHONPATH=CHECKOUT python pin.py FOLDER
"""

import dataclasses
import importlib
import inspect
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import typer

from bot import SupportBot
from bot.cli.commands import app
from bot.desk import Desk
from bot.settings import Settings
from bot.web import create_app
from ingest import ingest_folder

PUBLIC = ("bot", "bot.memory", "bot.desk", "bot.web", "ingest", "knowledge")
SCRATCH = Path("/tmp/supportbot-release")  # the store records its folder, so the name must say nothing of a machine
PAGES = {
    "tents.md": "# Tent hire\n\nA tent costs $14 a night.\n\n## Cleaning\n\nA muddy tent is cleaned for $6.\n",
    "gate.md": "# The gate\n\nThe campsite gate closes at 22:30.\n",
}
SAID = [
    "My name is Odile",
    "I live in Ghent",
    "I moved to Bruges",
    "How much is a tent for a night?",
    "Do you rent canoes?",
    "I want to talk to a person",
]


def interface(bot):
    """One line for each thing that a program may rely on."""
    modules = map(importlib.import_module, PUBLIC)
    lines = {
        line
        for one in modules
        for name in one.__all__
        for line in _offered(f"{one.__name__}.{name}", getattr(one, name))
    }
    lines |= {f"setting {name}" for name in Settings.model_fields}
    lines |= {f"{method} {path}" for path, methods in create_app(bot).openapi()["paths"].items() for method in methods}
    return lines | set(_commands("supportbot", typer.main.get_command(app)))


def stored(bot):
    desk = Desk(bot)
    return {
        "facts": [[one.concept, one.value, one.quote, bool(one.ended)] for one in bot.facts("odile", history=True)],
        "turns": [
            [one.message, one.answer.text, [source.path for source in one.answer.sources], one.rating]
            for one in bot.transcript("odile", "s1")
        ],
        "tickets": [[one.ticket.id, one.ticket.transcript, one.ticket.facts] for one in desk.tickets()],
        "lessons": [[one.status, one.question, one.text] for one in desk.lessons()],
    }


def _offered(name, thing):
    yield name
    if inspect.isfunction(thing):
        for place, one in enumerate(inspect.signature(thing).parameters.values()):
            yield f"{name}({one.name})"
            if one.default is not one.empty:
                yield f"{name}({one.name}=)"
            if one.kind is one.POSITIONAL_OR_KEYWORD:
                yield f"{name}({one.name} at {place})"
    elif inspect.isclass(thing):
        for field in dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ():
            yield f"{name}.{field.name}"
        for member, value in inspect.getmembers(thing, inspect.isfunction):
            if not member.startswith("_") or member == "__init__":
                yield from _offered(f"{name}.{member}", value)


def _commands(name, command):
    yield from (f"{name} {flag}" for parameter in command.params for flag in parameter.opts)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)


def main(folder):
    docs, home = SCRATCH / "docs", SCRATCH / "home"
    docs.mkdir(parents=True)
    for name, page in PAGES.items():
        (docs / name).write_text(page, "utf-8")
    ingest_folder(docs, home)
    with SupportBot(home) as bot:
        answers = [bot.ask(message, "odile", "s1") for message in SAID]
        bot.rate(answers[3].id, False, "odile", "s1", comment="too dear")
        bot.remember("odile", "plan", "Season")
        Desk(bot).teach("May I bring a dog?", "Dogs are welcome on a lead.")
        (folder / "stored.json").write_text(json.dumps(stored(bot), indent=1) + "\n", "utf-8")
        (folder / "interface.txt").write_text("".join(f"{line}\n" for line in sorted(interface(bot))), "utf-8")
    command = [sys.executable, "-P", "-c", "from bot.cli import main; main()"]
    subprocess.run([*command, "backup", SCRATCH / "backup", "--home", home], check=True)
    with tarfile.open(folder / "store.tar.xz", "w:xz") as archive:
        for name in ("home", "backup"):
            archive.add(SCRATCH / name, name, filter=lambda member: None if "private" in member.name else member)
    shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
