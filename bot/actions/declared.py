"""Tools that are declared in the settings: an HTTP endpoint, or those of an MCP server."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx
import jwt
from langchain_core.runnables.config import ensure_config
from langchain_core.tools import StructuredTool, ToolException
from pydantic import SecretStr

from bot.actions.tool import IDEMPOTENCY_KEY, Action, Arguments, Tool
from bot.settings import Settings
from bot.tool_settings import Approval, HttpTool, McpServer
from knowledge.base.errors import SettingsError, needing

if TYPE_CHECKING:
    from mcp import Client

MAX_RESPONSE_BYTES = 1_000_000
MAX_ERROR_CHARACTERS = 300
SIGNATURE_LIFETIME_S = 60
# If the model could choose such an argument, a customer could talk it into reading another's data.
_IDENTIFYING = re.compile(
    r"(?:(?:customer|user|account|member|client)_?)?(?:e_?mail(?:_?address)?|phone(?:_?number)?)"
    r"|(?:account|customer|member|client|contact|buyer)(?:_?(?:id|number|no))?|user_?name",
    re.IGNORECASE,
)


def http_tool(declared: HttpTool, settings: Settings, timeout: float) -> Tool:
    assert settings.tool_secret  # The settings require it.
    headers, secret = _expanded(declared.headers), settings.tool_secret.get_secret_value()
    properties: dict[str, Any] = {name: argument.as_schema() for name, argument in declared.arguments.items()}
    required = [name for name, argument in declared.arguments.items() if not argument.optional]
    filled = {name: {"type": "string"} for name in declared.customer}
    schema = {"type": "object", "properties": filled | properties, "required": required}

    def request(**arguments: Any) -> Any:
        caller = ensure_config()["configurable"]
        claims = {"aud": declared.name, "jti": caller[IDEMPOTENCY_KEY], "arguments": arguments}
        claims |= {"exp": int(time.time()) + SIGNATURE_LIFETIME_S} | ({"sub": caller["user"]} if caller["user"] else {})
        signed = {"Supportbot-Signature": jwt.encode(claims, secret), "Idempotency-Key": caller[IDEMPOTENCY_KEY]}
        return _send(declared, arguments, headers | signed, timeout)

    runnable = StructuredTool(name=declared.name, description=declared.description, args_schema=schema, func=request)
    action = None if declared.reads else Action(runnable, _condition(declared.approve_if), declared.title)
    return _identified(Tool(runnable, action), declared.customer, settings)


def _send(declared: HttpTool, arguments: Arguments, headers: Mapping[str, str], timeout: float) -> Any:
    """Raise ToolException only where the endpoint has surely done nothing."""
    in_path = {name: str(arguments[name]) for name in declared.placeholders}
    if any(not value.strip(".") for value in in_path.values()):  # Such a value would lead to another path.
        raise ToolException("An argument is empty.")
    url = re.sub(r"\{(\w+)\}", lambda placeholder: quote(in_path[placeholder[1]], safe=""), declared.url)
    rest = {name: value for name, value in arguments.items() if name not in in_path}
    method = declared.method or ("GET" if declared.reads else "POST")
    target, body = (httpx.URL(url).copy_merge_params(rest), None) if method in ("GET", "DELETE") else (url, rest)
    content = b""
    try:
        with httpx.stream(method, target, json=body, headers=headers, timeout=timeout) as reply:
            for chunk in reply.iter_bytes():
                if len(content := content + chunk) > MAX_RESPONSE_BYTES:
                    raise httpx.DecodingError("The response is too large.")
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise ToolException("The service can't be reached.") from error
    text = content.decode(reply.encoding or "utf-8", "replace")
    if reply.is_client_error:
        raise ToolException(f"The service answered {reply.status_code}: {text[:MAX_ERROR_CHARACTERS]}")
    reply.raise_for_status()
    if not declared.reads and (reply.status_code == 202 or "html" in reply.headers.get("content-type", "")):
        raise httpx.DecodingError("The request was only accepted, or a web page came back.")
    return text


def mcp_tools(server: McpServer, settings: Settings, timeout: float) -> list[Tool]:
    """A server's own hints on which tools only read are not trusted. The settings say."""
    with needing("An MCP server", "mcp"):
        import_module("mcp")
    try:
        with ThreadPoolExecutor(1) as thread:  # The caller's thread may be running an event loop.
            listed = thread.submit(asyncio.run, _list(server, timeout)).result()
    except SettingsError:
        raise
    except Exception as error:  # The SDK raises groups of any kind of error.
        raise SettingsError(f"The MCP server {server.label} doesn't list its tools. Check that it runs.") from error
    if missing := {*server.reads, *(server.actions or ()), *server.approve_if} - listed.keys():
        raise SettingsError(f"The MCP server {server.label} has no tool {min(missing)}. It has: {', '.join(listed)}.")
    tools = []
    for name, (description, schema) in listed.items():
        call = partial(_call, server, timeout, name)
        runnable = StructuredTool(name=name, description=description, args_schema=schema, coroutine=_by_keywords(call))
        if name in server.reads:
            tools.append(Tool(runnable))
        elif server.actions is None or name in server.actions:
            tools.append(Tool(runnable, Action(runnable, _condition(server.approve_if.get(name)))))
    return [_identified(tool, server.customer, settings) for tool in tools]


