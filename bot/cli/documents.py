"""The commands about the documents: ingest, remove, search and status."""

import sys
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import Annotated, Any

import typer

from bot.answer import passage_as_dict
from bot.cli.app import Cookie, Demo, Headers, Home, Json, headers_of, load_settings, open_bot
from bot.cli.show import complain, counted, err, progress_bars, say, show_json, show_passages, show_table
from bot.support_bot import services_of
from ingest import IngestReport
from knowledge.catalogue import SourceRecord
from knowledge.links import WEB

MAX_ALIKE_PROBLEMS = 5  # Of a site's problems with the same reason, only this many are listed by name.


def _option(name: str, panel: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


def ingest(
    folder: Annotated[
        str | None, typer.Argument(metavar="[SOURCE]", help="A folder, or an address. Without one, every source.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Go on even if most documents would be removed.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Go on, and pick up changes.")] = False,
    audience: Annotated[
        list[str] | None,
        typer.Option(metavar="[PATTERN=]NAME", help="Whom its pages are for: staff, or vip/=vip.", show_default=False),
    ] = None,
    include: Annotated[list[str] | None, _option("--include", "A site", "Index only such pages.", "PATTERN")] = None,
    exclude: Annotated[list[str] | None, _option("--exclude", "A site", "Never fetch such pages.", "PATTERN")] = None,
    header: Headers = None,
    cookie: Cookie = None,
    zendesk: Annotated[
        bool, _option("--zendesk", "Zendesk", "It is a Help Center, though not on zendesk.com.")
    ] = False,
    locale: Annotated[list[str] | None, _option("--locale", "Zendesk", "Such as en-us.", "LOCALE")] = None,
    drafts: Annotated[bool | None, _option("--drafts/--no-drafts", "Zendesk", "Unpublished articles too.")] = None,
    restricted: Annotated[
        bool | None, _option("--restricted/--no-restricted", "Zendesk", "Articles for user segments too.")
    ] = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Bring the index in line with a folder, a website or a Zendesk Help Center."""
    from ingest import watch as watching  # These imports are slow, and other commands don't need them.
    from ingest.refine import refine_in_background
    from ingest.sources.naming import fetchable_sources, folder_at, source_at, with_headers
    from ingest.sync import sync, sync_each

    settings, headers = load_settings(home), headers_of(header, cookie)
    options = {"include": include, "exclude": exclude, "locales": locale, "drafts": drafts, "restricted": restricted}
    options["audience"] = audience
    if folder is None and (headers or zendesk or any(value is not None for value in options.values())):
        raise typer.BadParameter("These options are for one source. Give its address too.")
    source = None if folder is None else source_at(folder, settings, "zendesk" if zendesk else None, **options)
    if folder and source and (headers or source.kind == "site"):
        settings = with_headers(settings, folder, headers)
    refines = watch or not sys.stdout.isatty()  # A person at a terminal would rather go on to chat.
    with progress_bars() as progress:
        reports = (
            [sync(source, settings, force, progress, refines=refines)]
            if source
            else [*sync_each(settings, force, progress, refines)]
        )
    for report in reports:
        show_report(report, as_json, is_named=not source or source.kind != "folder")
    if not refines and refine_in_background(settings):
        err.print(
            "The bot can answer now. Its search goes on improving in the background for a few minutes.", style="dim"
        )
    if not watch:
        raise typer.Exit(any(report.error or report.is_cut_short for report in reports))

    def watched() -> list[SourceRecord]:
        if folder and source and source.kind == "folder":
            return [folder_at(folder)]
        return [record for record in fetchable_sources(settings) if not source or record.id == source.id]

    err.print(f"Watching {source.location if source else 'every source'}. Ctrl-C stops.", style="dim")
    with suppress(KeyboardInterrupt):
        for report in watching.watch(watched, settings, None):
            show_report(report, as_json, is_named=not source)


def remove(
    source: Annotated[str, typer.Argument(help="The folder, address or name, as `status` lists it.")],
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Take a source and its documents out of the index."""
    from ingest import remove_source

    show_report(remove_source(source, home), as_json, is_named=True)


def search(
    question: str,
    user: Annotated[str | None, typer.Option(help="Also search the pages for this customer's audiences.")] = None,
    k: Annotated[int, typer.Option("-k", help="How many passages to show.")] = 4,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Show the passages that best match a question."""
    with open_bot(home, demo, for_one_question=True) as bot:
        passages = bot.search(question, k=k, user=user)
    if as_json:
        show_json(list(map(passage_as_dict, passages)))
    else:
        show_passages(passages)


def status(home: Home = None, demo: Demo = False, as_json: Json = False) -> None:
    """Show what is indexed, and check that the stores and the LLM reply."""
    with open_bot(home, demo) as bot:
        fields = asdict(bot.status())
        if as_json:
            show_json(fields)
        else:
            fields |= {name: ", ".join(fields[name]) for name in ("languages", "stores")}
            fields |= {"llm": fields["llm"] or "none: answers are quoted"}
            show_table(["", ""], [field for field in fields.items() if field[0] not in ("folder", "sources")])
            say()
            rows = [
                (
                    source["location"],
                    source["kind"],
                    source["documents"],
                    source["synced"],
                    source["error"] or _describe(source["options"]),
                )
                for source in fields["sources"]
            ]
            show_table(["Source", "Kind", "Documents", "Synced", "Options or error"], rows)
        for check in services_of(bot).optional_stores.values():
            check()
        bot.check()


def show_report(report: IngestReport, as_json: bool, is_named: bool = False) -> None:
    if as_json:
        show_json(asdict(report))
        return
    if is_named:
        say(report.source, "bold")
    if report.error:
        complain(report.error)
        return
    if report.rebuilt:
        say(f"Rebuilt the index, because {report.rebuilt}.")
    changes = ", ".join(
        f"{len(getattr(report, kind)):,} {kind}" for kind in ("added", "changed", "removed", "unchanged")
    )
    say(f"Documents: {changes}. The index holds {counted(report.passages, 'passage')}.")
    for names, count in Counter(", ".join(names) for names in report.restricted.values()).most_common():
        say(f"Only for {names}: {counted(count, 'page')}. `supportbot audience` lists them.")
    if report.conflicts:
        say(f"Pairs of statements that seem to disagree: {report.conflicts:,}. `supportbot conflicts` lists them.")
    if report.unsupported:
        kinds = Counter(
            PurePosixPath(path.partition("?")[0]).suffix.lower() or "without extension" for path in report.unsupported
        )
        listing = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        say(f"Passed over {counted(len(report.unsupported), 'unsupported file')}: {listing}.")
    reasons = Counter[str]()
    for problem in report.problems:
        reasons[problem.reason] += 1
        if reasons[problem.reason] <= MAX_ALIKE_PROBLEMS or not WEB.match(report.source):
            say(f"{problem.path}: {problem.reason}", "yellow")
    for reason, count in reasons.items() if WEB.match(report.source) else ():
        if count > MAX_ALIKE_PROBLEMS:
            say(f"And {count - MAX_ALIKE_PROBLEMS:,} more, which --json lists: {reason}", "yellow")


def _describe(options: dict[str, Any]) -> str:
    return "; ".join(
        name if value is True else f"{name} {', '.join(value)}" for name, value in options.items() if value
    )
