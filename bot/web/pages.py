"""The widget's script, and a page that shows it."""

import json
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse

from bot.language.catalogue import Catalogue, shipped
from knowledge.language.identify import DEFAULT_LOCALE, RIGHT_TO_LEFT

WIDGET = Path(__file__).with_name("widget")

router = APIRouter(include_in_schema=False)


@router.get("/")
def demo() -> Response:
    policy = "default-src 'self'; style-src 'unsafe-inline'; img-src data:"
    return FileResponse(WIDGET / "demo.html", headers={"Content-Security-Policy": policy})


@router.get("/docs")
def reference(request: Request) -> Response:
    """Swagger UI comes from a CDN. Until it has, the page lists the routes itself."""
    routes = "".join(
        f"<dt><code>{method.upper()} {escape(path)}</code><dd>{escape(route.get('description', route['summary']))}"
        for path, methods in request.app.openapi()["paths"].items()
        for method, route in methods.items()
    )
    plain = f"""<main><h1>The API</h1><p>The interactive reference needs cdn.jsdelivr.net. Without a network, open
        <a href="openapi.json">openapi.json</a> in any OpenAPI viewer.</p><dl>{routes}</dl></main>"""
    page = bytes(
        get_swagger_ui_html(openapi_url="openapi.json", title="supportbot", swagger_favicon_url="data:,").body
    ).decode()
    page = page.replace("= SwaggerUIBundle(", "= window.SwaggerUIBundle?.(")
    return HTMLResponse(
        page.replace("<html>", '<html lang="en">').replace('id="swagger-ui">', f'id="swagger-ui">{plain}')
    )


@router.get("/widget.js")
def widget() -> Response:
    return Response(_script(), media_type="text/javascript; charset=utf-8", headers={"Cache-Control": "max-age=300"})


@cache
def _script() -> str:
    """Return the sources one after another, in a scope of their own."""
    style, *scripts = (
        (WIDGET / name).read_text(encoding="utf-8")
        for name in ("style.css", "words.js", "render.js", "client.js", "memory.js", "conversation.js", "element.js")
    )
    words = {locale: widget_words(catalogue) for locale, catalogue in shipped().items()}
    constants = {"STYLE": style, "CATALOGUES": words, "DEFAULT_LOCALE": DEFAULT_LOCALE}
    declarations = [f"const {name} = {json.dumps(value, ensure_ascii=False)};" for name, value in constants.items()]
    return "\n".join(['(() => {\n"use strict";', *declarations, *scripts, "})();"])


def widget_words(catalogue: Catalogue) -> dict[str, Any]:
    direction = "rtl" if catalogue.locale in RIGHT_TO_LEFT else "ltr"
    return {**catalogue.tables["widget"], "concepts": catalogue.tables["concepts"], "direction": direction}
