"""The command that serves the bot over HTTP."""

import logging
import threading
from contextlib import ExitStack
from typing import Annotated, Any

import typer

from bot.cli.app import Demo, Home, located
from bot.cli.show import say
from bot.support_bot import SupportBot, chain_of
from ingest import watch_all

log = logging.getLogger("supportbot")


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    watch: Annotated[bool, typer.Option("--watch", help="Keep every source in sync.")] = False,
    home: Home = None,
    demo: Demo = False,
) -> None:
    """Serve the API, the chat widget and the support desk."""
    from bot.web import server

    place = located(home, demo)
    with SupportBot(**place) as bot, server.listen(host, port) as listener, ExitStack() as stack:
        bot.check()
        chain_of(bot).warm_up()
        if watch:
            stop = threading.Event()
            watcher = threading.Thread(target=_keep_in_sync, args=(stop, place))
            watcher.start()
            stack.callback(watcher.join)
            stack.callback(stop.set)
        say(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.serve(bot, listener)


def _keep_in_sync(stop: threading.Event, place: dict[str, Any]) -> None:
    for report in watch_all(stop=stop, **place):
        counts = {kind: len(getattr(report, kind)) for kind in ("added", "changed", "removed")}
        problems = [vars(problem) for problem in report.problems]
        log.info("synced", extra={"fields": counts | {"source": report.source, "problems": problems}})
