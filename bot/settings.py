"""Every setting. docs/settings.md describes them."""

import re
from datetime import time
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    AnyUrl,
    BaseModel,
    BeforeValidator,
    DirectoryPath,
    Field,
    FilePath,
    HttpUrl,
    IPvAnyNetwork,
    Secret,
    SecretStr,
    UrlConstraints,
    model_validator,
)

from bot.tool_settings import HttpTool, McpServer
from knowledge.base.settings import CommaList, KnowledgeSettings

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def _origin(text: str) -> str:
    """Spell an origin as a browser does."""
    origin = text.lower().rstrip("/")
    if not re.fullmatch(r"https?://[^\s/*]+", origin):
        raise ValueError("write each origin as https://HOST or https://HOST:PORT, with no path or wildcard")
    return origin.removesuffix(":443" if origin.startswith("https") else ":80")


def _color(text: str) -> str:
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        raise ValueError("write the colour as in #0a7d55")
    return text


def _address(text: str) -> str:
    if not re.fullmatch(r"[^\s@<>,]+@[^\s@<>,]+", text):
        raise ValueError("write a bare email address")
    return text


def _long(secret: SecretStr) -> SecretStr:
    if len(secret.get_secret_value().encode()) < 32:
        raise ValueError("it needs 32 bytes or more, such as `openssl rand -hex 32` prints")
    return secret


class Shift(NamedTuple):
    """Hours in which staff reply. One that ends before it starts runs past midnight."""

    days: tuple[int, ...]  # Monday is 0
    start: time
    end: time


def _shift(text: object) -> object:
    if not isinstance(text, str):
        return text
    day, clock = f"({'|'.join(WEEKDAYS)})[a-z]*", r"([01]?\d|2[0-4]):([0-5]\d)"
    if not (found := re.fullmatch(rf"{day}(?: ?[-–] ?{day})? {clock} ?[-–] ?{clock}", text.strip().lower())):
        raise ValueError("write each as 'Mon-Fri 09:00-17:30' or 'Sat 10:00-14:00'")
    first, last = WEEKDAYS.index(found[1]), WEEKDAYS.index(found[2] or found[1])
    start, end = (time(int(found[group]) % 24, int(found[group + 1])) for group in (3, 5))
    return Shift(tuple((first + step) % 7 for step in range((last - first) % 7 + 1)), start, end)


Address = Annotated[str, AfterValidator(_address)]
LongSecret = Annotated[SecretStr, AfterValidator(_long)]
ScopeLevel = Literal["agent", "feature", "product", "cross-product"]  # from the narrowest to the widest


class Concept(BaseModel, frozen=True, extra="forbid"):
    """A kind of fact that a customer can state."""

    keyword: str = Field(min_length=1)
    description: str = ""
    multiple: bool = False
    scope: ScopeLevel = "product"
    examples: tuple[str, ...] = ()  # statements, each with its value in brackets


