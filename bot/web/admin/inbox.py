"""The console's inbox: the tickets that wait, and a person's part in each."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from bot.desk import inbox
from bot.desk.conversations import conversation_in
from bot.handoff.tickets import CUSTOMER
from bot.store.subjects import user_of
from bot.web.admin.access import Field, Me, TheDesk
from bot.web.admin.rendering import ROWS_PER_PAGE, PageNumber, page, redirect
from bot.web.admin.teaching import lesson_form, save
from bot.web.dependencies import Site, ThisSite
from bot.web.schemas import public_url
from knowledge.base.errors import InputError

router = APIRouter(prefix="/tickets")


@router.get("")
def tickets(
    request: Request,
    desk: TheDesk,
    site: ThisSite,
    q: str = "",
    closed: bool = False,
    number: PageNumber = 1,
    undo: str = "",
) -> Response:
    states = desk.tickets(q, closed=closed, limit=ROWS_PER_PAGE, offset=(number - 1) * ROWS_PER_PAGE)
    total = inbox.count_tickets(site.services.database, q, closed)
    return page(
        request,
        "tickets",
        states=states,
        waiting=desk.actions(),
        total=total,
        q=q,
        closed=closed,
        undo=undo,
        number=number,
        has_more=total > number * ROWS_PER_PAGE,
    )


@router.get("/{ticket_id}")
def ticket(request: Request, site: ThisSite, ticket_id: str) -> Response:
    return _ticket_page(request, site, ticket_id)


@router.get("/{ticket_id}/draft")
def draft(request: Request, site: ThisSite, ticket_id: str) -> Response:
    """The draft is loaded as a separate page, since an LLM may take seconds to write it."""
    ticket = site.services.tickets.get(ticket_id)
    answer = inbox.draft_for(site.services, ticket)
    internal = inbox.internal_sources(site.services, ticket, answer) if answer else []
    urls = dict.fromkeys(
        public_url(source, site.settings.base_url)
        for source in (answer.sources if answer else ())
        if source not in internal
    )
    return page(
        request,
        "draft",
        answer=answer,
        internal=internal,
        text=answer and "\n\n".join([inbox.as_reply(answer), *filter(None, urls)]),
    )


@router.post("/{ticket_id}/reply")
def reply(
    request: Request, desk: TheDesk, site: ThisSite, me: Me, ticket_id: str, text: Field = "", author: Field = ""
) -> Response:
    try:
        desk.reply(ticket_id, text, author=None if me.has_account else author)
    except InputError as error:  # what was typed stays in the form
        return _ticket_page(request, site, ticket_id, text, str(error))
    return redirect(request, f"/tickets/{ticket_id}#reply")


@router.post("/{ticket_id}/lesson")
def teach(request: Request, desk: TheDesk, site: ThisSite, ticket_id: str, place: Annotated[int, Form()]) -> Response:
    ticket = site.services.tickets.get(ticket_id)
    lesson, doubt = inbox.lesson_from(
        ticket, conversation_in(site.services.database, ticket.subject, ticket.session), place
    )
    if doubt:
        return lesson_form(request, site, lesson, doubt)
    return save(request, desk, site, lesson, then_show=True)


@router.post("/{ticket_id}/{act}")
def change(request: Request, desk: TheDesk, ticket_id: str, act: Literal["close", "reopen", "hand-back"]) -> Response:
    changed = {"close": desk.close_ticket, "reopen": desk.reopen_ticket, "hand-back": desk.hand_back}[act](ticket_id)
    return redirect(request, f"/tickets?undo={changed.id}" if changed.closed else f"/tickets/{changed.id}")


def _ticket_page(request: Request, site: Site, ticket_id: str, text: str = "", fault: str = "") -> Response:
    services = site.services
    ticket = services.tickets.get(ticket_id)
    conversation = conversation_in(services.database, ticket.subject, ticket.session)
    return page(
        request,
        "ticket",
        400 if fault else 200,
        ticket=ticket,
        user=user_of(ticket.subject),
        conversation=conversation,
        calls=services.calls.of_ticket(ticket),
        summary=inbox.summary_of(ticket, conversation),
        facts=[vars(fact) for fact in services.profiles.current(ticket.subject)] or ticket.facts,
        delivery=inbox.delivery_of(services.database, ticket),
        mails=CUSTOMER in services.tickets.receivers and "@" in (ticket.contact or ""),
        longest=site.settings.longest_message,
        text=text,
        fault=fault,
    )
