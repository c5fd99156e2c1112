"""Record what a release documents and stores, for test_promises.py to hold later code to.

Run it with the release's code first on the path:  PYTHONPATH=CHECKOUT python pin.py CHECKOUT FOLDER
It writes a store to FOLDER, and replaces interface.txt. Take a line out of that only with a step in CHANGELOG.md.
"""

import dataclasses
import importlib
import inspect
import json
import re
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
# The docs name these types' fields, but not the types. And they name these protocols, but not their methods.
RETURNED, PROTOCOLS = {"Source", "IngestReport"}, {"HistoryStrategy", "FactStore"}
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
    """One line for each exported name and argument, and each setting, route and flag."""
    modules = map(importlib.import_module, PUBLIC)
    lines = {
        line
        for module in modules
        for name in module.__all__
        for line in _offered(f"{module.__name__}.{name}", getattr(module, name))
    }
    lines |= {f"setting {name}" for name in Settings.model_fields}
    lines |= {f"{method} {path}" for path, methods in create_app(bot).openapi()["paths"].items() for method in methods}
    return lines | set(_commands("supportbot", typer.main.get_command(app)))


def documented(lines, checkout):
    """Keep the lines whose names the checkout's docs show as code."""
    pages = (path.read_text("utf-8") for path in [checkout / "README.md", *checkout.glob("docs/*.md")])
    code = "\n".join(span for page in pages for span in re.findall(r"(?s)```.*?```|`[^`]+`", page))
    words = set(re.findall(r"[\w-]+", code))

    def is_shown(line):
        if route := re.fullmatch(r"\w+ (/\S*)", line):
            return re.sub(r"{\w+}", "ID", route[1]) in code
        if line.startswith(("setting ", "supportbot ")):
            return words.issuperset(line.split()[1:])
        path, _, argument = line.removesuffix(")").partition("(")
        names = [name for name in re.sub(r"^(bot\.(memory|desk|web)|\w+)\.", "", path).split(".") if name != "__init__"]
        if names[0] in PROTOCOLS:
            return "__init__" not in path
        if argument:
            return re.search(rf"\b{names[-1]}\([^)\n]*\b{re.split('[ =]', argument)[0]}\b", code)
        return "__init__" not in path and words.issuperset(set(names) - RETURNED)

    return sorted(filter(is_shown, lines))


def stored(bot):
    desk = Desk(bot)
    return {
        "facts": [
            [fact.concept, fact.value, fact.quote, bool(fact.ended)] for fact in bot.facts("odile", history=True)
        ],
        "turns": [
            [turn.message, turn.answer.text, [source.path for source in turn.answer.sources], turn.rating]
            for turn in bot.transcript("odile", "s1")
        ],
        "tickets": [[state.ticket.id, state.ticket.transcript, state.ticket.facts] for state in desk.tickets()],
        "lessons": [[lesson.status, lesson.question, lesson.text] for lesson in desk.lessons()],
    }


def _offered(name, thing):
    yield name
    if inspect.isfunction(thing):
        for place, parameter in enumerate(inspect.signature(thing).parameters.values()):
            yield f"{name}({parameter.name})"
            if parameter.default is not parameter.empty:
                yield f"{name}({parameter.name}=)"
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                yield f"{name}({parameter.name} at {place})"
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


def main(checkout, folder):
    folder.mkdir()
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
        lines = documented(interface(bot), checkout)
        (folder.parent / "interface.txt").write_text("".join(f"{line}\n" for line in lines), "utf-8")
    command = [sys.executable, "-P", "-c", "from bot.cli import main; main()"]
    subprocess.run([*command, "backup", SCRATCH / "backup", "--home", home], check=True)
    with tarfile.open(folder / "store.tar.xz", "w:xz") as archive:
        for name in ("home", "backup"):
            archive.add(SCRATCH / name, name, filter=lambda member: None if "private" in member.name else member)
    shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
