"""Sign in with the admin token, and keep other sites' pages from acting in staff's name."""

import hmac
import time
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request, Response

from bot.web.admin.rendering import redirect
from bot.web.guards import is_same_origin
from bot.web.identity import client_address, is_secret
from bot.web.site import Site, ThisSite

COOKIE = "supportbot_admin"
SESSION_S = 12 * 3600
TRIES_PER_MINUTE = 10

router = APIRouter()


@router.post("/sign-in")
def sign_in(request: Request, site: ThisSite, token: Annotated[str, Form()] = "") -> Response:
    _require_own_page(request)
    site.chain.counters.limit("tries to sign in", client_address(request, site.settings), TRIES_PER_MINUTE, "minute")
    if not is_secret(token, site.settings.admin_token):
        raise HTTPException(401, "That is not the admin token.")
    expires, response = str(int(time.time()) + SESSION_S), redirect(request, "/")
    response.set_cookie(
        COOKIE,
        f"{expires}.{_signed(site, f'session {expires}')}",
        max_age=SESSION_S,
        path=request.scope["root_path"],
        secure=request.headers.get("origin", "").startswith("https:"),  # a proxy may have ended the TLS
        httponly=True,
        samesite="strict",
    )
    return response


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    _require_own_page(request)
    response = redirect(request, "/")
    response.delete_cookie(COOKIE, path=request.scope["root_path"])
    return response


async def require_staff(request: Request, site: ThisSite) -> None:
    expires, _, signature = request.cookies.get(COOKIE, "").partition(".")
    if not _same(signature, _signed(site, f"session {expires}")) or int(expires) < time.time():
        raise HTTPException(401, "")
    request.state.csrf = _signed(site, f"form {expires}")
    if request.method != "GET":
        _require_own_page(request)
        if not _same(str((await request.form()).get("csrf")), request.state.csrf):
            raise HTTPException(403, "That form is out of date. Go back, reload the page and send it again.")


def _require_own_page(request: Request) -> None:
    """Even the sites that may show the widget have no business here."""
    if "origin" in request.headers and not is_same_origin(request.headers):
        raise HTTPException(403, "That form was sent from another site.")


def _signed(site: Site, text: str) -> str:
    assert site.settings.admin_token
    return hmac.new(site.settings.admin_token.get_secret_value().encode(), text.encode(), "sha256").hexdigest()


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(), other.encode())
