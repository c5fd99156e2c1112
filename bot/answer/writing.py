"""Have the LLM write an answer: from the cache if it can, with the host's tools, and checked as it streams."""

from __future__ import annotations

import logging
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bot.answer.cache import AnswerCache
from bot.answer.checking import Checker, whole_sentences
from bot.answer.prompting import NO_ANSWER, Brief, build_prompt
from bot.answer.result import Answer, Pieces
from bot.answer.tools import Toolbox
from bot.llm import LLM
from bot.llm.client import Call
from bot.llm.prompts import as_data, is_echo
from bot.llm.tokens import count_tokens
from bot.memory.subjects import user_of
from bot.settings import Settings
from bot.turn import Turn
from knowledge.base.errors import LLMError
from knowledge.base.text import Locale, language_of, locale_of, storable, to_simplified, to_traditional

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

log = logging.getLogger("supportbot")


@dataclass
class _Draft:
    checker: Checker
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
            self.held += self.checker.check(_in_script(sentence, self.locale))
            # Courtesies wait for a supported sentence, and spaces for more text: nothing shown is taken back.
            if self.checker.passed and (ready := self.held.rstrip()):
                self.shown, self.held = self.shown + ready, self.held[len(ready) :]
                yield ready


@dataclass(frozen=True)
class Writer:
    settings: Settings
    llm: LLM
    cache: AnswerCache
    toolbox: Toolbox

    def write(self, turn: Turn, brief: Brief, call: Call, declined: Answer, cacheable: bool) -> Pieces:
        """Returns `declined`, with nothing said, if the model finds no answer."""
        if cacheable and (cached := self.cache.get(turn, brief)):
            yield cached[0]
            return replace(declined, status="answered", sources=cached[1], facts=list(brief.facts), cached=True)
        messages, passages = build_prompt(brief, self.settings)
        their_words = [
            brief.question,
            *(fact.value for fact in brief.facts),
            *(past.message for past in brief.history.rounds),
        ]
        checker = Checker(passages, "\n".join(their_words))
        draft, fallback = _Draft(checker, brief.locale, 2 * self.settings.answer_tokens), None
        try:
            yield from self._converse(messages, draft, call, user_of(turn.request.subject))
            if not draft.gave_up and not checker.passed + checker.withheld:
                raise LLMError("The LLM's reply was empty.")
            if checker.withheld >= max(checker.passed, 1):
                raise LLMError("The passages did not bear out the LLM's answer.")
        except LLMError as error:
            log.warning("Fell back to quoting the documents. %s", error)
            fallback = str(error)
        if not checker.passed:
            return replace(declined, fallback=fallback)
        if cacheable and not fallback and not draft.tool_calls:
            self.cache.put(turn, brief, draft.shown, checker.sources)
        return replace(declined, status="answered", sources=checker.sources, facts=list(brief.facts), fallback=fallback)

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


def _in_script(sentence: str, locale: Locale) -> str:
    """Models drift between the two Chinese scripts."""
    if locale == "en" or language_of(sentence) == "en" or locale_of(sentence, locale) == locale:
        return sentence
    return to_simplified(sentence) if locale == "zh-Hans" else to_traditional(sentence)
