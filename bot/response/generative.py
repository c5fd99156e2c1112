"""Have the LLM write an answer: from the cache if it can, with the host's tools, and checked as it streams."""

from __future__ import annotations

import logging
import re
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bot.answer import Answer, Status
from bot.language.pack import Packs
from bot.llm import LLM
from bot.llm.client import Call
from bot.llm.prompts import as_data, count_tokens, is_echo
from bot.memory.recall import bearing_on
from bot.response.cache import AnswerCache
from bot.response.grounding import GroundingCheck, UnsupportedError
from bot.response.prompt import NO_ANSWER, Brief, build_prompt
from bot.response.sentences import cited_in, whole_sentences
from bot.response.tools import Toolbox
from bot.settings import Settings
from bot.store.subjects import user_of
from bot.turn import Context, Pieces, Reply, Retrieved
from knowledge.base.errors import LLMError, ModelError
from knowledge.base.text import Locale, in_script, language_of, storable
from knowledge.passage import LIST_ITEM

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
    is_trimmed: bool = False
    tool_calls: int = 0

    def checked(self, pieces: Iterable[str]) -> Generator[str]:
        sentences = whole_sentences(map(storable, pieces))
        for sentence in sentences:
            if is_echo(sentence):
                raise LLMError("The LLM repeated its prompt instead of answering.")
            self.gave_up = NO_ANSWER in sentence.upper() or sentence.upper().strip(" .\n") == "NO ANSWER"
            if self.gave_up and self.shown:
                raise LLMError("The LLM gave up halfway through its answer.")
            if self.gave_up:
                return
            self.room -= count_tokens(sentence)
            if self.room < 0:
                raise LLMError("The LLM's reply was cut off at its limit. Raise SUPPORTBOT_ANSWER_TOKENS.")
            if language_of(sentence) == self.locale[:2] and "`" not in sentence:  # models drift between scripts
                sentence = in_script(sentence, self.locale)
            try:
                self.held += self.checker.checked(sentence)
            except UnsupportedError:
                # A closing flourish can go. Without any other sentence, the rest would be half an answer.
                self.is_trimmed = bool(
                    self.shown and self.checker.is_complete and _is_flourish(sentence) and not next(sentences, None)
                )
                if not self.is_trimmed:
                    raise
                return
            # A remark waits for a supported sentence, a lead-in for what it leads to: nothing shown is taken back.
            if self.checker.is_complete:
                yield from self._released()

    def finished(self) -> Generator[str]:
        if self.gave_up or self.is_trimmed:
            return
        if not (self.held or self.shown):
            raise LLMError("The LLM's reply was empty.")
        self.checker.finish()
        if self.checker.sources or self.held.rstrip().endswith(("?", "？")):  # it may only ask something back
            yield from self._released()

    def _released(self) -> Generator[str]:
        if ready := self.held.rstrip():
            self.shown, self.held = self.shown + ready, self.held[len(ready) :]
            yield ready


def _is_flourish(sentence: str) -> bool:
    return not (cited_in(sentence) or LIST_ITEM.match(sentence) or re.search(r"[\d`|]", sentence))


@dataclass(frozen=True)
class Generative:
    settings: Settings
    packs: Packs
    llm: LLM
    cache: AnswerCache
    toolbox: Toolbox

    def write(self, found: Retrieved, context: Context, call: Call) -> Pieces:
        """It says nothing if the model finds no answer."""
        brief = self.brief(found, context)
        facts = list(brief.facts)
        if cached := self.cache.get(brief):
            yield cached[0]
            return Reply(Answer(text=cached[0], status="answered", sources=cached[1], facts=facts, cached=True))
        messages, passages = build_prompt(brief, self.settings)
        theirs = [found.said, *(fact.value for fact in brief.facts), *(past.message for past in brief.history.rounds)]
        checker = GroundingCheck(passages, theirs, self.packs)
        draft, fallback = _Draft(checker, brief.locale, 2 * self.settings.answer_tokens), None
        try:
            yield from self._converse(messages, draft, call, user_of(brief.subject))
            yield from draft.finished()
        except (LLMError, ModelError) as error:
            log.warning("Fell back to quoting the documents. %s", error)
            fallback = str(error)
        if not draft.shown:
            return Reply(Answer(text="", status="declined", fallback=fallback))
        status: Status = "answered" if checker.sources else "chat"
        answer = Answer(text=draft.shown, status=status, sources=checker.sources, facts=facts, fallback=fallback)
        is_kept = checker.sources and not (fallback or draft.tool_calls or draft.is_trimmed)
        return Reply(answer, self.cache.entries(brief, answer) if is_kept else ())

    def brief(self, found: Retrieved, context: Context) -> Brief:
        bearing = bearing_on(found.query, context.facts, self.packs.of(found.question))
        facts, known = list(dict.fromkeys([*found.facts, *bearing])), [fact.id for fact in context.facts]
        return Brief(context.request.subject, found, context.replies.locale, facts, known, context.history)

    def _converse(self, messages: list[BaseMessage], draft: _Draft, call: Call, user: str | None) -> Generator[str]:
        from langchain_core.messages import ToolMessage

        most = self.settings.tool_calls
        while True:
            tools = self.toolbox.schemas(user) if draft.tool_calls < most else []
            with closing(self.llm.stream(messages, call, tools)) as pieces:
                yield from draft.checked(pieces)
            if not (tools and call.message and call.message.tool_calls):
                return
            draft.held = " " if draft.shown else ""  # "Let me look that up" is stale by now
            messages.append(asking := call.message)  # whole, since providers want their reasoning back
            for tool_call in asking.tool_calls:
                draft.tool_calls += 1
                result = self.toolbox.run(tool_call, user) if draft.tool_calls <= most else None
                content = as_data("passage", f"[{draft.checker.add(result)}] {result.text}") if result else "It failed."
                messages.append(ToolMessage(content, tool_call_id=tool_call["id"] or ""))
