"""The engine that understands and answers with an LLM."""

import logging
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from bot.answer import Source, passage_as_dict
from bot.dialogue.acts import Say, Write
from bot.dialogue.commands import Command
from bot.dialogue.engine import Context, Progress, Questions
from bot.dialogue.reply_policy import Outcome
from bot.dialogue.templates import Templates
from bot.llm.cache import PromptCache
from bot.llm.generate import Writer
from bot.llm.prompt import build_prompt
from bot.llm.tools import Toolbox
from bot.llm.understand import Understander
from bot.llm.verify import Verifier
from bot.providers.client import LLM
from bot.retrieval.query import Place, Retrieved
from bot.settings import Settings
from bot.store.subjects import user_of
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
        if not self.llm or asks[0].follows == "pick" or found.is_verbatim:
            return ""
        question = "\n".join(ask.query.question for ask in asks)
        outcome = yield from self._write(self.llm, question, found, questions.templates, context)
        return outcome if isinstance(outcome, str) else [outcome, *(Outcome(outcome.act) for _ in asks[1:])]

    def _write(
        self, llm: LLM, question: str, found: Retrieved, templates: Templates, context: Context
    ) -> Generator[str | Progress, None, Outcome | str]:
        tools = self.toolbox.schemas(user_of(context.request.subject))
        if not (found.sources or tools):
            return ""
        prompt = build_prompt(question, found, context, self.settings)
        outcome = Outcome(facts=tuple(prompt.facts), lessons=tuple(lesson.id for lesson in found.lessons))
        key = self.cache.key(llm.name, tools, [message.text for message in prompt.messages], context.retriever.version)
        if cached := self.cache.get(key):
            yield cached["text"]
            return replace(_written(outcome, [*map(Source.from_dict, cached["sources"])]), is_cached=True)

        verifier = Verifier(self.understander.llm, prompt, context)
        writer = Writer(llm, verifier, self.toolbox, self.settings, prompt, context)
        try:
            yield from writer.write()
        except LLMError as error:
            log.warning("The LLM's answer was not used. %s", error)
            return (yield from _after_failure(writer, templates, replace(outcome, fallback=str(error))))
        if writer.answers == "no" or not writer.text:
            return replace(outcome, act=Write(knows=False) if writer.text else None, suggestions=found.suggestions)
        if writer.sources and writer.answers == "yes" and not writer.tool_calls:
            sources = [passage_as_dict(source) for source in writer.sources]
            context.to_cache.append({"key": key, "text": writer.text, "sources": sources})
        return replace(_written(outcome, writer.sources), is_gap=writer.answers == "partly")


def _after_failure(writer: Writer, templates: Templates, outcome: Outcome) -> Generator[str, None, Outcome | str]:
    """Complete a reply that has begun, from the sections that it cites. After a tool's result, never quote a page."""
    has_looked_up = writer.prompt.has_tool_result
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
