"""The routes for conversations, facts and feedback."""

from dataclasses import replace
from datetime import timedelta

from fastapi import APIRouter, HTTPException, Request, Response

from bot import turn
from bot.answer import Answer
from bot.memory.adoption import adopt
from bot.memory.erasure import Erased
from bot.memory.history import StoredConversation
from bot.store.subjects import checked_id, subject_of
from bot.web.identity import AnyCaller, client_address, end_visit, session_of, start_visit
from bot.web.schemas import Adoption, AnswerBody, ExchangeBody, FactBody, Feedback, Question, Session
from bot.web.site import ThisSite
from bot.web.turns import TurnResponse, admit, adopt_claims, event
from knowledge.base.database import now
from knowledge.base.errors import InputError, NotFoundError

MID_CHAT = timedelta(hours=1)  # after which whoever signs in may be someone else

router = APIRouter(prefix="/v1")


@router.post("/sessions", status_code=201)
def start_session(request: Request, site: ThisSite) -> Session:
    """Start an anonymous session. Its token is the only way into it."""
    return Session(token=start_visit(site.chain, client_address(request, site.settings)))


@router.post("/sessions/adopt", status_code=204)
def adopt_session(adoption: Adoption, caller: AnyCaller, site: ThisSite) -> None:
    """Go on, as the signed-in user, with an anonymous session that was in use within the hour. Its token ends."""
    if not caller.user:
        raise HTTPException(403, "This route is for a signed token.")
    chain, earlier = site.chain, session_of(adoption.token)
    visitor, session = chain.settled(subject_of(None, earlier)), checked_id("session", adoption.session)
    is_recent = any(row.time > now() - MID_CHAT for row in StoredConversation(chain.database, visitor, earlier).rows(1))
    if not is_recent and not ((ticket := chain.tickets.latest(visitor, earlier)) and not ticket.closed):
        raise NotFoundError("That session has no conversation under way.")
    with chain.session(visitor, earlier), chain.database.write():
        if end_visit(chain, adoption.token):
            chain.tickets.join(chain.tickets.latest(visitor, earlier), user := caller.subject(None), session)
            adopt(chain.database, chain.profiles, visitor, user, session)
            chain.tickets.follow(user, chain.profiles.current(user))


@router.post("/chat", response_model=AnswerBody, responses={200: {"content": {"text/event-stream": {}}}})
def chat(question: Question, caller: AnyCaller, site: ThisSite) -> Response:
    """Answer a message. With `stream`, `text` events come first, then one `answer` or `error` event."""
    if question.history is not None and not caller.is_backend:
        raise HTTPException(403, "Only a backend, with the API key, may send a history.")
    history = None if question.history is None else [message.model_dump() for message in question.history]
    user, session = caller.whom(question.user, question.session)
    request = turn.Request.of(site.settings, question.message, user, session, history, question.request_id)
    request = replace(request, script=question.script)

    def render(item: str | Answer) -> object:
        if isinstance(item, str):
            return event({"text": item}, "text")
        body = AnswerBody.of(item, site.settings.base_url).model_dump(mode="json")
        return event(body, "answer") if question.stream else body

    return TurnResponse(site, admit(site.chain, caller, request), render, question.stream)


@router.get("/transcript")
def transcript(
    caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None
) -> list[ExchangeBody]:
    """A session's last 200 turns."""
    user, session = caller.whom(user, session)
    if session is None:
        raise InputError("Name a session.")
    return [
        ExchangeBody(**vars(exchange) | {"answer": AnswerBody.of(exchange.answer, site.settings.base_url)})
        for exchange in site.bot.transcript(user, session)
    ]


@router.post("/feedback", status_code=204)
def feedback(verdict: Feedback, caller: AnyCaller, site: ThisSite) -> None:
    """Rate an answer."""
    subject = caller.subject(verdict.user, verdict.session)
    site.chain.counters.limit("ratings", subject, site.settings.messages_per_minute, "minute")
    site.bot.rate(
        verdict.answer_id, verdict.helpful, *caller.whom(verdict.user, verdict.session), comment=verdict.comment
    )


@router.get("/facts")
def facts(caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None) -> list[FactBody]:
    """What is remembered about a customer."""
    subject = site.chain.settled(caller.subject(user, session))
    adopt_claims(site.chain, caller)
    return list(map(FactBody.model_validate, site.chain.profiles.current(subject)))


@router.delete("/facts")
def erase_everything(caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None) -> Erased:
    """Erase a customer's facts, conversations and tickets. Only a backend erases what the host set."""
    subject = site.chain.settled(caller.subject(user, session))
    return site.chain.eraser.erase(subject, keep_hosts=not caller.is_backend)


@router.delete("/facts/{fact_id}", status_code=204)
def erase_fact(
    fact_id: str, caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None
) -> None:
    """Erase one fact, and its value from the transcripts."""
    subject = site.chain.settled(caller.subject(user, session))
    meant = [fact for fact in site.chain.profiles.own(subject) if fact.id == fact_id]
    if not meant:
        raise NotFoundError("There is no such fact about this customer.")
    if meant[0].by_host and not caller.is_backend:
        raise HTTPException(403, "The site set that fact, and only it can erase it.")
    site.chain.forget_facts(subject, meant)
