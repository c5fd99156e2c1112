"""What every route works with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from bot.parts import Parts
from bot.settings import Settings
from bot.support_bot import SupportBot, parts_of
from bot.web.observing import Observer


@dataclass(frozen=True)
class Site:
    bot: SupportBot
    observer: Observer

    @property
    def parts(self) -> Parts:
        return parts_of(self.bot)

    @property
    def settings(self) -> Settings:
        return self.parts.settings


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]
