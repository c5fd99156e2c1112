"""One turn, from top to bottom: load, understand, decide, commit, retrieve, respond, record."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bot.answer import Answer, Fact
from bot.handoff.outbox import Outbox
from bot.handoff.tickets import TICKET_ID, Tickets
from bot.language.grammar import LANGUAGES
from bot.language.pack import Packs
from bot.language.replies import Replies
from bot.lessons.book import LessonBook, Matcher
from bot.lessons.reflection import Reflection
from bot.llm import LLM
from bot.llm.client import Call
from bot.memory.erasure import Erased, Eraser
from bot.memory.facts import FactStore, Profiles
from bot.memory.history import (
    CachedConversation,
    Conversation,
    HistoryStrategy,
    LastRounds,
    Round,
    StoredConversation,
    recorded_answer,
)
from bot.policy import PROBLEM_ROUNDS, decide
from bot.recorder import Recorder
from bot.replay import Replay
from bot.response.responder import Responder
from bot.retrieval.condense import Condenser
from bot.retrieval.retriever import Retriever
from bot.settings import Settings
from bot.store.counters import Counters
from bot.store.ordering import Background, Queue
from bot.store.redis import Redis
from bot.turn import RECENT_ROUNDS, Command, Context, Note, Plan, Reply, Request, Retrieved, State
from bot.understanding.llm import LLMUnderstander
from bot.understanding.local import LocalUnderstander
from bot.understanding.proposal import Reconciler, is_settled
from knowledge.base.database import Database
from knowledge.base.errors import ModelError, NotFoundError
from knowledge.base.fitted import FITTED
from knowledge.base.text import Locale, fold, locale_of, split_sentences
from knowledge.encoders.runtime import usable_cores
from knowledge.knowledge_base import KnowledgeBase, Snapshot
from knowledge.search import Query, search

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool

SESSION_WAIT_S = 120  # a stream that is left open and unread must not block its session for good

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class Brought:
    """The host's own objects, each in place of what the settings name."""

    llm: BaseChatModel | None = None
    condense_llm: BaseChatModel | None = None
    history_strategy: HistoryStrategy | None = None
    fact_storage: FactStore | None = None
    tools: Sequence[BaseTool] = ()


