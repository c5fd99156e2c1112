"""The API's bodies. What they leave out, such as the passages that were not cited, stays on the server."""

import re
from datetime import datetime
from typing import Literal, Self
from urllib.parse import quote, urljoin

from pydantic import BaseModel, Field, HttpUrl

from bot.answer import Answer, Source, SourceKind, Status

_PAGE_SOURCE = re.compile(r"(?:(?<![^/])(?:index|README))?\.(?:mdx?|markdown)$", re.IGNORECASE)


class Whom(BaseModel, extra="forbid"):
    user: str | None = Field(None, description="Only with the API key.")
    session: str | None = Field(None, description="Not with an anonymous token, which is its own session.")


class Message(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class Question(Whom):
    message: str
    history: list[Message] | None = Field(None, description="In place of the stored turns. Only with the API key.")
    request_id: str | None = Field(None, description="A retry with the same id gets the stored answer.")
    stream: bool = False


class Feedback(Whom):
    answer_id: str
    helpful: bool
    comment: str = ""


class Session(BaseModel):
    token: str


class FactBody(BaseModel, from_attributes=True):
    id: str
    concept: str
    value: str
    quote: str
    time: datetime
    by_host: bool


class SourceBody(BaseModel, from_attributes=True):
    kind: SourceKind
    path: str
    title: str
    section: str
    page: int | None
    url: str | None
    text: str
    support: list[str]
    score: float

    @classmethod
    def of(cls, source: Source, base: HttpUrl | None) -> Self:
        body = cls.model_validate(source).model_copy(update={"url": public_url(source, base)})
        # A tool's result may hold more than the host would show, such as a note on the order.
        return body.model_copy(update={"text": "", "support": []}) if source.kind == "tool" else body


class AnswerBody(BaseModel):
    id: str
    text: str
    status: Status
    sources: list[SourceBody]
    query: str | None
    facts: list[FactBody]
    fallback: bool
    cached: bool
    tokens: int

    @classmethod
    def of(cls, answer: Answer, base: HttpUrl | None) -> Self:
        sources = [SourceBody.of(source, base) for source in answer.sources]
        return cls.model_validate(vars(answer) | {"sources": sources, "fallback": bool(answer.fallback)})


class ExchangeBody(BaseModel):
    message: str
    answer: AnswerBody
    time: datetime
    rating: int | None


def public_url(source: Source, base: HttpUrl | None) -> str | None:
    """The page's own address, or else its path under `base`, as a site generator would publish it."""
    if source.kind != "document" or not (base or source.url):
        return None
    own = source.url or quote(_PAGE_SOURCE.sub("", source.path))
    try:
        url = urljoin(f"{str(base).rstrip('/')}/" if base else "", own)
    except ValueError:
        return None
    return url + (f"#page={source.page}" if source.page else "") if re.match("https?://", url) else None
