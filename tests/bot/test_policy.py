"""The policy as tables: commands and a state in, a plan out; then results in, acts out. No model is loaded."""

import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot import Fact, Passage, Source
from bot.dialogue import acts
from bot.dialogue.acts import AskContact, AskWhich, ConfirmErase, OfferPerson, Quote, Say, Suggest, Write
from bot.dialogue.commands import (
    AboutTicket,
    Ask,
    Chat,
    Claim,
    Continue,
    Escalate,
    Forget,
    GiveContact,
    Note,
    Pick,
    Plan,
    Recall,
    Retract,
)
from bot.dialogue.policy import decide
from bot.dialogue.reply_policy import Outcome, closing_acts, quoting_act, status_of
from bot.dialogue.state import Learned, Round, State
from bot.handoff.tickets import Ticket
from bot.retrieval.query import MAX_SECTION_BYTES, Place, Query, Retrieved, Section

MESSAGE = "I'm Ken, jo@example.com"
EMAIL = "jo@example.com"


def fact(concept, value, **fields):
    return Fact(concept=concept, value=value, quote="", subject="user:ken", scope="", **fields)


def ticket(**fields):
    return Ticket(**{"id": "T", "subject": "", "session": "", "contact": EMAIL, "transcript": [], "facts": []} | fields)


def after(*last_acts, query=None, noted=(), facts=(), **fields):
    last = Round("", "", query=query, acts=last_acts, noted=tuple(fact.id for fact in noted))
    return State(message=MESSAGE, facts=(*facts, *noted), turns=(last,), **fields)


