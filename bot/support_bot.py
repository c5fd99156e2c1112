"""The public face of the library."""

from __future__ import annotations

import time
import uuid
from collections.abc import Generator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from bot import tables
from bot.answer.answerer import Answerer
from bot.answer.result import Answer
from bot.chain import Chain
from bot.condense.resolving import Resolver
from bot.llm import LLM
from bot.memory.erasure import Erased, Eraser
from bot.memory.facts import Fact, FactStore, NoFactStore, SqlFactStore
from bot.memory.history import GivenConversation, HistoryStrategy, LastRounds
from bot.memory.profiles import Profiles
from bot.memory.subjects import checked_id, organisation_subject, user_subject, visitor_subject
from bot.memory.summary import Summarising
from bot.memory.talk import MemoryTalk
from bot.settings import Settings
from bot.status import Status
from bot.turn import Request
from bot.understanding.concepts import ScopeLevel
from bot.understanding.reading import Reader
from bot.understanding.secrets import mask_secrets
from knowledge.base.database import Database, now
from knowledge.base.errors import InputError
from knowledge.base.text import storable
from knowledge.library import Library
from knowledge.passage import Passage
from knowledge.search import search

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

Messages = Sequence[Mapping[str, str]]

MOST_PASSAGES = 100
EXPIRY_INTERVAL_S = 3600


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
        **settings: Any,
    ) -> None:
        parts = {
            "llm": llm,
            "condense_llm": condense_llm,
            "history_strategy": history_strategy,
            "fact_storage": fact_storage,
        }
        named = {name: part for name, part in parts.items() if isinstance(part, str)}
        self._settings = loaded = Settings.load(home=home, **named, **settings)
        model, condenser = (
            (loaded.llm if llm is None else llm),
            (loaded.condense_llm if condense_llm is None else condense_llm),
        )
        self._llm = LLM(model, loaded) if model else None
        self._reader = Reader(loaded.phrases, loaded.concepts, loaded.device)

        self._database = database = Database(loaded.home)
        self._library = Library(database, loaded)
        database.migrate("bot", tables.MIGRATIONS)
        store = self._fact_store() if fact_storage is None or isinstance(fact_storage, str) else fact_storage
        strategy = (
            self._strategy()
            if history_strategy is None or isinstance(history_strategy, str)
            else history_strategy
        )
        self._profiles = Profiles(store, database, self._reader, loaded)
        self._eraser = Eraser(database, store)
        memory = MemoryTalk(self._profiles, self._eraser, self._reader)
        answerer = Answerer(
            loaded, self._reader, self._llm, LLM(condenser, loaded) if condenser else self._llm
        )
        self._chain = Chain(
            loaded,
            database,
            self._library,
            self._reader,
            strategy,
            self._profiles,
            memory,
            answerer,
            self._llm,
        )
        self._expire_at = 0.0
        self._expire()

    def ask(
        self,
        question: str,
        user: str | None = None,
        session: str | None = None,
        history: Messages | None = None,
    ) -> Answer:
        """With no `session` the call stands alone, and with no `user` the visitor is anonymous."""
        *_, answer = self.stream(question, user, session, history)
        assert isinstance(answer, Answer)
        return answer

    def stream(
        self,
        question: str,
        user: str | None = None,
        session: str | None = None,
        history: Messages | None = None,
    ) -> Generator[str | Answer]:
        """Pieces of text that join to the answer's, then the Answer."""
        return self._chain.run(self._request(question, user, session, history))

    def search(self, question: str, history: Messages | None = None, k: int = 4) -> list[Passage]:
        """The passages that answer the question, the best first. No LLM is called and nothing is stored."""
        if not 0 < k <= MOST_PASSAGES:
            raise InputError(f"k must be between 1 and {MOST_PASSAGES}.")
        snapshot, message = self._library.snapshot(), self._message(question)
        rounds = self._chain.strategy.recall(
            GivenConversation(history or [], self._settings.longest_message)
        ).rounds
        resolved = Resolver(self._reader, snapshot).resolve(message, rounds)
        return [hit.passage for hit in search(snapshot, resolved.query, k)]

    def facts(self, user: str, *, history: bool = False) -> list[Fact]:
        """The user's current facts, their organisations' too. With `history`, their replaced ones as well."""
        subject = self._settled(user_subject(user))
        ended = [fact for fact in self._profiles.own(subject, history=True) if fact.ended] if history else []
        return ended + self._profiles.current(subject)

    def remember(self, user: str, concept: str, value: str, *, scope: ScopeLevel | None = None) -> Fact:
        """Set a fact that the customer's own words can't overwrite."""
        return self._profiles.set(self._settled(user_subject(user)), concept, value, scope)

    def forget(self, user: str, concept: str | None = None) -> Erased:
        """Erase everything held about the user, in every scope, or only their facts of one concept."""
        return self._forget(user_subject(user), concept)

    def export(self, user: str) -> dict[str, list[dict[str, Any]]]:
        """Everything held about the user, ready for JSON."""
        return self._eraser.export(self._settled(user_subject(user)))

    def set_organisations(self, user: str, organisations: Sequence[str]) -> None:
        """Make the user a member of exactly these organisations, whose facts they then share."""
        if isinstance(organisations, str):
            raise InputError(f"Give the organisations as a list, such as [{organisations!r}].")
        self._profiles.set_organisations(user_subject(user), list(map(organisation_subject, organisations)))

    def remember_organisation(
        self, organisation: str, concept: str, value: str, *, scope: ScopeLevel | None = None
    ) -> Fact:
        return self._profiles.set(organisation_subject(organisation), concept, value, scope)

    def forget_organisation(self, organisation: str, concept: str | None = None) -> Erased:
        return self._forget(organisation_subject(organisation), concept)

    def status(self) -> Status:
        return Status.of(self._library, self._llm, self._settings)

    def check(self, *, call_llm: bool = True) -> None:
        """Raise now what only the operator can mend: no index, a wrong key or a wrong model name.

        An LLM that is only down is logged, since the bot can quote until it is back.
        """
        self._library.generation()
        for llm in filter(None, dict.fromkeys([self._llm, self._chain.answerer.condenser])):
            llm.check(call_llm)

    def close(self) -> None:
        self._chain.background.wait()
        self._library.close()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(
        self, question: str, user: str | None, session: str | None, history: Messages | None
    ) -> Request:
        self._expire()
        name = uuid.uuid4().hex if session is None else checked_id("session", session)
        return Request(
            self._message(question),
            visitor_subject(name) if user is None else user_subject(user),
            name,
            given=None if history is None else GivenConversation(history, self._settings.longest_message),
            keeps_facts=user is not None or session is not None,
        )

    def _message(self, question: str) -> str:
        longest = self._settings.longest_message
        if isinstance(question, str) and len(question) > longest:
            raise InputError(f"The message is longer than {longest:,} characters. Please shorten it.")
        if not isinstance(question, str) or not (message := storable(question).strip()):
            raise InputError("The message is empty. Type a question.")
        return mask_secrets(message)

    def _forget(self, subject: str, concept: str | None) -> Erased:
        self._settled(subject)
        if concept is None:
            return self._eraser.erase(subject)
        facts = [fact for fact in self._profiles.store.load(subject) if fact.concept == concept]
        self._chain.memory.forget(subject, facts)
        return Erased(facts=len(facts))

    def _settled(self, subject: str) -> str:
        """The subject, once what their last turn left to do is done."""
        self._chain.background.wait(subject)
        self._expire()
        return subject

    def _expire(self) -> None:
        if (days := self._settings.retention_days) and time.monotonic() >= self._expire_at:
            self._expire_at = time.monotonic() + min(EXPIRY_INTERVAL_S, days * 86400 / 10)
            self._eraser.expire(now() - timedelta(days=days))

    def _fact_store(self) -> FactStore:
        return SqlFactStore(self._database) if self._settings.fact_storage == "sql" else NoFactStore()

    def _strategy(self) -> HistoryStrategy:
        settings = self._settings
        if settings.history_strategy == "summary":
            return Summarising(settings, self._reader, self._llm)
        return LastRounds(
            settings.window_rounds if settings.history_strategy == "window" else settings.buffer_messages // 2
        )
