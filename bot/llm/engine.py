"""The engine that understands and answers with an LLM."""

import logging
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from bot.actions.toolbox import Toolbox
from bot.answer import Source, passage_as_dict
from bot.dialogue.acts import Say, Write
from bot.dialogue.commands import Command
from bot.dialogue.engine import Context, Progress, Questions
from bot.dialogue.reply_policy import Outcome
from bot.dialogue.templates import Templates
from bot.llm.cache import PromptCache
from bot.llm.generate import Writer
from bot.llm.prompt import build_prompt, procedure_of
from bot.llm.tools import ToolUse
from bot.llm.understand import Understander
from bot.llm.verify import Verifier
from bot.providers.client import LLM
from bot.retrieval.query import Place, Retrieved
from bot.settings import Settings
from knowledge.base.errors import LLMError

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class LLMEngine:
    llm: LLM | None  # None if there is only a `condense_llm`, and answers are quoted.
    understander: Understander  # Its model verifies too.
    toolbox: Toolbox
    cache: PromptCache
    settings: Settings

    def understand(self, context: Context) -> Sequence[Command] | None:
        return self.understander.understand(context)

    def answer(self, questions: Questions, context: Context) -> Generator[str | Progress, None, list[Outcome] | str]:
        """Write one reply to all the questions. A picked page or a lesson is left to the local engine, by ""."""
        asks, found = questions.plan.questions, _joined(questions.results)
        is_taught = found.is_verbatim and not questions.plan.procedure
        if not self.llm or asks[0].follows == "pick" or is_taught:
            return ""
        tools = ToolUse(self.toolbox, self.settings.tool_calls, context)
        outcome = yield from self._write(self.llm, questions, found, tools, context)
        if procedure_of(questions.plan, context.state):
            context.lookups.extend(map(passage_as_dict, tools.lookups))
        if isinstance(outcome, str):
            return outcome
        outcome = replace(outcome, may_need_sign_in=outcome.is_declined and bool(tools.locked))
        return [outcome, *(Outcome(outcome.act) for _ in asks[1:])]

    def _write(
        self, llm: LLM, questions: Questions, found: Retrieved, tools: ToolUse, context: Context
    ) -> Generator[str | Progress, None, Outcome | str]:
        if not (found.sources or tools.schemas):
            return ""
        prompt = build_prompt(questions.plan, found, context, self.settings, bool(tools.schemas))
        outcome = Outcome(facts=tuple(prompt.facts), lessons=tuple(lesson.id for lesson in found.lessons))
        texts = [message.text for message in prompt.messages]
        if cached := self.cache.get(key := self.cache.key(llm.name, tools.schemas, texts, context.retriever.version)):
            yield cached["text"]
            return replace(_written(outcome, [*map(Source.from_dict, cached["sources"])]), is_cached=True)

        writer = Writer(llm, Verifier(self.understander.llm, prompt, context), tools, self.settings, prompt, context)
        try:
            yield from writer.write()
        except LLMError as error:
            log.warning("The LLM's answer was not used. %s", error)
            if questions.plan.run and not writer.text:  # The receipt is a whole reply.
                return str(error)
            return (yield from _after_failure(writer, questions.templates, replace(outcome, fallback=str(error))))
        if tools.next_step:
            return replace(_written(outcome, writer.sources), next_step=tools.next_step)
        if writer.answers == "no" or not writer.text:
            return replace(outcome, act=Write(knows=False) if writer.text else None, suggestions=found.suggestions)
        is_personal = tools.count or any(source.kind == "tool" for source in prompt.sources)
        if writer.sources and writer.answers == "yes" and not is_personal:
            sources = [passage_as_dict(source) for source in writer.sources]
            context.to_cache.append({"key": key, "text": writer.text, "sources": sources})
        return replace(_written(outcome, writer.sources), is_gap=writer.answers == "partly")


def _after_failure(writer: Writer, templates: Templates, outcome: Outcome) -> Generator[str, None, Outcome | str]:
    """Complete a reply that has begun, from the sections that it cites. After a tool's result, never quote a page."""
    has_looked_up = writer.tools.lookups or any(source.kind == "tool" for source in writer.sources)
    if not (writer.text or has_looked_up):
        return outcome.fallback or ""
    if not writer.text:
        yield templates.render([Say("lookup_failed")])
        return replace(outcome, act=Write(knows=False))
    if has_looked_up:
        yield "\n\n" + templates.render([Say("broke_off")])
    else:
        yield "\n\n".join(["", templates.render([Say("in_full")]), templates.sections(writer.sources)])
    return _written(outcome, writer.sources)


def _written(outcome: Outcome, sources: Sequence[Source]) -> Outcome:
    places = tuple(Place.of(source) for source in sources if source.kind != "tool")
    return replace(outcome, act=Write(places), sources=tuple(sources))


def _joined(results: Sequence[Retrieved]) -> Retrieved:
    """Join what was found for several questions, with each one's best sections first."""
    if len(results) == 1:
        return results[0]
    by_rank = (source for rank in zip_longest(*(found.sources for found in results)) for source in rank if source)
    sources = {(source.path, source.text): source for source in by_rank}
    lessons = {lesson.id: lesson for found in results for lesson in found.lessons}
    return Retrieved(sources=(*sources.values(),), lessons=(*lessons.values(),), suggestions=results[0].suggestions)
