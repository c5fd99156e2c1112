"""What every route works with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from bot.chain import Chain
from bot.settings import Settings
from bot.support_bot import SupportBot, chain_of
from bot.web.observing import Observer


@dataclass(frozen=True)
class Site:
    bot: SupportBot
    observer: Observer

    @property
    def chain(self) -> Chain:
        return chain_of(self.bot)

    @property
    def settings(self) -> Settings:
        return self.chain.settings


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]
