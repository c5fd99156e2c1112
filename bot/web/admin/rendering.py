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

from bot.desk.numbers import cost_in_words, locales_in_use, usage_in_words
from bot.dialogue.receipts import as_json, label_of
from bot.language.catalogue import language_name
from knowledge.base.database import Database, now
from knowledge.base.errors import NoIndexError
from knowledge.links import without_links
from knowledge.passage import Passage

ROWS_PER_PAGE = 50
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
    """Reword an error that names a command or an option, since staff have no command line."""
    if isinstance(error, NoIndexError):
        return "The bot has no documents yet. An admin can add them under Documents."
    return str(error).replace("pass --force", "sync again with “Allow removing many pages” ticked")


def language_choices(database: Database) -> dict[str, str]:
    """Return the names of the languages that customers have written in, by locale and in alphabetical order."""
    return {locale: language_name(locale) for locale in sorted(locales_in_use(database), key=language_name)}


def redirect(request: Request, path: str) -> Response:
    return RedirectResponse(request.scope["root_path"] + path, 303)


def download(name: str, media_type: str, text: str) -> Response:
    return Response(
        text, media_type=media_type, headers=HEADERS | {"Content-Disposition": f'attachment; filename="{name}"'}
    )


def _against(text: str, other: str) -> list[tuple[str, bool]]:
    """Return the pieces of `text`, each with whether `other` lacks it."""
    tokens, other_tokens = (re.findall(r"[A-Za-z0-9$%]+(?:[.,]\d+)*|.", side, re.DOTALL) for side in (text, other))
    matcher = SequenceMatcher(None, tokens, other_tokens, autojunk=False)
    if matcher.ratio() < 0.6:  # Marking the differences between unrelated texts is only noise.
        return [(text, False)]
    return [
        ("".join(tokens[start:end]), tag != "equal") for tag, start, end, _, _ in matcher.get_opcodes() if end > start
    ]


def _when(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M}"


def _since(time: datetime) -> str:
    minutes = int((now() - time).total_seconds() // 60)
    count, unit = next((minutes // size, unit) for size, unit in _UNITS if minutes >= 2 * size or size == 1)
    return f"{count} {unit}{'' if count == 1 else 's'}" if count > 0 else "under a minute"


def _plain(text: str) -> str:
    """Strip Markdown's marks, for text that is shown unrendered in a list or a comparison."""
    text = re.sub(r"(?m)^(?:\|[ :|-]+|```.*)$\n?|\*\*|`", "", without_links(text))
    return re.sub(r"(?m)^\|(.*)\|$", lambda row: " · ".join(filter(None, map(str.strip, row[1].split("|")))), text)


def _labelled(passage: dict[str, Any]) -> str:
    return Passage(text="", **passage).label


def _prose(text: str) -> Markup:
    """Render Markdown. The parser escapes all HTML and refuses script links, and an image becomes a link."""
    return Markup(_markdown.render(re.sub(r"(?<![\w.])!(?=\[)", "", text)).replace("<table>", '<table tabindex="0">'))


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
_templates.filters |= {"cost": cost_in_words, "usage": usage_in_words, "label": label_of, "as_json": as_json}
_templates.filters |= {"plain": _plain, "prose": _prose, "explained": in_plain_words, "labelled": _labelled}
