"""Work out what a caller's history leaves unsaid, so that it behaves as a stored one does."""

from dataclasses import dataclass, replace

from bot.answer import Fact
from bot.language.replies import said
from bot.memory.facts import Profiles
from bot.memory.history import GivenConversation, Round, awaited_by
from bot.policy import decide
from bot.retrieval.condense import LONGEST_CONTEXT, Condenser
from bot.retrieval.excerpts import quoted_in
from bot.turn import RECENT_ROUNDS, Continue, Plan, State
from bot.understanding.clauses import encode_ahead
from bot.understanding.local import LocalUnderstander
from knowledge.knowledge_base import Snapshot


@dataclass(frozen=True)
class Replay:
    understander: LocalUnderstander
    profiles: Profiles
    condenser: Condenser
    snapshot: Snapshot

    def run(
        self, given: GivenConversation, stored: tuple[Fact, ...] | None
    ) -> tuple[GivenConversation, tuple[Fact, ...]]:
        """With each recent round's query and notes, and the facts: those `stored`, or else those that it states."""
        rounds, facts = [*given.rounds[:-RECENT_ROUNDS]], stored or ()
        encode_ahead([past.message[:LONGEST_CONTEXT] for past in given.rounds[-RECENT_ROUNDS:]], self.condenser.packs)
        for past in given.rounds[-RECENT_ROUNDS:]:
            state = State(message=past.message[:LONGEST_CONTEXT], facts=facts, rounds=tuple(rounds[-RECENT_ROUNDS:]))
            plan = decide(self.understander.understand(state, self.snapshot), state) if past.message else Plan()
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
        command, is_declined = plan.questions[-1], said(past.reply, "declined") or said(past.reply, "unsure")
        quoted = None if is_declined else quoted_in(past.reply, self.snapshot)
        if isinstance(command, Continue):
            condensed = self.condenser.continued(command, state)
        else:
            condensed = self.condenser.condense(command.question, state.rounds, state.facts)
        if quoted:
            return replace(past, status="answered", query=self.condenser.spelt_out(condensed, quoted)[0])
        status = "declined" if is_declined else "chat" if past.awaiting else None
        return replace(past, status=status, query=condensed.query.text)
