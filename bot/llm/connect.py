"""Make a LangChain chat model from a name such as "openai:gpt-4.1-mini"."""

import os
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from bot.settings import Settings
from knowledge.base.errors import LLMError, first_line

OPENAI_URL = "https://api.openai.com/v1"


def connect(name: str, settings: Settings) -> BaseChatModel:
    options: dict[str, Any] = {"timeout": settings.llm_timeout}
    if settings.temperature is not None:  # some models refuse any
        options["temperature"] = settings.temperature
    # Behind a base URL, "llama3:8b" is a model's whole name.
    if name.startswith("openai:") or ":" not in name or settings.llm_base_url:
        return _openai_compatible(name.removeprefix("openai:"), settings, options)
    from langchain.chat_models import init_chat_model

    if settings.llm_api_key:
        options["api_key"] = settings.llm_api_key.get_secret_value()
    try:
        model: BaseChatModel = init_chat_model(name, **options)
    except Exception as error:
        raise LLMError(
            f"Can't set up the LLM {name!r}: {first_line(error)}. Write SUPPORTBOT_LLM as PROVIDER:MODEL."
        ) from error
    return model


def _openai_compatible(model: str, settings: Settings, options: dict[str, Any]) -> BaseChatModel:
    from langchain_openai import ChatOpenAI

    # The address and the key are always given, or ChatOpenAI would send OPENAI_API_KEY to any server.
    url = str(settings.llm_base_url or OPENAI_URL).rstrip("/")
    key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
    if url == OPENAI_URL:
        key = key or os.environ.get("OPENAI_API_KEY")
        if not key:
            raise LLMError(
                "OpenAI needs a key. Set SUPPORTBOT_LLM_API_KEY, or SUPPORTBOT_LLM_BASE_URL for another server."
            )
    else:  # ChatOpenAI would rename it to max_completion_tokens, which Ollama ignores
        options["extra_body"] = {"max_tokens": settings.answer_tokens}
    return ChatOpenAI(
        model=model,
        base_url=url,
        api_key=SecretStr(key or "none"),
        max_retries=0,  # the quoted answer now is better than a generated one later
        stream_usage=True,
        require_finish_signal=True,
        **options,
    )
