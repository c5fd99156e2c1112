"""Read a whole message as the reply to what the bot has just asked or opened: a choice, a name, or a ticket."""

import re
from collections.abc import Sequence

from bot.dialogue.acts import AskName, AskWhich, ConfirmErase, ReportTicket, Suggest
from bot.dialogue.commands import AboutTicket, Ask, Chat, Claim, Command, Escalate, Note, Pick
from bot.dialogue.state import State
from bot.handoff.tickets import TICKET_ID
from bot.language.contacts import contacts_in
from bot.language.grammar import matches
from bot.local.clauses import FORGETTING, MAX_CLAUSE_CHARACTERS, MAX_CLAUSES, SCORES, Clause, clauses_of, detail_of
from bot.local.condense import Condenser
from bot.local.facts import is_name
from bot.local.pack import Pack
from bot.local.values import REFERENCE
from knowledge.base.text import fold
from knowledge.language.terms import length, word_count

MAX_CHOICE_WORDS = 8  # In the reply to "Basic or Plus?".


def as_a_reply(clauses: Sequence[Clause], state: State, condenser: Condenser) -> list[Command]:
    """Return nothing if the message is no such reply."""
    message, last, first = state.message, state.last, clauses[0]
    intents, retriever = {clause.intent for clause in clauses}, condenser.retriever
    asks_anew = "question" in intents and (first.has("question") or word_count(message) > MAX_CHOICE_WORDS)
    if (which := last.act(AskWhich)) and last.query and not asks_anew:
        named = [mention.entity.text for mention in retriever.entities.offerings_in(message)]
        index = _index_in(message, first.pack)
        named += [which.choices[index]] if index is not None and abs(index) < len(which.choices) else []
        if named:
            return [Ask(condenser.with_detail(last.query, named[0]))]
    if state.suggested and (pick := _pick(state, first.pack, intents)):
        return [pick]
    if last.act(ConfirmErase) and "yes" in intents and "question" not in intents:
        return [Chat("yes" if matches("plain_yes", message) else "no")]
    if last.act(AskName) and len(clauses) == 1 and is_name(name := detail_of(first)):
        is_talk = first.is_clear and first.intent != "question"
        if not (retriever.mentions(name) or is_talk or first.is_worded_as_question or first.has("self")):
            return [Note(Claim("name", name, first.bare))]
    return _with_last_turn(state, intents, condenser)


def _with_last_turn(state: State, intents: set[str], condenser: Condenser) -> list[Command]:
    """Some messages mean nothing alone: an order number, a product's name, or a yes to another agent's question."""
    message, last = state.message.strip(" .!。"), state.last
    is_name_alone = not re.search(r"\w", condenser.retriever.entities.without_offerings(message))
    if re.search(r"\w", message) and (is_name_alone or REFERENCE.fullmatch(message)) and not contacts_in(message):
        query = condenser.with_detail(last.query, message) if last.query else condenser.condense(message)
        return [Ask(query, is_explicit=False)]
    has_asked_back = last.status is None and last.reply.rstrip().endswith(("?", "？"))
    if has_asked_back and state.last_asked and intents <= {"yes", "no", "statement", "aside", "acknowledgement"}:
        return [Ask(condenser.condense(f"{last.reply} {message}"), is_explicit=False)]
    return []


def _pick(state: State, pack: Pack, intents: set[str]) -> Command | None:
    """A page is picked by its place in the list, or by words of its label while the list is the last reply."""
    if (index := _index_in(state.message, pack)) is not None:
        return Pick(index)
    if not (suggest := state.last.act(Suggest)):
        return None
    said = pack.gist(pack.grammar.without(state.message, "picking", "pronoun"))
    labels = list(enumerate(place.label for place in suggest.places))[suggest.is_first_shown :]
    named = [index for index, label in labels if fold(label) == fold(state.message)]
    named += [index for index, label in labels if length(said) >= 1 and said <= pack.gist(label)]
    if named and not pack.grammar.has("question", state.message):
        return Pick(named[0])
    return Chat("none_fits") if intents <= {"no", "wrong"} else None


def _index_in(message: str, pack: Pack) -> int | None:
    """Return the index in "2", "the second one, please" or "not that, the third"."""
    meant = " ".join(
        piece for piece in clauses_of(message[:MAX_CLAUSE_CHARACTERS]) if not pack.grammar.has("denying", piece)
    )
    said = re.findall(r"\w+", fold(pack.grammar.without(meant, "filler", "article", "picking")))
    indexes = [int(word) - 1 if re.fullmatch("[1-9]", word) else pack.ordinals.get(word) for word in said]
    return indexes[0] if indexes and indexes[1:] in ([], [0]) else None


def about_ticket(clauses: Sequence[Clause], state: State) -> tuple[list[Command], Sequence[Clause]]:
    """Return what the message says of the customer's ticket, and the clauses that are about something else."""

    def read(text: str, pack: Pack) -> dict[str, float]:
        return pack.about_ticket(TICKET_ID.sub("", text)[:MAX_CLAUSE_CHARACTERS])

    scores = {clause: read(clause.bare, clause.pack) for clause in clauses[:MAX_CLAUSES]}
    intent, score = next(iter(read(state.message, clauses[0].pack).items()))
    # Days later and in another session, "how long does it take?" is seldom about the ticket.
    is_in_view = state.ticket or (
        state.past_ticket and any(turn.author or turn.act(ReportTicket) for turn in state.turns[-3:])
    )
    is_opening = state.past_ticket and not state.past_ticket.closed and not state.last_asked
    least = SCORES["ticket" if (is_in_view or is_opening) and not state.is_held else "leaving"]
    if intent == "reopen" and score >= least and is_in_view and not state.is_held:
        return [Escalate()], []
    if intent == "no_contact" and state.wants_contact and not contacts_in(state.message):
        return [AboutTicket("no_contact")], [
            clause for clause, own in scores.items() if own["other"] >= SCORES["leaving"]
        ]
    if intent not in ("status", "cancel") or score < least:
        rest = [clause for clause in clauses if scores.get(clause, {}).get("status", 0) < SCORES["leaving"]]
        return [AboutTicket("status")] if len(rest) < len(clauses) else [], rest
    # A clause such as "and where?" only finishes the one before.
    others = [
        clause for clause, own in scores.items() if own["other"] >= SCORES["ticket"] and word_count(clause.text) > 2
    ]
    if any(clause.intent in ("handoff", *FORGETTING) and clause.is_clear for clause in others):
        return [], clauses
    rest = [
        clause
        for clause in others
        if clause.is_worded_as_question or clause.intent == "statement" or contacts_in(clause.text)
    ]
    return [AboutTicket("cancel" if intent == "cancel" else "status")], rest
