"""The console's first page, and the playground."""

from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from bot.desk.inbox import count_tickets, try_out
from bot.web.admin.access import Field, Me, TheDesk
from bot.web.admin.rendering import LANGUAGES, page, redirect
from bot.web.site import ThisSite

Fields = Annotated[list[str], Form(default_factory=list)]

router = APIRouter()


@router.get("/")
def numbers(request: Request, desk: TheDesk, site: ThisSite, me: Me, days: int = 30, language: str = "") -> Response:
    if me.role == "admin" and not site.chain.knowledge_base.catalogue.current():
        return redirect(request, "/documents")
    found = desk.numbers(days=days, language=language if language in LANGUAGES else None)
    tickets = count_tickets(site.chain.database)
    return page(request, "numbers", numbers=found, days=days, language=language, languages=LANGUAGES, tickets=tickets)


@router.get("/try")
def playground(request: Request) -> Response:
    return page(request, "try", earlier=[], turn=None, plan="")


@router.post("/try")
def try_question(
    request: Request, site: ThisSite, asked: Fields, replied: Fields, question: Field = "", plan: Field = ""
) -> Response:
    """The page carries the conversation, so nothing is stored."""
    earlier = list(zip(asked, replied, strict=False))
    rounds = (({"role": "user", "content": one}, {"role": "assistant", "content": reply}) for one, reply in earlier)
    turn = try_out(site.chain, question, [*chain(*rounds)], {"plan": plan} if plan.strip() else {})
    return page(request, "try", earlier=earlier, turn=turn, plan=plan)
