"""Carry a confirmed action through: staff's approval, one run, and a receipt or a ticket whatever happens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from bot.actions.calls import ActionCalls
from bot.actions.tool import Customer, Result, Tool
from bot.actions.toolbox import Toolbox
from bot.answer import ActionCall
from bot.dialogue.commands import Plan
from bot.dialogue.engine import Context
from bot.dialogue.receipts import outcome_of, summary_of
from bot.dialogue.request import Request
from bot.dialogue.state import Round
from bot.handoff.outbox import Outbox
from bot.handoff.tickets import MAX_TRANSCRIPT_MESSAGES, Ticket, Tickets, closed
from bot.language.catalogue import Catalogue
from bot.memory.facts import Profiles
from bot.memory.history import Conversations
from bot.store.jobs import Poller
from bot.store.tables import action_calls
from bot.tracing import Span
from knowledge.base.database import Database, now
from knowledge.base.errors import InputError, NotFoundError

GRACE = timedelta(seconds=60)  # After this, what a process has left unfinished is taken over, since it may have died.
NOTES = {
    "waiting": "Approve or reject: {call}.",
    "failed": "This action failed, and was not tried again: {call}. {reason}",
    "unknown": "Check whether this action went through. It will not be tried again: {call}. {reason}",
}


@dataclass(frozen=True, kw_only=True)
class Runner:
    database: Database
    calls: ActionCalls
    toolbox: Toolbox
    tickets: Tickets
    outbox: Outbox
    conversations: Conversations
    profiles: Profiles
    catalogue_for: Callable[[str], Catalogue]

    def carry_out(self, plan: Plan, context: Context) -> tuple[Plan, Context]:
        """Act on the customer's yes. Return the plan and the context with what came of it."""
        assert plan.run
        with context.span.child("act", action=plan.run.name) as span:
            call = self._confirm(plan.run, context.request, span)
        state = context.state.with_call(call)
        if call.id != plan.run.id:
            return replace(plan, repeats=call, questions=()), replace(context, state=state)
        plan = replace(plan, report_on=call)
        if call.ticket:
            with suppress(NotFoundError):  # Its customer has been erased.
                state, plan = replace(state, changed_ticket=self.tickets.get(call.ticket)), replace(plan, escalate=True)
        goes_on = call.state in ("done", "waiting")
        return plan if goes_on else replace(plan, questions=()), replace(context, state=state)

    @contextmanager
    def receipt_assured(self, plan: Plan) -> Iterator[None]:
        """If the turn that ran an action fails, or its customer leaves, add the receipt to the transcript anyway."""
        try:
            yield
        except BaseException:
            if plan.run and plan.report_on:
                self.follow_up(plan.report_on)
            raise

    def decide(self, call_id: str, approves: bool, author: str) -> ActionCall:
        """Store the staff's decision. `follow_up` then acts on it."""
        call = self.calls.get(call_id)
        changes = {"state": "approved"} if approves else {"state": "rejected", "delivery": "owed"}
        if call.state != "waiting" or not (decided := self.calls.move(call, **changes, approver=author, due=now())):
            raise InputError(f"That action no longer waits for approval: it is {self.calls.get(call_id).state}.")
        return decided

    def follow_up(self, call: ActionCall) -> ActionCall:
        """Take the next steps for a call that no turn is looking after. Any replica may, and only one succeeds."""
        if call.state == "approved" and (tool := self.toolbox.tools().get(call.name)):  # Else another process has it.
            running = self.calls.move(call, state="running", due=self._lease())
            call = self._run(running, tool, None, Span()) if running else call
        elif call.state == "running" and call.due and call.due <= now():
            call = self._finish(call, Result("unknown", "The bot stopped while it was running."), None)
        if call.delivery == "owed":
            self._post(call)
        self.outbox.start()
        return self._current(call)

    def start(self) -> None:
        if self.toolbox.may_act:
            self._poller.start()

    def stop(self) -> None:
        self._poller.stop(self.toolbox.timeout)

    def sweep(self) -> None:
        for call in self.calls.where(action_calls.c.due <= now(), action_calls.c.state.not_in(["proposed", "dropped"])):
            self.follow_up(call)

    @cached_property
    def _poller(self) -> Poller:
        return Poller("actions", self.sweep)

    def _confirm(self, call: ActionCall, request: Request, span: Span) -> ActionCall:
        """Return the call as it then stands, or its twin if the customer has confirmed that in another session."""
        tool = self.toolbox.tools().get(call.name)
        needs_approval = tool and tool.needs_approval(call.arguments)
        with self.database.write(about=call.subject):
            if (twin := self.calls.twin_of(call)) or not (tool and tool.action):
                self.calls.move(call, state="dropped")
                return twin or self._current(call)
            state, due = ("waiting", None) if needs_approval else ("running", self._lease())
            if not (confirmed := self.calls.move(call, state=state, due=due, session=request.session)):
                return self._current(call)
            if needs_approval:
                return self._escalate(confirmed, request)
        return self._run(confirmed, tool, request, span)

    def _run(self, call: ActionCall, tool: Tool, request: Request | None, span: Span) -> ActionCall:
        customer = Customer(call.user, self.profiles.current(call.subject))
        return self._finish(call, tool.call(call.arguments, customer, call.id, self.toolbox.timeout, span), request)

    def _finish(self, call: ActionCall, result: Result, request: Request | None) -> ActionCall:
        """A failure and its ticket are stored together."""

        def store() -> ActionCall:
            with self.database.write(about=call.subject):
                ended = self.calls.move(
                    call, state=result.state, result=result.value, delivery="owed", due=now() + GRACE
                )
                if not ended:  # Its customer has been erased meanwhile, or another process has given it up.
                    return replace(call, state=result.state, result=result.value)
                return ended if ended.state == "done" else self._escalate(ended, request)

        return self.database.retried(store)

    def _escalate(self, call: ActionCall, request: Request | None) -> ActionCall:
        """Put the call before staff, on the session's ticket or on a new one. No limit on tickets holds this back."""
        note, ticket = _note(call), self.tickets.latest(call.subject, call.session)
        if ticket and not ticket.closed:
            ticket = self.tickets.change(ticket, lambda current: current.with_problem(note))
        else:
            stored = self.conversations.open(call.subject, call.session)
            turns = self.conversations.for_ticket(request) if request else stored.last(MAX_TRANSCRIPT_MESSAGES // 2)
            ticket = Ticket(subject=call.subject, session=call.session, contact=None, transcript=[], facts=[])
            ticket = ticket.with_messages(*(message for turn in turns for message in turn.messages))
            ticket = self.tickets.open(ticket.with_facts(self.profiles.current(call.subject)).with_problem(note))
        return self.calls.move(call, ticket=ticket.id) or call

    def _post(self, call: ActionCall) -> None:
        """Add the outcome to the transcript. The next reply repeats it, unless a widget has shown it."""
        catalogue = self.catalogue_for(call.locale)
        text = outcome_of(call, catalogue)
        if call.state in ("failed", "unknown") and call.ticket:
            text = catalogue.join([text, catalogue.say("ticket", id=call.ticket)])
        with self.database.write(about=call.subject), suppress(NotFoundError):
            if not self.calls.move(call, delivery="posted", due=None):
                return
            receipts = [call] if call.state == "done" else []
            turn_id = self.conversations.post(call.subject, call.session, text, call.locale, call.approver, receipts)
            reply = Round("", text, id=turn_id, author=call.approver, time=now().isoformat())
            if call.ticket:
                ticket = self.tickets.change(self.tickets.get(call.ticket), lambda own: self._settled(own, call, reply))
                if call.approver:
                    self.tickets.mail_unless_seen(ticket, turn_id)

    def _settled(self, ticket: Ticket, call: ActionCall, reply: Round) -> Ticket:
        """A ticket that was only for this approval is closed with it, unless the customer has asked for more since."""
        ticket = ticket.with_messages(*reply.messages)
        turns = self.conversations.open(call.subject, call.session).rows(MAX_TRANSCRIPT_MESSAGES)
        requests = [turn for turn in turns if turn.status == "handoff" and turn.message and turn.time >= ticket.time]
        note = _note(replace(call, state="waiting"))
        is_only_for_this = ticket.problem == note and len(requests) <= 1
        decided = f"{'Rejected' if call.state == 'rejected' else 'Approved'}: {summary_of(call)}."
        ticket = replace(ticket, problem=ticket.problem and ticket.problem.replace(note, decided))
        return closed(ticket) if call.state == "done" and is_only_for_this and not ticket.holder else ticket

    def _current(self, call: ActionCall) -> ActionCall:
        try:
            return self.calls.get(call.id)
        except NotFoundError:  # Its customer has been erased.
            return replace(call, state="dropped") if call.state == "proposed" else call

    def _lease(self) -> datetime:
        return now() + timedelta(seconds=self.toolbox.timeout) + GRACE


def _note(call: ActionCall) -> str:
    return NOTES[call.state].format(call=summary_of(call), reason=call.result).strip()