@dataclass(frozen=True, kw_only=True)
class Chain:
    settings: Settings
    brought: Brought
    database: Database
    redis: Redis
    knowledge_base: KnowledgeBase
    packs: Packs
    counters: Counters
    strategy: HistoryStrategy
    profiles: Profiles
    eraser: Eraser
    lessons: LessonBook
    reflection: Reflection
    tickets: Tickets
    outbox: Outbox
    understander: LocalUnderstander
    llm_understander: LLMUnderstander | None
    retriever: Retriever
    responder: Responder
    recorder: Recorder
    llm: LLM | None
    background: Background
    queue: Queue = field(default_factory=lambda: Queue(2 * usable_cores()))  # half of a turn waits for the GIL
    closing: threading.Event = field(default_factory=threading.Event)

    def _turn(self, request: Request) -> Generator[str, None, Answer]:
        call = Call(stop=request.stop)
        with ExitStack() as place:  # it is given up wherever the turn waits for an LLM or its reader
            place.enter_context(self.queue.place())
            request.stop_if_abandoned()
            context = self._load(request)
            commands, own = self._understand(context, call, place)
            plan = decide(commands, context.state)
            request.stop_if_abandoned()
            context = self.database.retried(partial(self._commit, plan, context))
            retrieved = self.retriever.retrieve(plan, context, own)
        reply = yield from self.responder.respond(plan, retrieved, context, call)
        return self._record(reply, retrieved, plan, context)

    def run(self, request: Request) -> Generator[str | Answer]:
        """The text as it comes, and the Answer once the turn is stored."""
        self.outbox.start()
        self.redis.start()
        is_unnamed = request.stands_alone and not request.may_repeat  # so no other call can be in its session
        with nullcontext() if is_unnamed else self.session(request.subject, request.session):
            self.settled(request.subject)
            if answer := request.may_repeat and recorded_answer(self.database, request.id):
                yield answer.text
            else:
                answer = yield from self._turn(request)
        yield answer

    def ask(self, request: Request) -> Answer:
        *_, answer = self.run(request)
        assert isinstance(answer, Answer)
        return answer

    def session(self, subject: str, session: str) -> AbstractContextManager[bool]:
        """Its turns run one after another, whichever replicas they reach."""
        return self.database.lock(repr((subject, session)), SESSION_WAIT_S)

    def settled(self, subject: str) -> str:
        """The subject, once what their last turn left to do is done."""
        self.background.wait(subject)
        self.eraser.tidy()
        return subject

    def forget(self, subject: str, concept: str | None = None) -> Erased:
        self.settled(subject)
        if concept is None:
            return self.eraser.erase(subject)
        facts = [fact for fact in self.profiles.store.load(subject) if fold(fact.concept) == fold(concept)]
        self.forget_facts(subject, facts)
        return Erased(facts=len(facts))

    def forget_facts(self, subject: str, facts: Sequence[Fact]) -> None:
        with self.database.write(about=subject):
            self.eraser.erase_facts(subject, facts)
            self.tickets.follow(subject, [fact for fact in self.profiles.current(subject) if fact not in facts])

    def remember(self, subject: str, concept: str, value: str, **how: Any) -> Fact:
        with self.database.write(about=subject):
            fact = self.profiles.set(subject, concept, value, **how)
            self.tickets.follow(subject, self.profiles.current(subject))
        return fact

    def replay(self, snapshot: Snapshot) -> Replay:
        return Replay(self.understander, self.profiles, Condenser(self.packs, snapshot.names), snapshot)

    @property
    def optional_stores(self) -> dict[str, Callable[[], None]]:
        """A check for each that is named, and that a turn can do without."""
        checks = {"redis": self.redis.check} if self.redis.is_named else {}
        if self.settings.vector_url.get_secret_value():
            checks["vectors"] = lambda: self.knowledge_base.snapshot().vectors.check(again=True)
        return checks

    def warm_up(self) -> None:
        """Load now what the first customer would otherwise wait for."""
        snapshot = self.knowledge_base.snapshot()
        search(snapshot, Query("hello"), 1)
        Matcher(self.packs).prepare(self.lessons.approved(), snapshot.generation.languages)
        for language in (one for one in LANGUAGES if one in snapshot.generation.languages):  # others load on use
            try:
                self.packs[language].warm_up(bool(self.llm))
                if self.llm:
                    self.packs.judge(language)
            except ModelError as error:
                log.warning("Messages in the language %r will fail. %s", language, error)

    def _load(self, request: Request) -> Context:
        subject, snapshot = request.subject, self.knowledge_base.snapshot()
        erasures, facts = self.counters.erasures(subject), tuple(self.profiles.current(subject))
        conversation: Conversation = StoredConversation(self.database, subject, request.session)
        if self.redis.is_named:
            conversation = CachedConversation(self.database, subject, request.session, self.redis, erasures)
        if request.given:
            conversation, facts = self.replay(snapshot).run(request.given, facts if request.keeps_facts else None)
        rounds = tuple(conversation.last(RECENT_ROUNDS))
        named = (
            [found for past in request.given.rounds for found in TICKET_ID.findall(past.reply)] if request.given else []
        )
        ticket = self.tickets.latest(subject, request.session, named[-1:])
        if ticket and request.stands_alone:  # no reply of a person can reach this call, so the bot must not fall silent
            ticket = replace(ticket, holder=None)
        is_recent = ticket and any(ticket.id in past.reply or past.author for past in rounds[-PROBLEM_ROUNDS:])
        state = State(message=request.message, facts=facts, rounds=rounds, ticket=ticket)
        if ticket and ticket.closed:
            state = replace(state, ticket=None, closed_ticket=ticket if is_recent else None)
        return Context(
            request=request,
            snapshot=snapshot,
            conversation=conversation,
            history=self.strategy.recall(conversation),
            replies=Replies(_locale(request.message, rounds, request.script or snapshot.script)),
            state=state,
            facts=facts,
            erasures=erasures,
        )

    def _understand(
        self, context: Context, call: Call, place: ExitStack
    ) -> tuple[Sequence[Command], Sequence[Retrieved]]:
        """The commands, and what the customer's own words found if they were searched meanwhile."""
        state, local = context.state, self.understander.understand(context.state, context.snapshot)
        if not self.llm_understander or is_settled(local, state):
            return local, ()
        plan, own = decide(local, state), tuple[Retrieved, ...]()
        if (ask := plan.lone_question) and self.retriever.stands_alone(ask, context):
            (found,) = own = self.retriever.retrieve(plan, context)
            is_sure = (
                ask.is_explicit and len(split_sentences(ask.question)) == 1 and found.margin >= FITTED["bars"]["sure"]
            )
            if is_sure or found.taught or self.responder.has_cached(found, context):
                return local, own
        with ThreadPoolExecutor(1) as pool:
            proposal = pool.submit(copy_context().run, self.llm_understander.propose, context, call)
            own = own or self.retriever.retrieve(plan, context)
            place.close()
        place.enter_context(self.queue.place(is_returning=True))
        if self.counters.erasures(context.request.subject) != context.erasures:  # the model read what is gone now
            return [command for command in local if not isinstance(command, Note)], ()
        reconciler = Reconciler(state, local, self.packs, self.profiles.concepts)
        return reconciler.commands(proposal.result(), any(found.margin >= 0 for found in own)), own

    def _commit(self, plan: Plan, context: Context) -> Context:
        if not (plan.claims or plan.withdraw or plan.erase or plan.hands_off):
            return context
        with self.database.write(about=context.request.subject):
            is_stale = self.counters.erasures(context.request.subject) != context.erasures
            return self.recorder.commit(plan, self._load(context.request) if is_stale else context)

    def _record(self, reply: Reply, retrieved: Sequence[Retrieved], plan: Plan, context: Context) -> Answer:
        request, last, answer = context.request, context.state.last, replace(reply.answer, id=context.request.id)
        to_cache = () if plan.erase else reply.to_cache
        if not self.database.retried(partial(self.recorder.record, answer, retrieved, to_cache, context)):
            return answer
        if "wrong" in plan.chat and last.query and last.id:
            with suppress(NotFoundError):  # the same message may have erased it
                self.reflection.rate(request.subject, last.id, helpful=False, comment=request.message)
        if not request.given and not isinstance(self.strategy, LastRounds):
            conversation = StoredConversation(self.database, request.subject, request.session)
            self.background.start(request.subject, partial(self.strategy.compress, conversation))
        return answer


def _locale(message: str, rounds: Sequence[Round], script: Locale) -> Locale:
    """ "OK", a code or an email address is no reason to change language."""
    if not rounds:
        return locale_of(message, script=script)
    usual = rounds[-1].locale or _locale(rounds[-1].message, rounds[:-1], script)
    return usual if message.isascii() and " " not in message else locale_of(message, usual, script)
