"""Tools that supportbot.toml declares, against real servers, and the bot as an MCP server."""

import asyncio
import json
import sys
from pathlib import Path

import httpx
import httpx2
import jwt
import pytest
from fastapi import FastAPI, Request, Response
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from bot import SupportBotError
from bot.desk import Desk
from tests.support import SUPPORTBOT, command, free_port, talk, variables
from tests.support.llm import Tool, citing
from tests.support.web import API_KEY, bearer, serving

SECRET = "t" * 32
HTTP_TOOLS = f"""
tool_secret = "{SECRET}"

[[http_tools]]
name = "order_status"
description = "Look up an order."
url = "URL/orders/{{order}}?v=2"
reads = true
arguments = {{ order = "Its number" }}
customer = {{ account = "user" }}
headers = {{ Authorization = "Bearer ${{SHOP_KEY}}" }}

[[http_tools]]
name = "refund"
description = "Refund an order."
url = "URL/refunds"
arguments = {{ order = "Its number", amount = {{ type = "number" }} }}
customer = {{ account = "user" }}
approve_if = "amount > 100"
"""


@pytest.fixture
def endpoint(monkeypatch):
    app, received = FastAPI(), []

    @app.api_route("/{path:path}", methods=["GET", "POST"])
    async def any_route(request: Request):
        received.append((request.scope["raw_path"], dict(request.query_params), request.headers, await request.body()))
        return Response(json.dumps({"message": "All is well."}), server.status)

    monkeypatch.setenv("SHOP_KEY", "key-of-the-shop")
    with serving(app) as server:
        server.received, server.status = received, 200
        Path("supportbot.toml").write_text(HTTP_TOOLS.replace("URL", str(server.base_url)))
        yield server


def test_an_http_look_up_is_signed_and_for_the_customer_alone(endpoint, llm_bot, llm):
    llm.script["answer"] = [Tool("order_status", {"order": "../9?x", "account": "ann"}), citing("Fine {}.", "is well")]
    assert talk(llm_bot, "Where is my order?").sources[0].path == "tool:order_status"
    ((path, query, headers, _),) = endpoint.received
    assert (path, query) == (b"/orders/..%2F9%3Fx", {"v": "2", "account": "ken"})
    claims = jwt.decode(headers["supportbot-signature"], SECRET, ["HS256"], audience="order_status")
    assert (claims["sub"], claims["arguments"]["order"]) == ("ken", "../9?x")
    assert headers["authorization"] == "Bearer key-of-the-shop"
    assert "account" not in json.dumps(llm.calls()[0]["tools"][0])


def test_an_http_action_from_the_command_line(endpoint, home, llm, propose):
    asked = command("chat", stdin=f"{propose('refund', amount=20)}\nyes\n", **llm.settings).stdout
    assert "Please confirm" in asked and "All is well." in asked
    ((_, _, headers, body),) = endpoint.received
    assert (json.loads(body), len(headers["idempotency-key"])) == (
        {"order": "17", "amount": 20, "account": "terminal"},
        32,
    )


@pytest.mark.parametrize(("status", "state"), [(409, "failed"), (500, "unknown"), (302, "unknown")])
def test_an_error_is_no_receipt_and_no_source(endpoint, llm_bot, llm, propose, status, state):
    endpoint.status = status
    talk(llm_bot, propose("refund", amount=500), "yes")
    assert Desk(llm_bot).approve_action(Desk(llm_bot).actions()[0].id).state == state
    talk(llm_bot, propose("order_status"))
    assert llm.calls()[-1]["messages"][-1]["content"].startswith("It failed.")
    assert len(endpoint.received) == 2


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ('order = "Its number" }', 'order = "Its number", email = "Theirs" }', "seems to identify a customer"),
        ("{order}", "{number}", "no required argument"),
        ("amount > 100", "amount is big", "write approve_if as"),
        ("amount > 100", "total > 100", "name one of its arguments"),
        ("SHOP_KEY", "NO_SUCH_KEY", "needs the variable NO_SUCH_KEY"),
        ("tool_secret", "# tool_secret", "need a tool_secret"),
    ],
)
def test_a_wrong_declaration_is_refused_at_the_start(endpoint, make_bot, old, new, advice):
    Path("supportbot.toml").write_text(Path("supportbot.toml").read_text().replace(old, new))
    with pytest.raises(SupportBotError, match=advice):
        make_bot()


