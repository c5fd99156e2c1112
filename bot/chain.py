"""One turn, from top to bottom: load, understand, decide, commit, retrieve, respond, record."""

from __future__ import annotations

import hashlib
import logging
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import sqlalchemy as sql

from bot.answer import Answer, Source
from bot.handoff.outbox import Outbox
from bot.handoff.tickets import TICKET_ID, Ticket, Tickets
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
    Conversation,
    History,
    HistoryStrategy,
    LastRounds,
    Round,
    StoredConversation,
    awaited_by,
    recorded_answer,
)
from bot.policy import decide
from bot.replay import Replay
from bot.response.cache import keep
from bot.response.responder import Responder
from bot.retrieval.condense import Condenser
from bot.retrieval.retriever import Retriever
from bot.settings import Settings
from bot.store.counters import Counters
from bot.store.ordering import Background, KeyedLocks
from bot.store.tables import citations, grounds, lessons, misses, turns
from bot.turn import RECENT_ROUNDS, Changes, Command, Context, Note, Plan, Reply, Request, Retrieved, State
from bot.understanding.llm import LLMUnderstander
from bot.understanding.local import LocalUnderstander
from bot.understanding.proposal import Reconciler, is_settled
from knowledge.base.database import Database, now
from knowledge.base.errors import ModelError, NotFoundError
from knowledge.base.fitted import FITTED
from knowledge.base.text import Locale, locale_of, split_sentences
from knowledge.knowledge_base import KnowledgeBase, Snapshot
from knowledge.search import Query, search

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool

LONGEST_TRANSCRIPT = 200  # rounds, in a ticket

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
    sessions: KeyedLocks = field(default_factory=KeyedLocks)

    def _turn(self, request: Request) -> Generator[str, None, Answer]:
        call = Call(stop=request.stop)
        context = self._load(request)
        commands, own = self._understand(context, call)
        plan = decide(commands, context.state)
        request.stop_if_abandoned()
        context = self._commit(plan, context)
        retrieved = self.retriever.retrieve(plan, context, own)
        reply = yield from self.responder.respond(plan, retrieved, context, call)
        return self._record(reply, retrieved, plan, context)

    def run(self, request: Request) -> Generator[str | Answer]:
        """The text as it comes, and the Answer once the turn is stored."""
        self.outbox.start()
        with self.sessions.hold((request.subject, request.session)):
            request.stop_if_abandoned()
            if answer := request.may_repeat and recorded_answer(self.database, request.id):
                yield answer.text
            else:
                answer = yield from self._turn(request)
        yield answer

    def ask(self, request: Request) -> Answer:
        *_, answer = self.run(request)
        assert isinstance(answer, Answer)
        return answer

    def settled(self, subject: str) -> str:
        """The subject, once what their last turn left to do is done."""
        self.background.wait(subject)
        self.eraser.tidy()
        return subject

    def forget(self, subject: str, concept: str | None = None) -> Erased:
        self.settled(subject)
        if concept is None:
            return self.eraser.erase(subject)
        facts = [fact for fact in self.profiles.store.load(subject) if fact.concept == concept]
        self.eraser.erase_facts(subject, facts)
        return Erased(facts=len(facts))

    def replay(self, snapshot: Snapshot) -> Replay:
        return Replay(self.understander, self.profiles, Condenser(self.packs, snapshot.names), snapshot)

    def warm_up(self) -> None:
        """Load now what the first customer would otherwise wait for."""
        snapshot = self.knowledge_base.snapshot()
        search(snapshot, Query("hello"), 1)
        Matcher(self.packs, self.settings).prepare(self.lessons.approved(), snapshot.generation.languages)
        for language in LANGUAGES:
            try:
                self.packs[language].guess("hello")
                self.packs[language].topics("hello", 1)
                if self.llm and language in {"en", *snapshot.generation.languages}:
                    self.packs[language].is_remark("hello")
                    self.packs.judge(language)
            except ModelError as error:
                log.warning("Messages in the language %r will fail. %s", language, error)

    def _load(self, request: Request) -> Context:
        subject, snapshot = self.settled(request.subject), self.knowledge_base.snapshot()
        erasures, facts = self.eraser.erasures(subject), tuple(self.profiles.current(subject))
        conversation: Conversation = StoredConversation(self.database, subject, request.session)
        if request.given:
            conversation, facts = self.replay(snapshot).run(request.given, facts if request.keeps_facts else None)
        rounds = tuple(conversation.last(RECENT_ROUNDS))
        named = (
            [found for past in request.given.rounds for found in TICKET_ID.findall(past.reply)] if request.given else []
        )
        ticket = self.tickets.open_in(subject, request.session, named[-1:])
        return Context(
            request=request,
            snapshot=snapshot,
            conversation=conversation,
            history=self.strategy.recall(conversation),
            replies=Replies(_locale(request.message, rounds, snapshot.script)),
            state=State(message=request.message, facts=facts, rounds=rounds, ticket=ticket),
            facts=facts,
            erasures=erasures,
        )

    def _understand(self, context: Context, call: Call) -> tuple[Sequence[Command], Sequence[Retrieved]]:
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
        if self.eraser.erasures(context.request.subject) != context.erasures:  # the model read what is gone now
            return [command for command in local if not isinstance(command, Note)], ()
        reconciler = Reconciler(state, local, self.packs, self.profiles.concepts)
        return reconciler.commands(proposal.result(), any(found.margin >= 0 for found in own)), own

    def _commit(self, plan: Plan, context: Context) -> Context:
        """Facts, an erasure and a ticket, in one transaction."""
        request, subject, names = context.request, context.request.subject, context.snapshot.names
        if not (plan.claims or plan.withdraw or plan.erase or plan.escalate or plan.contact):
            return context
        with self.database.write(about=subject):
            if self.eraser.erasures(subject) != context.erasures:  # what the turn read has been erased meanwhile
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
            ticket = self._hand_off(plan, context, blotter) if plan.escalate or plan.contact else None
            changes, history = Changes(learned, ticket, erased_all, blotter), context.history
            if gone:
                rounds = [
                    replace(one, message=blotter.text(one.message), reply=blotter.text(one.reply))
                    for one in history.rounds
                ]
                history = History(rounds, blotter.text(history.summary))
            return replace(context, changes=changes, history=history, erasures=self.eraser.erasures(subject))

    def _hand_off(self, plan: Plan, context: Context, blotter: Blotter) -> Ticket:
        request, rounds = context.request, context.conversation.last(LONGEST_TRANSCRIPT)
        said = [pair for past in rounds for pair in (("user", past.message), ("assistant", past.reply))]
        ticket = Ticket(
            subject=request.subject,
            session=request.session,
            contact=plan.contact if plan.contact and blotter.text(plan.contact) == plan.contact else None,
            transcript=[
                {"role": role, "content": blotter.text(text)}
                for role, text in [*said, ("user", request.message)]
                if text
            ],
            facts=[{"concept": fact.concept, "value": fact.value} for fact in context.facts],
        )
        return self.tickets.save(ticket, context.state.ticket, request.client or request.subject)

    def _record(self, reply: Reply, retrieved: Sequence[Retrieved], plan: Plan, context: Context) -> Answer:
        request, last, answer = context.request, context.state.last, replace(reply.answer, id=context.request.id)
        with self.database.write(about=request.subject):
            if self.eraser.erasures(request.subject) != context.erasures:  # storing it would bring their words back
                return answer
            _store_turn(self.database, context, answer, retrieved[0].knowledge_version if retrieved else "")
            for entry in () if plan.erase else reply.to_cache:
                keep(entry, self.database, self.settings)
        if "wrong" in plan.chat and last.query and last.id:
            with suppress(NotFoundError):  # the same message may have erased it
                self.reflection.rate(request.subject, last.id, helpful=False, comment=request.message)
        if not request.given and not isinstance(self.strategy, LastRounds):
            self.background.start(request.subject, partial(self.strategy.compress, context.conversation))
        return answer


