"""Put the web app together."""

from fastapi import FastAPI

from bot.support_bot import SupportBot, services_of
from bot.web import api, attachments, chatwoot, errors, handoff, health, mcp, openai, pages
from bot.web.admin import console
from bot.web.dependencies import Site
from bot.web.guards import Guards, LiveCors
from bot.web.long_poll import LongPoll
from bot.web.observing import NO_TELEMETRY, Observer, Observing


def create_app(bot: SupportBot, *, metrics: bool = True, syncs: bool = False) -> FastAPI:
    """Return an ASGI app, to be served alone or mounted in another. Closing the bot is left to the caller."""
    app = FastAPI(
        title="supportbot",
        version="1",
        responses=errors.RESPONSES,
        redoc_url=None,
        docs_url=None,
        telemetry=NO_TELEMETRY,
    )
    app.state.site = site = Site(bot, Observer(), LongPoll(services_of(bot).tickets.versions), syncs)
    site.services.redis.listeners.append(site.long_poll.notify)
    for routes in (api, attachments, handoff, openai, mcp, health, pages):
        app.include_router(routes.router)
    if metrics:
        app.include_router(health.metrics_router)
    if site.settings.chatwoot_url:
        app.include_router(chatwoot.router_for(site.services))
    app.mount("/admin", console(site))
    errors.handle_in(app)
    # The middleware that is added last is the outermost.
    app.add_middleware(Guards, services=site.services)
    app.add_middleware(LiveCors, services=site.services)
    app.add_middleware(Observing, observer=site.observer)
    return app
