"""The console's pages about customers: conversations, their facts, and tickets."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from bot.desk.conversations import Only
from bot.web.admin.rendering import TheDesk, download, page, redirect
from bot.web.site import ThisSite

PAGE = 50

router = APIRouter()


@router.get("/conversations")
def conversations(
    request: Request, desk: TheDesk, q: str = "", only: Only | Literal[""] = "", before: int | None = None
) -> Response:
    found = desk.conversations(q, only=only or None, before=before, limit=PAGE)
    return page(request, "conversations", found=found, q=q, only=only, has_more=len(found) == PAGE)


@router.get("/conversations/{answer_id}")
def conversation(request: Request, desk: TheDesk, site: ThisSite, answer_id: str) -> Response:
    found = desk.conversation(answer_id)
    facts = site.chain.profiles.current(found.subject)
    return page(request, "conversation", conversation=found, facts=facts, id=answer_id)


@router.get("/conversations/{answer_id}/case")
def case(desk: TheDesk, answer_id: str) -> Response:
    return download("case.yaml", "application/yaml", desk.case(answer_id))


@router.post("/conversations/{answer_id}/facts")
def change_fact(
    request: Request,
    desk: TheDesk,
    site: ThisSite,
    answer_id: str,
    action: Annotated[Literal["save", "erase"], Form()],
    fact_id: Annotated[str, Form()] = "",
    concept: Annotated[str, Form()] = "",
    value: Annotated[str, Form()] = "",
) -> Response:
    subject, profiles = site.chain.settled(desk.conversation(answer_id).subject), site.chain.profiles
    meant = [fact for fact in profiles.own(subject) if fact.id == fact_id]
    if action == "erase":
        site.chain.eraser.erase_facts(subject, meant)
    else:
        profiles.set(subject, concept, value, corrects=fact_id)
    return redirect(request, f"/conversations/{answer_id}")


@router.post("/conversations/{answer_id}/erase")
def erase_customer(request: Request, desk: TheDesk, site: ThisSite, answer_id: str) -> Response:
    erased = site.chain.forget(desk.conversation(answer_id).subject)
    request.app.state.jobs.last.pop("preview", None)  # it holds customers' questions
    return page(request, "erased", erased=erased)


@router.get("/tickets")
def tickets(request: Request, desk: TheDesk, q: str = "", closed: bool = False) -> Response:
    return page(request, "tickets", found=desk.tickets(q, closed=closed), q=q, closed=closed)


@router.post("/tickets/{ticket_id}/close")
def close_ticket(request: Request, desk: TheDesk, ticket_id: str) -> Response:
    desk.close_ticket(ticket_id)
    return redirect(request, "/tickets")
