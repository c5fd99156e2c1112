"""Run a team's own questions and conversations, and say which go wrong."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from bot.answer import ActionCall, Answer, Status
from bot.desk.conversations import Conversation
from bot.desk.dry_run import dry_run
from bot.desk.simulation import next_message, questions_on_documents
from bot.dialogue.receipts import as_json
from bot.dialogue.request import Request
from bot.dialogue.state import Round
from bot.services import Services
from bot.store.subjects import subject_of
from ingest.document import UnreadableError
from ingest.readers.decoding import decode
from ingest.report import Progress
from knowledge.base.errors import InputError, LLMError
from knowledge.base.text import fold

NO_ACTION = "none"
SESSION = "eval"
MAX_GOAL_TURNS = 12
CONFIRMED = ("waiting", "done", "failed", "unknown")
FURTHEST_FIRST: tuple[Status, ...] = ("handoff", "answered", "declined")

Words = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class ExpectedAction(BaseModel, extra="forbid"):
    name: str  # Or NO_ACTION.
    arguments: dict[str, Any] = {}  # Those that are left out may have any value.

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value

    def faults(self, calls: Sequence[ActionCall]) -> Iterator[str]:
        matching = [call for call in calls if call.name == self.name and _has(call.arguments, self.arguments)]
        if calls if self.name == NO_ACTION else not matching:
            made = "; ".join(f"{call.name} {as_json(call.arguments)}" for call in calls) or NO_ACTION
            yield f"the action is {made}, not {self.name} {as_json(self.arguments) if self.arguments else ''}".strip()


class Expectation(BaseModel, extra="forbid"):
    ask: str = ""
    status: Status | None = None
    source: str | None = None
    contains: Words = []
    lacks: Words = []
    action: ExpectedAction | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.status or self.source or self.contains or self.lacks or self.action)

    def faults(self, answer: Answer, calls: Sequence[ActionCall]) -> Iterator[str]:
        status = self.status or ("answered" if self.source else answer.status)
        if answer.status != status:
            yield f"the status is {answer.status}, not {status}"
        elif self.source and (cited := [source.path for source in answer.sources])[:1] != [self.source]:
            yield f"the source is {', '.join(cited) or 'missing'}, not {self.source}"
        yield from (f"the reply lacks “{words}”" for words in self.contains if not _contains(answer.text, words))
        yield from (f"the reply holds “{words}”" for words in self.lacks if _contains(answer.text, words))
        yield from self.action.faults(calls) if self.action else ()


class Step(Expectation):
    ask: str = Field(min_length=1)


class Goal(Expectation):
    """What a simulated customer wants. The expectations are of the whole conversation."""

    goal: str = Field(min_length=1)


class Case(BaseModel, extra="forbid"):
    user: str | None = None  # Whom the tools are called for. An empty one is an anonymous visitor.
    facts: dict[str, str] = {}
    tools: dict[str, Any] = {}  # What each of these returns, without being called.
    turns: list[Step] = []
    goal: Goal | None = None


@dataclass(frozen=True)
class Failure:
    case: int  # its place in the file, from 1
    question: str
    reply: str
    faults: list[str]


@dataclass(frozen=True)
class Evaluation:
    cases: int
    passed: float  # their share
    failures: list[Failure]


def read_cases(file: Path) -> list[Case]:
    try:  # every value is read as text, or "no" and 1.10 would change
        listed = yaml.load(decode(file.read_bytes()), yaml.BaseLoader)
    except (OSError, UnreadableError, yaml.YAMLError) as error:
        raise InputError(f"Can't read {file}: {' '.join(str(error).split())}.") from error
    if not listed or not isinstance(listed, list):
        raise InputError(f"{file} must hold a list of cases, each starting like `- ask: How much is it?`.")
    return [_case(fields, f"case {number} of {file}") for number, fields in enumerate(listed, 1)]


def evaluate(live: Services, cases: Sequence[Case], progress: Progress) -> Evaluation:
    known = live.toolbox.tools()
    if unknown := {name for case in cases for name in _tools_named_in(case)} - known.keys():
        raise InputError(
            f"A case names the tool {min(unknown)}, which this bot lacks. It has: {', '.join(known) or 'none'}."
        )
    failures, stubs = list[Failure](), dict[str, Any]()
    with dry_run(live, with_llm=True, rehearsal=live.toolbox.rehearsed(stubs, with_lookups=True)) as services:
        for number, case in enumerate(cases, 1):
            stubs.clear()
            stubs.update(case.tools)
            failures += islice(_failures(services, case, number), 1)
            progress("Asking", number, len(cases))
    return Evaluation(len(cases), 1 - len(failures) / len(cases), failures)


def generated(services: Services, count: int, progress: Progress) -> str:
    cases = [
        {"ask": question.ask, "source": passage.path, "contains": question.contains}
        for question, passage in questions_on_documents(services, count, progress)
    ]
    if not cases:
        raise LLMError("The LLM wrote no usable case. Try again, or with a stronger model.")
    return "# An LLM wrote these cases. Read them before you rely on them.\n" + yaml.safe_dump(
        cases, allow_unicode=True, sort_keys=False
    )


def _failures(services: Services, case: Case, number: int) -> Iterator[Failure]:
    user, turns = f"eval-{number}" if case.user is None else case.user or None, list[Round]()
    subject = subject_of(user, SESSION)
    if case.user is not None:  # An earlier case may have had the same one.
        services.customers.forget(subject)
    for concept, value in case.facts.items():
        services.profiles.set(subject, concept, value)

    def ask(message: str) -> Answer:
        answer = services.chain.ask(Request.of(services.settings, message, user, SESSION))
        turns.append(Round(message, answer.text))
        return answer

    for step in case.turns:
        answer = ask(step.ask)
        if faults := list(step.faults(answer, [*answer.receipts, *filter(None, [answer.pending])])):
            yield Failure(number, step.ask, answer.text, faults)
    if goal := case.goal:
        answers = []
        while len(turns) < MAX_GOAL_TURNS and (message := next_message(services, goal.goal, turns)):
            answers.append(ask(message))
        confirmed = [call for call in services.calls.of_conversation(subject, SESSION) if call.state in CONFIRMED]
        if faults := list(goal.faults(_as_one(answers), confirmed)):
            yield Failure(number, goal.goal, "\n".join(f"> {turn.message}\n{turn.reply}" for turn in turns), faults)


def _as_one(answers: Sequence[Answer]) -> Answer:
    """Join a conversation's replies. Its status is the furthest that any of them got."""
    statuses = {answer.status for answer in answers}
    status: Status = next((status for status in FURTHEST_FIRST if status in statuses), "chat")
    sources = [source for answer in answers for source in answer.sources]
    return Answer(text="\n".join(answer.text for answer in answers), status=status, sources=sources)


