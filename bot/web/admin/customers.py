"""The console's pages about customers: their conversations and facts."""

from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from bot.desk.conversations import Only, Selection, count, find
from bot.desk.desk import MAX_DAYS
from bot.desk.numbers import Outcome
from bot.web.admin.access import ADMINS_ONLY, Field, Me, TheDesk
from bot.web.admin.rendering import ROWS_PER_PAGE, download, language_choices, page, redirect
from bot.web.dependencies import ThisSite
from knowledge.base.errors import InputError
from knowledge.base.text import fold, storable

router = APIRouter()


@router.get("/conversations")
def conversations(
    request: Request,
    site: ThisSite,
    q: str = "",
    only: Only | Literal[""] = "",
    outcome: Outcome | Literal[""] = "",
    days: Annotated[int, Query(ge=0, le=MAX_DAYS)] = 0,
    day: date | Literal[""] = "",
    language: str = "",
    messages: bool = False,
    before: int | None = None,
) -> Response:
    database = site.services.database
    selection = Selection(q, only or None, days, storable(language), day or None, outcome or None, messages)
    headings = find(database, selection, before, ROWS_PER_PAGE + 1)
    filters = {"q": q, "only": only, "outcome": outcome, "days": days, "day": day, "language": language}
    return page(
        request,
        "conversations",
        headings=headings[:ROWS_PER_PAGE],
        has_more=len(headings) > ROWS_PER_PAGE,
        total=count(database, selection) if before or len(headings) > ROWS_PER_PAGE else len(headings),
        filters=filters | {"messages": messages},
        languages=language_choices(request, database),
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
    elif any(fact.is_signed and fold(fact.concept) == fold(concept.strip()) for fact in services.profiles.own(subject)):
        raise InputError("Your site sends that fact with each message. Change it there.")
    else:
        services.customers.remember(subject, concept, value, corrects=fact_id, locked=action == "save")
    site.staff.record(me.name, f"{'Erased' if action == 'erase' else 'Set'} a fact about a customer")
    return redirect(request, f"/conversations/{answer_id}")


@router.post("/conversations/{answer_id}/erase", dependencies=ADMINS_ONLY)
def erase_customer(request: Request, desk: TheDesk, site: ThisSite, me: Me, answer_id: str) -> Response:
    erased = site.services.customers.forget(desk.conversation(answer_id).subject)
    site.staff.record(me.name, "Erased a customer")
    return page(request, "erased", erased=erased)
