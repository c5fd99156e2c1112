"""The steps that write: what was decided, what the model has asked for, and what was said."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

from bot.actions.calls import ActionCalls
from bot.answer import ActionCall
from bot.attachments.store import Attachments
from bot.dialogue.acts import ReportAction, dump_acts
from bot.dialogue.commands import Plan
from bot.dialogue.engine import Context, History
from bot.dialogue.reply_policy import HandOver, NextStep, Proposal
from bot.dialogue.state import Learned, Round
from bot.handoff.tickets import Ticket, Tickets, closed
from bot.language.masking import FORGOTTEN
from bot.lessons.feedback import Feedback
from bot.llm.cache import PromptCache
from bot.loader import Loader
from bot.memory.erasure import Eraser, Redactor
from bot.memory.facts import NoFactStore, Profiles
from bot.memory.history import Conversations, HistoryStrategy, LastRounds
from bot.responder import Reply
from bot.retrieval.query import Retrieved
from bot.store.concurrency import Background
from bot.store.counters import Counters
from knowledge.base.database import Database, now
from knowledge.base.errors import NotFoundError


@dataclass(frozen=True, kw_only=True)
class Recorder:
    database: Database
    loader: Loader
    counters: Counters
    conversations: Conversations
    strategy: HistoryStrategy
    profiles: Profiles
    eraser: Eraser
    tickets: Tickets
    feedback: Feedback
    cache: PromptCache
    background: Background
    calls: ActionCalls
    attachments: Attachments
    confirm_minutes: float

    def commit(self, plan: Plan, context: Context) -> tuple[Plan, Context, Redactor]:
        """Store the plan's facts, erasure and ticket in one transaction.

        Returns the plan as it was carried out, the context afterwards, and a redactor for what was erased.
        """
        if not plan.writes:
            return plan, context, Redactor()
        return self.database.retried(partial(self._commit, plan, context))

    def commit_next_step(
        self, step: NextStep | None, plan: Plan, context: Context, redactor: Redactor
    ) -> tuple[Plan, Context]:
        """Store the model's proposal, or open the ticket that it has asked for."""
        if isinstance(step, HandOver):
            return self.database.retried(partial(self._hand_over, step, plan, context, redactor))
        if not isinstance(step, Proposal) or plan.confirm:  # A yes must not answer two questions.
            return plan, context
        request, due = context.request, now() + timedelta(minutes=self.confirm_minutes)
        where: dict[str, Any] = {
            "subject": request.subject,
            "session": request.session,
            "has_session": request.has_session,
        }
        call = ActionCall(**vars(step) | where, locale=context.state.locale, due=due)
        with self.database.write(about=request.subject):
            if self._is_stale(context):
                return plan, context
            if twin := self.calls.twin_of(call):
                plan, call = plan if plan.run else replace(plan, repeats=twin), twin
            else:
                self.calls.add(call)
                plan = replace(plan, ask_about=call)
        return plan, replace(context, state=context.state.with_call(call))

    def record(
        self, reply: Reply, plan: Plan, results: Sequence[Retrieved], context: Context, redactor: Redactor
    ) -> None:
        """Store the turn with its acts, and start the work that follows it."""
        request, last = context.request, context.state.last
        if not self.database.retried(partial(self._record, reply, plan, results, context, redactor)):
            return
        if "wrong" in plan.chat and last.query and last.id:
            with suppress(NotFoundError):  # the same message may have erased that turn
                self.feedback.rate(request.subject, last.id, helpful=False, comment=request.message)
        if request.history is None and not isinstance(self.strategy, LastRounds):
            conversation = self.conversations.open(request.subject, request.session)
            self.background.start(request.subject, partial(self.strategy.compress, conversation))

    def _commit(self, plan: Plan, context: Context) -> tuple[Plan, Context, Redactor]:
        subject, redactor = context.request.subject, Redactor()
        with self.database.write(about=subject):
            # An LLM that has read what is erased by now may repeat it. Such a turn notes nothing and is not stored.
            is_tainted = self._is_stale(context) and context.meter.usage.total > 0
            if self._is_stale(context):
                fresh = self.loader.load(context.request, context.span)
                context = replace(context, state=replace(fresh.state, files=context.state.files), history=fresh.history)
            plan = replace(plan, claims=()) if is_tainted else plan
            erased = [fact for fact in plan.erase.facts if not fact.by_host] if plan.erase else []
            if plan.erase and plan.erase.everything:
                self.eraser.erase(subject, keep_host_facts=True)
            elif erased:
                redactor = self.eraser.erase_facts(subject, erased)
            self.profiles.withdraw(plan.withdraw)
            if plan.drop:
                self.calls.move(plan.drop, state="dropped")
            if plan.withdraws_actions:
                self.calls.withdraw(subject, context.request.session)
            learned = self._learn(plan, context)
            state = replace(context.state, learned=learned, facts=tuple(f for f in learned.facts if f not in erased))
            context = replace(context, state=state, history=_redacted(context.history, redactor))
            if plan.changes_ticket:
                state = replace(state, changed_ticket=self._change_ticket(plan, context, redactor))
            # Keeping the stale value makes `_record` refuse the turn.
            erasures = context.erasures if is_tainted else self.counters.erasures(subject)
            return plan, replace(context, state=state, erasures=erasures), redactor

    def _hand_over(self, step: HandOver, plan: Plan, context: Context, redactor: Redactor) -> tuple[Plan, Context]:
        ticket = context.state.changed_ticket or context.state.ticket
        problem = "\n".join(filter(None, [ticket.problem if ticket else None, step.note or context.request.message]))
        handing_over = replace(plan, escalate=True, problem=problem, ends_procedure=True)
        with self.database.write(about=context.request.subject):
            if self._is_stale(context):
                return plan, context
            ticket = self._change_ticket(handing_over, context, redactor)
        return handing_over, replace(context, state=replace(context.state, changed_ticket=ticket))

    def _is_stale(self, context: Context) -> bool:
        """Whether something of the customer's was erased after the turn had read it."""
        return self.counters.erasures(context.request.subject) != context.erasures

    def _learn(self, plan: Plan, context: Context) -> Learned:
        request, facts = context.request, [fact for fact in context.state.facts if fact not in plan.withdraw]
        if not request.remembers or isinstance(self.profiles.store, NoFactStore):
            return Learned(tuple(facts))
        if request.stores_facts:
            return self.profiles.learn(request.subject, plan.claims)
        return self.profiles.revised(request.subject, facts, plan.claims)

    def _change_ticket(self, plan: Plan, context: Context, redactor: Redactor) -> Ticket | None:
        request, state = context.request, context.state

        def as_planned(ticket: Ticket) -> Ticket:
            ticket = closed(ticket) if plan.cancel else ticket.with_facts(state.facts)
            return replace(
                ticket,
                contact=plan.contact
                if plan.contact and redactor.text(plan.contact) == plan.contact
                else ticket.contact,
                problem=redactor.text(plan.problem) if plan.problem else ticket.problem,
                waiting=ticket.waiting or (now() if plan.escalate and not ticket.closed else None),
            )

        if (known := state.changed_ticket or state.ticket) or not plan.escalate:
            with suppress(NotFoundError):  # it has expired meanwhile
                return known and self.tickets.change(known, as_planned)
        ticket = Ticket(subject=request.subject, session=request.session, contact=None, transcript=[], facts=[])
        for turn in self.conversations.for_ticket(request):
            ticket = ticket.with_messages(*_messages(turn, redactor))
        return self.tickets.open(as_planned(ticket), request.address or request.subject)

    def _record(
        self, reply: Reply, plan: Plan, results: Sequence[Retrieved], context: Context, redactor: Redactor
    ) -> bool:
        """Return whether the turn was stored. It is not if it would bring erased words back, or is a late retry."""
        row, state = _row(reply, plan, results, context, redactor), context.state
        with self.database.write(about=context.request.subject):
            if self._is_stale(context) or not self.conversations.add(row):
                return False
            for file in () if plan.erase else context.request.files:
                if file.data:
                    self.attachments.put(file, context.request.subject, context.request.id)
            self.calls.mark_told([call for call in state.untold if ReportAction(call.id) in reply.acts])
            self.feedback.note_turn(row, reply.answer, context.retriever.version if reply.is_gap else None)
            if ticket := state.changed_ticket or state.ticket:
                self._add_to_ticket(ticket, reply.answer.text, context, redactor)
            for entry in () if plan.erase else context.to_cache:
                self.cache.put(entry, context.request.subject)
            return True

    def _add_to_ticket(self, ticket: Ticket, reply: str, context: Context, redactor: Redactor) -> None:
        """A new ticket has the message already, and nobody need be told of the bot's reply to it."""
        request, is_new = context.request, not context.state.ticket
        messages = _messages(
            Round("" if is_new else request.message, reply, id=request.id, time=now().isoformat()), redactor
        )

        def with_turn(ticket: Ticket) -> Ticket:
            waiting = ticket.waiting or (now() if ticket.holder else None)
            return replace(ticket.with_messages(*messages).with_facts(context.state.facts), waiting=waiting)

        with suppress(NotFoundError):  # this turn has erased it
            self.tickets.change(ticket, with_turn, quietly=is_new)


