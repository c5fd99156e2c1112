"""The policy's first half: which commands are carried out, and which are confirmed first.

It is pure, and the same whichever engine understood the message. reply_policy.py chooses what the bot then says.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from bot.concepts import CONTACTS, IDENTITY
from bot.dialogue.acts import ConfirmErase, FollowProcedure, OfferPerson, Quote, ReportTicket, Suggest, Write
from bot.dialogue.commands import (
    AboutTicket,
    Ask,
    Chat,
    Claim,
    Command,
    Continue,
    Decide,
    Escalate,
    Follow,
    Forget,
    GiveContact,
    Note,
    Pick,
    Plan,
    Recall,
    Resume,
    Retract,
)
from bot.dialogue.state import State
from bot.language.contacts import contacts_in
from bot.language.masking import FORGOTTEN
from bot.procedures import Procedure
from bot.retrieval.query import Query
from knowledge.base.text import fold

MAX_QUESTIONS = 3
PROBLEM_TURNS = 3  # a question that lies further back is not what a person is wanted for
# Of several pieces of small talk, the one that comes first here gets the reply.
REPLY_PRIORITY = """kept retract none_fits pick wrong upset identity abilities farewell thanks courtesy greeting more
    correction opening aside statement contact_details no yes okay acknowledgement""".split()  # noqa: SIM905
BARE_REPLIES = tuple(map(Chat, ["yes", "no", "okay", "aside", "statement"]))

CommandType = TypeVar("CommandType")


def decide(commands: Sequence[Command], state: State) -> Plan:
    if decisions := _of(Decide, commands):
        return _on_action(decisions[0], state)
    if state.pending and Chat("yes") in commands and all(isinstance(one, Chat | Follow) for one in commands):
        return Plan(ask_about=state.pending)  # Only a model has read this as a yes, so a plain one is asked for.
    follow = next(iter(_of(Follow, commands)), None)
    procedure = follow.procedure if follow else _procedure_replied_to(commands, state)
    others = [command for command in commands if not isinstance(command, Follow)]
    if procedure and not procedure.steps and follow and follow.is_sure:
        plan = replace(_plan([*others, Escalate()], state), questions=())
        plan = plan if plan.is_silent else replace(plan, problem=plan.problem or state.message)
    elif procedure and not any(
        isinstance(command, Ask | Escalate | Forget) for command in others
    ):  # Whatever it says is the procedure's next step.
        plan = _plan([*_of(Note, others), Ask(Query(state.message, state.locale))], state)
    else:
        plan = _plan(others or ([Chat("okay")] if follow else []), state)
    if plan.questions and not procedure and any(not file["text"] for file in state.files):
        # Words that go with an unread file may be only its caption. They get an answer if one is sure, and no decline.
        questions = tuple(replace(ask, may_be_talk=ask.may_be_talk or not ask.is_explicit) for ask in plan.questions)
        plan = replace(plan, questions=questions, chat=(*plan.chat, "statement"))
    procedure = procedure if plan.questions and not plan.escalate else None
    ends = bool(state.procedure) and (plan.escalate or follow == Follow(None))
    return replace(plan, drop=state.pending, procedure=procedure, ends_procedure=ends)


def _on_action(decision: Decide, state: State) -> Plan:
    """Only the action that the last reply asked about can run. A reply to any other gets its state."""
    call = state.call_by_id(decision.call_id)
    if not (call and call == state.pending):
        has_lapsed = not state.pending and (not call or (call.state == "dropped" and decision.agrees))
        return Plan(report_on=call, ask_about=state.pending, chat=("action_lapsed",) if has_lapsed else ())
    if not decision.agrees:
        return Plan(drop=call, procedure=state.procedure)
    query = Query(state.last_asked.query or "" if state.last_asked else "", state.locale)
    goes_on = (state.procedure or call.has_more) and query.text
    return Plan(run=call, procedure=state.procedure, questions=(Ask(query, follows="receipt"),) if goes_on else ())


def _procedure_replied_to(commands: Sequence[Command], state: State) -> Procedure | None:
    """A bare yes, no or detail after a step of a procedure is the reply to that step."""
    is_bare = all(isinstance(command, Note) or command in BARE_REPLIES for command in commands)
    follows_a_step = state.last.act(FollowProcedure) and state.last.act(Write) and not state.last.act(OfferPerson)
    return state.procedure if is_bare and follows_a_step else None


def _plan(commands: Sequence[Command], state: State) -> Plan:
    intents = _intents(commands, state)
    wishes = {command.wish for command in _of(AboutTicket, commands)}
    # Staff must check an action whose outcome is unknown, whatever the customer wants.
    must_stay = state.ticket and any((call.state, call.ticket) == ("unknown", state.ticket.id) for call in state.calls)
    cancel = "cancel" in wishes and bool(state.ticket) and not (_of(Escalate, commands) or must_stay)
    erase, confirm = _erasure(commands, intents, state)
    if erase and erase.everything:  # nothing else that the message says may be kept either
        return Plan(erase=erase)
    if state.is_held and not cancel:  # the person reads all of it, so the bot only looks after the customer's data
        claims, contact = _claims(commands, state, escalate=False)
        is_silent = not (erase or confirm or "kept" in intents)
        return Plan(claims=claims, contact=contact, erase=erase, confirm=confirm, is_silent=is_silent)

    questions = _questions(commands, state)
    escalate = bool(_of(Escalate, commands) or (state.last.act(OfferPerson) and _accepts(intents, questions)))
    claims, contact = _claims(commands, state, escalate)
    problem = None if cancel else _problem(commands, questions, state, escalate)
    if escalate:  # what is said beside the request is for the person, unless it is plainly asked
        questions = [ask for ask in questions if ask.is_explicit and not ask.follows]
        contact = contact or _known_contact(state)
    return Plan(
        claims=claims,
        withdraw=tuple(fact for fact in state.just_noted if "retract" in intents and not fact.by_host),
        erase=erase,
        confirm=confirm,
        escalate=escalate,
        contact=contact,
        problem=problem,
        report=bool(wishes - {"no_contact"}) and not (cancel or escalate),
        waive_contact="no_contact" in wishes and bool(state.ticket),
        cancel=cancel,
        withdraws_actions="cancel" in wishes,
        resume=bool(_of(Resume, commands)),
        recalls=tuple(_of(Recall, commands)),
        questions=tuple(questions),
        chat=tuple(intent for intent in REPLY_PRIORITY if intent in intents),
    )


def _intents(commands: Sequence[Command], state: State) -> set[str]:
    """Return the message's small talk, together with what it means as a reply to the last turn."""
    intents = {chat.intent for chat in _of(Chat, commands)}
    is_only_talk = len(_of(Chat, commands)) == len(commands)
    if _of(Retract, commands):
        intents.add("retract")
    if Continue("more") in commands:
        intents.add("more")
    if state.last.act(ConfirmErase) and intents & {"no", "okay"}:
        intents.add("kept")
    if state.last.act(Suggest) and not state.last.act(OfferPerson) and is_only_talk and intents == {"no"}:
        intents.add("none_fits")
    if any(not -len(state.suggested) <= pick.index < len(state.suggested) for pick in _of(Pick, commands)):
        intents.add("pick")
    return intents


