"""The routes for load balancers and monitoring."""

import asyncio
import logging
import shutil
from collections.abc import Callable
from functools import partial

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bot.services import Services
from bot.web.dependencies import ThisSite
from knowledge.base.errors import StoreError, SupportBotError

TIMEOUT_S = 4
MIN_FREE_BYTES = 2**20

log = logging.getLogger("supportbot")
router, metrics_router = APIRouter(tags=["Operations"]), APIRouter(tags=["Operations"])


@router.get("/healthz")
@router.head("/healthz", include_in_schema=False)
async def alive() -> dict[str, str]:
    """The process is running."""
    return {"status": "ok"}


@router.get("/readyz")
@router.head("/readyz", include_in_schema=False)
async def ready(site: ThisSite) -> dict[str, str]:
    """The database takes writes, and the index is open. Redis and a vector server are reported, but not required."""
    services = site.services
    checks: dict[str, Callable[[], object]] = {"database": services.knowledge_base.snapshot, **services.optional_stores}
    checks["writes"] = partial(_check_writes, services)
    running = {name: asyncio.create_task(asyncio.to_thread(_passes, check)) for name, check in checks.items()}
    done, _ = await asyncio.wait(running.values(), timeout=TIMEOUT_S)
    states = {name: "ok" if task in done and task.result() else "down" for name, task in running.items()}
    if states.pop("database") != "ok":
        raise StoreError("The database or the index is not ready.")
    if states.pop("writes") != "ok" and running["writes"] in done:  # A slow write is only waiting for an ingest's.
        raise StoreError("Nothing can be stored. The disk may be full.")
    services.outbox.start()  # a mounted app gets no start-up event
    return {"status": "degraded" if "down" in states.values() else "ok"} | states


def _check_writes(services: Services) -> None:
    """A write this small may still fit in SQLite's log on a full disk, so the free space is checked too."""
    services.counters.add("probes", "day")
    if services.database.is_embedded and shutil.disk_usage(services.settings.home).free < MIN_FREE_BYTES:
        raise StoreError(f"The disk of {services.settings.home} is full.")


def _passes(check: Callable[[], object]) -> bool:
    try:
        check()
    except SupportBotError as error:
        log.warning("%s", error)
        return False
    return True


@metrics_router.get("/metrics", response_class=PlainTextResponse)
def metrics(site: ThisSite) -> PlainTextResponse:
    """This process's figures, for Prometheus."""
    return PlainTextResponse(generate_latest(site.observer.registry), media_type=CONTENT_TYPE_LATEST)
