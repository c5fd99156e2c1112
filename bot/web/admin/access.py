"""Sign in by name or with the admin token, and keep other sites' pages from acting in staff's name."""

import hmac
import re
from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from bot.desk import Desk
from bot.desk.staff import PASSWORD_LENGTHS, SIGN_IN_LIFETIME, Member, id_of
from bot.web.admin import language
from bot.web.admin.rendering import page, redirect
from bot.web.dependencies import Site, ThisSite
from bot.web.guards import is_same_origin
from bot.web.identity import client_address, is_secret
from knowledge.base.errors import InputError, NotFoundError

COOKIE = "supportbot_admin"
MAX_TRIES_PER_MINUTE = 10  # from one address, and for one name

Field = Annotated[str, Form()]

router, open_router = APIRouter(), APIRouter()  # The second is there before anybody can sign in.


@router.post("/sign-in")
def sign_in(
    request: Request, site: ThisSite, name: Field = "", password: Field = "", token: Field = "", then: Field = ""
) -> Response:
    request.state.then = then
    _require_own_page(request)
    count_try(request, site, name)
    if name and not site.staff.knows(name, password):
        raise HTTPException(401, "The name or the password is wrong.")
    if any(member.is_locked and id_of(member.name) == id_of(name) for member in site.staff.members()):
        raise HTTPException(401, "Your account is locked, since a backup was restored. Ask an admin to unlock it.")
    if not name and not is_secret(token, site.settings.admin_token):
        raise HTTPException(401, "That is not the admin token.")
    return signed_in(request, site, name or None, within_console(then))


@open_router.get("/setup")
def invitation(request: Request, site: ThisSite, token: str = "") -> Response:
    if not site.staff.is_invited(token):
        raise NotFoundError("This link has been used, or has expired.")
    return page(request, "setup", token=token, name="", fault=None, shortest=PASSWORD_LENGTHS[0])


@open_router.post("/setup")
def make_first_admin(
    request: Request, site: ThisSite, token: Field = "", name: Field = "", password: Field = ""
) -> Response:
    _require_own_page(request)
    count_try(request, site, "")
    try:
        member = site.staff.add_first_admin(token, name, password)
    except InputError as error:
        return page(request, "setup", 400, token=token, name=name, fault=error, shortest=PASSWORD_LENGTHS[0])
    site.staff.record(member.name, "Made the first account")
    return signed_in(request, site, member.name)


@open_router.get("/language")
def choose_language(request: Request, to: str, then: str = "") -> Response:
    response = redirect(request, within_console(then))
    response.set_cookie(
        language.COOKIE, to if to in language.NAMES else "", 365 * 86400, path=request.scope["root_path"]
    )
    return response


def within_console(path: str) -> str:
    """Return a path to go on to. It is put after the console's own, so it can't lead to another site."""
    return path if re.fullmatch(r"/[\w/?&=%.+*~-]*", path, re.ASCII) else "/"


@router.post("/sign-out")
def sign_out(request: Request, site: ThisSite) -> Response:
    _require_own_page(request)
    site.staff.sign_out(request.cookies.get(COOKIE, ""))
    response = redirect(request, "/")
    response.delete_cookie(COOKIE, path=request.scope["root_path"])
    return response


def count_try(request: Request, site: Site, name: str) -> None:
    for who in [client_address(request, site.settings), *([f"as {id_of(name)}"] if name else [])]:
        site.services.counters.limit("tries to sign in", who, MAX_TRIES_PER_MINUTE, "minute")


def signed_in(request: Request, site: Site, name: str | None, path: str = "/") -> Response:
    response = redirect(request, path)
    response.set_cookie(
        COOKIE,
        site.staff.sign_in(name),
        max_age=int(SIGN_IN_LIFETIME.total_seconds()),
        path=request.scope["root_path"],
        secure=request.headers.get("origin", "").startswith("https:"),  # a proxy may have ended the TLS
        httponly=True,
        samesite="strict",
    )
    return response


def require_console(site: ThisSite) -> None:
    if not site.staff.can_sign_in():
        raise HTTPException(404, "Nobody can sign in yet. Open the link that the server printed when it started.")


async def require_staff(request: Request, site: ThisSite) -> Member:
    cookie = request.cookies.get(COOKIE, "")
    if not (member := await run_in_threadpool(site.staff.signed_in, cookie)):
        raise HTTPException(401, "Your sign-in has ended. Sign in again." if cookie else "")
    request.state.member, request.state.csrf = member, hmac.new(cookie.encode(), b"form", "sha256").hexdigest()
    if request.method != "GET":
        _require_own_page(request)
        if not hmac.compare_digest(str((await request.form()).get("csrf")).encode(), request.state.csrf.encode()):
            raise HTTPException(403, "That form is out of date. Go back, reload the page and send it again.")
    return member


Me = Annotated[Member, Depends(require_staff)]


async def _require_admin(member: Me) -> None:
    if member.role != "admin":
        raise HTTPException(403, "Only an admin can do that.")


async def _desk(site: ThisSite, member: Me) -> Desk:
    return Desk(site.bot, author=member.name)


ADMINS_ONLY = [Depends(_require_admin)]
TheDesk = Annotated[Desk, Depends(_desk)]


def _require_own_page(request: Request) -> None:
    """Refuse a form from any other site, even a site that may show the widget."""
    if "origin" in request.headers and not is_same_origin(request.headers):
        raise HTTPException(403, "That form was sent from another site.")
