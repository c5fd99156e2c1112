"""The route by which other assistants reach the bot over MCP's Streamable HTTP."""

from fastapi import APIRouter, Response
from starlette.types import Receive, Scope, Send

from bot.mcp_server import mcp_server
from bot.support_bot import SupportBot
from bot.web.dependencies import ThisSite
from bot.web.identity import Backend

router = APIRouter()


class _McpResponse(Response):
    """Each request has a server of its own. So any replica can take it, and a mounted app needs no lifespan."""

    def __init__(self, bot: SupportBot) -> None:
        super().__init__()
        self._server = mcp_server(bot)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from mcp.server.transport_security import TransportSecuritySettings

        # The key and the check on origins stand in for the SDK's list of hosts, which knows only localhost.
        any_host = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        self._server.streamable_http_app(stateless_http=True, json_response=True, transport_security=any_host)
        async with self._server.session_manager.run():
            await self._server.session_manager.handle_request(scope, receive, send)


@router.post("/mcp", include_in_schema=False)
def mcp(_caller: Backend, site: ThisSite) -> Response:
    return _McpResponse(site.bot)
