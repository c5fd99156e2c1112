"""The commands about the documents: ingest, search and status."""

from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from bot.answer import passage_as_dict
from bot.cli.app import Demo, Home, Json, load_settings, open_bot
from bot.cli.show import counted, err, progress_bars, say, show_json, show_passages, show_table
from ingest import IngestReport, ingest_folder, watch_folder


def ingest(
    folder: Annotated[Path, typer.Argument(help="The folder of documents.")],
    force: Annotated[bool, typer.Option("--force", help="Go on even if most documents would be removed.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Go on, and pick up edits as they are saved.")] = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Bring the index in line with a folder of documents."""
    load_settings(home)  # a misspelt setting shows now, not after the ingest
    with progress_bars() as progress:
        report = ingest_folder(folder, home, force=force, progress=progress)
    show_report(report, as_json)
    if watch:
        err.print(f"Watching {folder}. Ctrl-C stops.", style="dim")
        with suppress(KeyboardInterrupt):
            for report in watch_folder(folder, home):
                show_report(report, as_json)


def search(
    question: str,
    k: Annotated[int, typer.Option("-k", help="How many passages to show.")] = 4,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Show the passages that best match a question."""
    with open_bot(home, demo) as bot:
        passages = bot.search(question, k=k)
    if as_json:
        show_json(list(map(passage_as_dict, passages)))
    else:
        show_passages(passages)


def status(home: Home = None, demo: Demo = False, as_json: Json = False) -> None:
    """Show what is indexed, and check that the LLM replies."""
    with open_bot(home, demo) as bot:
        fields = asdict(bot.status())
        if as_json:
            show_json(fields)
        else:
            fields |= {"languages": ", ".join(fields["languages"]), "llm": fields["llm"] or "none: answers are quoted"}
            show_table(["", ""], fields.items())
        bot.check()


def show_report(report: IngestReport, as_json: bool = False) -> None:
    if as_json:
        show_json(asdict(report))
        return
    if report.rebuilt:
        say(f"Rebuilt the index, because {report.rebuilt}.")
    changes = ", ".join(
        f"{len(getattr(report, kind)):,} {kind}" for kind in ("added", "changed", "removed", "unchanged")
    )
    say(f"Documents: {changes}. The index holds {counted(report.passages, 'passage')}.")
    if report.unsupported:
        kinds = Counter(PurePosixPath(path).suffix.lower() or "without extension" for path in report.unsupported)
        listing = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        say(f"Passed over {counted(len(report.unsupported), 'unsupported file')}: {listing}.")
    for problem in report.problems:
        say(f"{problem.path}: {problem.reason}", "yellow")