def as_case(conversation: Conversation) -> str:
    """Return a case that expects the same replies, except that a reply that was rated down must not come again."""
    steps = []
    for turn in (turn for turn in conversation.turns if turn.message and turn.answer.text):  # Skip staff's part.
        step, sources = Step(ask=turn.message), turn.answer.sources
        if turn.rating == -1:
            step.lacks = [turn.answer.text.splitlines()[-1]]
        else:
            step.status, step.source = turn.answer.status, sources[0].path if sources else None
        if call := turn.answer.pending:
            step.action = ExpectedAction(name=call.name, arguments=call.arguments)
        steps.append(step)
    # Facts stated in this conversation are learned again when it is replayed. The case must set the others.
    said = fold(" ".join(turn.message for turn in conversation.turns))
    used = [fact for turn in conversation.turns for fact in turn.facts if fold(fact["value"]) not in said]
    case = Case(facts={fact["concept"]: fact["value"] for fact in used}, turns=steps)
    return yaml.safe_dump([case.model_dump(exclude_defaults=True)], allow_unicode=True, sort_keys=False)


def _case(fields: Any, where: str) -> Case:
    if isinstance(fields, dict) and ("goal" in fields or "turns" not in fields):
        setting = {name: fields.pop(name) for name in ("user", "facts", "tools", "turns") if name in fields}
        fields = setting | ({"goal": fields} if "goal" in fields else {"turns": [fields]})
    try:
        case = Case.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"Correct {fault['loc'][-1] if fault['loc'] else 'the form'} in {where}: {fault['msg']}."
        ) from None
    if all(step.is_empty for step in _expectations(case)):
        raise InputError(
            f"Nothing is expected in {where}, so it can't fail. Add status, source, contains, lacks or action."
        )
    return case


def _expectations(case: Case) -> list[Expectation]:
    return [*case.turns, *filter(None, [case.goal])]


def _tools_named_in(case: Case) -> set[str]:
    return {*case.tools, *(step.action.name for step in _expectations(case) if step.action)} - {NO_ACTION}


def _has(value: Any, expected: Any) -> bool:
    """A case's values are all read as text, so 20 equals "20.0", and true equals "true"."""
    if isinstance(expected, dict):
        return isinstance(value, dict) and all(name in value and _has(value[name], expected[name]) for name in expected)
    if isinstance(expected, list):
        return isinstance(value, list) and len(value) == len(expected) and all(map(_has, value, expected))
    with suppress(ValueError):
        if type(value) in (int, float):
            return bool(value == float(expected))
    return fold(as_json(value)) == fold(expected)


def _contains(text: str, words: str) -> bool:
    """Whether the text contains the words, in any letter case or script. "200" doesn't contain the number 20."""
    return re.search(rf"(?!(?<=\d)\d){re.escape(fold(words))}(?!(?<=\d)\d)", fold(text)) is not None
