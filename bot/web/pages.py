"""The widget's script, and a page that shows it."""

import json
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

WIDGET = Path(__file__).with_name("widget")

router = APIRouter(include_in_schema=False)


@router.get("/")
def demo() -> Response:
    policy = "default-src 'self'; style-src 'unsafe-inline'; img-src data:"
    return FileResponse(WIDGET / "demo.html", headers={"Content-Security-Policy": policy})


@router.get("/widget.js")
def widget() -> Response:
    return Response(_script(), media_type="text/javascript; charset=utf-8", headers={"Cache-Control": "max-age=300"})


@cache
def _script() -> str:
    """The sources one after another, in a scope of their own."""
    style, *scripts = (
        (WIDGET / name).read_text(encoding="utf-8")
        for name in ("style.css", "strings.js", "render.js", "client.js", "element.js")
    )
    return "\n".join(['(() => {\n"use strict";', f"const STYLE = {json.dumps(style)};", *scripts, "})();"])
