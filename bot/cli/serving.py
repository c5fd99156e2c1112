"""The command that serves the bot over HTTP."""

import logging
import threading
from contextlib import ExitStack
from typing import Annotated, Any

import typer

import ingest
from bot.cli.app import Demo, Home, located
from bot.cli.show import say
from bot.support_bot import SupportBot, services_of
from knowledge.base.errors import NoIndexError

log = logging.getLogger("supportbot")


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    watch: Annotated[bool, typer.Option("--watch", help="Keep every source in sync.")] = False,
    home: Home = None,
    demo: Demo = False,
) -> None:
    """Serve the API, the chat widget and the support desk."""
    from bot.desk.staff import Staff
    from bot.web import server

    place = located(home, demo)
    with SupportBot(**place) as bot, server.listen(host, port) as listener, ExitStack() as stack:
        services = services_of(bot)
        has_console = Staff(services.database, services.settings.admin_token).can_sign_in()
        if services.knowledge_base.catalogue.current():
            bot.check()
            services.warm_up()
        elif not has_console:
            raise NoIndexError(
                f"There is no index in {services.database.dialect.name} yet. Run `supportbot ingest FOLDER`, or add "
                "documents in the console: `supportbot staff add NAME --role admin` makes an account for it."
            )
        if watch:
            stop = threading.Event()
            watcher = threading.Thread(target=_keep_in_sync, args=(stop, place))
            watcher.start()
            stack.callback(watcher.join)
            stack.callback(stop.set)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        say(f"Serving on {url}")
        if has_console:
            say(f"The console is at {url}/admin")
        server.serve(bot, listener)


def _keep_in_sync(stop: threading.Event, place: dict[str, Any]) -> None:
    for report in ingest.watch_all(stop=stop, **place):
        counts = {kind: len(getattr(report, kind)) for kind in ("added", "changed", "removed")}
        problems = [vars(problem) for problem in report.problems]
        log.info("synced", extra={"fields": counts | {"source": report.source, "problems": problems}})
