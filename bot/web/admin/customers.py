"""The console's pages about customers: their conversations and facts."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from bot.desk.conversations import Only
from bot.web.admin.access import ADMINS_ONLY, Field, Me, TheDesk
from bot.web.admin.rendering import ROWS_PER_PAGE, download, language_choices, page, redirect
from bot.web.dependencies import ThisSite

router = APIRouter()


@router.get("/conversations")
def conversations(
    request: Request,
    desk: TheDesk,
    site: ThisSite,
    q: str = "",
    only: Only | Literal[""] = "",
    days: int = 0,
    language: str = "",
    before: int | None = None,
) -> Response:
    headings = desk.conversations(
        q, only=only or None, before=before, limit=ROWS_PER_PAGE + 1, days=days, language=language
    )
    filters = {"q": q, "only": only, "days": days, "language": language}
    return page(
        request,
        "conversations",
        headings=headings[:ROWS_PER_PAGE],
        has_more=len(headings) > ROWS_PER_PAGE,
        filters=filters,
        languages=language_choices(site.services.database),
    )


@router.get("/conversations/{answer_id}")
def conversation(request: Request, desk: TheDesk, site: ThisSite, answer_id: str) -> Response:
    conversation = desk.conversation(answer_id)
    facts = site.services.profiles.current(conversation.subject)
    ticket = site.services.tickets.latest(conversation.subject, conversation.session)
    return page(request, "conversation", conversation=conversation, facts=facts, ticket=ticket, id=answer_id)


@router.get("/conversations/{answer_id}/case")
def case(desk: TheDesk, answer_id: str) -> Response:
    return download("case.yaml", "application/yaml", desk.case(answer_id))


@router.post("/conversations/{answer_id}/facts")
def change_fact(
    request: Request,
    desk: TheDesk,
    site: ThisSite,
    me: Me,
    answer_id: str,
    action: Annotated[Literal["save", "note", "erase"], Form()],
    fact_id: Field = "",
    concept: Field = "",
    value: Field = "",
) -> Response:
    """The action "save" locks the fact, so that the customer's words can't change it. "note" leaves it unlocked."""
    services = site.services
    services.customers.catch_up(subject := desk.conversation(answer_id).subject)
    if action == "erase":
        services.customers.forget_facts(
            subject, [fact for fact in services.profiles.own(subject) if fact.id == fact_id]
        )
    else:
        services.customers.remember(subject, concept, value, corrects=fact_id, locked=action == "save")
    site.staff.record(me.name, f"{'Erased' if action == 'erase' else 'Set'} a fact about a customer")
    return redirect(request, f"/conversations/{answer_id}")


@router.post("/conversations/{answer_id}/erase", dependencies=ADMINS_ONLY)
def erase_customer(request: Request, desk: TheDesk, site: ThisSite, me: Me, answer_id: str) -> Response:
    erased = site.services.customers.forget(desk.conversation(answer_id).subject)
    site.staff.record(me.name, "Erased a customer")
    return page(request, "erased", erased=erased)
