"""Answer Chatwoot's events: each once, in order, and never over a person."""

import logging
import threading
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

import sqlalchemy as sql

from bot.answer import Answer
from bot.chain import Chain
from bot.handoff.tickets import Ticket, closed
from bot.language.replies import Replies
from bot.memory.history import StoredConversation
from bot.store.subjects import user_of
from bot.store.tables import chatwoot_events as events
from bot.turn import Request
from bot.web.chatwoot.api import Api, ChatwootError, parts_for
from bot.web.chatwoot.events import Event
from bot.web.schemas import public_url
from knowledge.base.database import now
from knowledge.base.errors import StoreError, SupportBotError

POLL_S = 2
LEASE_S = 180  # after which another process takes over an event whose own has died
MOST_ATTEMPTS = 10  # over about half an hour
KEPT = timedelta(days=7)  # so that a late redelivery is known

log = logging.getLogger("supportbot")


class Agent:
    def __init__(self, chain: Chain) -> None:
        self._chain, self._database, self._api = chain, chain.database, Api(chain.settings)
        self._thread: threading.Thread | None = None

    def take(self, event: Event) -> None:
        """It is stored before Chatwoot is told so, and a redelivery finds it there."""
        self._store(event)
        self._dispatch(event.conversation)
        self.start()

    def start(self) -> None:
        """Unless it is running: a thread doesn't survive a fork."""
        if not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._retry, name="supportbot-chatwoot", daemon=True)
            self._thread.start()

    def _retry(self) -> None:
        while not self._chain.closing.wait(POLL_S):
            try:
                for (conversation,) in self._database.rows(
                    sql.select(events.c.conversation).where(events.c.due <= now()).distinct()
                ):
                    self._dispatch(conversation)
            except StoreError as error:
                log.warning("Chatwoot's messages are waiting. %s", error)

    def _store(self, event: Event) -> None:
        row = vars(event) | {"id": event.id, "time": now(), "sent": 0, "attempts": 0}
        row["due"] = None if event.kind == "takeover" else now()
        with self._database.write() as connection:
            connection.execute(events.delete().where(events.c.time < now() - KEPT))
            self._database.add_new(events, row)

    def _dispatch(self, conversation: str) -> None:
        self._chain.background.start(conversation, partial(self._work_through, conversation))

    def _work_through(self, conversation: str) -> None:
        """The first that is undone holds up the rest, whichever replica has it."""
        undone = sql.select(events).where(events.c.conversation == conversation, events.c.due.is_not(None))
        while (rows := self._database.rows(undone.order_by(events.c.number).limit(1))) and (
            row := rows[0]
        ).due <= now():
            if not self._update(
                row,
                attempts=row.attempts + 1,
                due=now() + timedelta(seconds=LEASE_S),
                only_if=events.c.attempts == row.attempts,
            ):
                return
            try:
                self._answer(row) if row.kind == "message" else self._api.hand_off(conversation)
            except ChatwootError as error:
                log.warning("A message for Chatwoot is not sent: %s.", error)
                if row.attempts + 1 < MOST_ATTEMPTS:
                    self._update(row, due=now() + timedelta(seconds=2 ** (row.attempts + 1)))
                    return
            self._update(row, due=None, details={}, time=now())  # what came until now was written to the person

    def _answer(self, row: Any) -> None:
        if self._is_overtaken(row):
            return
        chain = self._chain
        try:
            parts = [*parts_for(row.details["channel"], self._reply_to(row))]
            ticket = chain.tickets.latest(row.subject, row.conversation)
            note = _note(ticket) if ticket and not ticket.closed else ""
        except SupportBotError as error:
            log.warning("A message from Chatwoot goes to a person unanswered. %s", error)
            parts, ticket, note = [], None, "The bot couldn't answer this message."
        if not row.sent and self._is_overtaken(row):  # a person has come while the bot was thinking
            note, parts = "", []
        number = row.number
        for sent, part in enumerate([*parts, *[note] * bool(note)][row.sent :], row.sent + 1):
            number = self._api.say(row.conversation, part, private=sent > len(parts))
            self._update(row, sent=sent)
        if note:
            self._api.hand_off(row.conversation)
            self._store(Event("takeover", row.conversation, number, row.subject, {}))
        if ticket:  # it goes on in Chatwoot's inbox, and not in ours too
            chain.tickets.change(ticket, closed)

    def _reply_to(self, row: Any) -> str:
        chain, text = self._chain, row.details["text"]
        if not text:  # a picture, or a voice note
            past = StoredConversation(chain.database, row.subject, row.conversation).last(1)
            return Replies(next((one.locale for one in past if one.locale), "en")).say("only_text")
        chain.counters.limit("messages", row.subject, chain.settings.messages_per_minute, "minute")
        request = Request.of(chain.settings, text, user_of(row.subject), row.conversation, request_id=row.id)
        return self._with_links(chain.ask(replace(request, is_reachable=True)))

    def _with_links(self, answer: Answer) -> str:
        urls = dict.fromkeys(public_url(source, self._chain.settings.base_url) for source in answer.sources)
        return "\n\n".join([answer.text, *filter(None, urls)])

    def _is_overtaken(self, row: Any) -> bool:
        """A person has come since it was written, though its own event still says that the conversation is ours."""
        since = (events.c.number >= row.number) | (events.c.kind == "interruption") & (events.c.time > row.time)
        later = sql.select(events.c.id).where(
            events.c.conversation == row.conversation, events.c.kind != "message", since
        )
        return bool(self._database.rows(later.limit(1))) or not self._api.is_ours(row.conversation)

    def _update(self, row: Any, only_if: sql.ColumnElement[bool] | None = None, **values: object) -> bool:
        update = events.update().filter_by(id=row.id).values(values)
        return bool(self._database.change(update if only_if is None else update.where(only_if)))


def _note(ticket: Ticket) -> str:
    lines = [f"The customer asks for a person (ticket {ticket.id})."]
    lines += [f"Problem: {ticket.problem}"] if ticket.problem else []
    return "\n".join([*lines, *(f"{fact['concept']}: {fact['value']}" for fact in ticket.facts)])
