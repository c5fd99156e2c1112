"""One turn, from top to bottom: condense the message, retrieve, and answer with what is known of the customer."""

from collections.abc import Callable, Generator
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace

from bot.actions.runner import Runner
from bot.answer import Answer
from bot.dialogue.engine import Context, Engines, Progress
from bot.dialogue.policy import decide
from bot.dialogue.request import Request
from bot.loader import Loader
from bot.memory.customers import Customers
from bot.recorder import Recorder
from bot.responder import Responder
from bot.store.concurrency import Semaphore
from bot.store.erasure_log import key_of
from bot.tracing import Span


@dataclass(frozen=True)
class Chain:
    loader: Loader
    engines: Engines
    responder: Responder
    recorder: Recorder
    runner: Runner
    read_files: Callable[[Context], Context] | None  # It needs an LLM.
    customers: Customers
    cpu: Semaphore
    start_turn: Callable[[], Span]  # It returns the root of the turn's trace.

    def turn(self, request: Request, span: Span) -> Generator[str | Progress, None, Answer]:
        with self.cpu.slot():
            request.raise_if_stopped()
            # The window of recent turns with their acts, the customer's facts, and their ticket.
            context = self.loader.load(request, span)
            if request.files and self.read_files and not context.state.is_held:
                with self.cpu.released():
                    context = self.read_files(context)

            # What the message asks for. A follow-up is condensed over the window into a standalone question.
            with span.child("condense", message=request.message) as step:
                commands = self.engines.understand(replace(context, span=step))
                plan = decide(commands, context.state)
                step.outputs["questions"] = [ask.query.question for ask in plan.questions]

            # Store new facts, an erasure or a ticket.
            request.raise_if_stopped()
            plan, context, redactor = self.recorder.commit(plan, context)

            # One search for each question.
            with span.child("retrieve", questions=[ask.query.question for ask in plan.questions]) as step:
                results = [context.retriever.retrieve(ask.query, step) for ask in plan.questions]
                step.outputs["passages"] = [passage for found in results for passage in found.passages]

        # Run the action that the customer has confirmed.
        if plan.run:
            yield Progress("acting", context.state.locale)
            plan, context = self.runner.carry_out(plan, context)
            results = results[: len(plan.questions)]

        # Quote or write each answer, from the passages and the customer's facts. The model may ask for a next step.
        with self.runner.receipt_assured(plan):
            with span.child("answer") as step:
                draft = yield from self.responder.begin(plan, results, replace(context, span=step))
                plan, context = self.recorder.commit_next_step(draft.next_step, plan, context, redactor)
                reply = yield from self.responder.finish(draft, plan, results, context)
                step.outputs["text"] = reply.answer.text
            self.recorder.record(reply, plan, results, context, redactor)
        return reply.answer

    def run(self, request: Request) -> Generator[str | Progress | Answer]:
        """Yield the text as it comes, and the Answer once the turn is stored."""
        is_shared = request.has_session or request.has_request_id  # otherwise no other call can be in its session
        with (
            self.customers.session_lock(request.subject, request.session) if is_shared else nullcontext(),
            self.start_turn().child("supportbot", message=request.message) as span,
        ):
            self.customers.catch_up(request.subject)
            if request.has_request_id and (answer := self.loader.answer_for_retry(request)):
                yield answer.text
            else:
                answer = yield from self.turn(request, span)
            span.outputs.update(text=answer.text, status=answer.status)
            span.operation.set(_attributes_of(request, answer))
            span.operation.capture_messages(request.message, answer.text)
        yield answer

    def stream(self, request: Request) -> Generator[str | Answer]:
        """Run the turn, and leave out what is only progress."""
        with closing(self.run(request)) as items:
            yield from (item for item in items if not isinstance(item, Progress))

    def ask(self, request: Request) -> Answer:
        *_, answer = self.run(request)
        assert isinstance(answer, Answer)
        return answer


def _attributes_of(request: Request, answer: Answer) -> dict[str, str | bool]:
    return {
        "gen_ai.conversation.id": key_of(repr((request.subject, request.session))),  # A session's name is a secret.
        "supportbot.answer.id": answer.id,
        "supportbot.answer.status": answer.status,
        "supportbot.answer.cached": answer.cached,
        "supportbot.answer.fallback": bool(answer.fallback),
    }
