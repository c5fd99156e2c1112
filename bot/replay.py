"""Work out what a caller's history leaves unsaid, so that it behaves as a stored one does."""

from dataclasses import dataclass, replace

import numpy as np

from bot.answer import Fact
from bot.language.replies import said
from bot.memory.facts import Profiles
from bot.memory.history import GivenConversation, Round, awaited_by
from bot.policy import decide
from bot.retrieval.condense import LONGEST_CONTEXT, Condenser
from bot.turn import RECENT_ROUNDS, Continue, Plan, State
from bot.understanding import Understander
from knowledge.base.terms import terms
from knowledge.knowledge_base import Snapshot
from knowledge.passage import Passage

QUOTED = 0.97  # the share of a reply's terms that a passage has, if the reply is our quotation of it


@dataclass(frozen=True)
class Replay:
    understander: Understander
    profiles: Profiles
    condenser: Condenser
    snapshot: Snapshot

    def run(
        self, given: GivenConversation, stored: tuple[Fact, ...] | None
    ) -> tuple[GivenConversation, tuple[Fact, ...]]:
        """With each recent round's query and notes, and the facts: those `stored`, or else those that it states."""
        rounds, facts = [*given.rounds[:-RECENT_ROUNDS]], stored or ()
        for past in given.rounds[-RECENT_ROUNDS:]:
            state = State(message=past.message[:LONGEST_CONTEXT], facts=facts, rounds=tuple(rounds[-RECENT_ROUNDS:]))
            plan = (
                decide(self.understander.understand(state, self.snapshot).commands, state) if past.message else Plan()
            )
            learned = self.profiles.revised("", facts, plan.claims, self.snapshot.names)
            if stored is None:
                gone = [*plan.withdraw, *(plan.erase.facts if plan.erase else ())]
                facts = tuple(fact for fact in learned.facts if fact not in gone)
            past = replace(past, awaiting=awaited_by(past.reply), noted=tuple(fact.id for fact in learned.noted))
            rounds.append(self._searched(past, plan, replace(state, facts=facts)))
        return GivenConversation(rounds), facts

    def _searched(self, past: Round, plan: Plan, state: State) -> Round:
        if not plan.questions:
            return past
        command, quoted = plan.questions[-1], self._quoted_in(past.reply)
        if isinstance(command, Continue):
            question = state.last_query or ""
            question = self.condenser.with_detail(question, command.detail) if command.detail else question
            condensed = self.condenser.condense(question, [], state.facts)
        else:
            condensed = self.condenser.condense(command.question, state.rounds, state.facts)
        if quoted:
            return replace(past, status="answered", query=self.condenser.spelt_out(condensed, quoted)[0])
        status = "declined" if said(past.reply, "declined") else "chat" if past.awaiting else None
        return replace(past, status=status, query=condensed.query.text)

    def _quoted_in(self, reply: str) -> Passage | None:
        keywords, text = self.snapshot.keywords, reply.rpartition("\n\n")[2][:LONGEST_CONTEXT]
        if not terms(text) or not len(keywords.ids):
            return None
        (entry,) = self.snapshot.catalogue.fetch([int(keywords.ids[np.argmax(keywords.scores(text))])])
        return entry.passage if keywords.coverage(terms(text), entry.passage.with_heading) >= QUOTED else None
