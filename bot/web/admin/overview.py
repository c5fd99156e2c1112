"""The console's first page, and the playground."""

from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from bot.desk.inbox import count_tickets, try_out
from bot.web.admin.access import Field, Me, TheDesk
from bot.web.admin.rendering import language_choices, page, redirect
from bot.web.dependencies import ThisSite

Fields = Annotated[list[str], Form(default_factory=list)]

router = APIRouter()


@router.get("/")
def numbers(request: Request, desk: TheDesk, site: ThisSite, me: Me, days: int = 30, language: str = "") -> Response:
    if me.role == "admin" and not site.services.knowledge_base.catalogue.current():
        return redirect(request, "/documents")
    languages = language_choices(site.services.database)
    language = language if language in languages else ""
    counts = desk.numbers(days=days, language=language or None)
    tickets = count_tickets(site.services.database)
    return page(request, "numbers", numbers=counts, days=days, language=language, languages=languages, tickets=tickets)


@router.get("/try")
def playground(request: Request) -> Response:
    return page(request, "try", earlier=[], turn=None, plan="")


@router.post("/try")
def try_question(
    request: Request, site: ThisSite, asked: Fields, replied: Fields, question: Field = "", plan: Field = ""
) -> Response:
    """The page carries the conversation, so nothing is stored."""
    earlier = list(zip(asked, replied, strict=False))
    turns = (({"role": "user", "content": said}, {"role": "assistant", "content": reply}) for said, reply in earlier)
    turn = try_out(site.services, question, [*chain(*turns)], {"plan": plan} if plan.strip() else {})
    return page(request, "try", earlier=earlier, turn=turn, plan=plan)
