"""What every route works with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from bot.chain import Chain
from bot.desk.staff import Staff
from bot.settings import Settings
from bot.support_bot import SupportBot, chain_of
from bot.web.lookout import Lookout
from bot.web.observing import Observer
from knowledge.catalogue import Page


@dataclass(frozen=True)
class Site:
    bot: SupportBot
    observer: Observer
    lookout: Lookout

    @property
    def chain(self) -> Chain:
        return chain_of(self.bot)

    @property
    def settings(self) -> Settings:
        return self.chain.settings

    @property
    def staff(self) -> Staff:
        return Staff(self.chain.database, self.settings.admin_token)

    def pages(self) -> dict[str, Page]:
        """By path. None before the first ingest."""
        catalogue = self.chain.knowledge_base.catalogue
        return catalogue.pages(generation) if (generation := catalogue.current()) else {}


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]
