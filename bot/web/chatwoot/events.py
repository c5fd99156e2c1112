"""Which of Chatwoot's events concern the bot, and whom they are about."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from bot.attachments.store import MAX_FILES
from bot.language.masking import mask_secrets
from bot.store.subjects import user_subject
from knowledge.base.errors import InputError
from knowledge.base.text import storable

# In these channels a customer types their own email address, and Chatwoot joins them to the contact that has it.
SELF_DECLARED = ("Channel::WebWidget", "Channel::Api")
USER_PREFIX = "chatwoot:"

Id = Annotated[int, Field(ge=0, lt=2**63)]


class _Reference(BaseModel):
    id: Id = 0
    type: str | None = None
    account_id: Id = 0


class _Meta(BaseModel):
    sender: _Reference
    hmac_verified: bool | None = None


class _Conversation(BaseModel):
    id: Id
    status: str
    channel: str | None = None
    meta: _Meta
    contact_inbox: _Reference | None = None
    messages: list[_Reference] = []  # the last one
    account: _Reference | None = None


class _Attachment(BaseModel):
    data_url: str | None = None


class _Body(BaseModel):
    quoted: str | None = None  # Despite its name, this is the new text, without the thread that it quotes.


class _Email(BaseModel):
    subject: str | None = None
    auto_reply: bool | None = False
    text_content: _Body | None = None
    html_content: _Body | None = None


class _ContentAttributes(BaseModel):
    email: _Email | None = None
    external_echo: bool | None = False  # Staff wrote it in Facebook's or Instagram's own app.


class _Message(BaseModel):
    id: Id
    content: str | None = None
    content_attributes: _ContentAttributes | None = None
    message_type: str
    private: bool | None = False
    attachments: list[_Attachment] | None = None
    sender: _Reference | None = None
    account: _Reference
    conversation: _Conversation


class _Named(BaseModel):
    event: str


@dataclass(frozen=True)
class Event:
    # A customer's message; a person's, in a conversation that is still the bot's; or its being opened or resolved.
    kind: Literal["message", "interruption", "takeover"]
    conversation: str  # its path in the API
    number: int  # the id of the message, or of the last one before
    subject: str
    details: dict[str, Any]

    @property
    def id(self) -> str:
        return f"{self.conversation}/{self.kind}/{self.number}"


def event_of(body: bytes, max_characters: int) -> Event | None:
    try:
        match _Named.model_validate_json(body).event:
            case "message_created":
                return _of_message(_Message.model_validate_json(body), max_characters)
            case "conversation_opened" | "conversation_resolved":
                conversation = _Conversation.model_validate_json(body)
                for last in conversation.messages[-1:]:
                    account = conversation.account.id if conversation.account else last.account_id
                    return Event("takeover", _path(account, conversation), last.id, _subject(account, conversation), {})
    except ValidationError as error:
        raise InputError(
            f"That is no event of Chatwoot's: see {'.'.join(map(str, error.errors()[0]['loc']))}."
        ) from None
    return None


def _of_message(message: _Message, max_characters: int) -> Event | None:
    account, conversation = message.account.id, message.conversation
    place = _path(account, conversation), message.id, _subject(account, conversation)
    attributes = message.content_attributes or _ContentAttributes()
    email = attributes.email or _Email()
    if message.private or conversation.status != "pending" or email.auto_reply:
        return None
    if message.message_type == "incoming":
        bodies = (body.quoted for body in (email.text_content, email.html_content) if body and body.quoted is not None)
        said = {"text": next(bodies, message.content), "title": email.subject}
        details = {name: mask_secrets(storable(text or "").strip()[:max_characters]) for name, text in said.items()}
        files = [storable(attachment.data_url or "") for attachment in message.attachments or ()][:MAX_FILES]
        return Event("message", *place, details | {"channel": conversation.channel or "", "files": files})
    is_by_staff = attributes.external_echo or (message.sender and message.sender.type == "user")
    return Event("interruption", *place, {}) if message.message_type == "outgoing" and is_by_staff else None


def _path(account: int, conversation: _Conversation) -> str:
    return f"accounts/{account}/conversations/{conversation.id}"


def _subject(account: int, conversation: _Conversation) -> str:
    """Return the contact's subject. If their identity is unverified, each browser is a separate customer."""
    user = f"{USER_PREFIX}{account}:{conversation.meta.sender.id}"
    is_unproven = conversation.channel in SELF_DECLARED and not conversation.meta.hmac_verified
    return user_subject(
        f"{user}:{conversation.contact_inbox.id}" if is_unproven and conversation.contact_inbox else user
    )
