"""The support desk's commands about what has happened."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bot.cli.app import AUTHOR, Demo, Home, Json, open_bot
from bot.cli.show import say, show_json, show_listing, show_table
from bot.dialogue.receipts import summary_of
from knowledge.base.errors import InputError

if TYPE_CHECKING:
    from bot.desk import Desk

# Two tables, so that each fits a terminal of 80 columns.
NUMBER_TABLES = (
    ("answered", "declined", "chat", "handed_off", "rated_up", "rated_down"),
    ("median_ms", "p95_ms", "fallbacks", "tokens", "cost"),
)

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
    language: Annotated[str | None, typer.Option(help="Only this language, such as es or zh-Hant.")] = None,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Count answers, declines, handoffs, ratings, time, tokens and cost."""
    from bot.desk.numbers import cost_in_words

    with open_desk(home, demo) as desk:
        counts = desk.numbers(days=days, language=language)
    if as_json:
        return show_json(counts)
    tallies = counts.by_day | counts.by_language | {"total": counts.total}
    rows = {
        label: vars(tally) | {"cost": cost_in_words(tally.cost)}
        for label, tally in tallies.items()
        if any(astuple(tally))
    }
    for columns in NUMBER_TABLES:
        headers = ["", *(column.replace("_", " ") for column in columns)]
        show_table(headers, [(label, *(row[column] for column in columns)) for label, row in rows.items()])
        say()
    outcomes = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in vars(counts.conversations).items())
    return say(f"Conversations: {outcomes}.")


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
        headings = desk.conversations(search, only=only, limit=limit)
    if as_json:
        return show_json(headings)
    for heading in headings:
        time = f"{heading.time.astimezone():%Y-%m-%d %H:%M}"
        say(f"{heading.id}  {time}  {heading.user or 'anonymous'}  {heading.status}", "dim")
        say(f"  {heading.message}")
    return None if headings else say("No conversation matches.")


def conversation(
    answer_id: Annotated[str, typer.Argument(metavar="ID")],
    case: Annotated[bool, typer.Option("--case", help="Print it as a case for `supportbot eval`.")] = False,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Show one conversation, with the reasons for each answer."""
    from bot.desk.numbers import usage_in_words

    with open_desk(home, demo) as desk:
        if case:
            return say(desk.case(answer_id), end="")
        stored = desk.conversation(answer_id)
    if as_json:
        return show_json(stored)
    for turn in stored.turns:
        say(f"{turn.author}:" if turn.author else f"> {turn.message}", "bold")
        say(turn.answer.text)
        reasons = [f"searched for: {turn.answer.query}"] if turn.answer.query else []
        reasons += [f"{hit['score']:6.2f} {hit['path']} {hit['section']}" for hit in turn.passages]
        reasons += [f"fact: {fact['concept']}: {fact['value']}" for fact in turn.facts]
        reasons += [f"lesson: {lesson_id}" for lesson_id in turn.answer.lessons]
        for rejection in turn.rejections:
            reasons.append(f"rejected: {rejection['sentence']} ({rejection['why']})")
            if "source" in rejection:
                reasons.append(f"its source: {rejection['source']} ({rejection['path']})")
        if turn.answer.tokens:
            reasons.append(f"tokens: {usage_in_words(turn.answer)}")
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
        states = desk.tickets(search, closed=closed, limit=limit)
    rows = [
        (
            state.ticket.id,
            state.ticket.waiting,
            state.user or "anonymous",
            state.ticket.contact,
            state.ticket.problem,
            state.delivery,
        )
        for state in states
    ]
    headers = ["Ticket", "Waiting since", "Customer", "Contact", "Problem", "Delivery"]
    show_listing(states, as_json, headers, rows, "There are no tickets.")


def actions(
    approve: Annotated[str | None, typer.Option(metavar="ID", help="Run this action.")] = None,
    reject: Annotated[str | None, typer.Option(metavar="ID", help="Turn this one down.")] = None,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """List the actions that wait for approval."""
    with open_desk(home, demo) as desk:
        decided = [
            *([desk.approve_action(approve)] if approve else []),
            *([desk.reject_action(reject)] if reject else []),
        ]
        waiting = desk.actions()
    for call in () if as_json else decided:
        later = ". A running bot that has its tool will run it" if call.state == "approved" else ""
        say(f"{summary_of(call)}: {call.state}{later}.")
    if as_json:
        return show_json(waiting)
    for call in waiting:
        say(f"{call.id}  ticket {call.ticket}", "bold")
        say(f"  For {call.user}: {summary_of(call)}")
    return say("Decide with --approve ID or --reject ID." if waiting else "No action waits for approval.", "dim")


def reply(
    ticket: str,
    text: str,
    author: Annotated[str, typer.Option(help="The name that the customer sees.")] = "Support",
    home: Home = None,
    demo: Demo = False,
) -> None:
    """Write to a ticket's customer. The bot is silent there until it is handed back or closed."""
    with open_desk(home, demo) as desk:
        desk.reply(ticket, text, author=author)
    say(f"Replied to ticket {ticket}.")


def gaps(
    draft: Annotated[str | None, typer.Option(metavar="ID", help="Have the LLM draft a page for this gap.")] = None,
    days: Days = 90,
    limit: Limit = 20,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """List what customers asked and the documents don't answer."""
    with open_desk(home, demo) as desk:
        if draft:
            return say(desk.draft_article(draft), end="")
        listed = desk.gaps(days=days, limit=limit)
    rows = [(gap.id, gap.customers, "\n".join(gap.questions), gap.nearest) for gap in listed]
    return show_listing(listed, as_json, ["Gap", "Customers", "Questions", "Nearest page"], rows, "There are no gaps.")


def outdated(
    csv: Annotated[Path | None, typer.Option(help="Also write the list to this file.")] = None,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """List the customers who were told something that the documents no longer say."""
    from bot.desk.outdated import as_csv

    with open_desk(home, demo) as desk:
        entries = desk.outdated()
    if csv:
        try:
            csv.write_bytes(as_csv(entries).encode())
        except OSError as error:
            raise InputError(f"Can't write {csv}: {error.strerror}. Name another file.") from error
    rows = [
        (entry.user or "anonymous", entry.time, entry.path, entry.old, entry.new or "(removed)") for entry in entries
    ]
    show_listing(
        entries, as_json, ["Customer", "Told", "Page", "Then", "Now"], rows, "Nobody was told anything outdated."
    )
