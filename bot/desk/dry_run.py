"""A bot that answers as the live one does, but whose turns, facts and tickets go to a scratch store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.actions.toolbox import Toolbox
from bot.services import Overrides, Services
from knowledge.base.settings import EMBEDDED
from knowledge.knowledge_base import KnowledgeBase


@contextmanager
def dry_run(
    live: Services,
    knowledge_base: KnowledgeBase | None = None,
    with_llm: bool = False,
    rehearsal: Toolbox | None = None,
) -> Iterator[Services]:
    """It has no tool and no procedure, unless it is given a `rehearsal` of the live tools."""
    silenced = {
        "webhook_url": None,
        "smtp_url": None,
        "tickets_per_hour": 0,
        "visitor_tokens": 0,
        "fact_storage": "sql",
        "http_tools": (),
        "mcp_servers": (),
        "procedures": None,
        "always_person": (),
    }
    if not with_llm:
        silenced |= {"llm": None, "condense_llm": None}
    overrides = Overrides(retriever=live.overrides.retriever)
    if with_llm:
        overrides = replace(live.overrides, fact_storage=None, toolbox=rehearsal if live.llm else None)
    with live.database.explained(), TemporaryDirectory(prefix="supportbot-") as scratch:
        settings = live.settings.model_copy(update=EMBEDDED | silenced | {"home": Path(scratch)})
        procedures = None if rehearsal is None else live.procedures
        services = Services(settings, overrides, knowledge_base or live.knowledge_base, live.lessons, procedures)
        try:
            yield services
        finally:
            services.background.wait()
            services.runner.stop()
            services.database.close()