def _redacted(history: History, redactor: Redactor) -> History:
    if not redactor.facts:
        return history
    turns = [
        replace(turn, message=redactor.text(turn.message), reply=redactor.text(turn.reply)) for turn in history.rounds
    ]
    return History(turns, redactor.text(history.summary))


def _messages(turn: Round, redactor: Redactor) -> list[dict[str, str]]:
    return [message | {"content": redactor.text(message["content"])} for message in turn.messages]


def _row(
    reply: Reply, plan: Plan, results: Sequence[Retrieved], context: Context, redactor: Redactor
) -> dict[str, Any]:
    request, answer, fields = context.request, reply.answer, reply.answer.as_dict()
    # The documents move on, so a turn keeps its own copy of what it rested on.
    record = {
        "acts": dump_acts(reply.acts),
        "sources": fields["sources"],
        "passages": [
            {name: passage[name] for name in ("path", "title", "section", "score")} for passage in fields["passages"]
        ],
        "suggestions": fields["suggestions"],
        "facts": [{"id": fact.id, "concept": fact.concept, "value": fact.value} for fact in answer.facts],
        "noted": [fact.id for fact in context.state.learned.noted],
        "lessons": answer.lessons,
        "pending": fields["pending"],
        "receipts": fields["receipts"],
        "files": redactor.json([*context.state.files]),
        "lookups": redactor.json(context.lookups),
        "cached": answer.cached,
        "is_gap": reply.is_gap,
        "margins": [found.margin for found in results if found.passages],
        "rejections": redactor.json(context.rejections),
    }
    is_all_erased = plan.erase and plan.erase.everything
    return {
        "id": answer.id,
        "subject": request.subject,
        "session": request.session,
        "time": now(),
        "message": FORGOTTEN if is_all_erased else redactor.text(request.message, names_the_facts=True),
        "reply": redactor.text(answer.text),
        "status": answer.status,
        "locale": answer.language,
        "query": answer.query and redactor.text(answer.query),
        "generation": context.retriever.generation,
        "milliseconds": round(1000 * (time.monotonic() - request.started)),
        "tokens": answer.tokens,
        "fallback": answer.fallback,
        "record": record,
        **vars(answer.usage),
    }
