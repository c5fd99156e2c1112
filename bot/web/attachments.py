"""The routes by which a customer sends a file, and sees it again."""

from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from bot.attachments.store import Attachment, accepted
from bot.services import Services
from bot.web.dependencies import ThisSite
from bot.web.identity import AnyCaller
from bot.web.schemas import AttachmentBody

router = APIRouter(prefix="/v1/attachments", tags=["Attachments"])


@router.post("", status_code=201, openapi_extra={"requestBody": {"content": {"application/octet-stream": {}}}})
async def upload(
    request: Request,
    caller: AnyCaller,
    site: ThisSite,
    name: str = "file",
    user: str | None = None,
    session: str | None = None,
) -> AttachmentBody:
    """Send a picture or a PDF as the body. Then give its id among a message's `attachments`."""
    subject, services = caller.subject(user, session), site.services
    for client in [subject, *([caller.address] if caller.visit else [])]:
        await run_in_threadpool(count_upload, services, client)
    data = await request.body()
    attachment = await run_in_threadpool(accepted, name, data, services.settings.attachment_megabytes)
    await run_in_threadpool(services.attachments.put, attachment, subject)
    return AttachmentBody(**attachment.as_dict())


@router.get("/{attachment_id}", response_class=Response, responses={200: {"content": {"*/*": {}}}})
def download(
    attachment_id: str, caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None
) -> Response:
    """One of the customer's own files."""
    return as_download(site.services.attachments.get(attachment_id, caller.subject(user, session)))


def count_upload(services: Services, client: str) -> None:
    if not services.settings.attachment_megabytes:
        raise HTTPException(403, "This bot takes no files.")
    services.counters.limit("files", client, services.settings.attachments_per_hour, "hour")


def as_download(attachment: Attachment) -> Response:
    """A browser saves it or shows it as a picture, and never opens it as a page."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(attachment.name)}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return Response(attachment.data, media_type=attachment.media_type, headers=headers)
