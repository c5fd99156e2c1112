"""The two steps of a turn that write: what was decided, and then what was said."""

import hashlib
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from bot.answer import Answer, Source
from bot.handoff.tickets import LONGEST_TRANSCRIPT, Ticket, Tickets, closed
from bot.lessons.reflection import miss_of
from bot.memory.erasure import FORGOTTEN, Blotter, Eraser
from bot.memory.facts import Learned, NoFactStore, Profiles
from bot.memory.history import History, Round, awaited_by
from bot.response.cache import keep
from bot.settings import Settings
from bot.store.counters import Counters
from bot.store.tables import citations, grounds, lessons, misses, turns
from bot.turn import Changes, Context, Plan, Retrieved
from knowledge.base.database import Database, now
from knowledge.base.errors import NotFoundError


@dataclass(frozen=True)
class Recorder:
    settings: Settings
    database: Database
    counters: Counters
    profiles: Profiles
    eraser: Eraser
    tickets: Tickets

    def commit(self, plan: Plan, context: Context) -> Context:
        """Facts, an erasure and a ticket, in the caller's transaction."""
        request, subject, names = context.request, context.request.subject, context.snapshot.names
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
        ticket = self._hand_off(plan, context, blotter) if plan.hands_off else None
        changes, history = Changes(learned, ticket, erased_all, blotter), context.history
        if gone:
            rounds = [
                replace(one, message=blotter.text(one.message), reply=blotter.text(one.reply)) for one in history.rounds
            ]
            history = History(rounds, blotter.text(history.summary))
        return replace(context, changes=changes, history=history, erasures=self.counters.erasures(subject))

    def record(
        self, answer: Answer, retrieved: Sequence[Retrieved], to_cache: Sequence[Mapping[str, Any]], context: Context
    ) -> bool:
        """Whether the turn was stored."""
        with self.database.write(about=context.request.subject):
            if self.counters.erasures(context.request.subject) != context.erasures:  # it would bring their words back
                return False
            if not _store_turn(self.database, context, answer, retrieved):
                return False
            if ticket := context.changes.ticket or context.state.ticket:
                self._follow(ticket, context, answer)
            for entry in to_cache:
                keep(entry, self.database, self.settings)
            return True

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


def _messages(past: Round, blotter: Blotter) -> list[dict[str, str]]:
    reply = {"role": "assistant", "content": blotter.text(past.reply)} | (
        {"author": past.author} if past.author else {}
    )
    return [{"role": "user", "content": blotter.text(past.message)}, reply]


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
