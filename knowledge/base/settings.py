"""The settings that ingest and search share, and the way every setting is loaded."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, FilePath, HttpUrl, SecretStr, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict
from pydantic_settings import SettingsError as UnreadableVariable

from knowledge.base.errors import SettingsError, first_line

CONFIG_FILE = Path("supportbot.toml")

T = TypeVar("T")

# These settings keep everything in the home, whatever the variables and the config file say.
EMBEDDED: dict[str, Any] = dict.fromkeys(["database_url", "redis_url", "vector_url"], SecretStr(""))


def _split_at_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _language(tag: str) -> str:
    if not (language := re.fullmatch(r"([a-z]{2})(?:[-_]\w+)*", tag.lower())):
        raise ValueError("write each language as its two-letter code, such as 'es'")
    return language[1]


CommaList = Annotated[tuple[T, ...], NoDecode, BeforeValidator(_split_at_commas)]


class KnowledgeSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SUPPORTBOT_", env_ignore_empty=True, frozen=True)
    # The config file also holds the bot's settings, which only the bot's own class can judge.
    knows_every_setting: ClassVar[bool] = False

    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Path(".supportbot")
    languages: CommaList[Annotated[str, AfterValidator(_language)]] = ()
    search_quality: Literal["best", "quick"] = "best"
    encoder: str | None = None
    reranker: str | None = None
    device: str = "cpu"
    passage_tokens: int = Field(200, ge=32, le=2048)
    base_url: HttpUrl | None = None
    lowercase_urls: bool = False
    procedures: Path | None = None  # They are the bot's. Ingest must know where they are, to leave them out.
    file_megabytes: int = Field(200, ge=1)
    file_seconds: float = Field(300, gt=0)
    site_pages: int = Field(10_000, ge=1)
    site_depth: int = Field(30, ge=0)
    site_minutes: float = Field(120, gt=0)
    site_delay: float | None = Field(None, ge=0)
    site_headers: dict[str, dict[str, SecretStr]] = Field(default_factory=dict)
    private_sites: bool = False
    zendesk_client_id: str | None = None
    zendesk_client_secret: SecretStr | None = None
    zendesk_hosts: CommaList[str] = ()
    sync_minutes: float = Field(60, ge=0)
    database_url: SecretStr = SecretStr("")
    database_timeout: float = Field(15, gt=0)
    redis_url: SecretStr = SecretStr("")
    vector_url: SecretStr = SecretStr("")
    vector_headers: dict[str, SecretStr] = Field(default_factory=dict)
    vector_timeout: float = Field(5, gt=0)
    vector_ca: FilePath | None = None

    @property
    def stores(self) -> list[str]:
        """The kinds of store in use, without the addresses, which may hold passwords."""
        urls = (url.get_secret_value() for url in (self.database_url, self.vector_url, self.redis_url))
        database, vectors, redis = (url.partition(":")[0].partition("+")[0] for url in urls)
        named = {
            "": "embedded chroma",
            "http": "chroma",
            "https": "chroma",
            "postgres": "pgvector",
            "postgresql": "pgvector",
        }
        kinds = [database or "sqlite", named.get(vectors, vectors)]
        return [*kinds, "redis"] if redis else kinds

    @classmethod
    def load(cls, **arguments: Any) -> Self:
        """Arguments (but for those that are None), then variables, then the config file, then defaults."""
        filed = {
            name: value
            for name, value in _read_config_file().items()
            if cls.knows_every_setting or name in cls.model_fields
        }
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            return cls(**filed | EnvSettingsSource(cls)() | given)
        except UnreadableVariable as error:
            raise SettingsError(f"Bad setting: {first_line(error)}. Write that variable as JSON.") from error
        except ValidationError as error:
            raise SettingsError(cls._explain(error.errors()[0])) from None  # the cause may quote a secret

    @classmethod
    def _explain(cls, fault: ErrorDetails) -> str:
        reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
        if not fault["loc"]:
            return f"Bad settings: {reason}."
        name = str(fault["loc"][0])
        if name not in cls.model_fields:
            near = difflib.get_close_matches(name, cls.model_fields, n=1)
            return f"Unknown setting {name!r}. " + (f"Did you mean {near[0]!r}?" if near else "Remove it.")
        where = ".".join(part for part in fault["loc"] if isinstance(part, str))
        return f"Bad setting {where!r}: {reason}. Correct it in SUPPORTBOT_{name.upper()} or {CONFIG_FILE}."


def _read_config_file() -> dict[str, Any]:
    try:
        return tomllib.loads(CONFIG_FILE.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"Can't read {CONFIG_FILE}: {first_line(error)}. Correct it and save it as UTF-8."
        ) from error
