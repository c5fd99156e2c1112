"""The host's read-only tools. The model chooses what to look up, but never for whom."""

import contextvars
import json
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.pydantic import get_fields

from bot.answer import Source
from bot.language.masking import mask_secrets
from bot.providers.client import ToolSchema
from bot.providers.prompts import truncate
from bot.tracing import Span
from knowledge.base.text import storable

USER_ARGUMENTS = frozenset({"user", "user_id", "customer_id"})
MAX_RESULT_TOKENS = 600

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class Toolbox:
    tools: Sequence[BaseTool]
    timeout: float

    def schemas(self, user: str | None) -> list[ToolSchema]:
        """Return what the model is offered. A tool that needs a user is not for an anonymous visitor."""
        offered = []
        for tool in self._open_to(user):
            function = convert_to_openai_tool(tool)["function"]
            schema = function["parameters"]
            properties = {name: kind for name, kind in schema["properties"].items() if name not in USER_ARGUMENTS}
            required = [name for name in schema.get("required", []) if name not in USER_ARGUMENTS]
            parameters = schema | {"properties": properties, "required": required}
            offered.append({"type": "function", "function": function | {"parameters": parameters}})
        return offered

    def run(self, call: ToolCall, user: str | None, span: Span) -> Source | None:
        """Return None if the tool is unknown, fails or takes too long."""
        tool = next((tool for tool in self._open_to(user) if tool.name == call["name"]), None)
        if tool is None:
            return None
        result: Future[Any] = Future()
        arguments = call["args"] | dict.fromkeys(_user_arguments(tool), user)
        job = (_invoke, tool, arguments, user, span, result)
        threading.Thread(target=contextvars.copy_context().run, args=job, daemon=True).start()
        try:
            value = result.result(self.timeout)
        except Exception as error:  # The host's code may raise anything, with anything in its message.
            log.warning("The tool %s failed (%s).", tool.name, type(error).__name__)
            return None
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        text = truncate(mask_secrets(storable(text)), MAX_RESULT_TOKENS)
        return Source(text=text, path=f"tool:{tool.name}", title=tool.name.replace("_", " "), kind="tool")

    def _open_to(self, user: str | None) -> list[BaseTool]:
        return [tool for tool in self.tools if user is not None or not _user_arguments(tool)]


def _invoke(tool: BaseTool, arguments: dict[str, Any], user: str | None, span: Span, result: Future[Any]) -> None:
    try:
        with span.langchain_call() as config:
            result.set_result(tool.invoke(arguments, config | {"configurable": {"user": user}}))
    except Exception as error:
        result.set_exception(error)


def _user_arguments(tool: BaseTool) -> frozenset[str]:
    """An injected argument shows only in the input schema, and one of a JSON schema only in `args`."""
    return USER_ARGUMENTS.intersection([*tool.args, *get_fields(tool.get_input_schema())])
