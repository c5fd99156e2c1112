"""Put the bot's parts together. The command line, the server and the desk use them by these names."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from bot.actions.calls import ActionCalls
from bot.actions.runner import Runner
from bot.actions.toolbox import Toolbox
from bot.answer import Fact
from bot.attachments.store import Attachments
from bot.chain import Chain
from bot.dialogue.engine import Context, Engine, Engines
from bot.handoff.outbox import Outbox
from bot.handoff.receivers import receivers_of
from bot.handoff.tickets import Tickets
from bot.lessons.book import LessonBook
from bot.lessons.feedback import Feedback
from bot.llm.cache import PromptCache
from bot.llm.translate import Catalogues
from bot.loader import Loader
from bot.local.engine import LocalEngine
from bot.local.pack import Packs
from bot.local.replay import Replay
from bot.local.revision import key_words
from bot.local.summarise import key_sentences
from bot.memory.customers import Customers
from bot.memory.erasure import Eraser
from bot.memory.facts import FactStore, NoFactStore, Profiles, SqlFactStore
from bot.memory.history import Conversations, HistoryStrategy, LastRounds
from bot.memory.retention import Retention
from bot.memory.summary import Summarising
from bot.procedures import Procedures
from bot.providers.budget import Budget
from bot.providers.client import LLM
from bot.recorder import Recorder
from bot.responder import Responder
from bot.retrieval.hosted import HostRetriever
from bot.retrieval.indexed import IndexRetriever
from bot.retrieval.query import Query, Retriever
from bot.settings import Settings
from bot.store.concurrency import Background, Semaphore
from bot.store.counters import Counters
from bot.store.redis import Redis
from bot.store.saved_settings import SavedSettings
from bot.store.tables import MIGRATIONS
from bot.tracing import Span
from knowledge.base.database import Database
from knowledge.base.errors import LLMError, ModelError, SettingsError
from knowledge.encoders.runtime import usable_cores
from knowledge.knowledge_base import KnowledgeBase
from knowledge.language.identify import DEFAULT_LOCALE, identify

if TYPE_CHECKING:
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.language_models import BaseChatModel
    from langchain_core.retrievers import RetrieverLike

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class Overrides:
    """The host's own objects, each in place of what the settings name."""

    llm: BaseChatModel | None = None
    condense_llm: BaseChatModel | None = None
    history_strategy: HistoryStrategy | None = None
    fact_storage: FactStore | None = None
    retriever: RetrieverLike | None = None
    toolbox: Toolbox | None = None  # With the host's tools and actions, beside those that the settings declare.
    callbacks: Sequence[BaseCallbackHandler] = field(default_factory=tuple)


