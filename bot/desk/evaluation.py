"""Run a team's own questions and conversations, and say which go wrong."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from bot.answer import Answer, Status
from bot.desk.conversations import Conversation
from bot.desk.dry_run import dry_run
from bot.dialogue.request import Request
from bot.services import Services
from bot.store.subjects import user_subject
from ingest.document import UnreadableError
from ingest.readers.decoding import decode
from knowledge.base.errors import InputError
from knowledge.base.text import fold

Words = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Step(BaseModel, extra="forbid"):
    ask: str = Field(min_length=1)
    status: Status | None = None
    source: str | None = None
    contains: Words = []
    lacks: Words = []

    def faults(self, answer: Answer) -> Iterator[str]:
        status = self.status or ("answered" if self.source else answer.status)
        if answer.status != status:
            yield f"the status is {answer.status}, not {status}"
        elif self.source and (cited := [source.path for source in answer.sources])[:1] != [self.source]:
            yield f"the source is {', '.join(cited) or 'missing'}, not {self.source}"
        yield from (f"the reply lacks “{words}”" for words in self.contains if not _contains(answer.text, words))
        yield from (f"the reply holds “{words}”" for words in self.lacks if _contains(answer.text, words))


class Case(BaseModel, extra="forbid"):
    facts: dict[str, str] = {}
    turns: list[Step] = Field(min_length=1)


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


def evaluate(live: Services, cases: Sequence[Case], progress: Callable[[str, int, int], None]) -> Evaluation:
    failures = []
    with dry_run(live, with_llm=True) as services:
        for number, case in enumerate(cases, 1):
            user = f"eval-{number}"
            for concept, value in case.facts.items():
                services.profiles.set(user_subject(user), concept, value)
            for step in case.turns:
                answer = services.chain.ask(Request.of(services.settings, step.ask, user, "eval"))
                if faults := list(step.faults(answer)):
                    failures.append(Failure(number, step.ask, answer.text, faults))
                    break
            progress("Asking", number, len(cases))
    return Evaluation(len(cases), 1 - len(failures) / len(cases), failures)


def as_case(conversation: Conversation) -> str:
    """Return a case that expects the same replies, except that a reply that was rated down must not come again."""
    steps = []
    for turn in (turn for turn in conversation.turns if turn.message and turn.answer.text):  # Skip staff's part.
        step, sources = Step(ask=turn.message), turn.answer.sources
        if turn.rating == -1:
            step.lacks = [turn.answer.text.splitlines()[-1]]
        else:
            step.status, step.source = turn.answer.status, sources[0].path if sources else None
        steps.append(step)
    # Facts stated in this conversation are learned again when it is replayed. The case must set the others.
    said = fold(" ".join(turn.message for turn in conversation.turns))
    used = [fact for turn in conversation.turns for fact in turn.facts if fold(fact["value"]) not in said]
    case = Case(facts={fact["concept"]: fact["value"] for fact in used}, turns=steps)
    return yaml.safe_dump([case.model_dump(exclude_defaults=True)], allow_unicode=True, sort_keys=False)


def _case(fields: Any, where: str) -> Case:
    if isinstance(fields, dict) and "turns" not in fields:
        fields = {"facts": fields.pop("facts", {}), "turns": [fields]}
    try:
        case = Case.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"Correct {fault['loc'][-1] if fault['loc'] else 'the form'} in {where}: {fault['msg']}."
        ) from None
    if not any(step.status or step.source or step.contains or step.lacks for step in case.turns):
        raise InputError(f"Nothing is expected in {where}, so it can't fail. Add status, source, contains or lacks.")
    return case


def _contains(text: str, words: str) -> bool:
    """Whether the text contains the words, in any letter case or script. "200" doesn't contain the number 20."""
    return re.search(rf"(?!(?<=\d)\d){re.escape(fold(words))}(?!(?<=\d)\d)", fold(text)) is not None
