"""The FastAPI dependency that gives each route the bot, its services and its settings."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from bot.desk.staff import Staff
from bot.services import Services
from bot.settings import Settings
from bot.support_bot import SupportBot, services_of
from bot.web.long_poll import LongPoll
from bot.web.observing import Observer
from knowledge.catalogue import Page


@dataclass(frozen=True)
class Site:
    bot: SupportBot
    observer: Observer
    long_poll: LongPoll
    syncs: bool = False  # Whether this process keeps the sites in sync.

    @property
    def services(self) -> Services:
        return services_of(self.bot)

    @property
    def settings(self) -> Settings:
        return self.services.settings

    @property
    def staff(self) -> Staff:
        return Staff(self.services.database, self.settings.admin_token)

    def pages(self) -> dict[str, Page]:
        """Return the indexed pages by path. There are none before the first ingest."""
        catalogue = self.services.knowledge_base.catalogue
        return catalogue.pages(generation) if (generation := catalogue.current()) else {}


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]
