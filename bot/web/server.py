"""Run the app under uvicorn, with a log of JSON lines."""

import json
import logging
import signal
import socket
from datetime import UTC, datetime

import uvicorn

from bot.support_bot import SupportBot, services_of
from bot.web.app import create_app
from knowledge.base.errors import SettingsError

GRACE_S = 90  # At shutdown, answers in flight get this long to finish.


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        trace = {"traceback": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps(line | getattr(record, "fields", {}) | trace, ensure_ascii=False)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SettingsError(
            f"Can't listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each streamed piece waits 40 ms
    return listener


def serve(bot: SupportBot, listener: socket.socket) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    for name in ("supportbot", "uvicorn"):
        logging.getLogger(name).handlers = [handler]
    services_of(bot).outbox.start()
    config = uvicorn.Config(
        app := create_app(bot, syncs=bool(services_of(bot).settings.sync_minutes)),
        log_config=None,
        access_log=False,  # it would print query strings
        proxy_headers=False,  # identity.py reads them, from the configured proxies alone
        timeout_graceful_shutdown=GRACE_S,
    )
    # Uvicorn raises the signal again when it is done, which would end the process before the bot is closed.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: None)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.site.long_poll.is_closing = True  # Otherwise shutdown would wait for every long poll.
            await super().shutdown(sockets)

    Server(config).run([listener])
