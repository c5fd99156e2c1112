"""Every command, and how errors and notices are shown."""

import errno
import io
import logging
import os
import sys
from collections.abc import Callable

from bot.cli import checks, conversation, desk, documents, knowledge, lessons, memory, models, serving, staff, store
from bot.cli.app import app
from bot.cli.show import StatusLines, complain
from knowledge.base.errors import SupportBotError


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(command)


_add(
    "Documents",
    documents.ingest,
    documents.remove,
    documents.search,
    documents.status,
    knowledge.audience,
    knowledge.conflicts,
)
_add("Conversations", conversation.ask, conversation.chat, serving.serve, serving.mcp)
_add(
    "Support desk",
    desk.numbers,
    desk.conversations,
    desk.conversation,
    desk.tickets,
    desk.reply,
    desk.actions,
    desk.gaps,
    desk.outdated,
)
_add("Support desk", checks.preview)
_add("Store", store.backup, store.restore, models.download)
app.command("eval", rich_help_panel="Support desk")(checks.evaluate)
app.add_typer(memory.app, name="memory", rich_help_panel="Conversations")
app.add_typer(lessons.app, name="lessons", rich_help_panel="Support desk")
app.add_typer(staff.app, name="staff", rich_help_panel="Support desk")


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe gets UTF-8, and a terminal what it can show
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    log = logging.getLogger("supportbot")
    log.addHandler(StatusLines())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="supportbot")
    except (SupportBotError, OSError) as error:
        if os.environ.get("SUPPORTBOT_DEBUG"):
            raise
        complain(str(error) if isinstance(error, SupportBotError) else f"{error}. {_advice_for(error)}")
        sys.exit(1)


def _advice_for(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "Check the free space of the disk, and of the temporary folder."
    return "Check that file's name and place."
