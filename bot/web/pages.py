"""The widget's script, and a page that shows it."""

import json
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from jinja2 import Environment, PackageLoader

from bot.attachments.store import MAX_FILES
from bot.language.catalogue import Catalogue, shipped
from bot.web.dependencies import ThisSite
from knowledge.language.identify import DEFAULT_LOCALE, RIGHT_TO_LEFT

WIDGET = Path(__file__).with_name("widget")

router = APIRouter(include_in_schema=False)
_templates = Environment(loader=PackageLoader("bot.web", "widget"), autoescape=True)


@router.get("/")
def demo() -> Response:
    policy = "default-src 'self'; style-src 'unsafe-inline'; img-src data: blob: https:"
    return FileResponse(WIDGET / "demo.html", headers={"Content-Security-Policy": policy})


@router.get("/docs")
def reference(request: Request) -> Response:
    """List the routes with their fields. The page loads nothing from elsewhere."""
    schema = request.app.openapi()
    page = _templates.get_template("reference.html").render(
        paths=schema["paths"], bodies=schema["components"]["schemas"]
    )
    return HTMLResponse(
        page, headers={"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}
    )


@router.get("/widget.js")
def widget(request: Request, site: ThisSite) -> Response:
    """A browser asks each time whether it has changed, so that a saved setting shows at once."""
    settings = site.settings
    look = {"heading": settings.widget_name, "color": settings.widget_color, "logo": settings.widget_logo}
    look |= {"welcome": settings.widget_welcome, "questions": "\n".join(settings.widget_questions)}
    limits = {"megabytes": settings.attachment_megabytes, "count": MAX_FILES}
    script = (
        f'(() => {{\n"use strict";\nconst LOOK = {json.dumps(look)}, FILES = {json.dumps(limits)};\n{_script()}\n}})();'
    )
    headers = {"Cache-Control": "no-cache", "ETag": f'"{crc32(script.encode())}"'}
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(script, media_type="text/javascript; charset=utf-8", headers=headers)


@cache
def _script() -> str:
    """Return the sources one after another."""
    style, *scripts = (
        (WIDGET / name).read_text(encoding="utf-8")
        for name in (
            "style.css",
            "words.js",
            "render.js",
            "client.js",
            "memory.js",
            "files.js",
            "conversation.js",
            "element.js",
        )
    )
    words = {locale: widget_words(catalogue) for locale, catalogue in shipped().items()}
    constants = {"STYLE": style, "CATALOGUES": words, "DEFAULT_LOCALE": DEFAULT_LOCALE}
    declarations = [f"const {name} = {json.dumps(value, ensure_ascii=False)};" for name, value in constants.items()]
    return "\n".join([*declarations, *scripts])


def widget_words(catalogue: Catalogue) -> dict[str, Any]:
    direction = "rtl" if catalogue.locale in RIGHT_TO_LEFT else "ltr"
    return {**catalogue.tables["widget"], "concepts": catalogue.tables["concepts"], "direction": direction}
