"""The routes by which a customer follows their ticket."""

import asyncio
from dataclasses import replace

import sqlalchemy as sql
from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from bot.handoff.tickets import Ticket, closed
from bot.services import Services
from bot.store.subjects import checked_id
from bot.store.tables import turns
from bot.web.dependencies import ThisSite
from bot.web.identity import AnyCaller, Caller
from bot.web.schemas import Seen, TicketBody
from bot.web.turns import disconnection
from knowledge.base.errors import NotFoundError
from knowledge.base.text import storable

MAX_WAIT_S = 25  # some proxies end a request after 30

router = APIRouter(prefix="/v1/ticket", tags=["Handoff"])


@router.get("")
def ticket(caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None) -> TicketBody | None:
    """The session's open ticket, or else its last. With no session, of all the user's."""
    if not (latest := _latest(site.services, caller, user, session)):
        return None
    unseen = sql.select(sql.func.count()).where(
        _turns_of(latest), turns.c.author.is_not(None), turns.c.number > (latest.seen or 0)
    )
    fields = {name: getattr(latest, name) for name in ("id", "session", "state", "holder", "version")}
    return TicketBody(**fields, unread=site.services.database.rows(unseen)[0][0])


@router.get("/changes", status_code=204, responses={304: {"description": "Nothing has changed. Ask again."}})
async def wait_for_a_change(
    request: Request,
    caller: AnyCaller,
    site: ThisSite,
    version: int,
    user: str | None = None,
    session: str | None = None,
) -> Response:
    """Wait for up to 25 s until the ticket's version differs from `version`."""
    latest = await run_in_threadpool(_latest, site.services, caller, user, session)
    if not latest or latest.version != version:
        return Response(status_code=204)
    if len(site.long_poll) >= site.settings.waiting_widgets or site.long_poll.is_closing:
        raise HTTPException(503, "Too many are waiting. Ask again shortly.", {"Retry-After": "5"})
    change, leaving = site.long_poll.change_of(latest.id, version), asyncio.create_task(disconnection(request.receive))
    try:
        await asyncio.wait([change, leaving], timeout=MAX_WAIT_S, return_when=asyncio.FIRST_COMPLETED)
        return Response(status_code=204 if change.done() else 304)
    finally:
        change.cancel()
        leaving.cancel()


@router.post("/seen", status_code=204)
def mark_seen(seen: Seen, caller: AnyCaller, site: ThisSite) -> None:
    """Mark staff's replies up to `answer_id` as read, so that they are not mailed."""
    latest = _required(_latest(site.services, caller, seen.user, seen.session))
    shown = sql.select(turns.c.number).where(_turns_of(latest), turns.c.id == storable(seen.answer_id))
    for (number,) in site.services.database.rows(shown):
        site.services.tickets.mark_seen(latest, max(number, latest.seen or 0))
        site.services.calls.mark_seen(latest.subject, latest.session)


@router.delete("", status_code=204)
def leave(caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None) -> None:
    """Close the ticket, withdraw any action that waits for approval, and go back to the bot."""
    latest = _required(_latest(site.services, caller, user, session))
    site.services.calls.withdraw(latest.subject, latest.session)
    if any(call.state == "unknown" for call in site.services.calls.of_ticket(latest)):  # Staff must still check it.
        site.services.tickets.change(latest, lambda ticket: replace(ticket, holder=None))
    else:
        site.services.tickets.change(latest, closed)
    site.services.outbox.start()


def _latest(services: Services, caller: Caller, user: str | None, session: str | None) -> Ticket | None:
    subject, (_, session) = caller.subject(user, session), caller.user_and_session(user, session)
    return services.tickets.latest(subject, session and checked_id("session", session))


def _required(ticket: Ticket | None) -> Ticket:
    if not ticket:
        raise NotFoundError("This conversation has no ticket.")
    return ticket


def _turns_of(ticket: Ticket) -> sql.ColumnElement[bool]:
    return (turns.c.subject == ticket.subject) & (turns.c.session == ticket.session)
