"""Put a chain together from the settings and the host's own parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bot.chain import Brought, Chain
from bot.handoff.outbox import Outbox, receivers_of
from bot.handoff.tickets import Tickets
from bot.language.pack import Packs
from bot.lessons.book import LessonBook
from bot.lessons.reflection import Reflection
from bot.llm import LLM
from bot.memory.erasure import Eraser
from bot.memory.facts import FactStore, NoFactStore, Profiles, SqlFactStore
from bot.memory.history import HistoryStrategy, LastRounds
from bot.memory.summary import Summarising
from bot.response.cache import AnswerCache
from bot.response.generative import Generative
from bot.response.responder import Responder
from bot.response.tools import Toolbox
from bot.retrieval.retriever import Retriever
from bot.settings import Settings
from bot.store.counters import Counters
from bot.store.ordering import Background
from bot.store.tables import MIGRATIONS
from bot.understanding.local import LocalUnderstander
from knowledge.base.database import Database
from knowledge.base.errors import SettingsError
from knowledge.knowledge_base import KnowledgeBase

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


def assemble(
    settings: Settings, brought: Brought, knowledge_base: KnowledgeBase | None = None, lessons: LessonBook | None = None
) -> Chain:
    """A dry run borrows the `knowledge_base` and `lessons` of another store."""
    packs, database = Packs(settings), Database(settings)
    knowledge_base, lessons = knowledge_base or KnowledgeBase(database, settings), lessons or LessonBook(database)
    database.migrate("bot", MIGRATIONS)
    counters, background, receivers = Counters(database), Background(), receivers_of(settings)
    models = (brought.llm or settings.llm, brought.condense_llm or settings.condense_llm)
    llm, condense_llm = (LLM(model, settings, counters) if model else None for model in models)
    if brought.tools and not llm:
        raise SettingsError("Tools need an LLM to call them. Pass llm=, or set SUPPORTBOT_LLM.")
    profiles = Profiles(_fact_store(settings, brought, database), database, packs, settings)
    tickets = Tickets(database, list(receivers), counters, settings.tickets_per_hour)
    return Chain(
        settings=settings,
        brought=brought,
        database=database,
        knowledge_base=knowledge_base,
        packs=packs,
        counters=counters,
        strategy=_strategy(settings, brought, packs, llm),
        profiles=profiles,
        eraser=Eraser(database, profiles, counters, packs, knowledge_base.catalogue.mentions, settings),
        lessons=lessons,
        reflection=Reflection(database, llm, background),
        tickets=tickets,
        outbox=Outbox(tickets, receivers),
        understander=LocalUnderstander(packs, profiles),
        retriever=Retriever(settings, packs, lessons, condense_llm or llm, has_writer=llm is not None),
        responder=Responder(
            settings, packs, _generative(settings, brought.tools, database, packs, llm) if llm else None
        ),
        llm=llm,
        background=background,
    )


def _generative(
    settings: Settings, tools: Sequence[BaseTool], database: Database, packs: Packs, llm: LLM
) -> Generative:
    cache = AnswerCache(database, settings, " ".join([llm.name, *(tool.name for tool in tools)]))
    return Generative(settings, packs, llm, cache, Toolbox(tools, settings.llm_timeout, settings.tracing))


def _fact_store(settings: Settings, brought: Brought, database: Database) -> FactStore:
    if brought.fact_storage is not None:
        return brought.fact_storage
    return SqlFactStore(database) if settings.fact_storage == "sql" else NoFactStore()


def _strategy(settings: Settings, brought: Brought, packs: Packs, llm: LLM | None) -> HistoryStrategy:
    if brought.history_strategy is not None:
        return brought.history_strategy
    if settings.history_strategy == "summary":
        return Summarising(settings, packs, llm)
    is_window = settings.history_strategy == "window"
    return LastRounds(settings.window_rounds if is_window else settings.buffer_messages // 2)
