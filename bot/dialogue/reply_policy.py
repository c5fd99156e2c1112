"""The policy's second half: the acts that make up the reply. It is pure.

A reply has an opening, an answer to each question, and a closing that asks the customer at most one thing.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bot.answer import Fact, Source, Status
from bot.concepts import AUDIENCE
from bot.dialogue.acts import (
    Act,
    AskContact,
    AskName,
    AskWhich,
    ConfirmAction,
    ConfirmErase,
    FollowProcedure,
    OfferPerson,
    PromiseReply,
    Quote,
    RecallQuestions,
    Recite,
    ReportAction,
    ReportTicket,
    Say,
    Suggest,
    Unanswered,
    Write,
)
from bot.dialogue.commands import Ask, Plan
from bot.dialogue.state import State
from bot.handoff.tickets import Ticket
from bot.language.masking import MASK
from bot.retrieval.query import Place, Retrieved
from knowledge.passage import Passage

MAX_CONTACT_REQUESTS = 2
MAX_RECALLED_QUESTIONS = 3


@dataclass(frozen=True)
class Proposal:
    """An action that the model would like to run."""

    name: str
    title: str
    arguments: dict[str, Any]
    has_more: bool = False


@dataclass(frozen=True)
class HandOver:
    note: str  # the model's reason and summary, for staff


@dataclass(frozen=True)
class SignIn:
    """The customer needs a tool that is only for those who are signed in."""


NextStep = Proposal | HandOver | SignIn  # What the model asks the code to do after its answer.


@dataclass(frozen=True)
class Outcome:
    """How one question turned out. With no act, it went unanswered."""

    act: Quote | Write | AskWhich | None = None
    sources: tuple[Source, ...] = ()
    suggestions: tuple[Passage, ...] = ()
    facts: tuple[Fact, ...] = ()  # that shaped the answer
    lessons: tuple[str, ...] = ()  # the ids of those that applied
    fallback: str | None = None  # why the LLM's answer was not used
    is_cached: bool = False
    needs_translating: bool = False  # No page is in the question's language, and nothing could translate it.
    is_gap: bool = False  # the answer admits that it doesn't know a part of what was asked
    next_step: NextStep | None = None
    may_need_sign_in: bool = False  # it went unanswered, and some tools were not open to the customer

    @property
    def is_declined(self) -> bool:
        return not self.act or (isinstance(self.act, Quote) and not self.act.is_sure) or self.act == Write(knows=False)


def opening_acts(plan: Plan, state: State) -> list[Act]:
    """Greet a known customer, give receipts, and say what was hidden, erased, upheld or recalled."""
    if plan.is_silent:
        return []
    acts: list[Act] = []
    if plan.questions and (name := _name_to_greet(plan, state)):
        acts.append(Recite("salutation", name))
    acts += [ReportAction(call.id) for call in [*state.untold, plan.report_on] if call]
    if MASK in state.message:
        acts.append(Say("secret"))
    upheld = list(state.learned.upheld)
    if erase := plan.erase:
        upheld += [fact for fact in erase.facts if fact.by_host]
        if erase.everything or any(not fact.by_host for fact in erase.facts):
            acts.append(Say("all_forgotten" if erase.everything else "forgotten"))
        elif not erase.facts:
            acts.append(Say("nothing_to_forget"))
    if upheld:
        acts.append(Recite("upheld", _ids(upheld)))
    for recall in plan.recalls:
        facts = state.facts if recall.everything else state.facts_by_id(_ids(recall.facts))
        if facts := tuple(fact for fact in facts if fact.concept != AUDIENCE):  # That is the business's own label.
            acts.append(Recite("recalled", _ids(facts)))
        elif not state.learned.noted:
            acts.append(Say("nothing_known" if recall.everything else "unknown"))
    return list(dict.fromkeys(acts))


def quoting_act(
    ask: Ask, found: Retrieved, plan: Plan, state: State, before: Sequence[Outcome]
) -> Quote | AskWhich | None:
    """Choose how to answer without an LLM: show the section, surely or not, ask back, or decline."""
    if not found.section or ask.follows == "receipt":
        return None
    place, passage_ids = Place.of(found.section.sources[0]), found.section.passage_ids
    last_quote = state.last_asked.act(Quote) if state.last_asked else None
    if ask.follows in ("pick", "more"):
        return Quote(place, passage_ids)
    if ask.follows == "failed":  # after a second try, a person is likelier to help than a third
        is_worth_trying = last_quote and not last_quote.is_second_try and found.suggestions
        if not is_worth_trying or (last_quote and last_quote.place == place and not ask.query.seen):
            return None
        return Quote(place, passage_ids, is_sure=found.is_sure, is_second_try=True)
    if any(isinstance(outcome.act, Quote) and outcome.act.place == place for outcome in before):
        return None
    if _says_it_failed(ask, found, state):
        return None
    if found.choices and found.is_sure and not state.last.act(AskWhich):
        return None if plan.changes_ticket else AskWhich(found.choices)
    if found.is_sure:
        return Quote(place, passage_ids)
    is_wanted = not (plan.changes_ticket or ask.fallback_facts or _is_only_talk(ask, plan))
    return Quote(place, passage_ids, is_sure=False) if is_wanted and found.suggestions else None


def closing_acts(plan: Plan, outcomes: Sequence[Outcome], state: State) -> list[Act]:
    """Say what went unanswered and what became of the ticket, and ask at most one thing."""
    if plan.is_silent:
        return []
    has_answered = any(not outcome.is_declined for outcome in outcomes)
    missed = _missed(plan, outcomes)
    acts = [] if any(outcome.act for outcome in outcomes) else _noting_acts(plan, state)
    for ask, outcome in zip(plan.questions, outcomes, strict=True):
        if ask.fallback_facts and not outcome.act:
            acts.append(Recite("recalled", _ids(ask.fallback_facts)))
    acts += [_decline(index, plan, outcomes) for index in missed if not outcomes[index].act]
    acts += [Say("pages_language") for index in missed if outcomes[index].needs_translating]
    has_unread = any(not file["text"] for file in state.files)
    acts += [Say("unread_files")] if has_unread else []
    acts += _earlier_acts(state) if plan.resume else []
    acts += _ticket_acts(plan, state)
    acts += _action_acts(plan, outcomes, state)
    if plan.confirm:
        acts += [Say("no_account")] if plan.confirm.beyond_chat else []
        own = [] if plan.confirm.everything else [fact for fact in plan.confirm.facts if not fact.by_host]
        acts.append(ConfirmErase(_ids(own), plan.confirm.everything))
    elif "none_fits" in plan.chat:
        acts += [Say("none_fits"), *_way_out(state)]
    elif missed and not has_answered:
        first = outcomes[missed[0]]
        is_first_shown = isinstance(first.act, Quote)
        if first.suggestions[is_first_shown:]:
            acts.append(Suggest(tuple(map(Place.of, first.suggestions)), is_first_shown))
        acts += [Say("pick")] if is_first_shown and first.suggestions[1:] else _way_out(state)
    if "contact_details" in plan.chat and Say("pick") not in acts and not plan.confirm:
        acts += _way_out(state)
    if _is_left_undone(plan, outcomes) or (has_unread and not (plan.confirm or plan.ask_about)):
        acts = [*(act for act in acts if act not in (Say("pick"), OfferPerson())), *_way_out(state)]
    if acts or any(outcome.act for outcome in outcomes) or (opening_acts(plan, state) and not _is_overdue(plan, state)):
        return list(dict.fromkeys(acts))
    return _small_talk(plan, state)


def procedure_acts(plan: Plan) -> list[Act]:
    if plan.ends_procedure:
        return [FollowProcedure("")]
    return [FollowProcedure(plan.procedure.id)] if plan.procedure else []


def _action_acts(plan: Plan, outcomes: Sequence[Outcome], state: State) -> list[Act]:
    waiting = [call for call in state.calls if call.state == "waiting"]
    acts: list[Act] = [ReportAction(plan.drop.id)] if plan.drop and not plan.ask_about else []
    if waiting and (plan.withdraws_actions or (plan.erase and plan.erase.everything)):
        acts.append(Say("action_withdrawn"))
    elif plan.report or ("no" in plan.chat and not plan.drop):
        acts += [ReportAction(call.id) for call in waiting]
    if plan.report or plan.withdraws_actions:
        acts += [ReportAction(call.id) for call in state.calls if call.state in ("approved", "running")]
    acts += [Say("action_lapsed")] if "action_lapsed" in plan.chat else []
    if plan.repeats:
        acts += [Say("action_repeated"), ReportAction(plan.repeats.id), *_way_out(state)]
    if any(call and call.has_more for call in (plan.run, plan.drop)) and not any(outcome.act for outcome in outcomes):
        acts.append(Say("action_others"))
    if any(outcome.next_step == SignIn() for outcome in outcomes):
        acts.append(Say("sign_in"))
    elif any(outcome.may_need_sign_in for outcome in outcomes):
        acts.append(Say("sign_in_hint"))
    if (
        (asked := plan.ask_about)
        and (before := state.asked_call)
        and (asked.name, asked.arguments) == (before.name, before.arguments)
    ):
        acts.append(Say("action_plain"))
    return [*acts, ConfirmAction(asked.id)] if asked else acts


def _is_left_undone(plan: Plan, outcomes: Sequence[Outcome]) -> bool:
    """Whether the request has a procedure, and there was no LLM to follow it."""
    is_asked = any(ask.follows != "receipt" for ask in plan.questions) and not plan.confirm
    return bool(plan.procedure and is_asked and not any(isinstance(outcome.act, Write) for outcome in outcomes))


def _is_overdue(plan: Plan, state: State) -> bool:
    """Whether the reply opens with an earlier action's outcome, which doesn't answer this message."""
    return bool(state.untold and plan.chat and not plan.report_on and "yes" not in plan.chat)


def status_of(plan: Plan, outcomes: Sequence[Outcome]) -> Status:
    if plan.escalate or plan.is_silent:
        return "handoff"
    if any(outcome.sources for outcome in outcomes) or (plan.report_on and plan.report_on.state == "done"):
        return "answered"
    if plan.contact or plan.problem or plan.report or plan.waive_contact:
        return "handoff"
    return "declined" if _missed(plan, outcomes) and all(outcome.is_declined for outcome in outcomes) else "chat"


def _missed(plan: Plan, outcomes: Sequence[Outcome]) -> list[int]:
    """Return the indexes of the questions that the customer still needs an answer to."""
    if plan.escalate or plan.problem:  # they are for the person now
        return []
    return [
        index
        for index, (ask, outcome) in enumerate(zip(plan.questions, outcomes, strict=True))
        if outcome.is_declined and not ask.fallback_facts and ask.follows != "receipt" and not _is_only_talk(ask, plan)
    ]


def _is_only_talk(ask: Ask, plan: Plan) -> bool:
    """Whether words that were searched for just in case can pass as talk, since the message gets another reply."""
    has_other_reply = plan.claims or plan.confirm or plan.erase or plan.recalls or plan.resume
    return ask.may_be_talk and bool(
        has_other_reply or {"farewell", "identity", "abilities", "statement"} & set(plan.chat)
    )


def _says_it_failed(ask: Ask, found: Retrieved, state: State) -> bool:
    """Whether a problem finds only what the customer has just been shown, which then didn't help."""
    shown = state.last.act(Quote)
    is_repeat = shown and shown.is_sure and found.section and shown.passage_ids == found.section.passage_ids != ()
    return bool(is_repeat) and not ask.is_explicit and ask.query.text != state.last.message