def _erasure(commands: Sequence[Command], intents: set[str], state: State) -> tuple[Forget | None, Forget | None]:
    """Return what to erase now, and what to ask about first."""
    asked = state.last.act(ConfirmErase)
    if asked and "yes" in intents and intents.isdisjoint({"no", "wrong", "correction"}):
        agreed = Forget(state.facts if asked.everything else state.facts_by_id(asked.fact_ids), asked.everything)
        if all(isinstance(command, Chat | Forget) for command in commands):
            return agreed, None
        if not _of(Forget, commands):  # A yes beside a question may belong to either, so it is asked for again.
            return None, agreed
    if not (requests := _of(Forget, commands)):
        return None, None
    everything = any(request.everything for request in requests)
    facts = state.facts if everything else tuple(dict.fromkeys(fact for request in requests for fact in request.facts))
    merged = Forget(facts, everything, beyond_chat=any(request.beyond_chat for request in requests))
    if not everything and all(fact.by_host for fact in facts):  # nothing can go, so there is nothing to confirm
        is_something_else = not facts and (_of(Ask, commands) or state.is_held)
        return (None if is_something_else else merged), None
    is_plain = all(request.is_plain for request in requests) and not ("no" in intents or state.is_held)
    if everything:  # the whole message must be the order, though it may say who gives it
        is_plain = is_plain and all(isinstance(command, Forget | Chat | Note) for command in commands)
    return (merged, None) if is_plain else (None, merged)


