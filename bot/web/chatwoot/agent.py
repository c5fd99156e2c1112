"""Answer Chatwoot's events: each once, in order, and never over a person."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sql

from bot.answer import Answer
from bot.attachments.store import MAX_FILES, Attachment, accepted
from bot.dialogue.receipts import outcome_of
from bot.dialogue.request import Request
from bot.handoff.tickets import Ticket, closed
from bot.memory.history import StoredConversation
from bot.services import Services
from bot.store.jobs import JobQueue, Poller
from bot.store.subjects import user_of, user_subject
from bot.store.tables import action_calls, turns
from bot.store.tables import chatwoot_events as events
from bot.web.chatwoot.api import Api, ChatwootError, parts_for
from bot.web.chatwoot.events import USER_PREFIX, Event
from bot.web.schemas import public_url
from knowledge.base.database import now
from knowledge.base.errors import InputError, SupportBotError
from knowledge.language.identify import DEFAULT_LOCALE

LEASE_S = 180
QUIET_S = 2  # An event waits this long for others: the rest of a burst of messages, or a "resolve" after a reply.
MAX_ATTEMPTS = 10  # over about half an hour
RETENTION = timedelta(days=7)  # Events are kept this long, so that a late redelivery is recognised.

log = logging.getLogger("supportbot")


class Agent:
    def __init__(self, services: Services) -> None:
        self._services, self._database, self._api = services, services.database, Api(services.settings)
        self._queue, self._poller = JobQueue(services.database, events, LEASE_S), Poller("Chatwoot agent", self._retry)
        services.on_close.append(partial(self._poller.stop, timeout=1))

    def take(self, event: Event) -> None:
        """Store the event before acknowledging it, so that it is neither lost nor answered twice."""
        self._store(event)
        self._dispatch(event.conversation)
        self.start()

    def start(self) -> None:
        self._poller.start()

    def _retry(self) -> None:
        due = sql.select(events.c.conversation).where(events.c.due <= now()).distinct()
        for (conversation,) in self._database.rows(due):
            self._dispatch(conversation)
        self._send_outcomes()

    def _send_outcomes(self) -> None:
        """Tell customers what became of their actions outside any turn, as when staff have approved one."""
        calls = self._services.calls
        posted = (action_calls.c.delivery == "posted", action_calls.c.subject.startswith(user_subject(USER_PREFIX)))
        with self._database.lock("chatwoot outcomes", 0) as is_ours:
            for call in calls.where(*posted, action_calls.c.time > now() - RETENTION) if is_ours else ():
                try:
                    for part in parts_for("", outcome_of(call, self._services.catalogues.get(call.locale))):
                        self._api.say(call.session, part)
                    calls.mark_told([call])
                except ChatwootError as error:
                    log.warning("An action's outcome is not sent to Chatwoot yet: %s.", error)

    def _store(self, event: Event) -> None:
        row = vars(event) | {"id": event.id, "time": now(), "sent": 0, "attempts": 0}
        row["due"] = None if event.kind == "takeover" else now()
        with self._database.write() as connection:
            connection.execute(events.delete().where(events.c.time < now() - RETENTION))
            self._database.add_new(events, row)

    def _dispatch(self, conversation: str) -> None:
        self._services.background.start(conversation, partial(self._work_through, conversation))

    def _work_through(self, conversation: str) -> None:
        """Handle the conversation's events in order. Stop at one that is postponed, or that another replica has."""
        undone = sql.select(events).where(events.c.conversation == conversation, events.c.due.is_not(None))
        while rows := self._database.rows(undone.order_by(events.c.number).limit(1)):
            row = rows[0]
            if not row.attempts:
                time.sleep(min(QUIET_S, max(0, QUIET_S - (now() - row.time).total_seconds())))
            if row.due > now() or not self._queue.claim(row):
                return
            try:
                self._answer(row) if row.kind == "message" else self._leave_to_staff(row)
            except ChatwootError as error:
                log.warning("A message for Chatwoot is not sent: %s.", error)
                if row.attempts + 1 < MAX_ATTEMPTS:
                    self._queue.postpone(row)
                    return
            # An interruption's new time marks all the messages so far as written to the person.
            self._queue.update(row, due=None, details={}, time=now())

    def _leave_to_staff(self, row: Any) -> None:
        """Open the conversation that a person has written in, unless they have opened or resolved it themselves."""
        since = sql.select(events.c.id).filter_by(conversation=row.conversation, kind="takeover")
        if not self._database.rows(since.where(events.c.number >= row.number)) and self._api.is_ours(row.conversation):
            self._api.hand_off(row.conversation)

    def _merge_into_next(self, row: Any) -> bool:
        """Merge a message into the next one that is waiting, so that a burst gets one reply. Return whether it did."""
        waiting = sql.select(events).filter_by(conversation=row.conversation, kind="message", attempts=0)
        query = waiting.where(events.c.number > row.number).order_by(events.c.number).limit(1)
        with self._database.write():
            if not (rows := self._database.rows(query)):
                return False
            following = rows[0]
            text = f"{row.details['text']}\n{following.details['text']}".strip()
            files = [*row.details.get("files", ()), *following.details.get("files", ())]
            if len(text) > self._services.settings.longest_message or len(files) > MAX_FILES:
                return False
            self._queue.update(following, details=row.details | {"text": text, "files": files})
            self._queue.update(row, due=None, details={})
        return True

    def _answer(self, row: Any) -> None:
        if self._is_overtaken(row) or (not row.attempts and self._merge_into_next(row)):
            return
        services = self._services
        try:
            parts = [*parts_for(row.details["channel"], self._reply_to(row))]
            ticket = services.tickets.latest(row.subject, row.conversation)
            note = _note(ticket) if ticket and not ticket.closed else ""
        except SupportBotError as error:
            log.warning("A message from Chatwoot goes to a person unanswered. %s", error)
            parts, ticket, note = [], None, "The bot couldn't answer this message."
        if not row.sent and self._is_overtaken(row):  # a person has come while the bot was thinking
            note, parts = "", []
        number = row.number
        for sent, part in enumerate([*parts, *filter(None, [note])][row.sent :], row.sent + 1):
            number = self._api.say(row.conversation, part, private=sent > len(parts))
            self._queue.update(row, sent=sent)
        if note:
            self._api.hand_off(row.conversation)
            self._store(Event("takeover", row.conversation, number, row.subject, {}))
        if ticket:  # Staff go on in Chatwoot's inbox, so the ticket must not wait in the console too.
            services.tickets.change(ticket, closed)

    def _reply_to(self, row: Any) -> str:
        services, text = self._services, row.details["text"]
        if row.details.get("title") and self._is_first(row):  # Later emails only repeat the subject.
            text = f"{row.details['title']}\n{text}".strip()[: services.settings.longest_message]
        if not (text or row.details.get("files")):  # such as a sticker
            past = StoredConversation(services.database, row.subject, row.conversation).last(1)
            locale = next((turn.locale for turn in past if turn.locale), DEFAULT_LOCALE)
            return services.catalogues.get(locale).say("only_text")
        services.counters.limit("messages", row.subject, services.settings.messages_per_minute, "minute")
        files = [*map(self._file, row.details.get("files", ()))]
        request = Request.of(services.settings, text, user_of(row.subject), row.conversation, None, row.id, files)
        return self._with_links(services.chain.ask(replace(request, is_reachable=True, sent=row.time)))

    def _is_first(self, row: Any) -> bool:
        """Whether the conversation had no turn before this message. A retry must get the same result."""
        earlier = sql.select(turns.c.id).filter_by(subject=row.subject, session=row.conversation)
        return not self._database.rows(earlier.where(turns.c.time < row.time).limit(1))

    def _file(self, url: str) -> Attachment:
        """A voice note or a video is not taken, and the bot says that it can't read it. Staff have it in Chatwoot."""
        megabytes = self._services.settings.attachment_megabytes
        with suppress(ChatwootError, InputError):
            return accepted(unquote(url.partition("?")[0]), self._api.download(url, megabytes * 2**20), megabytes)
        return Attachment(name="file")

    def _with_links(self, answer: Answer) -> str:
        urls = dict.fromkeys(public_url(source, self._services.settings.base_url) for source in answer.sources)
        return "\n\n".join([answer.text, *filter(None, urls)])

    def _is_overtaken(self, row: Any) -> bool:
        """Whether a person has taken over the conversation since this message was written."""
        since = (events.c.number >= row.number) | (events.c.kind == "interruption") & (events.c.time > row.time)
        later = sql.select(events.c.id).where(
            events.c.conversation == row.conversation, events.c.kind != "message", since
        )
        return bool(self._database.rows(later.limit(1))) or not self._api.is_ours(row.conversation)


def _note(ticket: Ticket) -> str:
    lines = [f"This needs a person (ticket {ticket.id})."]
    lines += [f"Problem: {ticket.problem}"] if ticket.problem else []
    return "\n".join([*lines, *(f"{fact['concept']}: {fact['value']}" for fact in ticket.facts)])
