"""Put a bot together. The web server and the support desk work with the same parts."""

from __future__ import annotations

import logging
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from bot import tables
from bot.answer.answerer import Answerer
from bot.answer.cache import AnswerCache
from bot.answer.research import Researcher
from bot.answer.result import Answer
from bot.answer.tools import Toolbox
from bot.answer.writing import Writer
from bot.background import Background
from bot.chain import Chain
from bot.counters import Counters
from bot.handoff.courier import Courier
from bot.handoff.receivers import receivers_of
from bot.handoff.talk import HandoffTalk
from bot.handoff.tickets import Tickets
from bot.lessons.book import LessonBook
from bot.lessons.matching import Matcher
from bot.lessons.reflection import Reflection
from bot.llm import LLM
from bot.memory.erasure import Erased, Eraser
from bot.memory.facts import FactStore, NoFactStore, SqlFactStore
from bot.memory.history import HistoryStrategy, LastRounds
from bot.memory.profiles import Profiles
from bot.memory.summary import Summarising
from bot.memory.talk import MemoryTalk
from bot.settings import Settings
from bot.turn import Request
from bot.understanding.reading import Reader
from knowledge.base.database import Database, now
from knowledge.base.errors import ModelError, SettingsError
from knowledge.library import Library
from knowledge.search import Query, search

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool

TIDYING_INTERVAL_S = 3600

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class Brought:
    """The host's own objects, each in place of what the settings name."""

    llm: BaseChatModel | None = None
    condense_llm: BaseChatModel | None = None
    history_strategy: HistoryStrategy | None = None
    fact_storage: FactStore | None = None
    tools: Sequence[BaseTool] = ()


class Parts:
    def __init__(
        self, settings: Settings, brought: Brought, library: Library | None = None, lessons: LessonBook | None = None
    ) -> None:
        """A rehearsal borrows the `library` and `lessons` of another store."""
        self.settings, self.brought = settings, brought
        self.reader = Reader(settings.phrases, settings.concepts, settings.device)
        self.database = Database(settings)
        self.library = library or Library(self.database, settings)
        self.database.migrate("bot", tables.MIGRATIONS)
        self.counters, self.background = Counters(self.database), Background()
        self.llm = self._connect(brought.llm or settings.llm)
        self.condenser = self._connect(brought.condense_llm or settings.condense_llm) or self.llm
        if brought.tools and not self.llm:
            raise SettingsError("Tools need an LLM to call them. Pass llm=, or set SUPPORTBOT_LLM.")

        store = self._fact_store()
        self.profiles = Profiles(store, self.database, self.reader, settings)
        self.eraser = Eraser(self.database, store)
        self.lessons = lessons or LessonBook(self.database)
        receivers = receivers_of(settings)
        self.tickets = Tickets(self.database, list(receivers))
        self.courier = Courier(self.tickets, receivers)
        self.chain = Chain(
            settings=settings,
            database=self.database,
            library=self.library,
            reader=self.reader,
            strategy=self._strategy(),
            memory=MemoryTalk(self.profiles, self.eraser, self.reader),
            handoff=HandoffTalk(self.tickets, self.counters, self.reader, settings),
            answerer=Answerer(
                self.reader, Researcher(settings, self.reader, self.lessons, self.condenser), self._writer()
            ),
            reflection=Reflection(self.database, self.llm, self.background),
            llm=self.llm,
            background=self.background,
        )
        self._tidy_at = 0.0

    def stream(self, request: Request) -> Generator[str | Answer]:
        self.tidy()
        self.courier.start()
        yield from self.chain.run(request)

    def ask(self, request: Request) -> Answer:
        *_, answer = self.stream(request)
        assert isinstance(answer, Answer)
        return answer

    def warm_up(self) -> None:
        """Load now what the first customer would otherwise wait for."""
        snapshot = self.library.snapshot()
        search(snapshot, Query("hello"), 1)
        self.reader.read("hello", snapshot.names)
        Matcher(self.reader, self.settings).prepare(self.lessons.approved(), snapshot.generation.languages)
        try:
            self.reader.read("你好", snapshot.names)
        except ModelError as error:
            log.warning("Messages in Chinese will fail. %s", error)

    def settled(self, subject: str) -> str:
        """The subject, once what their last turn left to do is done."""
        self.background.wait(subject)
        self.tidy()
        return subject

    def forget(self, subject: str, concept: str | None = None) -> Erased:
        self.settled(subject)
        if concept is None:
            return self.eraser.erase(subject)
        facts = [fact for fact in self.profiles.store.load(subject) if fact.concept == concept]
        self.chain.memory.forget(subject, facts)
        return Erased(facts=len(facts))

    def tidy(self) -> None:
        """Now and then, delete what has expired."""
        if time.monotonic() < self._tidy_at:
            return
        days = self.settings.retention_days
        self._tidy_at = time.monotonic() + min(TIDYING_INTERVAL_S, (days or 1) * 86400 / 10)
        self.counters.sweep()
        if days:
            self.eraser.expire(now() - timedelta(days=days))

    def _connect(self, model: str | BaseChatModel | None) -> LLM | None:
        return LLM(model, self.settings, self.counters) if model else None

    def _writer(self) -> Writer | None:
        if not self.llm:
            return None
        settings, tools = self.settings, self.brought.tools
        cache = AnswerCache(self.database, settings, " ".join([self.llm.name, *(tool.name for tool in tools)]))
        return Writer(settings, self.llm, cache, Toolbox(tools, settings.llm_timeout, settings.tracing))

    def _fact_store(self) -> FactStore:
        if self.brought.fact_storage is not None:
            return self.brought.fact_storage
        return SqlFactStore(self.database) if self.settings.fact_storage == "sql" else NoFactStore()

    def _strategy(self) -> HistoryStrategy:
        settings = self.settings
        if self.brought.history_strategy is not None:
            return self.brought.history_strategy
        if settings.history_strategy == "summary":
            return Summarising(settings, self.reader, self.llm)
        is_window = settings.history_strategy == "window"
        return LastRounds(settings.window_rounds if is_window else settings.buffer_messages // 2)
