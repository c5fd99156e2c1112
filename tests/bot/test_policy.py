"""The policy as a table: commands and a state in, a plan out. No model is loaded."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot import Fact
from bot.handoff.tickets import Ticket
from bot.memory.history import Round
from bot.memory.revision import Claim
from bot.policy import decide
from bot.turn import AboutTicket, Ask, Chat, Continue, Escalate, Forget, GiveContact, Note, Plan, Recall, Retract, State

MESSAGE = "I'm Ken, jo@example.com"
EMAIL = "jo@example.com"


def fact(concept, value, **fields):
    return Fact(concept=concept, value=value, quote="", subject="user:ken", scope="", **fields)


def after(awaiting=None, reply="", query=None, noted=(), facts=(), contact=..., holder=None):
    ticket = (
        Ticket(subject="", session="", contact=contact, transcript=[], facts=[], holder=holder)
        if contact is not ...
        else None
    )
    last = Round("", reply, query=query, awaiting=awaiting, noted=tuple(one.id for one in noted))
    return State(message=MESSAGE, facts=(*facts, *noted), rounds=(last,), ticket=ticket)


TOWN, MAIL, PLAN = fact("location", "Oslo"), fact("email", "old@example.com"), fact("plan", "Plus", by_host=True)
NAME, OWN_EMAIL = Claim("name", "Ken", "I'm Ken"), Claim("email", EMAIL, EMAIL)
FEE, HOURS, PROBLEM = Ask("fee?"), Ask("hours?"), Ask("it broke", is_explicit=False)
ALL, ORDER = Forget(everything=True), Forget(everything=True, is_plain=True)
YES, NO, OKAY = Chat("yes"), Chat("no"), Chat("okay")

TABLE = {
    "nothing understood is a question": ([], after(), Plan(questions=(Ask(MESSAGE),))),
    "a fact, two questions and a person": (
        [Note(NAME), FEE, HOURS, Escalate()],
        after(),
        Plan(claims=(NAME,), questions=(FEE, HOURS), escalate=True, problem=MESSAGE),
    ),
    "a problem is left to the person": ([PROBLEM, Escalate()], after(), Plan(escalate=True, problem=MESSAGE)),
    "a fourth question joins the third": (
        [FEE, HOURS, Ask("where?"), Ask("when?")],
        after(),
        Plan(questions=(FEE, HOURS, Ask("where? when?"))),
    ),
    "a fact must quote the message": ([Note(Claim("name", "Al", "I'm Al"))], after(), Plan()),
    "going on": ([Continue("failed")], after(query="fee?"), Plan(questions=(Continue("failed"),))),
    "going on from nowhere": ([Continue("failed")], after(), Plan(questions=(Ask(MESSAGE),))),
    "a new question comes first": ([Continue("failed"), FEE], after(query="x"), Plan(questions=(FEE,))),
    "a retraction": ([Retract()], after(noted=[TOWN], facts=[MAIL]), Plan(withdraw=(TOWN,), chat=("retract",))),
    "an order leaves nothing else": ([Note(NAME), ORDER], after(), Plan(erase=ORDER)),
    "a likely request is confirmed": ([ALL], after(), Plan(confirm=ALL)),
    "an order beside a question is confirmed": ([ORDER, FEE], after(), Plan(confirm=ALL, questions=(FEE,))),
    "yes confirms": ([YES], after("erase_all"), Plan(erase=ALL)),
    "okay does not": ([OKAY], after("erase_all"), Plan(chat=("kept", "okay"))),
    "yes and no does not": ([YES, NO], after("erase_all"), Plan(chat=("kept", "no", "yes"))),
    "yes with a question does not": ([YES, FEE], after("erase_all"), Plan(questions=(FEE,), chat=("yes",))),
    "yes erases what was named": (
        [YES],
        after("erase", "forget “Oslo”?", facts=[TOWN, MAIL]),
        Plan(erase=Forget((TOWN,)), chat=("yes",)),
    ),
    "nothing to forget beside a question": ([Forget(is_plain=True), FEE], after(), Plan(questions=(FEE,))),
    "an offer accepted": ([OKAY], after("handoff"), Plan(escalate=True, chat=("okay",))),
    "an offer passed over": ([OKAY, Chat("thanks")], after("handoff"), Plan(chat=("thanks", "okay"))),
    "the remembered contact": ([Escalate()], after(facts=[MAIL]), Plan(escalate=True, contact=MAIL.value)),
    "a blotted contact is none": ([Escalate()], after(contact="[forgotten]"), Plan(escalate=True)),
    "a contact when asked": (
        [GiveContact(EMAIL)],
        after("contact", contact=None),
        Plan(claims=(OWN_EMAIL,), contact=EMAIL),
    ),
    "a contact unasked": ([GiveContact(EMAIL), FEE], after(), Plan(questions=(FEE,))),
    "a contact that is not in the message": ([GiveContact("x@example.com"), Escalate()], after(), Plan(escalate=True)),
    "what was asked in vain is the problem": ([Escalate()], after(query="x"), Plan(escalate=True, problem="x")),
    "an update": ([AboutTicket("status")], after(contact=EMAIL), Plan(report=True)),
    "cancelling": ([AboutTicket("cancel")], after(contact=EMAIL), Plan(cancel=True)),
    "a person hears all of it": ([FEE, ORDER], after(contact=EMAIL, holder="Dana"), Plan(is_silent=True)),
    "but the customer can leave": ([AboutTicket("cancel")], after(contact=EMAIL, holder="Dana"), Plan(cancel=True)),
    "recall": ([Recall((PLAN,))], after(), Plan(recalls=(Recall((PLAN,)),))),
}


@pytest.mark.parametrize(("commands", "state", "plan"), TABLE.values(), ids=TABLE)
def test_decide(commands, state, plan):
    assert decide(commands, state) == plan


@given(
    st.lists(st.sampled_from([command for commands, _, _ in TABLE.values() for command in commands]), max_size=4),
    st.sampled_from([None, "handoff", "contact", "variant", "name", "erase", "erase_all"]),
)
def test_only_a_plain_order_or_a_confirmation_erases(commands, awaiting):
    erase = decide(commands, after(awaiting, "“Oslo”", facts=[TOWN])).erase
    if erase and (erase.everything or erase.facts):
        is_confirmed = awaiting in ("erase", "erase_all") and YES in commands
        assert is_confirmed or any(isinstance(command, Forget) and command.is_plain for command in commands)


def test_the_policy_loads_no_model():
    code = "import sys, bot.policy; sys.exit('torch' in sys.modules or 'sentence_transformers' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code]) == 0