def ask(text, sharing=1, **fields):
    """`sharing` is the number of questions that share the reply's room."""
    return Ask(Query(text, max_bytes=MAX_SECTION_BYTES // sharing), **fields)


TOWN, MAIL, PLAN = fact("location", "Oslo"), fact("email", "old@example.com"), fact("plan", "Plus", by_host=True)
NAME, OWN_EMAIL = Claim("name", "Ken", "I'm Ken"), Claim("email", EMAIL, EMAIL)
FEE, HOURS, PROBLEM = ask("fee?"), ask("hours?"), ask("it broke", is_explicit=False)
ALL, ORDER = Forget(everything=True), Forget(everything=True, is_plain=True)
YES, NO, OKAY = Chat("yes"), Chat("no"), Chat("okay")
FEES, OPENING = (Passage(id=number, text="…", path=name, title=name) for number, name in enumerate(["fees", "hours"]))
AT_FEES, AT_OPENING = Place.of(FEES), Place.of(OPENING)
ERASE_ALL, HELD = ConfirmErase(everything=True), ticket(holder="Dana")

PLANS = {
    "nothing understood is a question": ([], after(), Plan(questions=(ask(MESSAGE),))),
    "a fact, two questions and a person": (
        [Note(NAME), FEE, HOURS, Escalate()],
        after(),
        Plan(claims=(NAME,), questions=(ask("fee?", 2), ask("hours?", 2)), escalate=True, problem=MESSAGE),
    ),
    "a problem is left to the person": ([PROBLEM, Escalate()], after(), Plan(escalate=True, problem=MESSAGE)),
    "a fourth question joins the third": (
        [FEE, HOURS, ask("where?"), ask("when?")],
        after(),
        Plan(questions=(ask("fee?", 3), ask("hours?", 3), ask("where? when?", 3))),
    ),
    "a fact must quote the message": ([Note(Claim("name", "Al", "I'm Al"))], after(), Plan()),
    "a failed answer is searched for again, without what was shown": (
        [Continue("failed")],
        after(Quote(AT_FEES, (7,)), query="fee?"),
        Plan(questions=(Ask(Query("fee?", seen=frozenset({7})), follows="failed"),)),
    ),
    "going on from nowhere": ([Continue("failed")], after(), Plan(questions=(ask(MESSAGE),))),
    "a new question comes first": ([Continue("failed"), FEE], after(query="x"), Plan(questions=(FEE,))),
    "a pick": (
        [Pick(1)],
        after(Suggest((AT_FEES, AT_OPENING)), query="x"),
        Plan(questions=(Ask(Query("x", place=AT_OPENING), follows="pick"),)),
    ),
    "a pick of what was not offered": ([Pick(5)], after(Suggest((AT_FEES,))), Plan(chat=("pick",))),
    "a retraction": ([Retract()], after(noted=[TOWN], facts=[MAIL]), Plan(withdraw=(TOWN,), chat=("retract",))),
    "an order leaves nothing else": ([Note(NAME), ORDER], after(), Plan(erase=ALL)),
    "a likely request is confirmed": ([ALL], after(), Plan(confirm=ALL)),
    "an order beside a question is confirmed": ([ORDER, FEE], after(), Plan(confirm=ALL, questions=(FEE,))),
    "yes confirms": ([YES], after(ERASE_ALL), Plan(erase=ALL)),
    "okay does not": ([OKAY], after(ERASE_ALL), Plan(chat=("kept", "okay"))),
    "yes and no does not": ([YES, NO], after(ERASE_ALL), Plan(chat=("kept", "no", "yes"))),
    "yes with a question is asked for again": (
        [YES, FEE],
        after(ERASE_ALL),
        Plan(confirm=ALL, questions=(FEE,), chat=("yes",)),
    ),
    "an offer accepted beside a question": (
        [YES, FEE],
        after(OfferPerson()),
        Plan(escalate=True, problem=MESSAGE, questions=(FEE,), chat=("yes",)),
    ),
    "yes erases what was named": (
        [YES],
        after(ConfirmErase((TOWN.id,)), facts=[TOWN, MAIL]),
        Plan(erase=Forget((TOWN,)), chat=("yes",)),
    ),
    "nothing to forget beside a question": ([Forget(is_plain=True), FEE], after(), Plan(questions=(FEE,))),
    "an offer accepted": ([OKAY], after(OfferPerson()), Plan(escalate=True, chat=("okay",))),
    "an offer passed over": ([OKAY, Chat("thanks")], after(OfferPerson()), Plan(chat=("thanks", "okay"))),
    "the remembered contact": ([Escalate()], after(facts=[MAIL]), Plan(escalate=True, contact=MAIL.value)),
    "a redacted contact is none": ([Escalate()], after(ticket=ticket(contact="[forgotten]")), Plan(escalate=True)),
    "a contact when asked": (
        [GiveContact(EMAIL)],
        after(AskContact(), ticket=ticket(contact=None)),
        Plan(claims=(OWN_EMAIL,), contact=EMAIL),
    ),
    "a contact unasked": ([GiveContact(EMAIL), FEE], after(), Plan(questions=(FEE,))),
    "a contact that is not in the message": ([GiveContact("x@example.com"), Escalate()], after(), Plan(escalate=True)),
    "what was asked in vain is the problem": ([Escalate()], after(query="x"), Plan(escalate=True, problem="x")),
    "an update": ([AboutTicket("status")], after(ticket=ticket()), Plan(report=True)),
    "cancelling": ([AboutTicket("cancel")], after(ticket=ticket()), Plan(cancel=True, withdraws_actions=True)),
    "a person hears all of it": ([FEE], after(ticket=HELD), Plan(is_silent=True)),
    "but an erasure is confirmed": ([ORDER], after(ticket=HELD), Plan(confirm=ALL)),
    "and then done": ([YES], after(ERASE_ALL, ticket=HELD), Plan(erase=ALL)),
    "and the customer can leave": (
        [AboutTicket("cancel")],
        after(ticket=HELD),
        Plan(cancel=True, withdraws_actions=True),
    ),
    "recall": ([Recall((PLAN,))], after(), Plan(recalls=(Recall((PLAN,)),))),
}


@pytest.mark.parametrize(("commands", "state", "plan"), PLANS.values(), ids=PLANS)
def test_decide(commands, state, plan):
    assert decide(commands, state) == plan


SURE = Retrieved(section=Section((Source.of(FEES),), (0,)), margin=1, suggestions=(FEES, OPENING))
UNSURE, QUOTE = replace(SURE, margin=-1), Quote(AT_FEES, (0,))
ASKING = Plan(questions=(FEE,))
FAILED = Plan(questions=(Ask(Query("fee?", seen=frozenset({7})), follows="failed"),))

REPLIES = {
    "sure": (ASKING, SURE, after(), [QUOTE], "answered"),
    "unsure": (
        ASKING,
        UNSURE,
        after(),
        [replace(QUOTE, is_sure=False), Suggest((AT_FEES, AT_OPENING)), Say("pick")],
        "declined",
    ),
    "nothing near": (ASKING, Retrieved(), after(), [Say("declined"), OfferPerson()], "declined"),
    "nothing near, with a ticket": (
        ASKING,
        Retrieved(),
        after(ticket=ticket()),
        [Say("declined"), acts.ReportTicket("on_ticket", "T")],
        "declined",
    ),
    "it depends": (ASKING, replace(SURE, choices=("A", "B")), after(), [AskWhich(("A", "B"))], "chat"),
    "but that is asked once": (ASKING, replace(SURE, choices=("A", "B")), after(AskWhich(())), [QUOTE], "answered"),
    "a second try": (
        FAILED,
        SURE,
        after(Quote(AT_OPENING), query="x"),
        [replace(QUOTE, is_second_try=True)],
        "answered",
    ),
    "but no third": (
        FAILED,
        SURE,
        after(Quote(AT_OPENING, is_second_try=True), query="x"),
        [Say("nothing_else"), OfferPerson()],
        "declined",
    ),
    "a fact beside a question is not announced": (
        replace(ASKING, claims=(NAME,)),
        SURE,
        after(learned=Learned(noted=(TOWN,))),
        [QUOTE],
        "answered",
    ),
    "an erasure is the one thing asked": (
        replace(ASKING, confirm=Forget((TOWN,))),
        Retrieved(),
        after(facts=[TOWN, MAIL]),
        [Say("declined"), ConfirmErase((TOWN.id,))],
        "declined",
    ),
}


@pytest.mark.parametrize(("plan", "found", "state", "wanted", "status"), REPLIES.values(), ids=REPLIES)
def test_the_acts_of_a_reply(plan, found, state, wanted, status):
    act = quoting_act(plan.questions[0], found, plan, state, ())
    is_quote = isinstance(act, Quote)
    sources = found.section.sources if is_quote and act.is_sure else ()
    outcomes = [Outcome(act, sources, found.suggestions if is_quote else ())]
    assert [*filter(None, [act]), *closing_acts(plan, outcomes, state)] == wanted
    assert status_of(plan, outcomes) == status


def test_acts_come_back_from_storage_as_they_were():
    stored = [QUOTE, Write((AT_FEES,)), Suggest((AT_FEES, AT_OPENING)), ConfirmErase(("a",)), OfferPerson(), Say("x")]
    assert list(acts.load_acts(acts.dump_acts(stored))) == stored


@given(
    st.lists(st.sampled_from([command for commands, _, _ in PLANS.values() for command in commands]), max_size=4),
    st.sampled_from([Say("x"), OfferPerson(), AskContact(), AskWhich(()), ConfirmErase((TOWN.id,)), ERASE_ALL]),
)
def test_only_a_plain_order_or_a_confirmation_erases(commands, last_act):
    erase = decide(commands, after(last_act, facts=[TOWN])).erase
    if erase and (erase.everything or erase.facts):
        is_confirmed = isinstance(last_act, ConfirmErase) and YES in commands
        assert is_confirmed or any(isinstance(command, Forget) and command.is_plain for command in commands)


def test_the_policy_imports_no_engine_and_no_runtime_for_models():
    code = "import sys, bot.dialogue.policy, bot.dialogue.reply_policy; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "bot.dialogue.policy" in modules
    assert modules.isdisjoint({"bot.local", "bot.llm", "onnxruntime", "langchain_core"})
