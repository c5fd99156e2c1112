"""Tickets as staff work them: who has waited longest, what it is about, and a person's part in the conversation."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sql

from bot.desk.conversations import checked_limit, containing, known_by, user_in
from bot.desk.staff import Staff, id_of
from bot.desk.teaching import repeats
from bot.desk.teamwork import NoteKind, Viewers, add_note, checked_text, notes_on, require_seen, thread_of
from bot.dialogue.state import MAX_TURNS, Round
from bot.handoff.tickets import CUSTOMER, ERASED, Ticket, closed
from bot.language.contacts import contacts_in
from bot.memory.history import Exchange, StoredConversation
from bot.services import Services
from bot.store.subjects import user_of
from bot.store.tables import attachments, deliveries, notes, tickets, turns
from knowledge.base.database import Database, now
from knowledge.base.errors import InputError, NotFoundError
from knowledge.base.text import storable
from knowledge.language.identify import identify

# How the keys of a transcript's JSON are spelt, which a search must not find.
_KEYS = ('{"role": "user", "content": ', '{"role": "assistant", "content": ', '"author": ', '{"concept": ', '"value": ')


@dataclass(frozen=True)
class TicketState:
    ticket: Ticket
    user: str | None
    delivery: str  # in words
    conversation: str | None  # the id of one of its turns


@dataclass(frozen=True)
class Filter:
    search: str = ""
    closed: bool | None = False  # None is for both.
    assignee: str | None = None  # An empty name is for the tickets that nobody has.


def find_tickets(database: Database, wanted: Filter, limit: int, offset: int) -> list[TicketState]:
    """List open tickets by the longest wait, with those that need no reply last. List closed tickets newest first."""
    same_session = (turns.c.subject == tickets.c.subject) & (turns.c.session == tickets.c.session)
    a_turn = sql.select(turns.c.id).where(same_session).limit(1).scalar_subquery()
    order = [tickets.c.closed.is_not(None), tickets.c.closed.desc(), tickets.c.waiting.is_(None), tickets.c.waiting]
    query = sql.select(tickets, a_turn).where(_matching(database, wanted)).order_by(*order, *tickets.c["time", "id"])
    states = []
    for *fields, turn_id in database.rows(query.limit(checked_limit(limit)).offset(checked_limit(offset))):
        ticket = Ticket(**dict(zip(tickets.c.keys(), fields, strict=True)))
        states.append(TicketState(ticket, user_of(ticket.subject), delivery_of(database, ticket), turn_id))
    return states


def count_tickets(database: Database, wanted: Filter) -> int:
    query = sql.select(sql.func.count()).select_from(tickets).where(_matching(database, wanted))
    return int(database.rows(query)[0][0])


def waiting_for(database: Database, name: str) -> list[str]:
    """Return a mark for each ticket that waits for this person or for anyone. It changes when a new wait begins."""
    is_theirs = tickets.c.assignee.is_(None) | (tickets.c.assignee == name)
    query = sql.select(*tickets.c["id", "waiting"]).where(_matching(database, Filter()), is_theirs)
    return [f"{row.id} {row.waiting}" for row in database.rows(query.where(tickets.c.waiting.is_not(None)))]


def delivery_of(database: Database, ticket: Ticket) -> str:
    rows = database.rows(sql.select(deliveries).filter_by(ticket=ticket.id))
    if failed := [row for row in rows if row.error]:
        return f"Not delivered{'' if failed[0].is_refused else ' yet'}: {failed[0].error}"
    rows = [row for row in rows if row.receiver != CUSTOMER]
    if any(row.due and (row.due <= now() or row.attempts) for row in rows):
        return "Not delivered yet: being sent"
    means = " and ".join(sorted({row.receiver for row in rows}))
    return f"The team was told by {means}" if means else "Stored here only"


def reply(services: Services, ticket_id: str, text: str, author: str, signed_in: str, seen: int | None) -> Exchange:
    """Store a staff reply as a turn with no message, so that erasure, export and retention cover it."""
    text = checked_text(text, services.settings.longest_message, "reply")
    with services.database.write(about=services.tickets.get(ticket_id).subject):
        ticket = services.tickets.get(ticket_id)
        conversation = StoredConversation(services.database, ticket.subject, ticket.session)
        last = next((turn for turn in reversed(conversation.rows(MAX_TURNS)) if turn.author), None)
        if seen not in (None, ticket.version) and last and (last.author, last.reply) == (author, text):
            return Exchange.of(last)  # This is the second click of two.
        _require_open(ticket)
        require_seen(ticket, seen)
        locale = next((past.locale for past in conversation.last(1)), None) or identify(text)
        turn_id = services.conversations.post(ticket.subject, ticket.session, text, locale, author)
        ticket = ticket.with_messages(*Round("", text, id=turn_id, author=author, time=now().isoformat()).messages)
        taker = signed_in if any(name == signed_in for name in _staff_names(services)) else None
        answered = replace(ticket, holder=author, waiting=None, assignee=ticket.assignee or taker)
        services.tickets.mail_unless_seen(services.tickets.change(ticket, lambda _: answered), turn_id)
        _, offered = Viewers(services.database).own(ticket, signed_in)
        services.feedback.cite([line for line in offered if repeats(text, line[2])], turn_id, ticket.subject)
        return Exchange.of(conversation.rows(1)[0])


def changed(
    services: Services,
    ticket_id: str,
    edit: Callable[[Ticket], Ticket],
    event: tuple[str, NoteKind, str] | None = None,
    seen: int | None = None,
) -> Ticket:
    """Change a ticket unless it has changed since it was `seen`. An `event` has its author, its kind and its text."""
    with services.database.write(about=services.tickets.get(ticket_id).subject):
        ticket = services.tickets.get(ticket_id)
        if (edited := edit(ticket)) == ticket and ticket.subject != ERASED:
            return ticket
        require_seen(ticket, seen)
        edited = services.tickets.change(ticket, lambda _: edited)
        if event:
            add_note(services.database, ticket, *event)
        return edited


def close(services: Services, ticket_id: str, author: str, seen: int | None) -> Ticket:
    ticket = services.tickets.get(ticket_id)
    before = json.dumps([ticket.holder, ticket.waiting and ticket.waiting.isoformat()])  # For an undo.
    return changed(services, ticket_id, closed, (author, "closed", before), seen)


def handed_back(ticket: Ticket) -> Ticket:
    _require_open(ticket)
    return replace(ticket, holder=None, waiting=None)


def reopen(services: Services, ticket_id: str, author: str, as_it_was: bool) -> Ticket:
    def reopened(ticket: Ticket) -> Ticket:
        if (other := services.tickets.latest(ticket.subject, ticket.session)) and not other.closed:
            raise InputError(f"This conversation has an open ticket already, {other.id}. Go on with that one.")
        closings = [note.text for note in notes_on(services.database, ticket) if note.kind == "closed" and as_it_was]
        holder, waiting = json.loads(closings[-1]) if closings else (None, now().isoformat())
        if facts := services.profiles.current(ticket.subject):  # They may have been corrected since it was closed.
            ticket = ticket.with_facts(facts)
        return replace(ticket, closed=None, holder=holder, waiting=datetime.fromisoformat(waiting) if waiting else None)

    return changed(services, ticket_id, reopened, (author, "reopened", ""))


def assign(services: Services, ticket_id: str, name: str | None, author: str) -> Ticket:
    """A conversation that a person holds goes with the ticket, or back to the queue if nobody takes it."""
    known = {id_of(own): own for own in _staff_names(services)}
    if name and id_of(name) not in known:
        raise NotFoundError(f"Nobody on the staff is called {storable(name)}.")
    assignee = known[id_of(name)] if name else None

    def assigned(ticket: Ticket) -> Ticket:
        if ticket.holder and ticket.assignee != assignee:
            ticket = replace(ticket, holder=assignee, waiting=ticket.waiting or (None if assignee else now()))
        return replace(ticket, assignee=assignee)

    return changed(services, ticket_id, assigned, (author, "assigned", assignee or ""))


def note(services: Services, ticket_id: str, text: str, author: str) -> None:
    """A note gives the ticket a new version, so that it holds back a colleague who hasn't read it."""
    text, ticket = checked_text(text, services.settings.longest_message, "note"), services.tickets.get(ticket_id)
    with services.database.write(about=ticket.subject):
        services.tickets.change(ticket, lambda own: replace(own, version=own.version + 1), quietly=True)
        add_note(services.database, ticket, author, "note", text)


