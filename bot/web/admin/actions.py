"""The console's part in actions: staff's approvals, and the procedures that the bot follows."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from bot.desk import Desk
from bot.procedures import Procedure
from bot.web.admin.access import ADMINS_ONLY, Field, Me, TheDesk
from bot.web.admin.rendering import in_plain_words, page, redirect
from bot.web.dependencies import ThisSite
from knowledge.base.errors import InputError, NotFoundError

NEW = "new"

router = APIRouter()


@router.post("/actions/{call_id}/{decision}")
def decide(request: Request, site: ThisSite, me: Me, call_id: str, decision: Literal["approve", "reject"]) -> Response:
    desk = Desk(site.bot, author=me.name) if me.has_account else Desk(site.bot)  # The customer sees this name.
    call = desk.approve_action(call_id) if decision == "approve" else desk.reject_action(call_id)
    return redirect(request, f"/tickets/{call.ticket or ''}".rstrip("/"))


@router.get("/procedures")
def procedures(request: Request, desk: TheDesk, site: ThisSite) -> Response:
    tools = site.services.toolbox.tools().values()
    return page(request, "procedures", procedures=desk.procedures(), tools=tools, has_llm=bool(site.services.llm))


@router.get("/procedures/{procedure_id}")
def procedure(request: Request, desk: TheDesk, procedure_id: str) -> Response:
    known = {procedure.id: procedure for procedure in desk.procedures()} | {NEW: Procedure("")}
    if procedure_id not in known:
        raise NotFoundError("There is no such procedure. It may have been renamed or deleted.")
    return page(request, "procedure", procedure=known[procedure_id], procedure_id=procedure_id, fault="")


@router.post("/procedures/{procedure_id}", dependencies=ADMINS_ONLY)
def save(request: Request, desk: TheDesk, procedure_id: str, title: Field = "", steps: Field = "") -> Response:
    try:
        desk.save_procedure(title, steps, replaces=procedure_id)
    except InputError as error:  # What was typed stays in the form.
        typed = Procedure(title, steps)
        return page(request, "procedure", 400, procedure=typed, procedure_id=procedure_id, fault=in_plain_words(error))
    return redirect(request, "/procedures")


@router.post("/procedures/{procedure_id}/delete", dependencies=ADMINS_ONLY)
def delete(request: Request, desk: TheDesk, procedure_id: str) -> Response:
    desk.delete_procedure(procedure_id)
    return redirect(request, "/procedures")