@asynccontextmanager
async def _connected(server: McpServer, timeout: float) -> AsyncIterator["Client"]:
    """Each call has a connection of its own, so a server may restart at any time between them."""
    import httpx2
    from mcp import Client, StdioServerParameters
    from mcp.client.streamable_http import streamable_http_client

    async with asyncio.timeout(timeout), AsyncExitStack() as stack:
        transport: Any
        if server.url:
            http = httpx2.AsyncClient(headers=_expanded(server.headers), timeout=timeout)
            transport = streamable_http_client(str(server.url), http_client=await stack.enter_async_context(http))
        else:
            program, *arguments = server.command
            transport = StdioServerParameters(command=program, args=arguments, env=_expanded(server.env))
        yield await stack.enter_async_context(Client(transport))


async def _list(server: McpServer, timeout: float) -> dict[str, tuple[str, dict[str, Any]]]:
    async with _connected(server, timeout) as client:
        pages = [await client.list_tools()]
        while pages[-1].next_cursor:
            pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
    tools = [tool for page in pages for tool in page.tools]
    return {tool.name: (tool.description or tool.name, {"properties": {}} | tool.input_schema) for tool in tools}


async def _call(server: McpServer, timeout: float, name: str, arguments: Arguments) -> Any:
    meta: Any = {IDEMPOTENCY_KEY: ensure_config()["configurable"][IDEMPOTENCY_KEY]}
    async with _connected(server, timeout) as client:
        result = await client.call_tool(name, arguments, meta=meta)
    text = "\n".join(block.text for block in result.content if block.type == "text")
    if result.is_error:
        raise ToolException(text[:MAX_ERROR_CHARACTERS])
    return text or result.structured_content


def _by_keywords(call: Callable[[Arguments], Any]) -> Callable[..., Any]:
    async def by_keywords(**arguments: Any) -> Any:
        return await call(arguments)

    return by_keywords


def _identified(tool: Tool, customer: Mapping[str, str | bool], settings: Settings) -> Tool:
    """Have the bot fill the arguments that identify the customer, and refuse one that the settings say nothing of."""
    filled = {name: fact for name, fact in {**settings.customer_arguments, **customer}.items() if isinstance(fact, str)}
    tool = replace(tool, customer_arguments=filled)
    for name in tool.schema["function"]["parameters"]["properties"]:
        if _IDENTIFYING.fullmatch(name) and name not in customer:
            raise SettingsError(
                f"The argument {name} of the tool {tool.name} seems to identify a customer. Say what fills it, as in "
                f'customer = {{ {name} = "user" }}, or write {name} = false there if the model may choose it.'
            )
    return tool


def _condition(approval: Approval | None) -> Callable[[Arguments], bool] | None:
    return approval.holds if approval else None


def _expanded(secrets: Mapping[str, SecretStr]) -> dict[str, str]:
    """Fill in each ${VARIABLE}, so that a key need not stand in the settings' file."""
    try:
        return {
            name: re.sub(r"\$\{(\w+)\}", lambda variable: os.environ[variable[1]], value.get_secret_value())
            for name, value in secrets.items()
        }
    except KeyError as error:
        raise SettingsError(f"A tool needs the variable {error.args[0]}. Set it in the environment.") from None
