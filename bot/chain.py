"""One turn, from top to bottom: load, understand, decide, commit, retrieve, respond, record."""

from __future__ import annotations

import hashlib
import logging
import math
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bot.answer import Answer, Fact, Source
from bot.handoff.outbox import Outbox
from bot.handoff.tickets import LONGEST_TRANSCRIPT, TICKET_ID, Ticket, Tickets, closed
from bot.language.grammar import LANGUAGES
from bot.language.pack import Packs
from bot.language.replies import Replies
from bot.lessons.book import LessonBook, Matcher
from bot.lessons.reflection import Reflection, miss_of
from bot.llm import LLM
from bot.llm.client import Call
from bot.memory.erasure import FORGOTTEN, Blotter, Erased, Eraser
from bot.memory.facts import FactStore, Learned, NoFactStore, Profiles
from bot.memory.history import (
    CachedConversation,
    Conversation,
    History,
    HistoryStrategy,
    LastRounds,
    Round,
    StoredConversation,
    awaited_by,
    recorded_answer,
)
from bot.policy import PROBLEM_ROUNDS, decide
from bot.replay import Replay
from bot.response.cache import keep
from bot.response.responder import Responder
from bot.retrieval.condense import Condenser
from bot.retrieval.retriever import Retriever
from bot.settings import Settings
from bot.store.counters import Counters
from bot.store.ordering import Background, Queue
from bot.store.redis import Redis
from bot.store.tables import citations, grounds, lessons, misses, turns
from bot.turn import RECENT_ROUNDS, Changes, Command, Context, Note, Plan, Reply, Request, Retrieved, State
from bot.understanding.llm import LLMUnderstander
from bot.understanding.local import LocalUnderstander
from bot.understanding.proposal import Reconciler, is_settled
from knowledge.base.database import Database, now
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
        """Facts, an erasure and a ticket, in one transaction."""
        request, subject, names = context.request, context.request.subject, context.snapshot.names
        hands_off = plan.escalate or plan.contact or plan.problem or plan.cancel
        if not (plan.claims or plan.withdraw or plan.erase or hands_off):
            return context
        with self.database.write(about=subject):
            if self.counters.erasures(subject) != context.erasures:  # what the turn read has been erased meanwhile
                context = self._load(request)
            blotter, gone = Blotter(), [fact for fact in (plan.erase.facts if plan.erase else ()) if not fact.by_host]
            if erased_all := bool(plan.erase and plan.erase.everything):
                self.eraser.erase(subject, keep_hosts=True)
            elif gone:
                blotter = self.eraser.erase_facts(subject, gone)
            self.profiles.withdraw(plan.withdraw)
            left = [fact for fact in context.facts if fact not in [*gone, *plan.withdraw]]
            if not request.remembers or isinstance(self.profiles.store, NoFactStore):
                learned = Learned(tuple(left))
            elif request.keeps_facts:
                learned = self.profiles.learn(subject, plan.claims, names)
            else:
                learned = self.profiles.revised(subject, left, plan.claims, names)
            context = replace(context, facts=tuple(fact for fact in learned.facts if fact not in gone))
            ticket = self._hand_off(plan, context, blotter) if hands_off else None
            changes, history = Changes(learned, ticket, erased_all, blotter), context.history
            if gone:
                rounds = [
                    replace(one, message=blotter.text(one.message), reply=blotter.text(one.reply))
                    for one in history.rounds
                ]
                history = History(rounds, blotter.text(history.summary))
            return replace(context, changes=changes, history=history, erasures=self.counters.erasures(subject))

    def _hand_off(self, plan: Plan, context: Context, blotter: Blotter) -> Ticket | None:
        request, earlier = context.request, context.state.ticket

        def as_planned(ticket: Ticket) -> Ticket:
            ticket = closed(ticket) if plan.cancel else ticket.knowing(context.facts)
            return replace(
                ticket,
                contact=plan.contact if plan.contact and blotter.text(plan.contact) == plan.contact else ticket.contact,
                problem=ticket.problem or (plan.problem and blotter.text(plan.problem)),
                waiting=ticket.waiting or (now() if plan.escalate and not ticket.closed else None),
            )

        if earlier or not plan.escalate:
            with suppress(NotFoundError):  # it has expired meanwhile
                return earlier and self.tickets.change(earlier, as_planned)
        ticket = Ticket(subject=request.subject, session=request.session, contact=None, transcript=[], facts=[])
        rounds = [*context.conversation.last(LONGEST_TRANSCRIPT // 2), Round(request.message, "")]
        ticket = ticket.after(*(message for past in rounds for message in _messages(past, blotter)))
        return self.tickets.open(as_planned(ticket), request.client or request.subject)

    def _follow(self, ticket: Ticket, context: Context, answer: Answer) -> None:
        """Put the turn on the ticket. A new one has the message already, and nobody need be told of our reply."""
        is_new, blotter = not context.state.ticket, context.changes.blotter
        said = _messages(Round("" if is_new else context.request.message, answer.text), blotter)

        def followed(ticket: Ticket) -> Ticket:
            waiting = ticket.waiting or (now() if ticket.holder else None)
            return replace(ticket.after(*said).knowing(context.facts), waiting=waiting)

        with suppress(NotFoundError):  # the turn has erased it
            self.tickets.change(ticket, followed, quietly=is_new)

    def _record(self, reply: Reply, retrieved: Sequence[Retrieved], plan: Plan, context: Context) -> Answer:
        request, last, answer = context.request, context.state.last, replace(reply.answer, id=context.request.id)

        def store() -> bool:
            with self.database.write(about=request.subject):
                if self.counters.erasures(request.subject) != context.erasures:  # it would bring their words back
                    return False
                if not _store_turn(self.database, context, answer, retrieved):
                    return False
                if ticket := context.changes.ticket or context.state.ticket:
                    self._follow(ticket, context, answer)
                for entry in () if plan.erase else reply.to_cache:
                    keep(entry, self.database, self.settings)
                return True

        if not self.database.retried(store):
            return answer
        if "wrong" in plan.chat and last.query and last.id:
            with suppress(NotFoundError):  # the same message may have erased it
                self.reflection.rate(request.subject, last.id, helpful=False, comment=request.message)
        if not request.given and not isinstance(self.strategy, LastRounds):
            conversation = StoredConversation(self.database, request.subject, request.session)
            self.background.start(request.subject, partial(self.strategy.compress, conversation))
        return answer


def _messages(past: Round, blotter: Blotter) -> list[dict[str, str]]:
    reply = {"role": "assistant", "content": blotter.text(past.reply)} | (
        {"author": past.author} if past.author else {}
    )
    return [{"role": "user", "content": blotter.text(past.message)}, reply]


def _locale(message: str, rounds: Sequence[Round], script: Locale) -> Locale:
    """ "OK", a code or an email address is no reason to change language."""
    if not rounds:
        return locale_of(message, script=script)
    usual = rounds[-1].locale or _locale(rounds[-1].message, rounds[:-1], script)
    return usual if message.isascii() and " " not in message else locale_of(message, usual, script)


def _store_turn(database: Database, context: Context, answer: Answer, retrieved: Sequence[Retrieved]) -> bool:
    """With what the support desk needs to know of it. False if a retry reached another replica first."""
    request, changes, fields = context.request, context.changes, answer.as_dict()
    # The catalogue moves on, so a turn keeps its own copy of what it rested on.
    record = {
        "sources": fields["sources"],
        "passages": [
            {name: found[name] for name in ("path", "title", "section", "score")} for found in fields["passages"]
        ],
        "suggestions": fields["suggestions"],
        "facts": [{"id": fact.id, "concept": fact.concept, "value": fact.value} for fact in answer.facts],
        "noted": [fact.id for fact in changes.learned.noted],
        "lessons": answer.lessons,
        "cached": answer.cached,
        "margins": [found.margin for found in retrieved if math.isfinite(found.margin)],
    }
    row = {
        "id": answer.id,
        "subject": request.subject,
        "session": request.session,
        "time": now(),
        "message": FORGOTTEN if changes.erased_all else changes.blotter.text(request.message, states_them=True),
        "reply": changes.blotter.text(answer.text),
        "status": answer.status,
        "locale": context.replies.locale,
        "query": answer.query and changes.blotter.text(answer.query),
        "awaiting": awaited_by(answer.text),
        "generation": context.snapshot.generation.id,
        "milliseconds": round(1000 * (time.monotonic() - request.started)),
        "tokens": answer.tokens,
        "fallback": answer.fallback,
        "record": record,
    }
    with database.write() as connection:
        if not database.add_new(turns, row):
            return False
        _store_grounds(database, row, answer.sources)
        if answer.status == "declined":
            seen = {
                "checked": retrieved[0].knowledge_version,
                "rejected": "".join(one.text for one in answer.passages[:1]),
            }
            connection.execute(misses.insert(), miss_of(row) | seen)
        if answer.lessons:
            connection.execute(lessons.update().where(lessons.c.id.in_(answer.lessons)).values(uses=lessons.c.uses + 1))
    return True


def _store_grounds(database: Database, row: dict[str, Any], sources: list[Source]) -> None:
    # A tool's result is the customer's own, and no document can outdate it.
    places = {
        (source.path, source.section, line) for source in sources if source.kind != "tool" for line in source.support
    }
    named = {hashlib.sha256(repr(place).encode()).hexdigest()[:32]: place for place in sorted(places)}
    # In one order, or two commits could deadlock.
    database.add_new(
        grounds, *(dict(zip(grounds.c.keys(), [key, *place], strict=True)) for key, place in named.items())
    )
    told = {"turn": row["id"], "subject": row["subject"], "time": row["time"]}
    database.add_new(citations, *(told | {"ground": key} for key in named))
