"""All of a bot's tools: those that were passed in code, and those that the settings declare."""

from __future__ import annotations

import logging
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bot.actions.tool import Action, Tool
from bot.settings import Settings
from bot.tool_settings import McpServer
from knowledge.base.breaker import Breaker
from knowledge.base.errors import SettingsError

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

COOLDOWN_S = 30  # After an MCP server has failed to list its tools.

log = logging.getLogger("supportbot")


class Toolbox:
    def __init__(self, settings: Settings, tools: Sequence[BaseTool] = (), actions: Sequence[Action] = ()) -> None:
        if not all(isinstance(action, Action) for action in actions):
            raise SettingsError("Wrap each of the actions, as in actions=[Action(cancel_order)].")
        self.timeout, self._settings = settings.tool_seconds or settings.llm_timeout, settings
        filled = settings.customer_arguments
        self._tools = [Tool(_as_tool(tool), None, filled) for tool in tools]
        self._tools += [Tool(_as_tool(action.tool), action, filled) for action in actions]
        if settings.http_tools:
            from bot.actions.declared import http_tool

            self._tools += [http_tool(declared, settings, self.timeout) for declared in settings.http_tools]
        _require_usable(self._tools)
        self._unlisted = list(settings.mcp_servers)
        self._listing, self._breaker = threading.Lock(), Breaker()

    def __bool__(self) -> bool:
        return bool(self._tools or self._unlisted)

    @property
    def may_act(self) -> bool:
        return bool(self._unlisted) or any(tool.action for tool in self._tools)

    def tools(self) -> Mapping[str, Tool]:
        """Return the tools by name. Those of an MCP server that is down are missing until it is back."""
        if self._unlisted and self._breaker.allows_call():
            try:
                self.check()
            except SettingsError as error:
                self._breaker.record_failure(COOLDOWN_S)
                log.warning("Some tools are missing. %s", error)
        return {tool.name: tool for tool in self._tools}

    def check(self) -> None:
        """Ask each MCP server for its tools, once. Raise SettingsError if that fails."""
        with self._listing:
            for server in list(self._unlisted):
                tools = [*self._tools, *self._tools_of(server)]
                _require_usable(tools)
                self._tools = tools
                self._unlisted.remove(server)

    def rehearsed(self, stubs: Mapping[str, Any], with_lookups: bool) -> Toolbox:
        """Return a toolbox in which no action is real. A tool that is in `stubs` at the time just returns that."""
        copy = Toolbox(self._settings.model_copy(update={"http_tools": (), "mcp_servers": ()}))
        copy._tools = [replace(tool, stubs=stubs) for tool in self.tools().values() if tool.action or with_lookups]
        return copy

    def _tools_of(self, server: McpServer) -> list[Tool]:
        from bot.actions.declared import mcp_tools

        return mcp_tools(server, self._settings, self.timeout)


def _as_tool(tool: BaseTool | Callable[..., Any]) -> BaseTool:
    from langchain_core import tools

    if isinstance(tool, tools.BaseTool):
        return tool
    if not (callable(tool) and tool.__doc__):
        raise SettingsError("A tool must be a LangChain tool, or a function whose docstring says what it does.")
    return tools.tool(tool)


def _require_usable(tools: Sequence[Tool]) -> None:
    for name, count in Counter(tool.name for tool in tools).items():
        if count > 1:
            raise SettingsError(f"Two tools are called {name}. Rename one, and pass an action only as an action.")
    for tool in tools:
        tool.require_usable()
