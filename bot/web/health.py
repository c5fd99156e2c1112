"""The routes for load balancers and monitoring."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bot.web.site import ThisSite

router = APIRouter(tags=["Operations"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process is running."""
    return {"status": "ok"}


@router.get("/readyz")
def ready(site: ThisSite) -> dict[str, str]:
    """The database answers and the index is open."""
    site.chain.knowledge_base.snapshot()
    site.chain.outbox.start()  # a mounted app gets no start-up event
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(site: ThisSite) -> PlainTextResponse:
    """This process's figures, for Prometheus."""
    return PlainTextResponse(generate_latest(site.observer.registry), media_type=CONTENT_TYPE_LATEST)
