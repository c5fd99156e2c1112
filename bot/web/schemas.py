"""The API's bodies. What they leave out, such as the passages that were not cited, stays on the server."""

from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, HttpUrl

from bot.answer import ActionCall, Answer, Source, SourceKind, Status
from bot.dialogue.receipts import shown_result
from bot.dialogue.request import Button
from bot.handoff.tickets import TicketStatus
from bot.language.catalogue import shipped
from knowledge.base.text import in_script
from knowledge.language.identify import LANGUAGES
from knowledge.links import WEB, page_url
from knowledge.passage import Passage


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
    attachments: list[str] = Field([], description="The ids of files that this customer has sent to `/v1/attachments`.")
    stream: bool = False
    language: str | None = Field(None, description="The page's, such as `es`, for a message that could be in any.")
    script: Literal["zh-Hant", "zh-Hans"] | None = Field(None, description="For Chinese that both scripts share.")
    button: Button | None = Field(None, description="The message is only this button's label.")
    action: str | None = Field(None, description="The id of the `pending` action that is on show, or empty for none.")

    @property
    def locale(self) -> str | None:
        return self.language if self.language in shipped() or self.language in LANGUAGES else self.script


class Feedback(Whom):
    answer_id: str
    helpful: bool
    comment: str = ""


class Session(BaseModel):
    token: str


class Adoption(BaseModel, extra="forbid"):
    token: str = Field(description="The anonymous session's.")
    session: str = Field(description="The user's session that goes on with it.")


class Seen(Whom):
    answer_id: str = Field(description="The last that the customer has been shown.")


class TicketBody(BaseModel):
    id: str
    session: str
    state: TicketStatus
    holder: str | None
    version: int
    unread: int  # replies of staff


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


class ActionBody(BaseModel):
    id: str
    name: str
    title: str
    arguments: dict[str, Any]
    result: str | dict[str, Any] | None = Field(description="As much of the tool's result as the customer is shown.")

    @classmethod
    def of(cls, call: ActionCall) -> Self:
        return cls.model_validate(vars(call) | {"result": shown_result(call)})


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
    language: str
    suggestions: list[SourceBody]
    pending: ActionBody | None = Field(description="The action that waits for the customer's yes.")
    receipts: list[ActionBody]

    @classmethod
    def of(cls, answer: Answer, base: HttpUrl | None) -> Self:
        sources = [SourceBody.of(source, base) for source in answer.sources]
        suggestions = [SourceBody.of(_as_shown(passage, answer.language), base) for passage in answer.suggestions]
        fields = {"sources": sources, "suggestions": suggestions, "fallback": bool(answer.fallback)}
        actions = {
            "pending": answer.pending and ActionBody.of(answer.pending),
            "receipts": [*map(ActionBody.of, answer.receipts)],
        }
        return cls.model_validate(vars(answer) | fields | actions)


class AttachmentBody(BaseModel):
    id: str
    name: str
    media_type: str


class ExchangeBody(BaseModel):
    attachments: list[AttachmentBody]
    message: str
    answer: AnswerBody
    time: datetime
    rating: int | None
    author: str | None = Field(description="The staff member who wrote the reply, which then follows no message.")


def _as_shown(suggestion: Passage, locale: str) -> Source:
    """A suggestion is shown as part of the reply, so its Chinese is in the customer's script."""
    title, section, text = (in_script(part, locale) for part in (suggestion.title, suggestion.section, suggestion.text))
    return replace(Source(**vars(suggestion)), title=title, section=section, text=text)


def public_url(source: Source, base: HttpUrl | None) -> str | None:
    """Return the source's web address, if it has one. The turn may have been stored before `base_url` was set."""
    url = page_url(source.path, source.url, str(base or "")) if source.kind == "document" else None
    return url if WEB.match(url or "") else None
