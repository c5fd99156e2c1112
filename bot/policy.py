"""Decide what a turn does. It needs no model and touches nothing, whoever understood the message."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from bot.language.replies import Replies, said
from bot.language.values import CONTACTS, IDENTITY, contacts_in
from bot.memory.erasure import FORGOTTEN
from bot.memory.revision import Claim
from bot.turn import (
    AboutTicket,
    Ask,
    Chat,
    Command,
    Continue,
    Escalate,
    Forget,
    GiveContact,
    Note,
    Plan,
    Recall,
    Retract,
    State,
)
from knowledge.base.text import LOCALES, fold

MOST_QUESTIONS = 3
PROBLEM_ROUNDS = 3  # a question that lies further back is not what a person is wanted for
# Of several pieces of small talk, the one that comes first here gets the reply.
BY_WEIGHT = (
    *(
        "kept",
        "retract",
        "none_fits",
        "pick",
        "wrong",
        "upset",
        "identity",
        "abilities",
        "farewell",
        "thanks",
        "courtesy",
        "greeting",
    ),
    *("more", "correction", "opening", "aside", "no", "yes", "okay", "acknowledgement"),
)

Kind = TypeVar("Kind")


def decide(commands: Sequence[Command], state: State) -> Plan:
    chat = {command.intent for command in _of(Chat, commands)}
    acts = {command.act for command in _of(AboutTicket, commands)} if state.ticket or state.closed_ticket else set()
    cancel = "cancel" in acts and bool(state.ticket) and not _of(Escalate, commands)
    if state.is_held and not cancel:  # the person hears all of it, so the bot only keeps the ticket's details true
        claims, contact = _claims(commands, state, escalate=False)
        return Plan(claims=claims, contact=contact, is_silent=True)
    questions = _questions(commands, state)
    erase, confirm = _erasure(commands, chat, state)
    if erase and erase.everything:  # nothing else in the message may be left either
        return Plan(erase=erase)

    escalate = bool(_of(Escalate, commands)) or (state.last.awaiting == "handoff" and _accepts(chat, questions))
    claims, contact = _claims(commands, state, escalate)
    problem = None if cancel else _problem(commands, questions, state, escalate)
    if escalate:  # what is said beside the request is for the person, unless it is plainly asked
        questions = [one for one in questions if isinstance(one, Ask) and one.is_explicit]
        contact = contact or _known_contact(state)

    chat |= {"retract"} if _of(Retract, commands) else set()
    chat |= {"kept"} if state.last.awaiting in ("erase", "erase_all") and chat & {"no", "okay"} else set()
    chat |= {"more"} if any(one.how == "more" for one in _of(Continue, commands)) else set()
    return Plan(
        claims=claims,
        withdraw=tuple(fact for fact in state.just_noted if _of(Retract, commands) and not fact.by_host),
        erase=erase,
        confirm=confirm,
        escalate=escalate,
        contact=contact,
        problem=problem,
        report=bool(acts - {"no_contact"}) and not (cancel or escalate),
        waive_contact="no_contact" in acts,
        cancel=cancel,
        recalls=tuple(_of(Recall, commands)),
        questions=tuple(questions),
        chat=tuple(intent for intent in BY_WEIGHT if intent in chat),
    )


def _claims(commands: Sequence[Command], state: State, escalate: bool) -> tuple[tuple[Claim, ...], str | None]:
    """What to note, and the contact among it if the ticket lacks that one."""
    claims = [note.claim for note in _of(Note, commands) if _is_quoted(note.claim, state.message)]
    if escalate or state.wants_contact:  # a contact is the customer's only if they say so, or give it when asked
        given = [one.contact for one in _of(GiveContact, commands) if one.contact in state.message]
        given = [contact for contact in given if all(claim.value != contact for claim in claims)]
        claims += [Claim(concept, contact, contact) for contact in given for concept, _ in contacts_in(contact)]
    contact = next((claim.value for claim in claims if claim.concept in CONTACTS and not claim.denies), None)
    return tuple(claims), contact if escalate or (state.ticket and state.ticket.contact != contact) else None


def _problem(
    commands: Sequence[Command], questions: Sequence[Ask | Continue], state: State, escalate: bool
) -> str | None:
    """What a person is wanted for, if the ticket doesn't say yet: this message, or what was just asked in vain."""
    if state.ticket.problem if state.ticket else not escalate:
        return None
    tells = any(isinstance(one, Ask) and not (escalate and one.may_be_talk) for one in questions)
    if not escalate:  # it answers our question, whatever its form
        tells |= Chat("aside") in commands or any(one.claim.concept not in IDENTITY for one in _of(Note, commands))
    if tells and not _of(Forget, commands):
        return state.message
    asked = next((past for past in reversed(state.rounds[-PROBLEM_ROUNDS:]) if past.query and escalate), None)
    return asked.query if asked and (asked.status != "answered" or said(asked.reply, "try_next")) else None


