"""The commands for a team's CI: eval and preview."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bot.cli.app import Cookie, Demo, Headers, Home, Json, headers_of
from bot.cli.desk import Days, open_desk
from bot.cli.show import counted, progress_bars, say, show_json, show_listing


def evaluate(
    file: Annotated[Path | None, typer.Argument(help="The cases, as YAML or JSON.")] = None,
    threshold: Annotated[float, typer.Option(min=0, max=1, help="Fail if a smaller share passes.")] = 1.0,
    generate: Annotated[
        bool, typer.Option("--generate", help="Have the LLM write cases from the documents, to FILE or the screen.")
    ] = False,
    count: Annotated[int, typer.Option(min=1, max=1000, help="How many cases to write, at most.")] = 30,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Run your own questions and conversations."""
    if generate:
        return _generate(file, count, home, demo)
    if not file:
        raise typer.BadParameter("Name the file of cases, or pass --generate to write one.")
    with open_desk(home, demo) as desk, progress_bars() as progress:
        result = desk.evaluate(file, progress=progress)
    if as_json:
        show_json(result)
    else:
        for failure in result.failures:
            say(f"Case {failure.case}: {failure.question}", "bold")
            say(f"  {'; '.join(failure.faults)}", "red")
            say(f"  {' '.join(failure.reply.split())}", "dim")
        say(f"{result.cases - len(result.failures)} of {counted(result.cases, 'case')} passed ({result.passed:.0%}).")
    raise typer.Exit(int(round(result.passed, 9) < threshold))


def _generate(file: Path | None, count: int, home: Path | None, demo: bool) -> None:
    if file and (file.exists() or not file.parent.is_dir()):
        raise typer.BadParameter(f"{file} exists already, or its folder doesn't. Name a new file.")
    with open_desk(home, demo) as desk, progress_bars() as progress:
        cases = desk.generate_cases(count, progress=progress)
    if not file:
        return typer.echo(cases, nl=False)
    file.write_text(cases, encoding="utf-8")
    return say(f"Wrote {file}. Read it, and then run: supportbot eval {file}")


def preview(
    folder: Annotated[
        str | None,
        typer.Argument(metavar="[SOURCE]", help="The edited folder, or an address. Without one, every source."),
    ] = None,
    fail_on: Annotated[
        Literal["lost", "changed"] | None, typer.Option(help="Fail if an answer is lost, or also if one changes.")
    ] = None,
    days: Days = 90,
    limit: Annotated[int, typer.Option(min=1, help="How many of the most asked questions to replay.")] = 500,
    header: Headers = None,
    cookie: Cookie = None,
    drafts: Annotated[bool, typer.Option("--drafts", help="With Zendesk's unpublished articles.")] = False,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Show how past questions would be answered after a sync, without publishing it."""
    with open_desk(home, demo) as desk, progress_bars() as progress:
        result = desk.preview(
            folder, days=days, limit=limit, progress=progress, headers=headers_of(header, cookie), drafts=drafts
        )
    rows = [(change.kind, change.times, change.question, change.old, change.new) for change in result.changes]
    show_listing(result, as_json, ["", "Asked", "Question", "Now", "After"], rows, "No answer changes.")
    if not as_json:
        say(f"Replayed {counted(result.replayed, 'question')} against {counted(len(result.edited), 'edited page')}.")
        for problem in result.problems:
            say(f"{problem.path}: {problem.reason}", "yellow")
    raise typer.Exit(int(bool(fail_on) and any(change.kind in ("lost", fail_on) for change in result.changes)))
