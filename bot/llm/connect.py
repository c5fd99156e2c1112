"""Make a LangChain chat model from a name such as "openai:gpt-4.1-mini"."""

import os
import re
from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from bot.settings import Settings
from knowledge.base.errors import LLMError, first_line

OPENAI_URL = "https://api.openai.com/v1"
# Whose model a bare name is. Any other is taken for OpenAI's.
_MAKERS = {"claude": "anthropic", "gemini": "google_genai", "deepseek": "deepseek", "grok": "xai", "command": "cohere"}
_MAKERS |= dict.fromkeys(["mistral", "mixtral", "ministral", "magistral", "codestral"], "mistralai")


def connect(name: str, own_options: Mapping[str, Any], settings: Settings) -> BaseChatModel:
    provider, model = _provider_and_model(name, settings)
    # There is one key, and it is the first model's. Another vendor reads its own variable.
    is_its_key = provider == _provider_and_model(settings.llm or name, settings)[0]
    key = settings.llm_api_key.get_secret_value() if settings.llm_api_key and is_its_key else None
    # The quoted answer now is better than a written one later. Google counts attempts, and takes 0 for its default.
    options: dict[str, Any] = {"timeout": settings.llm_timeout, "max_retries": int(provider == "google_genai")}
    if settings.temperature is not None:  # some models refuse any
        options["temperature"] = settings.temperature
    try:
        if provider == "openai":
            return _openai_compatible(model, key, settings, options | dict(own_options))
        from langchain.chat_models import init_chat_model

        options |= {"api_key": key} if key else {}
        connected: BaseChatModel = init_chat_model(model, model_provider=provider, **options | dict(own_options))
    except LLMError:
        raise
    except Exception as error:
        reason = first_line(error).replace(key or "\0", "…")
        raise LLMError(
            f"Can't set up the LLM {name!r}: {reason}. Write it as PROVIDER:MODEL, and check its key and options."
        ) from error
    return connected


def _provider_and_model(name: str, settings: Settings) -> tuple[str, str]:
    if settings.llm_base_url:  # there, "llama3:8b" is a model's whole name
        return "openai", name.removeprefix("openai:")
    provider, colon, model = name.partition(":")
    return (provider, model) if colon else (_MAKERS.get(re.split("[^a-z]", name.lower())[0], "openai"), name)


def _openai_compatible(model: str, key: str | None, settings: Settings, options: dict[str, Any]) -> BaseChatModel:
    """No cap on tokens is sent: servers disagree on its name, and a model may spend it all on reasoning."""
    from bot.llm.compatible import ChatCompatible

    # The address and the key are always given, or ChatOpenAI would send OPENAI_API_KEY to any server.
    url = str(settings.llm_base_url or OPENAI_URL).rstrip("/")
    if url == OPENAI_URL and not (key := key or os.environ.get("OPENAI_API_KEY")):
        raise LLMError(
            "OpenAI needs a key. Set OPENAI_API_KEY or SUPPORTBOT_LLM_API_KEY, "
            "or SUPPORTBOT_LLM_BASE_URL for another server."
        )
    options = {"stream_usage": True, "require_finish_signal": True} | options
    return ChatCompatible(model=model, base_url=url, api_key=SecretStr(key or "none"), **options)
