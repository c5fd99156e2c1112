"""The `supportbot` command: a thin adapter over the library."""

import logging
import os
import sys

from bot.cli import conversation, documents, memory
from bot.cli.app import app
from bot.cli.show import StatusLines, complain
from knowledge import SupportBotError

for command in (documents.ingest, conversation.ask, conversation.chat, documents.search, documents.status):
    app.command()(command)
app.add_typer(memory.app, name="memory")


def main() -> None:
    log = logging.getLogger("supportbot")
    log.addHandler(StatusLines())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="supportbot")
    except SupportBotError as error:
        if os.environ.get("SUPPORTBOT_DEBUG"):
            raise
        complain(str(error))
        sys.exit(1)
