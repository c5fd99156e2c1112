"""The console's pages about staff: their accounts, and what they did."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from bot.desk.staff import PASSWORD_LENGTHS, Role, checked_name, id_of
from bot.web.admin.access import ADMINS_ONLY, Field, Me, count_try, signed_in
from bot.web.admin.rendering import ROWS_PER_PAGE, PageNumber, page, redirect
from bot.web.dependencies import ThisSite
from knowledge.base.errors import InputError

router = APIRouter()


@router.get("/staff", dependencies=ADMINS_ONLY)
def staff(request: Request, site: ThisSite, number: PageNumber = 1) -> Response:
    actions = site.staff.activity(ROWS_PER_PAGE + 1, (number - 1) * ROWS_PER_PAGE)
    shown = {
        "members": site.staff.members(),
        "actions": actions[:ROWS_PER_PAGE],
        "number": number,
        "has_more": len(actions) > ROWS_PER_PAGE,
    }
    return page(request, "staff", shortest=PASSWORD_LENGTHS[0], **shown)


@router.post("/staff", dependencies=ADMINS_ONLY)
def add(
    request: Request, site: ThisSite, me: Me, role: Annotated[Role, Form()], name: Field = "", password: Field = ""
) -> Response:
    member = site.staff.add(name, password, role)
    site.staff.record(me.name, f"Added {member.name} as an {role}")
    return redirect(request, "/staff")


@router.post("/staff/change", dependencies=ADMINS_ONLY)
def change(
    request: Request,
    site: ThisSite,
    me: Me,
    name: Field,
    role: Annotated[Role | None, Form()] = None,
    password: Field = "",
) -> Response:
    name = _other_member(name, me)
    if password:
        site.staff.set_password(name, password)
        site.staff.record(me.name, f"Changed the password of {name}")
    if role:
        site.staff.set_role(name, role)
        site.staff.record(me.name, f"Made {name} an {role}")
    return redirect(request, "/staff")


@router.post("/staff/unlock", dependencies=ADMINS_ONLY)
def unlock(request: Request, site: ThisSite, me: Me, name: Field) -> Response:
    site.staff.unlock(name)
    site.staff.record(me.name, f"Unlocked {checked_name(name)}")
    return redirect(request, "/staff")


@router.post("/staff/remove", dependencies=ADMINS_ONLY)
def remove(request: Request, site: ThisSite, me: Me, name: Field) -> Response:
    site.staff.remove(name := _other_member(name, me))
    site.staff.record(me.name, f"Removed {name}")
    return redirect(request, "/staff")


@router.get("/account")
def account(request: Request, changed: bool = False) -> Response:
    return page(request, "account", changed=changed, shortest=PASSWORD_LENGTHS[0])


@router.post("/account")
def change_own_password(
    request: Request, site: ThisSite, me: Me, current: Field = "", password: Field = ""
) -> Response:
    count_try(request, site, me.name)
    if not site.staff.knows(me.name, current):
        raise InputError("That is not your current password.")
    site.staff.set_password(me.name, password)
    site.staff.record(me.name, "Changed their own password")
    return signed_in(request, site, me.name, "/account?changed=true")


def _other_member(name: str, me: Me) -> str:
    """Refuse an admin's change to their own account, so that an admin is always left."""
    if id_of(name) == id_of(me.name):
        raise InputError("Ask another admin to change or remove your account.")
    return checked_name(name)