def _decline(index: int, plan: Plan, outcomes: Sequence[Outcome]) -> Act:
    if follows := plan.questions[index].follows:
        return Say({"more": "nothing_more", "failed": "nothing_else", "pick": "declined"}[follows])
    return Unanswered(index) if any(outcome.act for outcome in outcomes) else Say("declined")


def _way_out(state: State) -> list[Act]:
    if state.changed_ticket:
        return []
    return [ReportTicket("on_ticket", state.ticket.id) if state.ticket and state.ticket.waiting else OfferPerson()]


def _noting_acts(plan: Plan, state: State) -> list[Act]:
    """Confirm new facts, where telling them was the point of the message."""
    if not plan.claims or state.changed_ticket or any(not ask.may_be_talk for ask in plan.questions):
        return []
    learned, acts = state.learned, list[Act]()
    if names := [fact for fact in learned.noted if fact.concept == "name"]:
        acts.append(Say("opening") if plan.questions and _name_to_greet(plan, state) else Recite("met", _ids(names)))
    if others := [fact for fact in learned.noted if fact.concept != "name"]:
        acts.append(Recite("noted", _ids(others)))
    return acts if acts or learned.upheld else [Say("ended" if learned.ended else "not_kept")]


def _earlier_acts(state: State) -> list[Act]:
    acts: list[Act] = []
    if turns := state.earlier[-MAX_RECALLED_QUESTIONS:]:
        acts.append(RecallQuestions(tuple(turn.id for turn in turns)))
    if ticket := state.ticket or state.past_ticket:
        acts += _ticket_status(ticket)
    return [*acts, Say("correction")] if acts else [Say("nothing_earlier")]


