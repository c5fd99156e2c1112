"""The console's first page, and the playground."""

from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from bot.desk.desk import MAX_DAYS
from bot.desk.drafting import try_out
from bot.desk.inbox import Filter, count_tickets
from bot.desk.numbers import done_actions, first_replies
from bot.web.admin.access import Field, Me, TheDesk
from bot.web.admin.rendering import language_choices, page, redirect
from bot.web.dependencies import ThisSite
from knowledge.base.text import storable

Fields = Annotated[list[str], Form(default_factory=list)]

Days = Annotated[int, Query(ge=1, le=MAX_DAYS)]
MAX_ROWS = 500

router = APIRouter()


@router.get("/")
def numbers(request: Request, desk: TheDesk, site: ThisSite, me: Me, days: int = 30, language: str = "") -> Response:
    if me.role == "admin" and not site.services.knowledge_base.catalogue.current():
        return redirect(request, "/documents")
    languages = language_choices(request, site.services.database)
    language = language if language in languages else ""
    counts = desk.numbers(days=days, language=language or None)
    tickets = count_tickets(site.services.database, Filter())
    return page(request, "numbers", numbers=counts, days=days, language=language, languages=languages, tickets=tickets)


@router.get("/replies")
def replies(request: Request, site: ThisSite, days: Days = 30, language: str = "") -> Response:
    found = first_replies(site.services.database, days, storable(language))
    return page(request, "replies", replies=found[:MAX_ROWS], total=len(found))


@router.get("/actions")
def actions(request: Request, site: ThisSite, days: Days = 30, language: str = "") -> Response:
    calls = site.services.calls.where(done_actions(days, storable(language)))
    return page(request, "actions", calls=calls[::-1][:MAX_ROWS], total=len(calls))


@router.get("/try")
def playground(request: Request, site: ThisSite) -> Response:
    if site.services.overrides.retriever is None:
        site.services.knowledge_base.generation()  # Before the first document, this raises what to do next.
    return page(request, "try", earlier=[], turn=None, plan="")


@router.post("/try")
def try_question(
    request: Request, site: ThisSite, asked: Fields, replied: Fields, question: Field = "", plan: Field = ""
) -> Response:
    """The page carries the conversation, so nothing is stored."""
    earlier = [(said, reply.replace("\r\n", "\n")) for said, reply in zip(asked, replied, strict=False)]
    turns = (({"role": "user", "content": said}, {"role": "assistant", "content": reply}) for said, reply in earlier)
    turn = try_out(site.services, question, [*chain(*turns)], {"plan": plan} if plan.strip() else {})
    return page(request, "try", earlier=earlier, turn=turn, plan=plan)
