"""Turn a template into a page. Every value is escaped."""

import re
from datetime import datetime
from difflib import SequenceMatcher
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markupsafe import Markup

from bot.desk.numbers import cost_in_words, locales_in_use, usage_in_words
from bot.dialogue.receipts import as_json, label_of
from bot.language.catalogue import catalogue_for, language_name
from bot.web.admin.language import NAMES, words_of
from knowledge.base.database import Database, now
from knowledge.base.errors import NoIndexError
from knowledge.links import without_links
from knowledge.passage import Passage

ROWS_PER_PAGE = 50
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
        "img-src 'self' data: blob: https:; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_JARGON = {
    r"pass --force": "sync again with “Allow removing many pages” ticked",
    r"give a --header or --cookie that is valid(?:, or exclude it)?": "the bot reads only pages with no sign-in",
    r"\[SSL[^]]*\][^.]*(?:\(_ssl\.c:\d+\))?": "its security certificate is not valid, or it has none",
    r"\[Errno -?\d+\] ": "",
    r"OpenAI needs a key\..*": "This model needs a key.",
    r"Check SUPPORTBOT_LLM_API_KEY\.": "Check the key.",
    r"Check SUPPORTBOT_LLM and SUPPORTBOT_LLM_BASE_URL\.": "Check the model's name.",
    r"Check SUPPORTBOT_LLM_BASE_URL\.": "Try again later.",
    r"Set SUPPORTBOT_LLM\b": "Choose one under Settings",
}

PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]

router = APIRouter()


@router.get("/console.js")
def script() -> Response:
    return FileResponse(Path(__file__).with_name("templates") / "console.js", headers={"Cache-Control": "no-cache"})


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    words = words_of(request)
    values |= {"base": request.scope["root_path"], "origin": f"{request.url.scheme}://{request.url.netloc}"}
    values |= {"csrf": getattr(request.state, "csrf", None), "me": getattr(request.state, "member", None)}
    values |= {"_": words.say, "words": words, "language_names": NAMES}
    values["own_path"] = own_path(request)
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status, HEADERS)


def own_path(request: Request) -> str:
    """Return the page's path within the console, with its query. For a form, it is that of the form's page."""
    url = urlsplit(str(request.url) if request.method == "GET" else request.headers.get("referer", ""))
    return url.path.removeprefix(request.scope["root_path"]) + (f"?{url.query}" if url.query else "")


def in_plain_words(error: object) -> str:
    """Reword an error that names a command, an option or a protocol's code, since staff have no command line."""
    if isinstance(error, NoIndexError):
        return "The bot has no documents yet. An admin can add them under Documents."
    message = str(error)
    for jargon, plain in _JARGON.items():
        message = re.sub(jargon, plain, message)
    return message


def language_choices(request: Request, database: Database) -> dict[str, str]:
    """Return the names of the languages that customers have written in, by locale and in alphabetical order."""
    locales = sorted(locales_in_use(database), key=language_name)
    return {locale: words_of(request).say(language_name(locale)) for locale in locales}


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


def _when(time: datetime) -> Markup:
    """The page's script shows it in the reader's own time zone."""
    return Markup('<time datetime="{}">{:%Y-%m-%d %H:%M} UTC</time>').format(time.isoformat(timespec="seconds"), time)


@pass_context
def _span(context: Context, length: datetime | float) -> str:
    """Put a number of seconds, or the time since a moment, into words."""
    minutes = int((now() - length).total_seconds() if isinstance(length, datetime) else length) // 60
    count, unit = next((minutes // size, unit) for size, unit in _UNITS if minutes >= 2 * size or size == 1)
    return str(context["_"](unit if count > 0 else "under a minute", count=count))


@pass_context
def _explained(context: Context, message: object) -> str:
    return str(context["words"].reworded(in_plain_words(message)))


@pass_context
def _concept(context: Context, concept: str) -> str:
    return catalogue_for(context["words"].locale).label(concept).capitalize()


def _keep_times_sign(state: StateInline, silent: bool) -> bool:
    """An asterisk within a word or a number, as in 2*3*4, is no emphasis."""
    if not (state.pos and re.match(r"[A-Za-z0-9]\*[A-Za-z0-9]", state.src[state.pos - 1 : state.pos + 2])):
        return False
    state.pending += "" if silent else "*"
    state.pos += 1
    return True


def _plain(text: str) -> str:
    """Strip Markdown's marks, for text that is shown unrendered in a list or a comparison."""
    text = re.sub(r"(?m)^(?:\|[ :|-]+|```.*)$\n?|\*\*|`", "", without_links(text))
    return re.sub(r"(?m)^\|(.*)\|$", lambda row: " · ".join(filter(None, map(str.strip, row[1].split("|")))), text)


def _labelled(passage: dict[str, Any]) -> str:
    return Passage(text="", **passage).label


def _prose(text: str) -> Markup:
    """Render Markdown. The parser escapes all HTML and refuses script links, and an image becomes a link."""
    return Markup(_markdown.render(re.sub(r"(?<![\w.])!(?=\[)", "", text)).replace("<table>", '<table tabindex="0">'))


_UNITS = ((1440, "{count} day{s}"), (60, "{count} hour{s}"), (1, "{count} minute{s}"))
_markdown = MarkdownIt("js-default", {"breaks": True}).disable(["image", "lheading"])
_markdown.inline.ruler.before("emphasis", "times_sign", _keep_times_sign)
_templates = Environment(
    loader=PackageLoader("bot.web.admin"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"against": _against, "when": _when, "span": _span, "concept": _concept, "figure": "{:,}".format}
_templates.filters |= {"cost": cost_in_words, "usage": usage_in_words, "label": label_of, "as_json": as_json}
_templates.filters |= {"plain": _plain, "prose": _prose, "explained": _explained, "labelled": _labelled}
