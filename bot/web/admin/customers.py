"""The console's pages about customers: their conversations and facts."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from bot.desk.conversations import Only
from bot.web.admin.access import ADMINS_ONLY, Field, Me, TheDesk
from bot.web.admin.rendering import LANGUAGES, PAGE, download, page, redirect
from bot.web.site import ThisSite

router = APIRouter()


@router.get("/conversations")
def conversations(
    request: Request,
    desk: TheDesk,
    q: str = "",
    only: Only | Literal[""] = "",
    days: int = 0,
    language: str = "",
    before: int | None = None,
) -> Response:
    found = desk.conversations(q, only=only or None, before=before, limit=PAGE + 1, days=days, language=language)
    filters = {"q": q, "only": only, "days": days, "language": language}
    return page(
        request, "conversations", found=found[:PAGE], has_more=len(found) > PAGE, filters=filters, languages=LANGUAGES
    )


@router.get("/conversations/{answer_id}")
def conversation(request: Request, desk: TheDesk, site: ThisSite, answer_id: str) -> Response:
    found = desk.conversation(answer_id)
    facts = site.chain.profiles.current(found.subject)
    ticket = site.chain.tickets.latest(found.subject, found.session)
    return page(request, "conversation", conversation=found, facts=facts, ticket=ticket, id=answer_id)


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
    """What is saved is locked against the customer's own words, and what is noted is not."""
    chain = site.chain
    subject = chain.settled(desk.conversation(answer_id).subject)
    if action == "erase":
        chain.forget_facts(subject, [fact for fact in chain.profiles.own(subject) if fact.id == fact_id])
    else:
        chain.remember(subject, concept, value, corrects=fact_id, locked=action == "save")
    site.staff.record(me.name, f"{'Erased' if action == 'erase' else 'Set'} a fact about a customer")
    return redirect(request, f"/conversations/{answer_id}")


@router.post("/conversations/{answer_id}/erase", dependencies=ADMINS_ONLY)
def erase_customer(request: Request, desk: TheDesk, site: ThisSite, me: Me, answer_id: str) -> Response:
    erased = site.chain.forget(desk.conversation(answer_id).subject)
    site.staff.record(me.name, "Erased a customer")
    return page(request, "erased", erased=erased)
