"""Turn a template into a page. Every value is escaped."""

import re
from datetime import datetime
from difflib import SequenceMatcher
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from bot.desk import Desk
from bot.web.site import ThisSite

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


async def _desk(site: ThisSite) -> Desk:
    return Desk(site.bot)


TheDesk = Annotated[Desk, Depends(_desk)]


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    values |= {"base": request.scope["root_path"], "csrf": getattr(request.state, "csrf", None)}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status, HEADERS)


def redirect(request: Request, path: str) -> Response:
    return RedirectResponse(request.scope["root_path"] + path, 303)


def download(name: str, media_type: str, text: str) -> Response:
    return Response(
        text, media_type=media_type, headers=HEADERS | {"Content-Disposition": f'attachment; filename="{name}"'}
    )


def _against(text: str, other: str) -> list[tuple[str, bool]]:
    """The pieces of `text`, each with whether `other` lacks it."""
    own, theirs = (re.findall(r"[A-Za-z0-9$%]+(?:[.,]\d+)*|.", one, re.DOTALL) for one in (text, other))
    matcher = SequenceMatcher(None, own, theirs, autojunk=False)
    if matcher.ratio() < 0.6:  # two texts that share only their spaces would be all confetti
        return [(text, False)]
    return [("".join(own[start:end]), tag != "equal") for tag, start, end, _, _ in matcher.get_opcodes() if end > start]


def _when(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M}"


_templates = Environment(
    loader=PackageLoader("bot.web.admin"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"against": _against, "when": _when, "figure": "{:,}".format}
