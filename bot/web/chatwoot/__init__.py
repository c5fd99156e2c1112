"""Serve as a Chatwoot agent bot: take its webhook at once, then answer through its API."""

import hmac
import logging
import time

from fastapi import APIRouter, HTTPException, Request
from pydantic import SecretStr
from starlette.concurrency import run_in_threadpool

from bot.services import Services
from bot.web.chatwoot.agent import Agent
from bot.web.chatwoot.events import event_of
from knowledge.base.errors import StoreError

MAX_SIGNATURE_AGE_S = 300

log = logging.getLogger("supportbot")


def router_for(services: Services) -> APIRouter:
    router, agent = APIRouter(tags=["Chatwoot"]), Agent(services)
    agent.start()

    @router.post("/v1/chatwoot")
    async def take_event(request: Request) -> dict[str, str]:
        """The agent bot's webhook, signed with its secret."""
        assert services.settings.chatwoot_secret
        if not _is_signed(request, body := await request.body(), services.settings.chatwoot_secret):
            raise HTTPException(401, "The signature is wrong or old. Check SUPPORTBOT_CHATWOOT_SECRET, and the clock.")
        if event := event_of(body, services.settings.longest_message):
            try:
                await run_in_threadpool(agent.take, event)
            except StoreError as error:  # Chatwoot tries again only after a 500 or a 429.
                log.warning("%s", error)
                raise HTTPException(500, "The event could not be stored.") from error
        return {"status": "ok"}

    return router


def _is_signed(request: Request, body: bytes, secret: SecretStr) -> bool:
    stamp, signature = (request.headers.get(f"x-chatwoot-{name}", "") for name in ("timestamp", "signature"))
    expected = hmac.new(secret.get_secret_value().encode(), f"{stamp}.".encode() + body, "sha256").hexdigest()
    is_fresh = stamp.isdecimal() and abs(time.time() - float(stamp)) <= MAX_SIGNATURE_AGE_S
    return is_fresh and hmac.compare_digest(signature.encode(), f"sha256={expected}".encode())
