"""The routes by which a customer follows their ticket."""

import asyncio

import sqlalchemy as sql
from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from bot.chain import Chain
from bot.handoff.tickets import Ticket, closed
from bot.store.subjects import checked_id
from bot.store.tables import turns
from bot.web.identity import AnyCaller, Caller
from bot.web.schemas import Seen, TicketBody
from bot.web.site import ThisSite
from bot.web.turns import disconnection
from knowledge.base.errors import NotFoundError
from knowledge.base.text import storable

LONGEST_WAIT_S = 25  # some proxies end a request after 30

router = APIRouter(prefix="/v1/ticket", tags=["Handoff"])


@router.get("")
def ticket(caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None) -> TicketBody | None:
    """The session's open ticket, or else its last. With no session, of all the user's."""
    if not (found := _latest(site.chain, caller, user, session)):
        return None
    unseen = sql.select(sql.func.count()).where(
        _of(found), turns.c.author.is_not(None), turns.c.number > (found.seen or 0)
    )
    fields = {name: getattr(found, name) for name in ("id", "session", "state", "holder", "version")}
    return TicketBody(**fields, unread=site.chain.database.rows(unseen)[0][0])


@router.get("/changes", status_code=204, responses={304: {"description": "Nothing has changed. Ask again."}})
async def wait_for_a_change(
    request: Request,
    caller: AnyCaller,
    site: ThisSite,
    version: int,
    user: str | None = None,
    session: str | None = None,
) -> Response:
    """Waits, for up to 25 s, until the ticket has another version than this."""
    found = await run_in_threadpool(_latest, site.chain, caller, user, session)
    if not found or found.version != version:
        return Response(status_code=204)
    if len(site.lookout) >= site.settings.waiting_widgets or site.lookout.is_closing:
        raise HTTPException(503, "Too many are waiting. Ask again shortly.", {"Retry-After": "5"})
    change, leaving = site.lookout.change_of(found.id, version), asyncio.create_task(disconnection(request.receive))
    try:
        await asyncio.wait([change, leaving], timeout=LONGEST_WAIT_S, return_when=asyncio.FIRST_COMPLETED)
        return Response(status_code=204 if change.done() else 304)
    finally:
        change.cancel()
        leaving.cancel()


@router.post("/seen", status_code=204)
def mark_seen(seen: Seen, caller: AnyCaller, site: ThisSite) -> None:
    """Replies up to this one are no longer unread, and are not mailed."""
    found = _required(_latest(site.chain, caller, seen.user, seen.session))
    shown = sql.select(turns.c.number).where(_of(found), turns.c.id == storable(seen.answer_id))
    for (number,) in site.chain.database.rows(shown):
        site.chain.tickets.mark_seen(found, max(number, found.seen or 0))


@router.delete("", status_code=204)
def leave(caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None) -> None:
    """Close the ticket, and go back to the bot."""
    site.chain.tickets.change(_required(_latest(site.chain, caller, user, session)), closed)
    site.chain.outbox.start()


def _latest(chain: Chain, caller: Caller, user: str | None, session: str | None) -> Ticket | None:
    subject, (_, session) = caller.subject(user, session), caller.whom(user, session)
    return chain.tickets.latest(subject, session and checked_id("session", session))


def _required(found: Ticket | None) -> Ticket:
    if not found:
        raise NotFoundError("This conversation has no ticket.")
    return found


def _of(found: Ticket) -> sql.ColumnElement[bool]:
    return (turns.c.subject == found.subject) & (turns.c.session == found.session)
