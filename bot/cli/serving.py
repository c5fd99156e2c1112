"""The commands that serve the bot, over HTTP or MCP."""

import logging
import threading
from contextlib import ExitStack
from typing import Annotated

import typer

from bot.cli.app import Demo, Home, located
from bot.cli.show import say
from bot.services import Services
from bot.support_bot import SupportBot, services_of
from knowledge.base.errors import SupportBotError
from knowledge.catalogue import SourceRecord

log = logging.getLogger("supportbot")


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep the folder in sync too, and not only the sites.")
    ] = False,
    home: Home = None,
    demo: Demo = False,
) -> None:
    """Serve the API, the chat widget and the support desk."""
    from bot.desk.staff import Staff
    from bot.web import server

    with SupportBot(**located(home, demo)) as bot, server.listen(host, port) as listener, ExitStack() as stack:
        services = services_of(bot)
        staff = Staff(services.database, services.settings.admin_token)
        if services.knowledge_base.catalogue.current():
            bot.check(call_llm=services.saved_settings.is_locked("llm"))  # A saved one is corrected in the console.
            services.warm_up()
        if watch or services.settings.sync_minutes:
            stop = threading.Event()
            watcher = threading.Thread(target=_keep_in_sync, args=(services, stop, watch))
            watcher.start()
            stack.callback(watcher.join)
            stack.callback(stop.set)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        say(f"Serving on {url}")
        if staff.can_sign_in():
            say(f"The console is at {url}/admin")
        else:
            typer.echo(
                f"To make the first admin, open this link. It works once:\n{url}/admin/setup?token={staff.invite()}"
            )
        server.serve(bot, listener)


def mcp(home: Home = None, demo: Demo = False) -> None:
    """Offer search and ask to another assistant, as an MCP server on standard input and output."""
    from bot.mcp_server import mcp_server

    with SupportBot(**located(home, demo)) as bot:
        server = mcp_server(bot)
        bot.check(call_llm=False)
        server.run()


def _keep_in_sync(services: Services, stop: threading.Event, with_folder: bool) -> None:
    from bot.desk import conflicts
    from ingest.watch import REMOTE, outdated_sources, stopping, watch

    catalogue, kinds = services.knowledge_base.catalogue, (*REMOTE, "folder") if with_folder else REMOTE

    def sources() -> list[SourceRecord]:
        return [source for source in catalogue.sources() if source.kind in kinds]

    def compare(asks_llm: bool) -> None:
        try:
            with stopping(stop) as progress:
                conflicts.check(services, progress, asks_llm)
        except SupportBotError as error:
            log.warning("The pages were not checked for conflicts. %s", error)

    if not (outdated := outdated_sources(catalogue)):
        compare(asks_llm=False)  # A large first ingest skips the search for conflicts.
    for report in watch(sources, services.settings, stop, outdated):
        counts = {kind: len(getattr(report, kind)) for kind in ("added", "changed", "removed")}
        problems = [vars(problem) for problem in report.problems]
        log.info("synced", extra={"fields": counts | {"source": report.source, "problems": problems}})
        compare(asks_llm=True)
