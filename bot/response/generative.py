"""Have the LLM write an answer: from the cache if it can, with the host's tools, and checked as it streams."""

from __future__ import annotations

import logging
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bot.answer import Answer
from bot.language.pack import Packs
from bot.llm import LLM
from bot.llm.client import Call
from bot.llm.prompts import as_data, count_tokens, is_echo
from bot.memory.recall import bearing_on
from bot.response.cache import AnswerCache
from bot.response.grounding import GroundingCheck, whole_sentences
from bot.response.prompt import NO_ANSWER, Brief, build_prompt
from bot.response.tools import Toolbox
from bot.settings import Settings
from bot.store.subjects import user_of
from bot.turn import Context, Pieces, Reply, Retrieved
from knowledge.base.errors import LLMError
from knowledge.base.text import Locale, in_script, language_of, storable

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

log = logging.getLogger("supportbot")


@dataclass
class _Draft:
    checker: GroundingCheck
    locale: Locale
    room: int  # tokens
    shown: str = ""
    held: str = ""
    gave_up: bool = False  # the model said that the passages don't answer
    tool_calls: int = 0

    def checked(self, pieces: Iterable[str]) -> Generator[str]:
        for sentence in whole_sentences(map(storable, pieces)):
            if is_echo(sentence):
                raise LLMError("The LLM repeated its prompt instead of answering.")
            self.gave_up = NO_ANSWER in sentence.upper() or sentence.upper().strip(" .\n") == "NO ANSWER"
            self.room -= count_tokens(sentence)
            if self.gave_up or self.room < 0:
                return
            if language_of(sentence) == self.locale[:2]:  # models drift between a language's scripts
                sentence = in_script(sentence, self.locale)
            self.held += self.checker.check(sentence)
            # Courtesies wait for a supported sentence, and spaces for more text: nothing shown is taken back.
            if self.checker.passed and (ready := self.held.rstrip()):
                self.shown, self.held = self.shown + ready, self.held[len(ready) :]
                yield ready


@dataclass(frozen=True)
class Generative:
    settings: Settings
    packs: Packs
    llm: LLM
    cache: AnswerCache
    toolbox: Toolbox

    def write(self, found: Retrieved, context: Context, call: Call) -> Pieces:
        """It says nothing if the model finds no answer."""
        brief = self._brief(found, context)
        facts, cacheable = list(brief.facts), self.settings.cache_size and not found.is_follow_up
        if cacheable and (cached := self.cache.get(brief)):
            yield cached[0]
            return Reply(Answer(text=cached[0], status="answered", sources=cached[1], facts=facts, cached=True))
        messages, passages = build_prompt(brief, self.settings)
        their_words = [
            brief.question,
            *(fact.value for fact in brief.facts),
            *(past.message for past in brief.history.rounds),
        ]
        checker = GroundingCheck(passages, "\n".join(their_words))
        draft, fallback = _Draft(checker, brief.locale, 2 * self.settings.answer_tokens), None
        try:
            yield from self._converse(messages, draft, call, user_of(brief.subject))
            if not draft.gave_up and not checker.passed + checker.withheld:
                raise LLMError("The LLM's reply was empty.")
            if checker.withheld >= max(checker.passed, 1):
                raise LLMError("The passages did not bear out the LLM's answer.")
        except LLMError as error:
            log.warning("Fell back to quoting the documents. %s", error)
            fallback = str(error)
        if not checker.passed:
            return Reply(Answer(text="", status="declined", fallback=fallback))
        answer = Answer(text=draft.shown, status="answered", sources=checker.sources, facts=facts, fallback=fallback)
        is_kept = cacheable and not fallback and not draft.tool_calls
        return Reply(answer, (self.cache.entry(brief, draft.shown, checker.sources),) if is_kept else ())

    def _brief(self, found: Retrieved, context: Context) -> Brief:
        bearing = bearing_on(found.query, context.facts, self.packs.of(found.question))
        return Brief(
            context.request.subject,
            found.knowledge_version,
            found.question,
            context.replies.locale,
            found.passages,
            list(dict.fromkeys([*found.facts, *bearing])),
            context.history,
            [lesson.text for lesson in found.lessons if lesson.kind == "guidance"],
        )

    def _converse(self, messages: list[BaseMessage], draft: _Draft, call: Call, user: str | None) -> Generator[str]:
        from langchain_core.messages import AIMessage, ToolMessage

        most = self.settings.tool_calls
        while True:
            tools = self.toolbox.schemas(user) if draft.tool_calls < most else []
            with closing(self.llm.stream(messages, call, tools)) as pieces:
                yield from draft.checked(pieces)
            wanted = call.message.tool_calls[: most - draft.tool_calls] if tools and call.message else []
            if not wanted:
                return
            draft.held = " " if draft.shown else ""  # "Let me look that up" is stale by now
            messages.append(AIMessage("", tool_calls=wanted))
            for tool_call in wanted:
                draft.tool_calls += 1
                result = self.toolbox.run(tool_call, user)
                content = as_data("passage", f"[{draft.checker.add(result)}] {result.text}") if result else "It failed."
                messages.append(ToolMessage(content, tool_call_id=tool_call["id"]))