class Price(BaseModel, frozen=True, extra="forbid"):
    """What a model charges for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(None, ge=0)


class Settings(KnowledgeSettings):
    knows_every_setting: ClassVar[bool] = True

    # Answers
    caution: Literal["helpful", "balanced", "cautious"] = "balanced"
    longest_message: int = Field(8000, ge=100)
    plans: CommaList[str] = ()
    products: CommaList[str] = ()

    # The LLM
    llm: str | None = None
    llm_base_url: HttpUrl | None = None
    llm_api_key: SecretStr | None = None
    llm_timeout: float = Field(20, gt=0)
    llm_options: dict[str, Any] = Field(default_factory=dict)
    condense_llm: str | None = None
    condense_llm_options: dict[str, Any] = Field(default_factory=dict)
    condense_prompt: str | None = None
    persona: str = Field("You are a friendly, concise customer-support agent.", max_length=8000)
    answer_prompt: str | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    prompt_tokens: int = Field(4000, ge=800)
    answer_tokens: int = Field(600, ge=16)
    daily_tokens: int | None = Field(None, ge=1)
    visitor_tokens: int = Field(200_000, ge=0)
    llm_prices: dict[str, Price] = Field(default_factory=dict)
    verify: Literal["block", "log", "off"] = "block"
    cache_size: int = Field(10_000, ge=0)
    cache_hours: float = Field(24, gt=0)
    tracing: bool = False

    # Tools, actions and procedures
    tool_calls: int = Field(12, ge=0)
    tool_seconds: float | None = Field(None, gt=0)
    confirm_minutes: float = Field(15, gt=0)
    customer_arguments: dict[str, str] = Field(default_factory=dict)
    http_tools: tuple[HttpTool, ...] = ()
    tool_secret: LongSecret | None = None
    mcp_servers: tuple[McpServer, ...] = ()
    always_person: CommaList[str] = ()

    # Short-term memory
    history_strategy: Literal["window", "buffer", "summary"] = "window"
    window_rounds: int = Field(5, ge=0)
    buffer_messages: int = Field(200, ge=2)
    summary_mode: Literal["whole", "tail", "chunks", "concepts"] = "tail"
    summary_after_messages: int = Field(20, ge=2)
    summary_after_tokens: int = Field(1500, ge=1)
    summary_keep: int = Field(6, ge=0)
    summary_chunk: int = Field(10, ge=2)
    summary_concepts: CommaList[str] = ()
    summary_tokens: int = Field(300, ge=30)

    # Long-term memory
    fact_storage: Literal["sql", "none"] = "sql"
    concepts: tuple[Concept, ...] = ()
    phrases: DirectoryPath | None = None
    ask_name: bool = False
    scopes: CommaList[ScopeLevel] = Field(("agent", "feature", "product", "cross-product"), min_length=1)
    agent: str = "default"
    feature: str = "default"
    product: str = "default"
    retention_days: float | None = Field(None, gt=0)

    # Handoff
    webhook_url: HttpUrl | None = None
    webhook_secret: LongSecret | None = None
    smtp_url: (
        Secret[Annotated[AnyUrl, UrlConstraints(allowed_schemes=["smtp", "smtps"], host_required=True)]] | None
    ) = None
    smtp_ca: FilePath | None = None
    ticket_from: Address | None = None
    ticket_to: CommaList[Address] = ()
    tickets_per_hour: int = Field(10, ge=0)
    support_team: str | None = None
    support_hours: CommaList[Annotated[Shift, BeforeValidator(_shift)]] = ()
    support_timezone: ZoneInfo = ZoneInfo("UTC")
    reply_minutes: int | None = Field(None, ge=1)
    chatwoot_url: HttpUrl | None = None
    chatwoot_token: SecretStr | None = None
    chatwoot_secret: SecretStr | None = None

    # The widget
    widget_name: str | None = Field(None, max_length=60)
    widget_color: Annotated[str, AfterValidator(_color)] | None = None
    widget_logo: str | None = Field(None, pattern=r"^(https://|data:image/(png|jpeg);base64,)\S+$")
    widget_welcome: str | None = Field(None, max_length=500)
    widget_questions: tuple[Annotated[str, Field(max_length=200)], ...] = Field((), max_length=6)
    attachment_megabytes: int = Field(10, ge=0)
    attachments_per_hour: int = Field(30, ge=0)

    # The web server
    api_key: SecretStr | None = None
    admin_token: SecretStr | None = Field(None, min_length=12)
    jwt_secret: LongSecret | None = None
    jwt_audience: str = "supportbot"
    allowed_origins: CommaList[Annotated[str, AfterValidator(_origin)]] = ()
    trusted_proxies: CommaList[IPvAnyNetwork] = ()
    messages_per_minute: int = Field(60, ge=0)
    sessions_per_hour: int = Field(120, ge=0)
    largest_body: int = Field(1_000_000, ge=1000)
    concurrent_requests: int = Field(200, ge=1)
    queue_seconds: float = Field(3, gt=0)
    log_messages: bool = False
    waiting_widgets: int = Field(5000, ge=1)
    draft_folder: Path | None = None
    upload_megabytes: int = Field(50, ge=1)

    def scope_name(self, level: ScopeLevel) -> str:
        """Each scope lies within the wider ones: two products' "billing" features are not one."""
        return {
            "agent": f"agent:{self.product}/{self.feature}/{self.agent}",
            "feature": f"feature:{self.product}/{self.feature}",
            "product": f"product:{self.product}",
        }.get(level, level)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.summary_mode == "concepts" and not self.summary_concepts:
            raise ValueError("summary_mode 'concepts' needs summary_concepts, such as ['budget']")
        if (
            self.history_strategy == "summary"
            and self.summary_after_messages + self.summary_keep > self.buffer_messages
        ):
            raise ValueError("buffer_messages must be at least summary_after_messages plus summary_keep")
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("webhook_url needs a webhook_secret of 32 characters or more, to sign with")
        if self.http_tools and not self.tool_secret:
            raise ValueError("http_tools need a tool_secret of 32 characters or more, to sign their calls with")
        if self.smtp_url and not (self.ticket_from and self.ticket_to):
            raise ValueError("smtp_url needs the addresses ticket_from and ticket_to")
        if len({bool(self.chatwoot_url), bool(self.chatwoot_token), bool(self.chatwoot_secret)}) > 1:
            raise ValueError("Chatwoot needs all of chatwoot_url, chatwoot_token and chatwoot_secret")
        if self.jwt_secret and self.jwt_secret in (
            self.api_key,
            self.admin_token,
            self.webhook_secret,
            self.tool_secret,
        ):
            raise ValueError("jwt_secret must differ from the other keys and secrets")
        return self