def _questions(commands: Sequence[Command], state: State) -> list[Ask]:
    """A message that nothing was made of, or that goes on from nowhere, is taken as a question too."""
    asks, continuing, asked = _of(Ask, commands), _of(Continue, commands), state.last_asked
    last_query = Query(asked.query or "" if asked else "", locale=state.locale)
    for pick in _of(Pick, commands):
        if -len(state.suggested) <= pick.index < len(state.suggested):
            return [Ask(replace(last_query, place=state.suggested[pick.index]), follows="pick")]
    if continuing and asked and not any(ask.is_explicit for ask in asks):
        how = continuing[-1].how
        quotes = [act for turn in state.turns for act in turn.acts if isinstance(act, Quote)]
        seen = frozenset(passage_id for quote in quotes for passage_id in quote.passage_ids)
        return [Ask(replace(last_query, place=asked.place if how == "more" else None, seen=seen), follows=how)]
    if not asks and (not commands or Continue("failed") in commands):
        return [Ask(Query(state.message, locale=state.locale))]
    if len(asks) > MAX_QUESTIONS:
        rest = " ".join(ask.query.text for ask in asks[MAX_QUESTIONS - 1 :])
        asks[MAX_QUESTIONS - 1 :] = [Ask(Query(rest, locale=state.locale))]
    return [replace(ask, query=replace(ask.query, max_bytes=ask.query.max_bytes // len(asks))) for ask in asks]


def _claims(commands: Sequence[Command], state: State, escalate: bool) -> tuple[tuple[Claim, ...], str | None]:
    """Return what to note, and the contact among it if the ticket lacks that one."""
    claims = [note.claim for note in _of(Note, commands) if fold(note.claim.quote) in fold(state.message)]
    if escalate or state.wants_contact:
        for contact in (given.contact for given in _of(GiveContact, commands) if given.contact in state.message):
            if all(claim.value != contact for claim in claims):
                claims += [Claim(concept, contact, contact) for concept, _ in contacts_in(contact)]
    own = next((claim.value for claim in claims if claim.concept in CONTACTS and not claim.is_denial), None)
    return tuple(claims), own if escalate or (state.ticket and state.ticket.contact != own) else None


def _problem(commands: Sequence[Command], questions: Sequence[Ask], state: State, escalate: bool) -> str | None:
    """Return what a person is wanted for, if this turn tells."""
    if _of(Forget, commands) or state.is_only_files:
        return None
    asks, recent = [ask for ask in questions if ask.follows != "pick"], state.turns[-PROBLEM_TURNS:]
    if ticket := state.ticket:
        if not ticket.problem:  # the bot has asked for it, so whatever has content is the answer
            has_content = any(note.claim.concept not in IDENTITY for note in _of(Note, commands))
            return state.message if asks or has_content or Chat("aside") in commands else None
        # A problem that was only guessed from an earlier question gives way to one that they describe.
        is_guess = any(turn.query == ticket.problem and not turn.act(ReportTicket) for turn in state.turns)
        if not (ticket.waiting and any(not ask.is_explicit and not ask.may_be_talk for ask in asks)):
            return None
        return state.message if is_guess else f"{ticket.problem}\n{state.message}"
    if not escalate:
        return None
    if any(not ask.may_be_talk and not ask.follows for ask in asks):
        return state.message
    asked = next((turn for turn in reversed(recent) if turn.query), None)
    was_second_try = asked and (quote := asked.act(Quote)) and quote.is_second_try
    return asked.query if asked and (asked.status != "answered" or was_second_try) else None


def _accepts(intents: set[str], questions: Sequence[Ask]) -> bool:
    """Whether the message takes up an offer."""
    if "no" in intents:
        return False
    is_only_okay = intents.isdisjoint({"thanks", "farewell"}) and not any(ask.is_explicit for ask in questions)
    return "yes" in intents or ("okay" in intents and is_only_okay)


def _known_contact(state: State) -> str | None:
    if state.ticket and state.ticket.contact not in (None, FORGOTTEN):
        return state.ticket.contact
    return next((fact.value for fact in reversed(state.facts) if fact.concept in CONTACTS), None)


def _of(kind: type[CommandType], commands: Sequence[Command]) -> list[CommandType]:
    return [command for command in commands if isinstance(command, kind)]
