"""The step that replies: the opening, the engines' answer to each question, and the closing, as one text."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

from bot.answer import Answer
from bot.dialogue.acts import Act, ConfirmErase, Recite
from bot.dialogue.commands import Ask, Plan
from bot.dialogue.engine import Context, Engines, Pieces, Progress, Questions
from bot.dialogue.reply_policy import Outcome, closing_acts, opening_acts, status_of
from bot.dialogue.templates import Templates
from bot.retrieval.query import Retrieved
from bot.settings import Settings


@dataclass(frozen=True)
class Reply:
    answer: Answer
    acts: Sequence[Act]
    is_gap: bool  # the documents lack something that was asked


@dataclass(frozen=True)
class Responder:
    engines: Engines
    settings: Settings

    def respond(
        self, plan: Plan, results: Sequence[Retrieved], context: Context
    ) -> Generator[str | Progress, None, Reply]:
        state, pieces = context.state, list[str]()
        templates = Templates(context.catalogue, plan, state, context.retriever, self.settings)

        acts = opening_acts(plan, state)
        yield from _paragraph(templates.render(acts), pieces)
        outcomes = yield from _stream_paragraph(
            self.engines.answer(Questions(plan, results, templates), context), pieces
        )
        acts += dict.fromkeys(outcome.act for outcome in outcomes if outcome.act)
        suggestions = next((outcome.suggestions for outcome in outcomes if outcome.suggestions), ())
        ending = closing_acts(plan, outcomes, state)
        yield from _paragraph(templates.render(ending, suggestions), pieces)
        acts += ending

        status = status_of(plan, outcomes)
        recited = tuple(fact_id for act in acts if isinstance(act, Recite | ConfirmErase) for fact_id in act.fact_ids)
        facts = [*(fact for outcome in outcomes for fact in outcome.facts), *state.facts_by_id(recited)]
        answer = Answer(
            id=context.request.id,
            text="".join(pieces),
            status=status,
            language=state.locale,
            sources=[source for outcome in outcomes for source in outcome.sources if status == "answered"],
            suggestions=list(suggestions) if status == "declined" else [],
            query=" ".join(map(_question_for_record, plan.questions, results)) or None,
            passages=[passage for found in results for passage in found.passages],
            facts=list(dict.fromkeys(facts)),
            lessons=list(dict.fromkeys(lesson for outcome in outcomes for lesson in outcome.lessons)),
            fallback=next((outcome.fallback for outcome in outcomes if outcome.fallback), None),
            cached=any(outcome.is_cached for outcome in outcomes),
            tokens=context.meter.usage.total,
            usage=context.meter.usage,
        )
        return Reply(answer, acts, is_gap=status == "declined" or any(outcome.is_gap for outcome in outcomes))


def _question_for_record(ask: Ask, found: Retrieved) -> str:
    return ask.query.borne_out_by(found.best_text).question


def _paragraph(text: str, pieces: list[str]) -> Generator[str]:
    """Yield the text as a new paragraph, and add it to the reply's `pieces`."""
    if text:
        pieces.append(f"\n\n{text}" if pieces else text)
        yield pieces[-1]


def _stream_paragraph(stream: Pieces, pieces: list[str]) -> Pieces:
    """Do the same for text that comes piece by piece, and return the stream's outcomes."""
    before = len(pieces)
    with closing(stream):
        while True:
            try:
                piece = next(stream)
            except StopIteration as end:
                outcomes: list[Outcome] = end.value
                return outcomes
            if isinstance(piece, Progress):
                yield piece
            elif len(pieces) == before:
                yield from _paragraph(piece, pieces)
            else:
                pieces.append(piece)
                yield piece