def _ticket_acts(plan: Plan, state: State) -> list[Act]:
    ticket = state.changed_ticket or state.ticket or state.past_ticket
    if not (state.changed_ticket or plan.report or plan.waive_contact):
        return []
    if not ticket:
        return [Say("no_ticket")]
    if plan.cancel:
        return [ReportTicket("ticket_cancelled", ticket.id)]
    if plan.escalate:
        acts: list[Act] = [ReportTicket("ticket_exists" if state.ticket else "ticket", ticket.id), PromiseReply()]
    elif plan.report:
        acts = _ticket_status(ticket)
    elif plan.waive_contact:
        acts = [Say("no_contact")]
    else:
        added = "contact_added" if plan.contact else "problem_added"
        acts = [ReportTicket(added, ticket.id)] if plan.contact or plan.problem else []
    is_still_needed = ticket.waiting and ticket is not state.past_ticket
    return acts + _missing_details(ticket, plan, state) if is_still_needed and not plan.ask_about else acts


def _ticket_status(ticket: Ticket) -> list[Act]:
    if ticket.closed or not ticket.waiting:
        key = "ticket_closed" if ticket.closed else "ticket_answered" if ticket.has_had_reply else "ticket_handed_back"
        return [ReportTicket(key, ticket.id)]
    return [ReportTicket("ticket_waiting", ticket.id), PromiseReply()]


