"""OpenAI's chat protocol, so that existing front ends work unchanged."""

import base64
import re
import time
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Header, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from bot.answer import Answer
from bot.attachments.store import accepted, require_few
from bot.dialogue.engine import Progress
from bot.dialogue.request import Request
from bot.web.dependencies import ThisSite
from bot.web.identity import Backend
from bot.web.schemas import AnswerBody
from bot.web.turns import Item, TurnResponse, admit, event
from knowledge.base.errors import InputError, NotFoundError

MODEL = "supportbot"
_OPEN_WEBUI_TASK = re.compile(r"\s*### Task:.*</(?:chat_history|text)>", re.DOTALL)
# LibreChat's prompt can be reworded, but it orders a title for the conversation, and then quotes it as "User: ...".
_TITLE_REQUEST = re.compile(
    r"(?=.{0,200}\b(?:provide|generate|write|create|suggest)\b.{0,150}\btitle\b)"
    r"(?=.{0,400}\b(?:conversation|chat)\b).*\n[^\w\n]*User:",
    re.DOTALL | re.IGNORECASE,
)
# Front ends ask for a chat's title, tags and follow-ups in prompts that quote it. These are not the customer's words.
_CHORES = {
    _OPEN_WEBUI_TASK: "{}",  # Open WebUI then takes its defaults.
    _TITLE_REQUEST: "Support",
}

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])


class Link(BaseModel):
    url: str = ""


class File(BaseModel):
    filename: str = "file"
    file_data: str = ""


class Part(BaseModel):
    type: str = "text"
    text: str = ""
    image_url: Link | str = ""
    file: File = File()

    def as_file(self) -> tuple[str, bytes]:
        """The server fetches no address, so a file must come within the request."""
        given = self.file.file_data or (self.image_url if isinstance(self.image_url, str) else self.image_url.url)
        with suppress(ValueError):
            if data := base64.b64decode("".join(given.rpartition("base64,")[2].split()), validate=True):
                return self.file.filename if self.file.file_data else "picture", data
        raise InputError("Send a picture or a PDF as a data: address in Base64. No other kind of content is read.")


class ChatMessage(BaseModel):
    role: str
    content: str | list[Part] | None = None

    @property
    def text(self) -> str:
        return (
            "\n".join(part.text for part in self.content if part.text)
            if isinstance(self.content, list)
            else self.content or ""
        )


class StreamOptions(BaseModel):
    include_usage: bool = False


class Completion(BaseModel):
    """The model's name, system messages and sampling options are ignored: the bot's settings hold."""

    messages: list[ChatMessage] = Field(min_length=1)
    user: str | None = None
    safety_identifier: str | None = None  # the protocol's newer name for it
    stream: bool | None = False
    stream_options: StreamOptions | None = None


@router.get("/models")
def models(caller: Backend) -> dict[str, Any]:
    return {"object": "list", "data": [model(MODEL, caller)]}


@router.get("/models/{name}")
def model(name: str, _caller: Backend) -> dict[str, Any]:
    if name != MODEL:
        raise NotFoundError(f"The only model is {MODEL!r}.")
    return {"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}


@router.post("/chat/completions", responses={200: {"content": {"text/event-stream": {}}}})
def complete(
    completion: Completion,
    caller: Backend,
    site: ThisSite,
    idempotency_key: Annotated[str | None, Header()] = None,
    x_openwebui_user_id: Annotated[str | None, Header()] = None,
) -> Response:
    """The status and the sources come in an extra field, `supportbot`."""
    *earlier, last = completion.messages
    chore_reply = next((reply for chore, reply in _CHORES.items() if chore.match(last.text)), None)
    if last.role != "user" and not chore_reply:  # Older LibreChats send the title request as a system message.
        raise InputError("The last message must be the user's.")
    history = [{"role": message.role, "content": message.text} for message in earlier]
    user = completion.user or completion.safety_identifier or x_openwebui_user_id or None
    parts = [part for part in last.content if part.type != "text"] if isinstance(last.content, list) else []
    require_few(parts)
    files = [accepted(*part.as_file(), site.settings.attachment_megabytes) for part in parts if not chore_reply]
    request = Request.of(site.settings, chore_reply or last.text, user, None, history, idempotency_key, files)
    head = {"id": f"chatcmpl-{request.id}", "created": int(time.time()), "model": MODEL}
    opening = {"role": "assistant"}

    def chunk(choices: list[dict[str, Any]], **more: Any) -> str:
        return event(head | {"object": "chat.completion.chunk", "choices": choices} | more)

    def render(item: Item) -> object:
        if isinstance(item, Progress):
            return ": working\n\n"  # A comment, which clients ignore.
        if isinstance(item, str):
            delta = opening | {"content": item}
            opening.clear()  # clients join the deltas, roles and all
            return chunk([{"index": 0, "delta": delta, "finish_reason": None}])
        details = AnswerBody.of(item, site.settings.base_url).model_dump(mode="json")
        # Front ends show only the content, so the pages' addresses go there too.
        urls = enumerate((source["url"] for source in details["sources"]), 1)
        links = "".join(f"\n\n[{number}] {url}" for number, url in urls if url)
        usage = {
            "prompt_tokens": item.usage.input_tokens,
            "prompt_tokens_details": {"cached_tokens": item.usage.cached_tokens},
            "completion_tokens": item.usage.output_tokens,
            "total_tokens": item.tokens,
        }
        if not completion.stream:
            choice = {"index": 0, "message": opening | {"content": item.text + links}, "finish_reason": "stop"}
            return head | {"object": "chat.completion", "choices": [choice], "usage": usage, "supportbot": details}
        end = chunk([{"index": 0, "delta": {"content": links}, "finish_reason": None}]) if links else ""
        end += chunk([{"index": 0, "delta": {}, "finish_reason": "stop"}], supportbot=details)
        counts = completion.stream_options and completion.stream_options.include_usage
        return end + (chunk([], usage=usage) if counts else "") + "data: [DONE]\n\n"

    if chore_reply:
        answer = Answer(text=chore_reply, status="chat")
        if completion.stream:
            return Response(f"{render(chore_reply)}{render(answer)}", media_type="text/event-stream")
        return JSONResponse(render(answer))
    return TurnResponse(site, admit(site.services, caller, request), render, bool(completion.stream))
