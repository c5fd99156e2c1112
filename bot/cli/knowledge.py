"""The commands by which staff look after the pages: who may read each, and those that disagree."""

from typing import Annotated

import typer

from bot.cli.app import Demo, Home, Json
from bot.cli.desk import open_desk
from bot.cli.show import counted, progress_bars, say, show_json, show_listing, show_table
from knowledge.conflicts import Statement

ORIGINS = {"page": "the page", "pattern": "its source", "notice": "its own text: held back", "staff": "staff"}


def audience(
    pattern: Annotated[str | None, typer.Argument(metavar="[PAGE]", help="A path, or a pattern with *.")] = None,
    names: Annotated[
        str | None, typer.Argument(metavar="[AUDIENCE]", help="everyone, staff, or names such as vip,trade.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go by the page's own marks again.")] = False,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """List the pages that are not for everyone, or choose whom a page is for."""
    if bool(pattern) != bool(names or reset):
        raise typer.BadParameter("Give a page together with an audience, or with --reset.")
    with open_desk(home, demo) as desk:
        if pattern:
            changed = desk.set_audience(pattern, None if reset else names)
            if not as_json:
                say(f"Set {counted(len(changed), 'page')}.")
        pages = desk.audiences()
    rows = [(path, ", ".join(access.audiences) or "everyone", ORIGINS[access.origin]) for path, access in pages.items()]
    listed = [{"path": path, **vars(access)} for path, access in pages.items()]
    show_listing(listed, as_json, ["Page", "For", "Set by"], rows, "Every page is for everyone.")


def conflicts(
    first: Annotated[str | None, typer.Option(metavar="ID", help="Go by this pair's first page.")] = None,
    second: Annotated[str | None, typer.Option(metavar="ID", help="Go by this pair's second page.")] = None,
    dismiss: Annotated[str | None, typer.Option(metavar="ID", help="Both are right.")] = None,
    undo: Annotated[str | None, typer.Option(metavar="ID", help="Take back the decision on this pair.")] = None,
    decided: Annotated[bool, typer.Option("--decided", help="List the pairs that have been decided.")] = False,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """List the pages that disagree, the most asked first."""
    with open_desk(home, demo) as desk, progress_bars() as progress:
        if first:
            desk.decide_conflict(first, "first")
        if second:
            desk.decide_conflict(second, "second")
        if dismiss:
            desk.decide_conflict(dismiss, "dismissed")
        if undo:
            desk.decide_conflict(undo, None)
        pairs = desk.conflicts(decided=decided, progress=progress)
    if as_json:
        return show_json(pairs)
    for pair in pairs:
        verdict = f"The bot goes by {pair.preferred}." if pair.preferred else "The bot may give either."
        say(f"{pair.id}  Used in {counted(pair.times, 'answer')}. {verdict}", "bold")
        show_table([_source_of(pair.first), _source_of(pair.second)], [(pair.first.text, pair.second.text)])
        say()
    if not pairs:
        return say("No pair has been decided." if decided else "No pages were found to disagree.")
    return say("Decide with --first ID, --second ID or --dismiss ID, or correct a page and ingest it.", "dim")


def _source_of(statement: Statement) -> str:
    return f"{statement.path} ({statement.date})" if statement.date else statement.path
