"""Turn a template into a page. Every value is escaped."""

import re
from datetime import datetime
from difflib import SequenceMatcher
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from bot.language.replies import Replies
from knowledge.base.database import now
from knowledge.base.errors import NoIndexError
from knowledge.base.text import LOCALES
from knowledge.links import without_links
from knowledge.passage import Passage

PAGE = 50  # rows
LANGUAGES = {locale: Replies(locale).say(locale).partition(" (")[0] for locale in LOCALES}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]

router = APIRouter()


@router.get("/console.js")
def script() -> Response:
    return FileResponse(Path(__file__).with_name("templates") / "console.js", headers={"Cache-Control": "no-cache"})


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    values |= {"base": request.scope["root_path"], "origin": f"{request.url.scheme}://{request.url.netloc}"}
    values |= {"csrf": getattr(request.state, "csrf", None), "me": getattr(request.state, "member", None)}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status, HEADERS)


def in_plain_words(error: object) -> str:
    """Staff have no command line."""
    if isinstance(error, NoIndexError):
        return "The bot has no documents yet. An admin can add them under Documents."
    return str(error).replace("pass --force", "sync again with “Allow removing many pages” ticked")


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


def _since(time: datetime) -> str:
    minutes = int((now() - time).total_seconds() // 60)
    count, unit = next((minutes // size, unit) for size, unit in _UNITS if minutes >= 2 * size or size == 1)
    return f"{count} {unit}{'s' * (count != 1)}" if count > 0 else "under a minute"


def _plain(text: str) -> str:
    """For a line in a list or a comparison, where Markdown's marks would show."""
    text = re.sub(r"(?m)^(?:\|[ :|-]+|```.*)$\n?|\*\*|`", "", without_links(text))
    return re.sub(r"(?m)^\|(.*)\|$", lambda row: " · ".join(filter(None, map(str.strip, row[1].split("|")))), text)


def _labelled(passage: dict[str, Any]) -> str:
    return Passage(text="", **passage).label


def _prose(text: str) -> Markup:
    """The parser escapes all HTML, refuses script links, and here makes no image."""
    return Markup(_markdown.render(text).replace("<table>", '<table tabindex="0">'))


_UNITS = ((1440, "day"), (60, "hour"), (1, "minute"))
_markdown = MarkdownIt("js-default", {"breaks": True}).disable(["image", "lheading"])
_templates = Environment(
    loader=PackageLoader("bot.web.admin"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"against": _against, "when": _when, "since": _since, "figure": "{:,}".format}
_templates.filters |= {"plain": _plain, "prose": _prose, "explained": in_plain_words, "labelled": _labelled}
