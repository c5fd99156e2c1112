"""The console's first page."""

from fastapi import APIRouter, Request, Response

from bot.web.admin.rendering import TheDesk, page

LANGUAGES = {"en": "English", "zh-Hant": "Traditional Chinese", "zh-Hans": "Simplified Chinese"}

router = APIRouter()


@router.get("/")
def numbers(request: Request, desk: TheDesk, days: int = 30, language: str = "") -> Response:
    found = desk.numbers(days=days, language=language if language in LANGUAGES else None)
    return page(request, "numbers", numbers=found, days=days, language=language, languages=LANGUAGES)
