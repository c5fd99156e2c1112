"""The public face of the library, which puts the chain together from the settings and the host's own parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncGenerator, Generator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from bot import asynchronous
from bot.answer import Answer, Fact
from bot.chain import Brought, Chain
from bot.handoff.outbox import Outbox
from bot.handoff.receivers import receivers_of
from bot.handoff.tickets import Tickets
from bot.language.pack import Packs
from bot.lessons.book import LessonBook
from bot.lessons.reflection import Reflection
from bot.llm import LLM
from bot.memory.erasure import Erased, Eraser
from bot.memory.facts import FactStore, NoFactStore, Profiles, SqlFactStore
from bot.memory.history import Exchange, GivenConversation, HistoryStrategy, LastRounds, StoredConversation
from bot.memory.summary import Summarising
from bot.recorder import Recorder
from bot.response.cache import AnswerCache
from bot.response.generative import Generative
from bot.response.responder import Responder
from bot.response.tools import Toolbox
from bot.retrieval.retriever import Retriever
from bot.settings import ScopeLevel, Settings
from bot.store.counters import Counters
from bot.store.ordering import Background
from bot.store.redis import Redis
from bot.store.subjects import checked_id, organisation_subject, subject_of, user_subject
from bot.store.tables import MIGRATIONS
from bot.turn import Messages, Request, checked_message
from bot.understanding.llm import LLMUnderstander
from bot.understanding.local import LocalUnderstander
from knowledge.base.database import Database
from knowledge.base.errors import InputError, SettingsError
from knowledge.knowledge_base import KnowledgeBase
from knowledge.passage import Passage
from knowledge.search import search

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessageChunk
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import Runnable
    from langchain_core.tools import BaseTool

MOST_PASSAGES = 100


@dataclass(frozen=True)
class SourceStatus:
    kind: str
    location: str
    options: dict[str, Any]
    synced: datetime
    problems: dict[str, str]
    documents: int


@dataclass(frozen=True)
class Status:
    """What a home holds."""

    home: str
    folder: str
    ingested: datetime
    documents: int
    passages: int
    languages: list[str]
    encoder: str
    reranker: str
    llm: str | None
    sources: list[SourceStatus] = field(default_factory=list)
    stores: list[str] = field(default_factory=list)  # their kinds


class SupportBot:
    """One instance serves every user, from any number of threads. Keyword arguments are settings."""

    def __init__(
        self,
        home: str | Path | None = None,
        *,
        llm: str | BaseChatModel | None = None,
        condense_llm: str | BaseChatModel | None = None,
        history_strategy: str | HistoryStrategy | None = None,
        fact_storage: str | FactStore | None = None,
        tools: Sequence[BaseTool] = (),
        **settings: Any,
    ) -> None:
        given: dict[str, Any] = {
            "llm": llm,
            "condense_llm": condense_llm,
            "history_strategy": history_strategy,
            "fact_storage": fact_storage,
        }
        named = {name: part for name, part in given.items() if isinstance(part, str)}
        brought = Brought(**{name: part for name, part in given.items() if name not in named}, tools=tools)
        self._chain = assemble(Settings.load(home=home, **named, **settings), brought)
        self._request = partial(Request.of, self._chain.settings)
        self._chain.eraser.tidy()
        self._chain.outbox.resume()
        self._chain.redis.start()

    def ask(
        self,
        question: str,
        user: str | None = None,
        session: str | None = None,
        history: Messages | None = None,
        *,
        request_id: str | None = None,
    ) -> Answer:
        """With no `session` the call stands alone, and with no `user` the visitor is anonymous.

        A call that is repeated with its `request_id` gets the stored answer, and is not stored again.
        """
        return self._chain.ask(self._request(question, user, session, history, request_id))

    def stream(
        self,
        question: str,
        user: str | None = None,
        session: str | None = None,
        history: Messages | None = None,
        *,
        request_id: str | None = None,
    ) -> Generator[str | Answer]:
        """Pieces of text that join to the answer's, then the Answer."""
        return self._chain.run(self._request(question, user, session, history, request_id))

    async def aask(
        self,
        question: str,
        user: str | None = None,
        session: str | None = None,
        history: Messages | None = None,
        *,
        request_id: str | None = None,
    ) -> Answer:
        return await asynchronous.aask(self._chain, self._request(question, user, session, history, request_id))

    def astream(
        self,
        question: str,
        user: str | None = None,
        session: str | None = None,
        history: Messages | None = None,
        *,
        request_id: str | None = None,
    ) -> AsyncGenerator[str | Answer]:
        return asynchronous.astream(self._chain, self._request(question, user, session, history, request_id))

    def search(self, question: str, history: Messages | None = None, k: int = 4) -> list[Passage]:
        """The passages that answer the question, the best first. No LLM is called and nothing is stored."""
        if not 0 < k <= MOST_PASSAGES:
            raise InputError(f"k must be between 1 and {MOST_PASSAGES}.")
        longest, snapshot = self._chain.settings.longest_message, self._chain.knowledge_base.snapshot()
        message, replay = checked_message(question, longest), self._chain.replay(snapshot)
        conversation, _ = replay.run(GivenConversation.of(history or [], longest), ())
        condensed = self._chain.retriever.condense(
            message, self._chain.strategy.recall(conversation).rounds, (), snapshot
        )
        return [hit.passage for hit in search(snapshot, condensed.query, k, places=k)]

    def transcript(self, user: str | None, session: str, *, last: int = 200) -> list[Exchange]:
        """A session's newest turns, the oldest of them first. A staff member's reply has an `author` and no message."""
        session = checked_id("session", session)
        conversation = StoredConversation(self._chain.database, self._chain.settled(subject_of(user, session)), session)
        return list(map(Exchange.of, conversation.rows(last)))

    def rate(
        self, answer_id: str, helpful: bool, user: str | None = None, session: str | None = None, *, comment: str = ""
    ) -> None:
        """Record a thumb up or down from the user, or the anonymous session, that got the answer."""
        comment = comment.strip() and checked_message(comment, self._chain.settings.longest_message, "comment")
        self._chain.reflection.rate(subject_of(user, session or ""), checked_id("answer", answer_id), helpful, comment)

    def facts(self, user: str, *, history: bool = False) -> list[Fact]:
        """The user's current facts, their organisations' too. With `history`, their replaced ones as well."""
        profiles, subject = self._chain.profiles, self._chain.settled(user_subject(user))
        ended = [fact for fact in profiles.own(subject, history=True) if fact.ended] if history else []
        return ended + profiles.current(subject)

    def remember(self, user: str, concept: str, value: str, *, scope: ScopeLevel | None = None) -> Fact:
        """Set a fact that the customer's own words can't overwrite."""
        return self._chain.remember(self._chain.settled(user_subject(user)), concept, value, scope=scope)

    def forget(self, user: str, concept: str | None = None) -> Erased:
        """Erase everything held about the user, in every scope, or only their facts of one concept."""
        return self._chain.forget(user_subject(user), concept)

    def export(self, user: str) -> dict[str, list[dict[str, Any]]]:
        """Everything held about the user, ready for JSON."""
        return self._chain.eraser.export(self._chain.settled(user_subject(user)))

    def set_organisations(self, user: str, organisations: Sequence[str]) -> None:
        """Make the user a member of exactly these organisations, whose facts they then share."""
        if isinstance(organisations, str):
            raise InputError(f"Give the organisations as a list, such as [{organisations!r}].")
        self._chain.profiles.set_organisations(user_subject(user), list(map(organisation_subject, organisations)))

    def remember_organisation(
        self, organisation: str, concept: str, value: str, *, scope: ScopeLevel | None = None
    ) -> Fact:
        return self._chain.profiles.set(organisation_subject(organisation), concept, value, scope)

    def forget_organisation(self, organisation: str, concept: str | None = None) -> Erased:
        return self._chain.forget(organisation_subject(organisation), concept)

    def as_runnable(self) -> Runnable[Any, AIMessageChunk]:
        """The user and the session go in `configurable`, and the Answer's fields come in `response_metadata`."""
        from bot.runnables import runnable

        return runnable(self._chain)

    def as_retriever(self, k: int = 4) -> BaseRetriever:
        from bot.runnables import Retriever

        return Retriever(search=partial(self.search, k=k))

    def status(self) -> Status:
        generation, catalogue = self._chain.knowledge_base.generation(), self._chain.knowledge_base.catalogue
        documents = Counter(record.source for record in catalogue.documents().values())
        return Status(
            str(self._chain.settings.home),
            generation.folder,
            generation.time,
            documents.total(),
            catalogue.count_passages(generation),
            generation.languages,
            generation.encoder,
            generation.reranker,
            self._chain.llm.name if self._chain.llm else None,
            [SourceStatus(**vars(source), documents=documents[source.id]) for source in catalogue.sources()],
            self._chain.settings.stores,
        )

    def check(self, *, call_llm: bool = True) -> None:
        """Raise now what only the operator can mend: no index, a wrong key or a wrong model name.

        An LLM that is only down is logged, since the bot can quote until it is back.
        """
        self._chain.knowledge_base.generation()
        understander = self._chain.llm_understander
        for llm in filter(None, dict.fromkeys([self._chain.llm, understander.llm if understander else None])):
            llm.check(call_llm)

    def close(self) -> None:
        self._chain.closing.set()
        self._chain.background.wait()
        self._chain.outbox.stop()
        self._chain.redis.close()
        self._chain.knowledge_base.close()
        self._chain.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def chain_of(bot: SupportBot) -> Chain:
    """For this package's own adapters. The chain is no public interface."""
    return bot._chain