class Services:
    def __init__(
        self,
        settings: Settings,
        overrides: Overrides,
        knowledge_base: KnowledgeBase | None = None,
        lessons: LessonBook | None = None,
        procedures: Procedures | None = None,
    ) -> None:
        """A dry run borrows the `knowledge_base`, `lessons` and `procedures` of another store."""
        self.settings, self.overrides = settings, overrides
        self.on_close: list[Callable[[], None]] = []  # For the adapters' own threads.
        self.packs = Packs(settings, self._index_encoder)
        self.database = database = Database(settings)
        self.knowledge_base = knowledge_base or KnowledgeBase(database, settings)
        self.lessons = lessons or LessonBook(database)
        database.migrate("bot", MIGRATIONS)
        self.redis = Redis(database, settings)
        self.counters = Counters(database, self.redis)
        self.background = Background()
        self.cpu = Semaphore(2 * usable_cores())  # Half of a turn waits for the GIL.

        self.toolbox = Toolbox(settings) if overrides.toolbox is None else overrides.toolbox
        self.procedures = procedures or Procedures(database, settings)

        receivers = receivers_of(settings, database)
        self.tickets = Tickets(database, list(receivers), self.counters, settings.tickets_per_hour, self.redis)
        self.outbox = Outbox(self.tickets, receivers)
        self.conversations = Conversations(database, self.redis)
        self.attachments = Attachments(database)
        self.profiles = Profiles(self._fact_store(), database, settings)
        mentions = self.knowledge_base.catalogue.mentions
        self.eraser = Eraser(database, self.profiles, self.counters, self.tickets, self._key_words, mentions, settings)
        self.retention = Retention(database, self.profiles.store, self.tickets, self.counters, settings)
        self.customers = Customers(database, self.profiles, self.eraser, self.retention, self.tickets, self.background)
        self.replay = Replay(LocalEngine(self.packs, settings), self.profiles)
        self.calls = ActionCalls(database)
        self.runner = Runner(
            database=database,
            calls=self.calls,
            toolbox=self.toolbox,
            tickets=self.tickets,
            outbox=self.outbox,
            conversations=self.conversations,
            profiles=self.profiles,
            catalogue_for=lambda locale: self.catalogues.get(locale),
        )

        self.saved_settings = SavedSettings(database, settings)
        self._applied: object = None
        self._applying = threading.Lock()
        self.refresh()
        if overrides.toolbox and not self.llm:
            raise SettingsError("Tools need an LLM to call them. Pass llm=, or set SUPPORTBOT_LLM.")

    @property
    def chain(self) -> Chain:
        """The chain, with the settings as they are at this moment."""
        self.refresh()
        return self._current_chain

    def refresh(self) -> None:
        """If an admin has saved a setting, on any replica, build the parts that depend on it again."""
        if (stamp := self.saved_settings.stamp()) != self._applied:
            with self._applying:
                self._apply(self.saved_settings.applied())
                self._applied = stamp

    def connect(self, settings: Settings) -> LLM | None:
        """Return the model that writes answers under these settings."""
        model, has_tools = self.overrides.llm or settings.llm, bool(self.toolbox or self.procedures.all())
        return LLM(model, settings.llm_options, settings, self.cpu, has_tools) if model else None

    def _apply(self, settings: Settings) -> None:
        self.llm_fault = ""
        try:
            llm = self.connect(settings)
        except LLMError as error:
            if self.saved_settings.is_locked("llm"):
                raise
            # The console must stay up, since that is where this is corrected.
            log.warning("Answers are quoted, since the LLM that was saved can't be used. %s", error)
            llm, self.llm_fault, settings = None, str(error), settings.model_copy(update={"llm": None})
        second = self.overrides.condense_llm or settings.condense_llm
        self.condense_llm = LLM(second, settings.condense_llm_options, settings, self.cpu, False) if second else llm
        self.settings, self.llm, self.budget = settings, llm, Budget(self.counters, settings)
        self.catalogues = Catalogues(self.database, llm or self.condense_llm)
        self.strategy = self.overrides.history_strategy or self._strategy()
        self.feedback = Feedback(self.database, llm, self.budget, self.background)
        self._current_chain = self._chain()

    def open_retriever(self, audiences: Collection[str] = ()) -> Retriever:
        if self.overrides.retriever is None:
            return self.open_index(audiences)
        return HostRetriever(self.overrides.retriever, self.settings.languages or [DEFAULT_LOCALE])

    def open_index(self, audiences: Collection[str] = ()) -> IndexRetriever:
        return IndexRetriever(
            self.knowledge_base.snapshot(audiences), self.lessons, self.settings.caution, bool(self.llm)
        )

    def check_llms(self, calls: bool) -> None:
        """Make the same kind of call as a turn does, tools included."""
        self.toolbox.check()
        for llm in filter(None, dict.fromkeys([self.llm, self.condense_llm])):
            tools = self.toolbox.tools().values() if llm is self.llm else ()
            llm.check(self.budget.meter() if calls else None, [tool.schema for tool in tools])

    @property
    def optional_stores(self) -> dict[str, Callable[[], None]]:
        """A check for each store that is named, and that a turn can do without."""
        checks = {"redis": self.redis.check} if self.redis.is_named else {}
        if self.settings.vector_url.get_secret_value():
            checks["vectors"] = self.knowledge_base.check_vectors
        return checks

    def warm_up(self) -> None:
        """Load now what the first customer would otherwise wait for."""
        retriever = self.open_retriever()
        identify("hello to you")
        if isinstance(retriever, IndexRetriever):
            retriever.retrieve(Query("hello"), Span())
        for locale in () if self.condense_llm else retriever.locales:
            try:
                self.packs.for_locale(locale).warm_up()
            except ModelError as error:
                log.warning("Messages in the language %r will fail. %s", locale, error)

    def close(self) -> None:
        for stop in self.on_close:
            stop()
        self.background.wait()
        self.runner.stop()
        self.outbox.stop()
        self.redis.close()
        self.knowledge_base.close()
        self.database.close()

    def _chain(self) -> Chain:
        cache = PromptCache(self.database, self.redis, self.counters, self.settings)
        engines = Engines([*self._llm_engine(cache), self.replay.engine])
        loader = Loader(
            settings=self.settings,
            open_retriever=self.open_retriever,
            conversations=self.conversations,
            strategy=self.strategy,
            profiles=self.profiles,
            tickets=self.tickets,
            counters=self.counters,
            catalogues=self.catalogues,
            budget=self.budget,
            procedures=self.procedures,
            calls=self.calls if self.toolbox.may_act else None,
            replay=None if self.condense_llm else self.replay,
        )
        recorder = Recorder(
            database=self.database,
            loader=loader,
            counters=self.counters,
            conversations=self.conversations,
            strategy=self.strategy,
            profiles=self.profiles,
            eraser=self.eraser,
            tickets=self.tickets,
            feedback=self.feedback,
            cache=cache,
            background=self.background,
            calls=self.calls,
            attachments=self.attachments,
            confirm_minutes=self.settings.confirm_minutes,
        )
        responder = Responder(engines, self.settings)
        return Chain(
            loader,
            engines,
            responder,
            recorder,
            self.runner,
            self._file_reader(),
            self.customers,
            self.cpu,
            self._start_turn,
        )

    def _start_turn(self) -> Span:
        self.outbox.start()  # Threads don't survive a fork, so each turn makes sure of these.
        self.runner.start()
        self.redis.start()
        return Span.root(self.overrides.callbacks, self.settings.tracing)

    def _llm_engine(self, cache: PromptCache) -> list[Engine]:
        if not self.condense_llm:
            return []
        # LangChain takes a second to import, which a bot without an LLM is spared.
        from bot.llm.engine import LLMEngine
        from bot.llm.understand import Understander

        understander = Understander(self.condense_llm, cache, self.settings, self.profiles.concepts)
        return [LLMEngine(self.llm, understander, self.toolbox, cache, self.settings)]

    def _file_reader(self) -> Callable[[Context], Context] | None:
        if not (llm := self.llm or self.condense_llm):
            return None
        from bot.llm.vision import read_files

        return partial(read_files, llm)

    def _fact_store(self) -> FactStore:
        if self.overrides.fact_storage is not None:
            return self.overrides.fact_storage
        return SqlFactStore(self.database) if self.settings.fact_storage == "sql" else NoFactStore()

    def _strategy(self) -> HistoryStrategy:
        settings = self.settings
        if settings.history_strategy == "summary":
            return Summarising(settings, partial(key_sentences, self.packs), self.budget, self.llm)
        return LastRounds(
            settings.window_rounds if settings.history_strategy == "window" else settings.buffer_messages // 2
        )

    def _key_words(self, fact: Fact) -> str:
        return key_words(fact.concept, fact.value, self.packs.of(fact.value))

    def _index_encoder(self) -> str | None:
        generation = self.knowledge_base.catalogue.current()
        return generation.encoder if generation else None
