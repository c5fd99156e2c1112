"""The console's inbox: the tickets that wait, and a person's part in each."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from bot.desk import drafting, inbox, teamwork
from bot.desk.conversations import conversation_in
from bot.desk.staff import Member, id_of
from bot.desk.teamwork import Viewers
from bot.handoff.tickets import CUSTOMER, ERASED
from bot.language.masking import mask_cards
from bot.store.subjects import user_of
from bot.web.admin.access import Field, Me, TheDesk
from bot.web.admin.rendering import ROWS_PER_PAGE, PageNumber, page, redirect
from bot.web.admin.teaching import lesson_form, save
from bot.web.attachments import as_download
from bot.web.dependencies import Site, ThisSite
from bot.web.schemas import public_url
from knowledge.base.errors import InputError, NotFoundError
from knowledge.base.text import storable

Seen = Annotated[int | None, Form()]  # The ticket's version, as the person last had it before them.
View = Literal["open", "mine", "unassigned", "approval", "closed"]

router = APIRouter()


@router.get("/tickets")
def tickets(
    request: Request,
    desk: TheDesk,
    site: ThisSite,
    me: Me,
    q: str = "",
    view: View = "open",
    number: PageNumber = 1,
    undo: str = "",
) -> Response:
    """A search looks in every ticket, whatever the view."""
    database, waiting = site.services.database, desk.actions()
    views = {
        "open": inbox.Filter(),
        "mine": inbox.Filter(assignee=me.name),
        "unassigned": inbox.Filter(assignee=""),
        "closed": inbox.Filter(closed=True),
    }
    counts = {name: inbox.count_tickets(database, own) for name, own in views.items() if name != "closed"}
    wanted = inbox.Filter(q, closed=None) if q.strip() else views.get(view)
    total = inbox.count_tickets(database, wanted) if wanted else len(waiting)
    return page(
        request,
        "tickets",
        states=inbox.find_tickets(database, wanted, ROWS_PER_PAGE, (number - 1) * ROWS_PER_PAGE) if wanted else [],
        waiting=waiting,
        viewers=Viewers(database).others(me.name),
        counts=counts | {"approval": len(waiting)},
        total=total,
        q=q,
        view=view,
        undo=undo,
        number=number,
        has_more=bool(wanted) and total > number * ROWS_PER_PAGE,
    )


@router.get("/waiting")
def waiting(site: ThisSite, me: Me) -> dict[str, object]:
    """What a browser needs for the inbox's badge and its notifications. It holds no customer's words."""
    news = inbox.waiting_for(site.services.database, me.name)
    return {"count": len(news), "news": [*news, *(call.id for call in site.services.calls.waiting())]}


@router.get("/files/{attachment_id}")
def attachment(site: ThisSite, attachment_id: str) -> Response:
    return as_download(site.services.attachments.get(attachment_id, None))


@router.get("/tickets/{ticket_id}")
def ticket(request: Request, site: ThisSite, me: Me, ticket_id: str) -> Response:
    return _ticket_page(request, site, me, ticket_id)


@router.post("/tickets/{ticket_id}/here", status_code=204)
def here(site: ThisSite, me: Me, ticket_id: str, has_typed: Annotated[bool, Form()] = False, text: Field = "") -> None:
    """The page reports that it is being looked at, and what has been typed in it."""
    draft = {"draft": mask_cards(storable(text))[: site.settings.longest_message]} if has_typed else {}
    Viewers(site.services.database).report(site.services.tickets.get(ticket_id), me.name, **draft)


@router.get("/tickets/{ticket_id}/draft")
def draft(request: Request, site: ThisSite, me: Me, ticket_id: str) -> Response:
    """The draft is loaded as a separate page, since an LLM may take seconds to write it."""
    ticket = site.services.tickets.get(ticket_id)
    answer = drafting.draft_for(site.services, ticket)
    internal = drafting.internal_sources(site.services, ticket, answer) if answer else []
    sources = [source for source in (answer.sources if answer else ()) if source not in internal]
    urls = dict.fromkeys(public_url(source, site.settings.base_url) for source in sources)
    drafting.note_draft(site.services, ticket, me.name, sources)
    text = answer and "\n\n".join([drafting.as_reply(answer), *filter(None, urls)])
    return page(request, "draft", answer=answer, internal=internal, text=text)


@router.post("/tickets/{ticket_id}/reply")
def reply(
    request: Request,
    desk: TheDesk,
    site: ThisSite,
    me: Me,
    ticket_id: str,
    text: Field = "",
    author: Field = "",
    as_note: Annotated[bool, Form()] = False,
    seen: Seen = None,
) -> Response:
    def send() -> None:
        if as_note:
            desk.note(ticket_id, text)
        elif not me.has_account and any(id_of(author) == id_of(member.name) for member in site.staff.members()):
            raise InputError("That name is a colleague's. Give your own.")
        else:
            desk.reply(ticket_id, text, author=None if me.has_account else author, seen=seen)
        Viewers(site.services.database).report(site.services.tickets.get(ticket_id), me.name, draft="")

    return _attempt(request, site, me, ticket_id, send, text)


@router.post("/tickets/{ticket_id}/assign")
def assign(
    request: Request, desk: TheDesk, site: ThisSite, me: Me, ticket_id: str, to: Field = "", was: Field = ""
) -> Response:
    def change() -> None:
        with site.services.database.write(about=(ticket := site.services.tickets.get(ticket_id)).subject):
            if (assignee := site.services.tickets.get(ticket.id).assignee) and assignee not in (was, to):
                raise InputError(f"{assignee} has taken this ticket meanwhile. Choose again if you still want to.")
            desk.assign(ticket_id, to or None)

    return _attempt(request, site, me, ticket_id, change)


@router.post("/tickets/{ticket_id}/contact")
def correct_contact(
    request: Request, desk: TheDesk, site: ThisSite, me: Me, ticket_id: str, contact: Field = ""
) -> Response:
    return _attempt(request, site, me, ticket_id, lambda: desk.set_contact(ticket_id, contact))


@router.post("/tickets/{ticket_id}/mail")
def mail_again(request: Request, site: ThisSite, me: Me, ticket_id: str, turn: Field) -> Response:
    return _attempt(request, site, me, ticket_id, lambda: inbox.mail_again(site.services, ticket_id, turn))


@router.post("/tickets/{ticket_id}/lesson")
def teach(request: Request, desk: TheDesk, site: ThisSite, ticket_id: str, place: Annotated[int, Form()]) -> Response:
    ticket = site.services.tickets.get(ticket_id)
    lesson, doubt = drafting.lesson_from(site.services, ticket, place)
    if doubt:
        return lesson_form(request, site, lesson, doubt)
    return save(request, desk, site, lesson, then_show=True)


@router.post("/tickets/{ticket_id}/{act}")
def change(
    request: Request,
    desk: TheDesk,
    site: ThisSite,
    me: Me,
    ticket_id: str,
    act: Literal["close", "reopen", "undo", "hand-back"],
    seen: Seen = None,
) -> Response:
    changes: dict[str, Callable[[], object]] = {
        "close": lambda: desk.close_ticket(ticket_id, seen=seen),
        "hand-back": lambda: desk.hand_back(ticket_id, seen=seen),
        "reopen": lambda: desk.reopen_ticket(ticket_id),
        "undo": lambda: desk.reopen_ticket(ticket_id, as_it_was=True),
    }
    then = f"/tickets?undo={site.services.tickets.get(ticket_id).id}" if act == "close" else None
    return _attempt(request, site, me, ticket_id, changes[act], then=then)


def _attempt(
    request: Request,
    site: Site,
    me: Member,
    ticket_id: str,
    change: Callable[[], object],
    typed: str = "",
    then: str | None = None,
) -> Response:
    """If the change is refused, show the ticket as it is now, with the reason and with what was typed."""
    try:
        change()
    except InputError as error:
        return _ticket_page(request, site, me, ticket_id, typed, error)
    return redirect(request, then or f"/tickets/{ticket_id}")


def _ticket_page(
    request: Request, site: Site, me: Member, ticket_id: str, typed: str = "", fault: InputError | None = None
) -> Response:
    services, viewers = site.services, Viewers(site.services.database)
    ticket = services.tickets.get(ticket_id)
    if ticket.subject == ERASED:
        raise NotFoundError("This customer's data has been erased, and the ticket with it.")
    conversation = conversation_in(services.database, ticket.subject, ticket.session)
    return page(
        request,
        "ticket",
        200 if not fault else 409 if isinstance(fault, teamwork.OutdatedError) else 400,
        ticket=ticket,
        thread=teamwork.thread_of(services, ticket),
        viewers=viewers.others(me.name).get(ticket.id, []),
        members=[member.name for member in site.staff.members()],
        user=user_of(ticket.subject),
        conversation=conversation,
        calls=services.calls.of_ticket(ticket),
        summary=drafting.summary_of(ticket, conversation),
        facts=[vars(fact) for fact in services.profiles.current(ticket.subject)] or ticket.facts,
        delivery=inbox.delivery_of(services.database, ticket),
        mails=CUSTOMER in services.tickets.receivers and "@" in (ticket.contact or ""),
        longest=site.settings.longest_message,
        text=typed or viewers.own(ticket, me.name)[0],
        fault=fault,
    )
