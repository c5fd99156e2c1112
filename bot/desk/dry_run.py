"""A bot that answers as the live one does, but whose turns, facts and tickets go to a scratch store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.services import Overrides, Services
from knowledge.base.settings import EMBEDDED
from knowledge.knowledge_base import KnowledgeBase


@contextmanager
def dry_run(
    live: Services, knowledge_base: KnowledgeBase | None = None, with_llm: bool = False, with_tools: bool = True
) -> Iterator[Services]:
    silenced = {
        "webhook_url": None,
        "smtp_url": None,
        "tickets_per_hour": 0,
        "visitor_tokens": 0,
        "fact_storage": "sql",
    }
    if not with_llm:
        silenced |= {"llm": None, "condense_llm": None}
    overrides = (
        replace(live.overrides, fact_storage=None) if with_llm else Overrides(retriever=live.overrides.retriever)
    )
    overrides = overrides if with_tools else replace(overrides, tools=())
    with live.database.explained(), TemporaryDirectory(prefix="supportbot-") as scratch:
        settings = live.settings.model_copy(update=EMBEDDED | silenced | {"home": Path(scratch)})
        services = Services(settings, overrides, knowledge_base or live.knowledge_base, live.lessons)
        try:
            yield services
        finally:
            services.background.wait()
            services.database.close()
