"""The console's first page."""

from fastapi import APIRouter, Request, Response

from bot.language.replies import Replies
from bot.web.admin.rendering import TheDesk, page
from knowledge.base.text import LOCALES

LANGUAGES = {locale: Replies(locale).say(locale).partition(" (")[0] for locale in LOCALES}

router = APIRouter()


@router.get("/")
def numbers(request: Request, desk: TheDesk, days: int = 30, language: str = "") -> Response:
    found = desk.numbers(days=days, language=language if language in LANGUAGES else None)
    return page(request, "numbers", numbers=found, days=days, language=language, languages=LANGUAGES)
