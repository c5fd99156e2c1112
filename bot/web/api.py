"""The routes for conversations, facts and feedback."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from bot.attachments.store import require_few
from bot.dialogue import request as turn
from bot.dialogue.engine import Progress
from bot.dialogue.state import MAX_TURNS
from bot.language.catalogue import shipped
from bot.memory.erasure import Erased
from bot.memory.history import StoredConversation
from bot.store.subjects import checked_id, subject_of
from bot.web.dependencies import ThisSite
from bot.web.identity import AnyCaller, client_address, end_visit, session_of, start_visit
from bot.web.pages import widget_words
from bot.web.schemas import Adoption, AnswerBody, ExchangeBody, FactBody, Feedback, Question, Session
from bot.web.turns import Item, TurnResponse, admit, apply_signed_facts, event
from knowledge.base.database import now
from knowledge.base.errors import InputError, NotFoundError
from knowledge.language.identify import DEFAULT_LOCALE, LANGUAGES

MAX_IDLE_TIME = timedelta(hours=1)  # After this, whoever signs in may not be the visitor who was chatting.

router = APIRouter(prefix="/v1")


@router.post("/sessions", status_code=201)
def start_session(request: Request, site: ThisSite) -> Session:
    """Start an anonymous session. Its token is the only way into it."""
    return Session(token=start_visit(site.services, client_address(request, site.settings)))


@router.post("/sessions/adopt", status_code=204)
def adopt_session(adoption: Adoption, caller: AnyCaller, site: ThisSite) -> None:
    """Go on, as the signed-in user, with an anonymous session that was in use within the hour. Its token ends."""
    if not caller.user:
        raise HTTPException(403, "This route is for a signed token.")
    services, earlier = site.services, session_of(adoption.token)
    visitor, session = subject_of(None, earlier), checked_id("session", adoption.session)
    services.customers.catch_up(visitor)
    turns = StoredConversation(services.database, visitor, earlier).rows(MAX_TURNS)
    if not any(turn.message and turn.time > now() - MAX_IDLE_TIME for turn in turns):
        raise NotFoundError("That session has no conversation under way.")
    with services.customers.session_lock(visitor, earlier), services.database.write():
        if end_visit(services, adoption.token):
            services.tickets.join(services.tickets.latest(visitor, earlier), user := caller.subject(None), session)
            services.customers.merge_session(visitor, user, session)
            services.tickets.update_facts(user, services.profiles.current(user))


@router.post("/chat", response_model=AnswerBody, responses={200: {"content": {"text/event-stream": {}}}})
def chat(question: Question, caller: AnyCaller, site: ThisSite) -> Response:
    """Answer a message. With `stream`, `status` and `text` events come first, then one `answer` or `error` event."""
    if question.history is not None and not caller.is_backend:
        raise HTTPException(403, "Only a backend, with the API key, may send a history.")
    history = None if question.history is None else [message.model_dump() for message in question.history]
    user, session = caller.user_and_session(question.user, question.session)
    require_few(question.attachments)
    files = [
        site.services.attachments.get(own, caller.subject(question.user, question.session))
        for own in question.attachments
    ]
    request = turn.Request.of(site.settings, question.message, user, session, history, question.request_id, files)
    request = replace(request, locale=question.locale, button=question.button, action=question.action)

    def render(item: Item) -> object:
        if isinstance(item, Progress):
            return event({"status": item.key}, "status")
        if isinstance(item, str):
            return event({"text": item}, "text")
        body = AnswerBody.of(item, site.settings.base_url).model_dump(mode="json")
        return event(body, "answer") if question.stream else body

    return TurnResponse(site, admit(site.services, caller, request), render, question.stream)


@router.get("/catalogues/{locale}")
def catalogue(locale: str, request: Request, site: ThisSite) -> dict[str, Any]:
    """The widget's words in a language. With an LLM, a language that is not shipped is translated once."""
    if locale not in shipped() and locale not in LANGUAGES:
        raise NotFoundError("The bot doesn't know that language.")
    address = client_address(request, site.settings)
    site.services.counters.limit("catalogues", address, site.settings.messages_per_minute, "minute")
    words = widget_words(
        site.services.catalogues.get(locale, site.services.budget.meter(subject_of(None, address), address))
    )
    if locale != DEFAULT_LOCALE and words["welcome"] == widget_words(shipped()[DEFAULT_LOCALE])["welcome"]:
        raise NotFoundError("The bot's words have not been translated into that language.")
    return words


@router.get("/transcript")
def transcript(
    caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None
) -> list[ExchangeBody]:
    """A session's last 200 turns."""
    user, session = caller.user_and_session(user, session)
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
    site.services.counters.limit("ratings", subject, site.settings.messages_per_minute, "minute")
    site.bot.rate(
        verdict.answer_id,
        verdict.helpful,
        *caller.user_and_session(verdict.user, verdict.session),
        comment=verdict.comment,
    )


@router.get("/facts")
def facts(caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None) -> list[FactBody]:
    """What is remembered about a customer."""
    site.services.customers.catch_up(subject := caller.subject(user, session))
    apply_signed_facts(site.services, caller)
    return list(map(FactBody.model_validate, site.services.profiles.current(subject)))


@router.delete("/facts")
def erase_everything(caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None) -> Erased:
    """Erase a customer's facts, conversations and tickets. Only a backend erases what the host set."""
    site.services.customers.catch_up(subject := caller.subject(user, session))
    return site.services.eraser.erase(subject, keep_host_facts=not caller.is_backend)


@router.delete("/facts/{fact_id}", status_code=204)
def erase_fact(
    fact_id: str, caller: AnyCaller, site: ThisSite, user: str | None = None, session: str | None = None
) -> None:
    """Erase one fact, and its value from the transcripts."""
    site.services.customers.catch_up(subject := caller.subject(user, session))
    matching = [fact for fact in site.services.profiles.own(subject) if fact.id == fact_id]
    if not matching:
        raise NotFoundError("There is no such fact about this customer.")
    if matching[0].by_host and not caller.is_backend:
        raise HTTPException(403, "The site set that fact, and only it can erase it.")
    site.services.customers.forget_facts(subject, matching)