def _locale(message: str, rounds: Sequence[Round], script: Locale) -> Locale:
    """ "OK", a code or an email address is no reason to change language."""
    if not rounds:
        return locale_of(message, script=script)
    usual = rounds[-1].locale or _locale(rounds[-1].message, rounds[:-1], script)
    return usual if message.isascii() and " " not in message else locale_of(message, usual, script)


def _store_turn(database: Database, context: Context, answer: Answer, knowledge_version: str) -> None:
    """With what the support desk needs to know of it."""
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
        # A retry may have reached another replica first.
        if not connection.scalar(database.insert(turns).on_conflict_do_nothing().returning(turns.c.id), row):
            return
        _store_grounds(database, connection, row, answer.sources)
        if answer.status == "declined":
            seen = {"checked": knowledge_version, "rejected": "".join(one.text for one in answer.passages[:1])}
            connection.execute(misses.insert(), miss_of(row) | seen)
        if answer.lessons:
            connection.execute(lessons.update().where(lessons.c.id.in_(answer.lessons)).values(uses=lessons.c.uses + 1))


def _store_grounds(database: Database, connection: sql.Connection, row: dict[str, Any], sources: list[Source]) -> None:
    # A tool's result is the customer's own, and no document can outdate it.
    places = {
        (source.path, source.section, line) for source in sources if source.kind != "tool" for line in source.support
    }
    for path, section, text in sorted(places):  # in one order, or two commits could deadlock
        digest = hashlib.sha256(repr((path, section, text)).encode()).hexdigest()[:32]
        ground = {"digest": digest, "path": path, "section": section, "text": text}
        connection.execute(database.insert(grounds).on_conflict_do_nothing(), ground)
        connection.execute(
            citations.insert(), {"ground": digest, "turn": row["id"], "subject": row["subject"], "time": row["time"]}
        )
