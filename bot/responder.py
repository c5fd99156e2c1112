"""The step that replies: the opening, the engines' answer to each question, and the closing, as one text."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

from bot.answer import Answer
from bot.dialogue.acts import Act, ConfirmErase, Recite, ReportAction, Say
from bot.dialogue.commands import Ask, Plan
from bot.dialogue.engine import Context, Engines, Pieces, Progress, Questions
from bot.dialogue.receipts import receipt_source
from bot.dialogue.reply_policy import NextStep, Outcome, closing_acts, opening_acts, procedure_acts, status_of
from bot.dialogue.templates import Templates
from bot.retrieval.query import Retrieved
from bot.settings import Settings


@dataclass(frozen=True)
class Draft:
    """A reply without its closing."""

    pieces: list[str]
    acts: Sequence[Act]
    outcomes: Sequence[Outcome]

    @property
    def next_step(self) -> NextStep | None:
        return next((outcome.next_step for outcome in self.outcomes if outcome.next_step), None)


@dataclass(frozen=True)
class Reply:
    answer: Answer
    acts: Sequence[Act]
    is_gap: bool  # the documents lack something that was asked


@dataclass(frozen=True)
class Responder:
    engines: Engines
    settings: Settings

    def begin(
        self, plan: Plan, results: Sequence[Retrieved], context: Context
    ) -> Generator[str | Progress, None, Draft]:
        """Give the opening and the answers."""
        templates, acts, pieces = self._templates(plan, context), opening_acts(plan, context.state), list[str]()
        yield from _paragraph(templates.render(acts), pieces)
        outcomes = yield from _stream_paragraph(
            self.engines.answer(Questions(plan, results, templates), context), pieces
        )
        return Draft(pieces, [*acts, *dict.fromkeys(outcome.act for outcome in outcomes if outcome.act)], outcomes)

    def finish(
        self, draft: Draft, plan: Plan, results: Sequence[Retrieved], context: Context
    ) -> Generator[str, None, Reply]:
        state, pieces, outcomes = context.state, draft.pieces, draft.outcomes
        suggestions = next((outcome.suggestions for outcome in outcomes if outcome.suggestions), ())
        ending = [act for act in closing_acts(plan, outcomes, state) if act not in draft.acts]
        if not (ending or pieces or plan.is_silent):  # What the model asked for could not be stored.
            ending = [Say("broke_off")]
        yield from _paragraph(self._templates(plan, context).render(ending, suggestions), pieces)
        acts = [*draft.acts, *ending, *procedure_acts(plan)]

        status = status_of(plan, outcomes)
        recited = tuple(fact_id for act in acts if isinstance(act, Recite | ConfirmErase) for fact_id in act.fact_ids)
        facts = [*(fact for outcome in outcomes for fact in outcome.facts), *state.facts_by_id(recited)]
        sources = [source for outcome in outcomes for source in outcome.sources]
        sources = sources or ([receipt_source(plan.report_on)] if plan.report_on else [])
        answer = Answer(
            id=context.request.id,
            text="".join(pieces),
            status=status,
            language=state.locale,
            sources=sources if status == "answered" else [],
            suggestions=list(suggestions) if status == "declined" else [],
            query=" ".join(map(_question_for_record, plan.questions, results)) or None,
            passages=[passage for found in results for passage in found.passages],
            facts=list(dict.fromkeys(facts)),
            lessons=list(dict.fromkeys(lesson for outcome in outcomes for lesson in outcome.lessons)),
            fallback=next((outcome.fallback for outcome in outcomes if outcome.fallback), None),
            cached=any(outcome.is_cached for outcome in outcomes),
            tokens=context.meter.usage.total,
            usage=context.meter.usage,
            pending=plan.ask_about,
            receipts=[call for call in state.untold if call.state == "done" and ReportAction(call.id) in acts],
        )
        return Reply(answer, acts, is_gap=status == "declined" or any(outcome.is_gap for outcome in outcomes))

    def _templates(self, plan: Plan, context: Context) -> Templates:
        return Templates(context.catalogue, plan, context.state, context.retriever, self.settings)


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