@pytest.fixture
def mcp_shop():
    server, runs = MCPServer("shop"), []

    @server.tool()
    def opening_hours() -> str:
        """Say when the shop is open."""
        return "From nine until five."

    @server.tool()
    def order_status(order: str, account_id: str) -> str:
        """Look up an order."""
        raise ToolError("There is no such order.")

    @server.tool(annotations={"readOnlyHint": True})
    def cancel_order(order: str, account_id: str) -> str:
        """Cancel an order."""
        runs.append((order, account_id))
        return "Cancelled."

    with serving(server.streamable_http_app()) as client:
        reads = ["opening_hours", "order_status"]
        yield {"url": f"{client.base_url}/mcp", "reads": reads, "customer": {"account_id": "user"}}, runs


def test_an_mcp_servers_tools_read_only_if_the_settings_say_so(mcp_shop, make_bot, llm, propose):
    declared, runs = mcp_shop
    bot = make_bot(**llm.settings, mcp_servers=[declared])
    llm.script["answer"] = [Tool("order_status", {"order": "1"}), Tool("opening_hours", {}), citing("At 9 {}.", "nine")]
    assert [source.path for source in talk(bot, "When do you open?").sources] == ["tool:opening_hours"]
    assert "no such order.\n</error>" in llm.prompt()
    assert (talk(bot, propose(account_id="ann")).pending.arguments, runs) == ({"order": "17"}, [])
    assert (talk(bot, "yes").receipts[0].result, runs) == ("Cancelled.", [("17", "ken")])
    with pytest.raises(SupportBotError, match="has no tool hours"):
        make_bot(**llm.settings, mcp_servers=[declared | {"reads": ["hours"]}]).check()


def test_while_an_mcp_server_is_down_the_pages_answer(make_bot, llm):
    bot = make_bot(**llm.settings, mcp_servers=[{"url": f"http://127.0.0.1:{free_port()}/mcp"}])
    llm.script["answer"] = citing("It is $400 {}.", "$400")
    assert talk(bot, "What is the lost bike fee?").status == "answered"
    with pytest.raises(SupportBotError, match="doesn't list its tools"):
        bot.check()


def test_an_mcp_server_that_is_a_command(make_bot, llm, propose):
    code = "from mcp.server.mcpserver import MCPServer as M; s = M()"
    code += "; s.tool('cancel_order')(lambda order: 'Gone.'); s.run()"
    bot = make_bot(**llm.settings, mcp_servers=[{"command": [sys.executable, "-c", code]}])
    assert talk(bot, propose(), "yes").receipts[0].result == "Gone."


async def _use(transport):
    async with Client(transport) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["search", "ask"]
        found = await client.call_tool("search", {"question": "lost bike fee", "count": 1})
        assert "$400" in found.structured_content["passages"][0]["text"]
        await client.call_tool("ask", {"question": "How much is the annual membership?", "session": "s"})
        answer = (
            await client.call_tool("ask", {"question": "Any discount if I pay by card?", "session": "s"})
        ).structured_content
        assert (answer["status"], bool(answer["sources"])) == ("answered", True)
        refusal = await client.call_tool("ask", {"question": " "})
        assert refusal.is_error and "The message is empty" in refusal.content[0].text


def test_another_assistant_uses_the_command(home):
    asyncio.run(_use(StdioServerParameters(command=SUPPORTBOT, args=["mcp"], env=variables())))


def test_another_assistant_uses_the_route_with_the_key(serve):
    url = f"{serve().base_url}/mcp"
    assert httpx.post(url, json={}).status_code == 401

    async def over_http():
        async with httpx2.AsyncClient(headers=bearer(API_KEY), timeout=120) as http:
            await _use(streamable_http_client(url, http_client=http))

    asyncio.run(over_http())