def assemble(
    settings: Settings, brought: Brought, knowledge_base: KnowledgeBase | None = None, lessons: LessonBook | None = None
) -> Chain:
    """A dry run borrows the `knowledge_base` and `lessons` of another store."""
    packs, database = Packs(settings), Database(settings)
    knowledge_base, lessons = knowledge_base or KnowledgeBase(database, settings), lessons or LessonBook(database)
    database.migrate("bot", MIGRATIONS)
    redis = Redis(database, settings)
    counters, background, receivers = Counters(database, redis), Background(), receivers_of(settings, database)
    llm, condense_llm = (
        LLM(model, options, settings, counters) if model else None
        for model, options in [
            (brought.llm or settings.llm, settings.llm_options),
            (brought.condense_llm or settings.condense_llm, settings.condense_llm_options),
        ]
    )
    reader = condense_llm or llm
    if brought.tools and not llm:
        raise SettingsError("Tools need an LLM to call them. Pass llm=, or set SUPPORTBOT_LLM.")
    profiles = Profiles(_fact_store(settings, brought, database), database, packs, settings)
    tickets = Tickets(database, list(receivers), counters, settings.tickets_per_hour, redis)
    eraser, generative = Eraser(database, profiles, counters, packs, knowledge_base.catalogue.mentions, settings), None
    if llm:
        model = " ".join([llm.name, *(tool.name for tool in brought.tools)])
        toolbox = Toolbox(brought.tools, settings.llm_timeout, settings.tracing)
        generative = Generative(settings, packs, llm, AnswerCache(database, redis, counters, settings, model), toolbox)
    return Chain(
        settings=settings,
        brought=brought,
        database=database,
        redis=redis,
        knowledge_base=knowledge_base,
        packs=packs,
        counters=counters,
        strategy=_strategy(settings, brought, packs, llm),
        profiles=profiles,
        eraser=eraser,
        lessons=lessons,
        reflection=Reflection(database, llm, background),
        tickets=tickets,
        outbox=Outbox(tickets, receivers),
        understander=LocalUnderstander(packs, profiles),
        llm_understander=LLMUnderstander(reader, settings, profiles.concepts) if reader else None,
        retriever=Retriever(settings, packs, lessons, has_writer=llm is not None),
        responder=Responder(settings, packs, generative),
        recorder=Recorder(settings, database, counters, profiles, eraser, tickets),
        llm=llm,
        background=background,
    )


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
