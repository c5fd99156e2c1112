"""Tickets as staff work them: who has waited longest, what it is about, and a person's part in the conversation."""

import re
from dataclasses import dataclass, replace

import sqlalchemy as sql

from bot.answer import Answer
from bot.concepts import AUDIENCE
from bot.desk.conversations import Conversation, Explained, checked_limit, containing, conversation_in, user_in
from bot.desk.dry_run import dry_run
from bot.dialogue.request import Messages, Request
from bot.handoff.tickets import CUSTOMER, ERASED, Ticket
from bot.language.catalogue import catalogue_for
from bot.language.contacts import contacts_in
from bot.language.masking import mask_cards
from bot.lessons.book import Lesson
from bot.llm.sentences import without_citations
from bot.memory.facts import audiences_of
from bot.memory.history import Exchange, StoredConversation
from bot.services import Services
from bot.store.subjects import user_of, user_subject
from bot.store.tables import deliveries, tickets, turns
from knowledge.audiences import STAFF, Access, may_read, narrowed
from knowledge.base.database import Database, now
from knowledge.base.errors import InputError
from knowledge.base.text import fold, storable, whole_words
from knowledge.language.identify import identify
from knowledge.passage import Passage

# How the keys of a transcript's JSON are spelt, which a search must not find.
_KEYS = ('{"role": "user", "content": ', '{"role": "assistant", "content": ', '"author": ')
_REFERENCE = re.compile(r"[A-Za-z-]*\d{5,}")  # Such as an order number.


@dataclass(frozen=True)
class TicketState:
    ticket: Ticket
    user: str | None
    delivery: str  # in words
    conversation: str | None  # the id of one of its turns


@dataclass(frozen=True)
class Summary:
    """What a person needs before replying, in the customer's words."""

    problem: str | None
    answered: list[tuple[str, str]]  # each question with the page that the bot gave
    unanswered: list[str]
    complaints: list[str]


def find_tickets(database: Database, search: str, closed: bool, limit: int, offset: int) -> list[TicketState]:
    """List open tickets by the longest wait, with those that need no reply last. List closed tickets newest first."""
    same_session = (turns.c.subject == tickets.c.subject) & (turns.c.session == tickets.c.session)
    a_turn = sql.select(turns.c.id).where(same_session).limit(1).scalar_subquery()
    order = [tickets.c.closed.desc()] if closed else [tickets.c.waiting.is_(None), tickets.c.waiting, tickets.c.time]
    query = sql.select(tickets, a_turn).where(_matching(database, search, closed)).order_by(*order, tickets.c.id)
    states = []
    for *fields, turn_id in database.rows(query.limit(checked_limit(limit)).offset(checked_limit(offset))):
        ticket = Ticket(**dict(zip(tickets.c.keys(), fields, strict=True)))
        states.append(TicketState(ticket, user_of(ticket.subject), delivery_of(database, ticket), turn_id))
    return states


def count_tickets(database: Database, search: str = "", closed: bool = False) -> int:
    query = sql.select(sql.func.count()).select_from(tickets).where(_matching(database, search, closed))
    return int(database.rows(query)[0][0])


def delivery_of(database: Database, ticket: Ticket) -> str:
    rows = database.rows(sql.select(deliveries).filter_by(ticket=ticket.id))
    if failed := [row.error for row in rows if row.error]:
        return f"Not delivered yet: {failed[0]}"
    rows = [row for row in rows if row.receiver != CUSTOMER]
    if any(row.due and (row.due <= now() or row.attempts) for row in rows):
        return "Not delivered yet: being sent"
    return f"Delivered by {' and '.join(sorted({row.receiver for row in rows}))}" if rows else "Stored here only"


def reply(services: Services, ticket_id: str, text: str, author: str) -> Exchange:
    """Store a staff reply as a turn with no message, so that erasure, export and retention cover it."""
    text, max_characters = mask_cards(storable(text).replace("\r\n", "\n").strip()), services.settings.longest_message
    if not 0 < len(text) <= max_characters:
        raise InputError(f"Write a reply of 1 to {max_characters:,} characters.")
    ticket = services.tickets.get(ticket_id)
    conversation = StoredConversation(services.database, ticket.subject, ticket.session)

    def answered(ticket: Ticket) -> Ticket:
        _require_open(ticket)
        return replace(
            ticket.with_messages({"role": "assistant", "content": text, "author": author}), holder=author, waiting=None
        )

    with services.database.write(about=ticket.subject):
        ticket = services.tickets.change(ticket, answered)
        locale = next((past.locale for past in conversation.last(1)), None) or identify(text)
        services.tickets.mail_unless_seen(
            ticket, services.conversations.post(ticket.subject, ticket.session, text, locale, author)
        )
        return Exchange.of(conversation.rows(1)[0])


def handed_back(ticket: Ticket) -> Ticket:
    _require_open(ticket)
    return replace(ticket, holder=None, waiting=None)


def reopen(services: Services, ticket: Ticket) -> Ticket:
    with services.database.write(about=ticket.subject):
        if (other := services.tickets.latest(ticket.subject, ticket.session)) and not other.closed:
            raise InputError(f"This conversation has an open ticket already, {other.id}. Go on with that one.")
        return services.tickets.change(ticket, lambda current: replace(current, closed=None, waiting=now()))