def _questions(commands: Sequence[Command], state: State) -> list[Ask | Continue]:
    """What is in doubt is a question: so is a message that nothing was made of, or that goes on from nowhere."""
    asks, continuing = [*dict.fromkeys(_of(Ask, commands))], _of(Continue, commands)
    if len(asks) > MOST_QUESTIONS:
        asks[MOST_QUESTIONS - 1 :] = [Ask(" ".join(ask.question for ask in asks[MOST_QUESTIONS - 1 :]))]
    if continuing and state.last_query and not any(ask.is_explicit for ask in asks):
        return [continuing[-1]]
    if not asks and (not commands or any(one.how != "more" for one in continuing)):
        return [Ask(state.message)]
    return [*asks]


def _erasure(commands: Sequence[Command], chat: set[str], state: State) -> tuple[Forget | None, Forget | None]:
    """What to erase now, and what to ask about first."""
    is_only_talk = len(_of(Chat, commands)) + len(_of(Forget, commands)) == len(commands)
    if "yes" in chat and is_only_talk and chat.isdisjoint({"no", "wrong", "correction"}):
        if state.last.awaiting == "erase_all":
            return Forget(state.facts, everything=True), None
        if state.last.awaiting == "erase":
            quotes = [(fact, Replies(one).say("said", value=fact.value)) for fact in state.facts for one in LOCALES]
            return Forget(tuple({fact: None for fact, quote in quotes if quote in state.last.reply})), None
    if not (requests := _of(Forget, commands)):
        return None, None
    everything = any(request.everything for request in requests)
    facts = state.facts if everything else tuple({fact: None for request in requests for fact in request.facts})
    request = Forget(facts, everything, beyond_chat=any(request.beyond_chat for request in requests))
    is_plain = all(request.is_plain and not request.beyond_chat for request in requests) and "no" not in chat
    if everything:  # the whole message must be the order, though it may say who gives it
        is_plain = is_plain and all(isinstance(command, Forget | Chat | Note) for command in commands)
    elif not facts and _of(Ask, commands):  # there is nothing to forget, so it was only a question
        return None, None
    if is_plain or not (everything or any(not fact.by_host for fact in facts)):
        return replace(request, is_plain=True), None
    return None, request


def _accepts(chat: set[str], questions: Sequence[Ask | Continue]) -> bool:
    if "no" in chat or any(isinstance(one, Ask) and one.is_explicit for one in questions):
        return False
    return "yes" in chat or ("okay" in chat and chat.isdisjoint({"thanks", "farewell"}))


def _known_contact(state: State) -> str | None:
    if state.ticket and state.ticket.contact not in (None, FORGOTTEN):
        return state.ticket.contact
    return next((fact.value for fact in reversed(state.facts) if fact.concept in CONTACTS), None)


def _is_quoted(claim: Claim, message: str) -> bool:
    return fold(claim.quote) in fold(message)


def _of(kind: type[Kind], commands: Sequence[Command]) -> list[Kind]:
    return [command for command in commands if isinstance(command, kind)]
