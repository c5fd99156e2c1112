"""Make a LangChain chat model from a name such as "openai:gpt-4.1-mini", and bind a call's options to it."""

import inspect
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from pydantic import SecretStr

from bot.settings import Settings
from knowledge.base.errors import LLMError, first_line

OPENAI_URL = "https://api.openai.com/v1"
# Whose model a bare name is. Any other is taken for OpenAI's.
_MAKERS = {"claude": "anthropic", "gemini": "google_genai", "deepseek": "deepseek", "grok": "xai", "command": "cohere"}
_MAKERS |= dict.fromkeys(["mistral", "mixtral", "ministral", "magistral", "codestral"], "mistralai")
# The providers that take `llm_base_url` in their own protocol, and their name for it.
_OWN_SERVERS = {"azure_openai": "azure_endpoint", "ollama": "base_url"}


def connect(name: str, own_options: Mapping[str, Any], settings: Settings, has_tools: bool) -> BaseChatModel:
    provider, model = _provider_and_model(name, settings)
    # There is one key, and it is the first model's. Another vendor reads its own variable.
    is_its_key = provider == _provider_and_model(settings.llm or name, settings)[0]
    key = settings.llm_api_key.get_secret_value() if settings.llm_api_key and is_its_key else None
    # The quoted answer now is better than a written one later. Google counts attempts, and takes 0 for its default.
    options: dict[str, Any] = {"timeout": settings.llm_timeout, "max_retries": int(provider == "google_genai")}
    if settings.temperature is not None:  # Some models refuse any.
        options["temperature"] = settings.temperature
    if provider == "ollama":  # Its default context of 4,096 tokens would silently cut the prompt.
        context = 2 * (settings.prompt_tokens + settings.answer_tokens)
        options |= {"num_ctx": context, "client_kwargs": {"timeout": settings.llm_timeout}}
    if provider in _OWN_SERVERS and settings.llm_base_url:
        options[_OWN_SERVERS[provider]] = str(settings.llm_base_url).rstrip("/").removesuffix("/v1")
    if has_tools and provider in ("openai", "azure_openai") and _needs_responses_api(model, own_options):
        options["use_responses_api"] = True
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


def bound(model: BaseChatModel, tools: Sequence[dict[str, Any]], may_call_tools: bool) -> Runnable[Any, Any]:
    runnable: Runnable[Any, Any] = model
    if tools:
        # Anthropic's package would take the word "none" for the name of a tool.
        none: Any = {"type": "none"} if "Anthropic" in type(model).__name__ else "none"
        runnable = model.bind_tools(tools) if may_call_tools else model.bind_tools(tools, tool_choice=none)
    # OpenAI's Responses API keeps every conversation unless it is told not to, where no erasure could reach it.
    uses_responses_api = getattr(model, "_use_responses_api", None)
    if uses_responses_api and getattr(model, "store", None) is None:
        payload = {**getattr(model, "_default_params", {}), "tools": tools}
        return runnable.bind(store=False) if uses_responses_api(payload) else runnable
    return runnable


def _provider_and_model(name: str, settings: Settings) -> tuple[str, str]:
    provider, colon, model = name.partition(":")
    if provider == "azure_openai" and "/openai/" in str(settings.llm_base_url):  # Its package wants a bare host.
        return "openai", model
    if settings.llm_base_url and provider not in _OWN_SERVERS:  # There, "llama3:8b" is a model's whole name.
        return "openai", name.removeprefix("openai:")
    return (provider, model) if colon else (_MAKERS.get(re.split("[^a-z]", name.lower())[0], "openai"), name)


def _needs_responses_api(model: str, options: Mapping[str, Any]) -> bool:
    """Chat completions refuse tools beside reasoning: from gpt-5.4 if an effort is set, and from 5.6 always."""
    number = re.match(r"gpt-(\d+)(?:\.(\d+))?", model)
    version = (int(number[1]), int(number[2] or 0)) if number and number[1] != "35" else (0, 0)
    return version >= ((5, 6) if options.get("reasoning_effort") in (None, "none") else (5, 4))


def _openai_compatible(model: str, key: str | None, settings: Settings, options: dict[str, Any]) -> BaseChatModel:
    """No cap on tokens is sent: servers disagree on its name, and a model may spend it all on reasoning."""
    from openai.resources.chat import Completions

    from bot.providers.compatible import ChatCompatible

    # The address and the key are always given, or ChatOpenAI would send OPENAI_API_KEY to any server.
    url, _, query = str(settings.llm_base_url or OPENAI_URL).partition("?")
    if url.endswith("/responses"):
        options = {"use_responses_api": True} | options
    url = url.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
    if url == OPENAI_URL and not (key := key or os.environ.get("OPENAI_API_KEY")):
        raise LLMError(
            "OpenAI needs a key. Set OPENAI_API_KEY or SUPPORTBOT_LLM_API_KEY, "
            "or SUPPORTBOT_LLM_BASE_URL for another server."
        )
    defaults: dict[str, Any] = {"stream_usage": True, "require_finish_signal": True}
    if "api-version=" in query:  # The address of an Azure deployment, as its portal shows it.
        defaults |= {"default_query": dict(parse_qsl(query)), "default_headers": {"api-key": key or ""}}
    # OpenAI's client refuses a vendor's own option, such as `enable_thinking`, unless it is in `extra_body`.
    fields = ChatCompatible.model_fields
    known = {*fields, *(field.alias for field in fields.values()), *inspect.signature(Completions.create).parameters}
    if vendors := {name: options.pop(name) for name in list(options) if name not in known}:
        options["extra_body"] = vendors | options.get("extra_body", {})
    return ChatCompatible(model=model, base_url=url, api_key=SecretStr(key or "none"), **defaults | options)
