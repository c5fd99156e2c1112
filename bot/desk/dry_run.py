"""A bot that answers as the live one does, but whose turns, facts and tickets go to a scratch store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.chain import Brought, Chain
from bot.support_bot import assemble
from knowledge.base.settings import EMBEDDED
from knowledge.knowledge_base import KnowledgeBase


@contextmanager
def dry_run(live: Chain, knowledge_base: KnowledgeBase | None = None, with_llm: bool = False) -> Iterator[Chain]:
    silenced = {"webhook_url": None, "smtp_url": None, "tickets_per_hour": 0, "fact_storage": "sql"}
    if not with_llm:
        silenced |= {"llm": None, "condense_llm": None}
    brought = replace(live.brought, fact_storage=None) if with_llm else Brought()
    with live.database.explained(), TemporaryDirectory(prefix="supportbot-") as scratch:
        settings = live.settings.model_copy(update=EMBEDDED | silenced | {"home": Path(scratch)})
        chain = assemble(settings, brought, knowledge_base or live.knowledge_base, live.lessons)
        try:
            yield chain
        finally:
            chain.background.wait()
            chain.database.close()