def summary_of(ticket: Ticket, conversation: Conversation) -> Summary:
    asked = [turn for turn in conversation.turns if turn.answer.query]
    return Summary(
        ticket.problem,
        [
            (turn.message, turn.answer.sources[0].label)
            for turn in asked
            if turn.answer.sources and not turn.answer.receipts
        ],
        [turn.message for turn in asked if turn.answer.status == "declined"],
        [turn.comment for turn in conversation.turns if turn.comment],
    )


def draft_for(services: Services, ticket: Ticket) -> Answer | None:
    """Draft a reply from the documents: to the customer's last question or message, or else to their problem.

    It may rest on staff pages too.
    """
    said = [message["content"] for message in ticket.transcript if message["role"] == "user"]
    facts = {fact["concept"]: fact["value"] for fact in ticket.facts if fold(fact["concept"]) != AUDIENCE}
    facts[AUDIENCE] = ", ".join([STAFF, *audiences_of(services.profiles.current(ticket.subject))])
    asked = [turn.answer.query for turn in conversation_in(services.database, ticket.subject, ticket.session).turns]
    last = said[-1:] if ticket.holder else [*filter(None, asked)][-1:]
    for question in dict.fromkeys(filter(None, [*last, ticket.problem])):
        answer = try_out(services, question, [], facts, may_propose=False).answer
        is_remark = ticket.holder and question != ticket.problem and not re.search("[?？]", question)
        if answer.sources or (answer.suggestions and not is_remark):  # any remark is near some page
            return answer
    return None


def internal_sources(services: Services, ticket: Ticket, draft: Answer) -> list[Passage]:
    """Return the passages behind a draft that the ticket's customer may not read."""
    readers, pages = audiences_of(services.profiles.current(ticket.subject)), services.knowledge_base.access.pages()
    resting_on = {lesson.as_source().path: lesson.path or "" for lesson in services.lessons.approved()}

    def is_internal(passage: Passage) -> bool:
        page = pages.get(resting_on.get(passage.path, passage.path), Access())
        return not may_read(readers, narrowed(page.audiences, passage.audiences))

    return list(filter(is_internal, [*draft.sources, *draft.suggestions]))


def as_reply(draft: Answer) -> str:
    """Return the draft without the markers of its sources, or the bot's offer to read on."""
    return without_citations(draft.text).replace(catalogue_for(draft.language).say("cut"), "").strip()


def lesson_from(ticket: Ticket, conversation: Conversation, place: int) -> tuple[Lesson, str]:
    """Make a lesson of the staff reply at `place` in the transcript. Also return why it needs review, or ""."""
    if not (0 <= place < len(ticket.transcript) and ticket.transcript[place].get("author")):
        raise InputError("That reply is no longer on the ticket. Reload the page.")
    asked = {turn.message for turn in conversation.turns if turn.answer.query}
    earlier, candidates = ticket.transcript[:place], [ticket.problem] if ticket.problem else []
    for number, message in enumerate(earlier):
        is_held = any(before.get("author") for before in earlier[:number])
        is_on_ticket = any(ticket.id in before["content"] for before in earlier[:number])
        if message["role"] == "user" and (is_held or (is_on_ticket and message["content"] in asked)):
            candidates = [*([] if earlier[number - 1].get("author") else candidates), message["content"]]
    question = " ".join("".join(candidates[-1:]).split())
    whole = f"{question}\n{ticket.transcript[place]['content']}"
    known = [ticket.id, ticket.contact, user_of(ticket.subject)]
    known += [part for fact in ticket.facts if fact["concept"] != "plan" for part in _parts(fact)]
    personal = [value for value in known if value and re.search(whole_words(re.escape(fold(value))), fold(whole))]
    personal += [match[0] for _, match in contacts_in(question)] + _REFERENCE.findall(whole)
    lesson = Lesson(id="new", question=question, text=ticket.transcript[place]["content"])
    if personal:
        return lesson, f"Any customer may get a lesson. Take out this one's own: {', '.join(dict.fromkeys(personal))}."
    return lesson, "" if len({*candidates}) == 1 else "Check that this is the question that the reply answers."


def _parts(fact: dict[str, str]) -> list[str]:
    return fact["value"].split() if fact["concept"] == "name" else [fact["value"]]


def try_out(
    services: Services, question: str, history: Messages, facts: dict[str, str], may_propose: bool = True
) -> Explained:
    """Run a turn that is not stored. No tool is called, and an action is at most proposed."""
    rehearsal = services.toolbox.rehearsed({}, with_lookups=False) if may_propose else None
    with dry_run(services, with_llm=True, rehearsal=rehearsal) as trial:
        for concept, value in facts.items():
            trial.profiles.set(user_subject("trial"), concept, value, vouched=True, locked=fold(concept) == AUDIENCE)
        request = Request.of(trial.settings, question[: trial.settings.longest_message], "trial", "trial", history)
        answer = trial.chain.ask(request)
        return replace(conversation_in(trial.database, request.subject, request.session).turns[-1], answer=answer)


def _matching(database: Database, search: str, closed: bool) -> sql.ColumnElement[bool]:
    said: sql.ColumnElement[str] = sql.cast(tickets.c.transcript, sql.Text)
    for key in _KEYS:
        said = sql.func.replace(said, key, "")
    texts = (tickets.c.id, user_in(tickets.c.subject), tickets.c.contact, said)
    is_listed = (tickets.c.closed.is_not(None) == closed) & (tickets.c.subject != ERASED)
    return is_listed & containing(database, search, *texts)


def _require_open(ticket: Ticket) -> None:
    if ticket.closed:
        raise InputError(f"Ticket {ticket.id} is closed. Reopen it first.")
