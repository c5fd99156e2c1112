"""A bot that answers as the live one does, but whose turns, facts and tickets go to a scratch store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.parts import Brought, Parts
from knowledge.base.settings import EMBEDDED
from knowledge.library import Library


@contextmanager
def rehearsal(live: Parts, library: Library | None = None, with_llm: bool = False) -> Iterator[Parts]:
    silenced = {"webhook_url": None, "smtp_url": None, "tickets_per_hour": 0, "fact_storage": "sql"}
    if not with_llm:
        silenced |= {"llm": None, "condense_llm": None}
    brought = replace(live.brought, fact_storage=None) if with_llm else Brought()
    with live.database.explained(), TemporaryDirectory(prefix="supportbot-") as scratch:
        settings = live.settings.model_copy(update=EMBEDDED | silenced | {"home": Path(scratch)})
        parts = Parts(settings, brought, library or live.library, live.lessons)
        try:
            yield parts
        finally:
            parts.background.wait()
            parts.database.close()
