"""The public face of the library."""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncGenerator, Generator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from bot import asynchronous
from bot.actions.tool import Action
from bot.actions.toolbox import Toolbox
from bot.answer import Answer, Fact
from bot.attachments.store import accepted, require_few
from bot.dialogue.request import Messages, Request, checked_message, turns_of
from bot.dialogue.state import MAX_TURNS
from bot.language.catalogue import locale_of
from bot.local.condense import Condenser
from bot.memory.erasure import Erased
from bot.memory.facts import FactStore, audiences_of
from bot.memory.history import Exchange, GivenConversation, HistoryStrategy
from bot.services import Overrides, Services
from bot.settings import ScopeLevel, Settings
from bot.store.subjects import checked_id, organisation_subject, subject_of, user_subject
from knowledge.base.errors import InputError
from knowledge.passage import Passage

if TYPE_CHECKING:
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessageChunk
    from langchain_core.retrievers import BaseRetriever, RetrieverLike
    from langchain_core.runnables import Runnable
    from langchain_core.tools import BaseTool

MAX_PASSAGES = 100

File = bytes | Path  # A picture or a PDF.


@dataclass(frozen=True)
class SourceStatus:
    kind: str
    location: str
    options: dict[str, Any]
    synced: datetime
    problems: dict[str, str]
    documents: int
    attempted: datetime | None = None  # When a later sync failed,
    error: str | None = None  # and why.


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
        retriever: RetrieverLike | None = None,
        tools: Sequence[BaseTool] = (),
        actions: Sequence[Action] = (),
        callbacks: Sequence[BaseCallbackHandler] = (),
        **settings: Any,
    ) -> None:
        given: dict[str, Any] = {
            "llm": llm,
            "condense_llm": condense_llm,
            "history_strategy": history_strategy,
            "fact_storage": fact_storage,
        }
        named = {name: part for name, part in given.items() if isinstance(part, str)}
        objects = {name: part for name, part in given.items() if name not in named}
        loaded = Settings.load(home=home, **named, **settings)
        toolbox = Toolbox(loaded, tools, actions) if tools or actions else None
        overrides = Overrides(**objects, retriever=retriever, toolbox=toolbox, callbacks=callbacks)
        self._services = services = Services(loaded, overrides)
        services.retention.tidy()
        services.outbox.resume()
        services.runner.start()
        services.redis.start()

    def ask(
        self,
        question: str,
        user: str | None = None,
        session: str | None = None,
        history: Messages | None = None,
        *,
        request_id: str | None = None,
        attachments: Sequence[File] = (),
    ) -> Answer:
        """With no `session` the call stands alone, and with no `user` the visitor is anonymous.

        A call that is repeated with its `request_id` gets the stored answer, and is not stored again.
        """
        return self._services.chain.ask(self._request(question, user, session, history, request_id, attachments))

    def stream(
        self,
        question: str,
        user: str | None = None,
        session: str | None = None,
        history: Messages | None = None,
        *,
        request_id: str | None = None,
        attachments: Sequence[File] = (),
    ) -> Generator[str | Answer]:
        """Yield pieces of text that join to the answer's, then the Answer."""
        return self._services.chain.stream(self._request(question, user, session, history, request_id, attachments))

    async def aask(
        self,
        question: str,
        user: str | None = None,
        session: str | None = None,
        history: Messages | None = None,
        *,
        request_id: str | None = None,
        attachments: Sequence[File] = (),
    ) -> Answer:
        return await asynchronous.aask(
            self._services.chain, self._request(question, user, session, history, request_id, attachments)
        )

    def astream(
        self,
        question: str,
        user: str | None = None,
        session: str | None = None,
        history: Messages | None = None,
        *,
        request_id: str | None = None,
        attachments: Sequence[File] = (),
    ) -> AsyncGenerator[str | Answer]:
        return asynchronous.astream(
            self._services.chain.stream, self._request(question, user, session, history, request_id, attachments)
        )

    def search(
        self, question: str, history: Messages | None = None, k: int = 4, *, user: str | None = None
    ) -> list[Passage]:
        """Return the passages that answer the question, the best first. No LLM is called and nothing is stored.

        Only pages for everyone are searched, and those for the `user`'s audiences.
        """
        if not 0 < k <= MAX_PASSAGES:
            raise InputError(f"k must be between 1 and {MAX_PASSAGES}.")
        services, retriever = self._services, self._services.open_index(audiences_of(self.facts(user)) if user else ())
        message = checked_message(question, services.settings.longest_message)
        given = turns_of(history or [], services.settings.longest_message)[-MAX_TURNS:]
        turns, _ = services.replay.run(given, (), retriever, learns=False)
        locale = locale_of(message, turns[-1].locale if turns else None, retriever.locales)
        window = services.strategy.recall(GivenConversation(turns)).rounds
        return retriever.passages(Condenser(services.packs, retriever, locale, window, ()).condense(message), k)

    def transcript(self, user: str | None, session: str, *, last: int = 200) -> list[Exchange]:
        """Return a session's newest turns, the oldest first. A staff member's reply has an `author` and no message."""
        session = checked_id("session", session)
        conversation = self._services.conversations.open(self._after_jobs(subject_of(user, session)), session)
        return list(map(Exchange.of, conversation.rows(last)))

    def rate(
        self, answer_id: str, helpful: bool, user: str | None = None, session: str | None = None, *, comment: str = ""
    ) -> None:
        """Record a thumb up or down from the user, or the anonymous session, that got the answer."""
        comment = comment.strip() and checked_message(comment, self._services.settings.longest_message, "comment")
        self._services.feedback.rate(subject_of(user, session or ""), checked_id("answer", answer_id), helpful, comment)

    def facts(self, user: str, *, history: bool = False) -> list[Fact]:
        """Return the user's current facts, their organisations' too. With `history`, their replaced ones as well."""
        profiles, subject = self._services.profiles, self._after_jobs(user_subject(user))
        ended = [fact for fact in profiles.own(subject, history=True) if fact.ended] if history else []
        return ended + profiles.current(subject)

    def remember(self, user: str, concept: str, value: str, *, scope: ScopeLevel | None = None) -> Fact:
        """Set a fact that the customer's own words can't overwrite."""
        return self._services.customers.remember(self._after_jobs(user_subject(user)), concept, value, scope=scope)

    def forget(self, user: str, concept: str | None = None) -> Erased:
        """Erase everything held about the user, in every scope, or only their facts of one concept."""
        return self._services.customers.forget(user_subject(user), concept)

    def export(self, user: str) -> dict[str, list[dict[str, Any]]]:
        """Return everything held about the user, ready for JSON."""
        return self._services.eraser.export(self._after_jobs(user_subject(user)))

    def set_organisations(self, user: str, organisations: Sequence[str]) -> None:
        """Make the user a member of exactly these organisations, whose facts they then share."""
        if isinstance(organisations, str):
            raise InputError(f"Give the organisations as a list, such as [{organisations!r}].")
        self._services.profiles.set_organisations(user_subject(user), list(map(organisation_subject, organisations)))

    def remember_organisation(
        self, organisation: str, concept: str, value: str, *, scope: ScopeLevel | None = None
    ) -> Fact:
        return self._services.profiles.set(organisation_subject(organisation), concept, value, scope)

    def forget_organisation(self, organisation: str, concept: str | None = None) -> Erased:
        return self._services.customers.forget(organisation_subject(organisation), concept)

    def as_runnable(self) -> Runnable[Any, AIMessageChunk]:
        """The user and the session go in `configurable`, and the Answer's fields come in `response_metadata`."""
        from bot.runnables import runnable

        return runnable(lambda request: self._services.chain.stream(request), self._services.settings)

    def as_retriever(self, k: int = 4) -> BaseRetriever:
        from bot.runnables import Retriever

        return Retriever(search=partial(self.search, k=k))

    def status(self) -> Status:
        services = self._services
        generation, catalogue = services.knowledge_base.generation(), services.knowledge_base.catalogue
        documents, sources = Counter(record.source for record in catalogue.documents().values()), catalogue.sources()
        return Status(
            str(services.settings.home),
            next((source.location for source in sources if source.kind == "folder"), ""),
            generation.time,
            documents.total(),
            catalogue.count_passages(generation),
            generation.languages,
            generation.encoder,
            generation.reranker,
            services.llm.name if services.llm else None,
            [SourceStatus(**vars(source), documents=documents[source.id]) for source in sources],
            services.settings.stores,
        )

    def check(self, *, call_llm: bool = True) -> None:
        """Raise now what only the operator can repair: no index, a wrong key or a wrong model name.

        An LLM that is only down is logged, since the bot can quote until it is back.
        """
        if self._services.overrides.retriever is None:
            self._services.knowledge_base.generation()
        if self._services.condense_llm:
            self._services.check_llms(call_llm)

    def close(self) -> None:
        self._services.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(
        self,
        question: str,
        user: str | None,
        session: str | None,
        history: Messages | None,
        request_id: str | None,
        attachments: Sequence[File],
    ) -> Request:
        settings = self._services.settings
        require_few(attachments)
        named = [("file", file) if isinstance(file, bytes) else (file.name, file.read_bytes()) for file in attachments]
        files = [accepted(name, data, settings.attachment_megabytes) for name, data in named]
        return Request.of(settings, question, user, session, history, request_id, files)

    def _after_jobs(self, subject: str) -> str:
        """Wait for the subject's background jobs, and return the subject."""
        self._services.customers.catch_up(subject)
        return subject


def services_of(bot: SupportBot) -> Services:
    """This is for the package's own adapters. The services are no public interface."""
    return bot._services
