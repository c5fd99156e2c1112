"""Understand a caller's history again, so that it has the queries and facts that a stored one would."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.answer import Fact
from bot.dialogue.commands import Plan
from bot.dialogue.from_text import with_acts
from bot.dialogue.policy import decide
from bot.dialogue.shortcuts import shortcut
from bot.dialogue.state import Round, State
from bot.language.catalogue import locale_of
from bot.local.condense import MAX_CONTEXT_CHARACTERS
from bot.local.engine import LocalEngine
from bot.memory.facts import Profiles
from bot.retrieval.query import Retriever


@dataclass(frozen=True)
class Replay:
    engine: LocalEngine
    profiles: Profiles

    def run(
        self, given: Sequence[Round], facts: tuple[Fact, ...], retriever: Retriever, learns: bool
    ) -> tuple[list[Round], tuple[Fact, ...]]:
        """If it `learns`, the facts that the history states are returned too."""
        turns: list[Round] = []
        for turn in given:
            locale = locale_of(turn.message, turns[-1].locale if turns else None, retriever.locales)
            state = State(message=turn.message[:MAX_CONTEXT_CHARACTERS], locale=locale, facts=facts, turns=tuple(turns))
            plan = (
                decide(shortcut(state) or self.engine.read(state, turns, retriever), state) if turn.message else Plan()
            )
            learned = self.profiles.revised("", facts, plan.claims)
            if learns:
                gone = [*plan.withdraw, *(plan.erase.facts if plan.erase else ())]
                facts = tuple(fact for fact in learned.facts if fact not in gone)
            query = plan.questions[-1].query.borne_out_by(turn.reply).question if plan.questions else None
            turn = replace(turn, locale=locale, query=query, noted=tuple(fact.id for fact in learned.noted))
            turns.append(with_acts(turn, facts, retriever.locate))
        return turns, facts