def _missing_details(ticket: Ticket, plan: Plan, state: State) -> list[Act]:
    if not state.channel.has_next_turn:  # an answer to a question would find no ticket
        return [] if ticket.contact else [Say("contact_lacking")]
    past_acts = [act for turn in state.turns for act in turn.acts]
    has_refused = plan.waive_contact or Say("no_contact") in past_acts
    may_ask = state.channel.needs_contact and past_acts.count(AskContact()) < MAX_CONTACT_REQUESTS
    acts: list[Act] = [] if ticket.problem else [Say("problem_wanted")]
    return [*acts, AskContact()] if may_ask and not (ticket.contact or has_refused) else acts


def _small_talk(plan: Plan, state: State) -> list[Act]:
    intent = plan.chat[0] if plan.chat else "kept" if state.last.act(ConfirmErase) else "acknowledgement"
    if intent in ("greeting", "courtesy") and "greeting" in plan.chat:
        if name := _name_to_greet(plan, state):
            return [Recite("greeting_by_name", name)]
        if state.channel.asks_name:
            return [AskName()]
    return (
        [Say(intent), Say("topics")] if intent == "abilities" else [Say("aside" if intent == "statement" else intent)]
    )


def _name_to_greet(plan: Plan, state: State) -> tuple[str, ...]:
    is_opening = not state.turns or "greeting" in plan.chat
    return _ids(fact for fact in state.facts if fact.concept == "name" and is_opening)[:1]


def _ids(facts: Iterable[Fact]) -> tuple[str, ...]:
    return tuple(fact.id for fact in facts)
