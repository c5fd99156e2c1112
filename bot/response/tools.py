"""The host's read-only tools. The model chooses what to look up, but never for whom."""

from __future__ import annotations

import contextvars
import json
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bot.answer import Source
from bot.language.masking import mask_secrets
from bot.llm.client import ToolSchema
from bot.llm.prompts import truncate
from knowledge.base.text import storable

if TYPE_CHECKING:
    from langchain_core.messages import ToolCall
    from langchain_core.tools import BaseTool

USER_ARGUMENTS = frozenset({"user", "user_id", "customer_id"})
LONGEST_RESULT = 600  # tokens

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class Toolbox:
    tools: Sequence[BaseTool]
    timeout: float
    tracing: bool

    def schemas(self, user: str | None) -> list[ToolSchema]:
        """What the model is offered. A tool that needs a user is not for an anonymous visitor."""
        from langchain_core.utils.function_calling import convert_to_openai_tool

        offered = []
        for tool in self._open_to(user):
            function = convert_to_openai_tool(tool)["function"]
            parameters = function["parameters"] | {
                "properties": {
                    k: v for k, v in function["parameters"]["properties"].items() if k not in USER_ARGUMENTS
                },
                "required": [name for name in function["parameters"].get("required", []) if name not in USER_ARGUMENTS],
            }
            offered.append({"type": "function", "function": function | {"parameters": parameters}})
        return offered

    def run(self, call: ToolCall, user: str | None) -> Source | None:
        """None if the tool is unknown, fails or takes too long."""
        tool = next((tool for tool in self._open_to(user) if tool.name == call["name"]), None)
        if tool is None:
            return None
        result: Future[Any] = Future()
        arguments = call["args"] | dict.fromkeys(_user_arguments(tool), user)
        job = (self._invoke, tool, arguments, user, result)
        threading.Thread(target=contextvars.copy_context().run, args=job, daemon=True).start()
        try:
            value = result.result(self.timeout)
        except Exception as error:  # the host's code may raise anything, with anything in its message
            log.warning("The tool %s failed (%s).", tool.name, type(error).__name__)
            return None
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        text = truncate(mask_secrets(storable(text)), LONGEST_RESULT)
        return Source(text=text, path=f"tool:{tool.name}", title=tool.name.replace("_", " "), kind="tool")

    def _open_to(self, user: str | None) -> list[BaseTool]:
        return [tool for tool in self.tools if user is not None or not _user_arguments(tool)]

    def _invoke(self, tool: BaseTool, arguments: dict[str, Any], user: str | None, result: Future[Any]) -> None:
        from langsmith import tracing_context

        try:
            with tracing_context(enabled=None if self.tracing else False):
                result.set_result(tool.invoke(arguments, {"configurable": {"user": user}}))
        except Exception as error:
            result.set_exception(error)


def _user_arguments(tool: BaseTool) -> frozenset[str]:
    """An injected argument shows only in the input schema, and one of a JSON schema only in `args`."""
    from langchain_core.utils.pydantic import get_fields

    return USER_ARGUMENTS.intersection([*tool.args, *get_fields(tool.get_input_schema())])
