"""The support desk's commands about what has happened."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bot.cli.app import AUTHOR, Demo, Home, Json, open_bot
from bot.cli.show import say, show_json, show_listing, show_table
from knowledge.base.errors import InputError
from knowledge.base.text import Locale

if TYPE_CHECKING:
    from bot.desk import Desk

Days = Annotated[int, typer.Option(help="How far back to look.")]
Limit = Annotated[int, typer.Option(min=1, max=10_000, help="The most to list.")]
Search = Annotated[str, typer.Argument(help="Words that it must hold.")]


@contextmanager
def open_desk(home: Path | None, demo: bool) -> Iterator["Desk"]:
    from bot.desk import Desk

    with open_bot(home, demo) as bot:
        yield Desk(bot, author=AUTHOR)


def numbers(
    days: Days = 14,
    language: Locale | None = None,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Count answers, declines, handoffs, ratings, time and tokens."""
    with open_desk(home, demo) as desk:
        found = desk.numbers(days=days, language=language)
    if as_json:
        return show_json(found)
    headers = ["", *(field.name.replace("_", "\n") for field in fields(found.total))]
    rows = found.by_day | found.by_language | {"total": found.total}
    show_table(headers, [(name, *astuple(tally)) for name, tally in rows.items() if any(astuple(tally))])
    outcomes = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in vars(found.conversations).items())
    return say(f"\nConversations: {outcomes}.")


def conversations(
    search: Search = "",
    only: Literal["answered", "declined", "handoff", "up", "down", "fallback"] | None = None,
    limit: Limit = 20,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """List conversations, the newest first."""
    with open_desk(home, demo) as desk:
        found = desk.conversations(search, only=only, limit=limit)
    if as_json:
        return show_json(found)
    for one in found:
        say(f"{one.id}  {one.time.astimezone():%Y-%m-%d %H:%M}  {one.user or 'anonymous'}  {one.status}", "dim")
        say(f"  {one.message}")
    return None if found else say("No conversation matches.")


def conversation(
    answer_id: Annotated[str, typer.Argument(metavar="ID")],
    case: Annotated[bool, typer.Option("--case", help="Print it as a case for `supportbot eval`.")] = False,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Show one conversation, with the reasons for each answer."""
    with open_desk(home, demo) as desk:
        if case:
            return say(desk.case(answer_id), end="")
        found = desk.conversation(answer_id)
    if as_json:
        return show_json(found)
    for turn in found.turns:
        say(f"{turn.author}:" if turn.author else f"> {turn.message}", "bold")
        say(turn.answer.text)
        reasons = [f"searched for: {turn.answer.query}"] if turn.answer.query else []
        reasons += [f"{one['score']:6.2f} {one['path']} {one['section']}" for one in turn.passages]
        reasons += [f"fact: {one['concept']}: {one['value']}" for one in turn.facts]
        reasons += [f"lesson: {one}" for one in turn.answer.lessons]
        say("".join(f"  {reason}\n" for reason in reasons), "dim")
    return None


def tickets(
    search: Search = "",
    closed: Annotated[bool, typer.Option("--closed", help="List the closed ones.")] = False,
    close: Annotated[str | None, typer.Option(metavar="ID", help="Close this ticket first.")] = None,
    hand_back: Annotated[str | None, typer.Option(metavar="ID", help="Give this one back to the bot first.")] = None,
    limit: Limit = 50,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """List the requests for a person, the longest wait first."""
    with open_desk(home, demo) as desk:
        if close:
            desk.close_ticket(close)
        if hand_back:
            desk.hand_back(hand_back)
        found = desk.tickets(search, closed=closed, limit=limit)
    rows = [
        (
            one.ticket.id,
            one.ticket.waiting,
            one.user or "anonymous",
            one.ticket.contact,
            one.ticket.problem,
            one.delivery,
        )
        for one in found
    ]
    headers = ["Ticket", "Waiting since", "Customer", "Contact", "Problem", "Delivery"]
    show_listing(found, as_json, headers, rows, "There are no tickets.")


def reply(
    ticket: str,
    text: str,
    author: Annotated[str, typer.Option(help="The name that the customer sees.")],
    home: Home = None,
    demo: Demo = False,
) -> None:
    """Write to a ticket's customer. The bot is silent there until it is handed back or closed."""
    with open_desk(home, demo) as desk:
        desk.reply(ticket, text, author=author)
    say(f"Replied to ticket {ticket}.")


def gaps(days: Days = 90, limit: Limit = 20, home: Home = None, demo: Demo = False, as_json: Json = False) -> None:
    """List what customers asked and the documents don't answer."""
    with open_desk(home, demo) as desk:
        found = desk.gaps(days=days, limit=limit)
    rows = [(gap.customers, "\n".join(gap.questions), gap.nearest) for gap in found]
    show_listing(found, as_json, ["Customers", "Questions", "Nearest page"], rows, "There are no gaps.")


def outdated(
    csv: Annotated[Path | None, typer.Option(help="Also write the list to this file.")] = None,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """List the customers who were told something that the documents no longer say."""
    from bot.desk.outdated import as_csv

    with open_desk(home, demo) as desk:
        found = desk.outdated()
    if csv:
        try:
            csv.write_bytes(as_csv(found).encode())
        except OSError as error:
            raise InputError(f"Can't write {csv}: {error.strerror}. Name another file.") from error
    rows = [(one.user or "anonymous", one.time, one.path, one.old, one.new or "(removed)") for one in found]
    show_listing(
        found, as_json, ["Customer", "Told", "Page", "Then", "Now"], rows, "Nobody was told anything outdated."
    )