def set_contact(services: Services, ticket_id: str, contact: str) -> Ticket:
    """The fact that the old contact came from is corrected with it."""
    ticket, contact = services.tickets.get(ticket_id), storable(contact).strip()
    if not (kind := next((kind for kind, found in contacts_in(contact) if found[0] == contact), None)):
        raise InputError("Write an email address or a phone number.")
    for fact in services.profiles.own(ticket.subject):
        if fact.value == ticket.contact and not fact.is_signed:
            services.customers.remember(ticket.subject, kind, contact, corrects=fact.id, locked=fact.by_host)
    return changed(services, ticket_id, lambda own: replace(own, contact=contact))


def mail_again(services: Services, ticket_id: str, turn_id: str) -> None:
    with services.database.write(about=(ticket := services.tickets.get(ticket_id)).subject):
        if not any(entry.turn == turn_id and entry.delivery == "refused" for entry in thread_of(services, ticket)):
            raise InputError("That reply is being mailed already.")
        services.tickets.mail_again(ticket, turn_id)
    services.outbox.start()


def _staff_names(services: Services) -> list[str]:
    return [member.name for member in Staff(services.database, None).members()]


def _matching(database: Database, wanted: Filter) -> sql.ColumnElement[bool]:
    said: sql.ColumnElement[str] = sql.cast(tickets.c.transcript, sql.Text).concat(sql.cast(tickets.c.facts, sql.Text))
    for key in _KEYS:
        said = sql.func.replace(said, key, "")
    texts = (tickets.c.id, user_in(tickets.c.subject), tickets.c.contact, tickets.c.problem, said)
    is_found = containing(database, wanted.search, *texts)
    if wanted.search.strip():
        noted = sql.select(notes.c.ticket).where(
            notes.c.kind == "note", containing(database, wanted.search, notes.c.text)
        )
        sent = sql.select(attachments.c.subject).where(containing(database, wanted.search, attachments.c.name))
        is_found |= tickets.c.subject.in_(sent)
        is_found |= tickets.c.id.in_(noted) | tickets.c.subject.in_(known_by(database, wanted.search))
    conditions = [tickets.c.subject != ERASED, is_found]
    if wanted.closed is not None:
        conditions.append(tickets.c.closed.is_not(None) if wanted.closed else tickets.c.closed.is_(None))
    if wanted.assignee is not None:
        conditions.append(tickets.c.assignee == (wanted.assignee or None))
    return sql.and_(*conditions)


def _require_open(ticket: Ticket) -> None:
    if ticket.closed:
        raise InputError(f"Ticket {ticket.id} is closed. Reopen it first.")
