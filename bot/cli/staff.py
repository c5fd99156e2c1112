"""The commands about staff accounts."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bot.cli.app import AUTHOR, Demo, Home, Json, open_bot
from bot.cli.desk import Limit
from bot.cli.show import say, show_listing
from bot.support_bot import services_of

if TYPE_CHECKING:
    from bot.desk.staff import Staff

app = typer.Typer(help="Add, list or remove the people who may use the console.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="What they sign in with, and what customers see.")]


@contextmanager
def open_staff(home: Path | None, demo: bool, action: str = "") -> Iterator["Staff"]:
    from bot.desk.staff import Staff

    with open_bot(home, demo) as bot:
        yield (staff := Staff(services_of(bot).database, None))
        if action:
            staff.record(AUTHOR, action)
            say(f"{action}.")


@app.command()
def add(name: Name, role: Literal["admin", "agent"] = "agent", home: Home = None, demo: Demo = False) -> None:
    """Make an account. It asks for the password, or reads it from standard input."""
    password = _new_password()
    with open_staff(home, demo, f"Added {name} as an {role}") as staff:
        staff.add(name, password, role)


@app.command("list")
def list_staff(home: Home = None, demo: Demo = False, as_json: Json = False) -> None:
    """List the accounts."""
    with open_staff(home, demo) as staff:
        members = staff.members()
    rows = [(member.name, f"{member.role}, locked" if member.is_locked else member.role) for member in members]
    show_listing(members, as_json, ["Name", "Role"], rows, "There are no accounts.")


@app.command("role")
def set_role(name: Name, role: Literal["admin", "agent"], home: Home = None, demo: Demo = False) -> None:
    """Change an account's role."""
    with open_staff(home, demo, f"Made {name} an {role}") as staff:
        staff.set_role(name, role)


@app.command("password")
def set_password(name: Name, home: Home = None, demo: Demo = False) -> None:
    """Set a new password, which signs them out everywhere."""
    password = _new_password()
    with open_staff(home, demo, f"Changed the password of {name}") as staff:
        staff.set_password(name, password)


@app.command()
def unlock(name: Name, home: Home = None, demo: Demo = False) -> None:
    """Unlock an account that a restore has locked. It keeps the password that it had in the backup."""
    with open_staff(home, demo, f"Unlocked {name}") as staff:
        staff.unlock(name)


@app.command()
def remove(name: Name, home: Home = None, demo: Demo = False) -> None:
    """Delete an account. Their replies keep their name."""
    with open_staff(home, demo, f"Removed {name}") as staff:
        staff.remove(name)


@app.command()
def activity(limit: Limit = 50, home: Home = None, demo: Demo = False, as_json: Json = False) -> None:
    """List who replied, taught or erased, the newest first."""
    with open_staff(home, demo) as staff:
        entries = staff.activity(limit)
    rows = [(entry.time, entry.author, entry.action) for entry in entries]
    show_listing(entries, as_json, ["When", "Who", "What"], rows, "Nothing has been done yet.")


def _new_password() -> str:
    """Read a password from a prompt or standard input. As an argument, it would stay in the shell's history."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")
