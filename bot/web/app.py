"""Put the web app together."""

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from bot.support_bot import SupportBot, chain_of
from bot.web import api, chatwoot, errors, handoff, health, openai, pages
from bot.web.admin import console
from bot.web.guards import Guards
from bot.web.lookout import Lookout
from bot.web.observing import Observer, Observing
from bot.web.site import Site


def create_app(bot: SupportBot, *, metrics: bool = True) -> FastAPI:
    """An ASGI app, to be served alone or mounted in another. Closing the bot is left to the caller."""
    app = FastAPI(title="supportbot", version="1", responses=errors.RESPONSES, redoc_url=None, docs_url=None)
    app.state.site = site = Site(bot, Observer(), Lookout(chain_of(bot).tickets.versions))
    site.chain.redis.listeners.append(site.lookout.stir)
    for routes in (api, handoff, openai, health, pages):
        app.include_router(routes.router)
    if metrics:
        app.include_router(health.metrics_router)
    if site.settings.chatwoot_url:
        app.include_router(chatwoot.router_for(site.chain))
    app.mount("/admin", console(site))
    errors.handle_in(app)
    # The last one added is the outermost.
    app.add_middleware(Guards, settings=site.settings, queue=site.chain.queue)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=site.settings.allowed_origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["Authorization", "Content-Type"],
        expose_headers=["Retry-After"],
        max_age=7200,
    )
    app.add_middleware(Observing, observer=site.observer)
    return app
