"""Offer the bot to other assistants, as an MCP server."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from bot.support_bot import SupportBot, services_of
from knowledge.base.errors import SupportBotError, needing
from knowledge.links import WEB, page_url
from knowledge.passage import Passage

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer


def mcp_server(bot: SupportBot) -> "MCPServer":
    """The caller is an anonymous visitor. A model chooses these arguments, so none of them can name a user."""
    with needing("The MCP server", "mcp"):
        from mcp.server.mcpserver import MCPServer
        from mcp.server.mcpserver.exceptions import ToolError
        from mcp.types import ToolAnnotations

    server = MCPServer("supportbot", instructions="Search a business's help pages, or ask its support bot.")
    base_url = str(services_of(bot).settings.base_url or "")

    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except SupportBotError as error:
            raise ToolError(str(error)) from error

    def described(passage: Passage) -> dict[str, Any]:
        url = page_url(passage.path, passage.url, base_url) or ""
        return {
            "heading": passage.heading,
            "text": passage.text,
            "path": passage.path,
            "url": url if WEB.match(url) else None,
        }

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def search(question: str, count: int = 4) -> dict[str, Any]:
        """Find the passages of the help pages that answer a question, the best first."""
        with explained():
            return {"passages": [described(passage) for passage in bot.search(question, k=count)]}

    @server.tool(annotations=ToolAnnotations(read_only_hint=False, destructive_hint=False))
    def ask(question: str, session: str | None = None) -> dict[str, Any]:
        """Ask the support bot. Only the status "answered" is a sure answer.

        For follow-ups, pass the same `session` each time: a random text of your own.
        """
        with explained():
            answer = bot.ask(question, session=f"mcp-{session}" if session else None)
        sources = [described(source) for source in answer.sources if source.kind != "tool"]
        return {"text": answer.text, "status": answer.status, "sources": sources}

    return server
