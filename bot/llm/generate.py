"""Write one answer: stream what is copied, hold the rest until it is verified, and repair it once."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from langchain_core.messages import HumanMessage

from bot.answer import Source
from bot.dialogue.engine import Context, Progress
from bot.dialogue.reply_policy import Proposal
from bot.llm.prompt import NO_ANSWER, Prompt
from bot.llm.sentences import bare, renumbered, whole_sentences, without_citations
from bot.llm.tools import ToolUse
from bot.llm.verify import Objection, Verifier
from bot.providers.client import LLM, Call
from bot.providers.prompts import OUR_TAG
from bot.providers.thinking import CLOSING, after_reasoning
from bot.settings import Settings
from knowledge.base.errors import LLMError
from knowledge.base.text import in_script
from knowledge.passage import closest_line, lines_of

REPAIR = """The sources don't support all of that:
{objections}
Write the reply again{rest}. Keep each other sentence word for word. Take a suggested correction word for word \
if the passages support it. Otherwise correct the sentence or leave it out. \
If nothing that answers is left, reply {no_answer}."""


@dataclass
class Writer:
    llm: LLM
    verifier: Verifier
    tools: ToolUse
    settings: Settings
    prompt: Prompt
    context: Context
    shown: list[str] = field(default_factory=list)  # The sentences that were sent, as the model wrote them.
    text: str = ""  # The same as the customer has them, with markers that count within `sources`.
    sources: list[Source] = field(default_factory=list)  # Those that are cited, in the order of their first marker.
    answers: str = "yes"  # Whether the reply answers the question, in a verdict's terms.
    _held: list[str] = field(default_factory=list)  # The sentences that wait for a verdict.
    _space: str = ""  # It followed the last sentence shown, and is sent with the next.

    def write(self) -> Generator[str | Progress]:
        """Yield no text if the model finds no answer. Raise LLMError if it fails, or can't repair its reply."""
        yield self._progress("writing")
        yield from self._draft()
        if self.tools.next_step:
            yield from self._show_lead_in()
            return
        if self.settings.verify == "block":
            if objections := (yield from self._verify()):
                yield from self._repair(objections)
        elif self._held and not (self.sources or self.prompt.has_procedure or self.verifier.cited("".join(self._held))):
            self.answers = "asks" if self._held[-1].rstrip().endswith(("?", "？")) else "no"
        yield from self._show_held()
        if self.settings.verify == "log" and self.shown:
            with suppress(LLMError):  # The customer has the reply already.
                self._judge([], self.shown)
        if not self.sources and self.answers in ("yes", "partly") and self.prompt.sources:
            # The reply is supported but has no markers. A tool's result, or else the best section, is its source.
            looked_up = [self.prompt.sources.index(source) + 1 for source in self.tools.lookups[-1:]]
            self._cite(self.text, looked_up or ([] if self.prompt.has_procedure else [1]))

    def _show_lead_in(self) -> Generator[str | Progress]:
        """Show what the model wrote beside a proposal or a handover, if it is supported. The step stands without it."""
        if isinstance(self.tools.next_step, Proposal) and self.tools.lead_in:
            yield from self._read(whole_sentences([self.tools.lead_in]), may_stream=False)
        with suppress(LLMError):
            if not (self.settings.verify == "block" and (yield from self._verify())):
                yield from self._show_held()

    def _draft(self, is_repair: bool = False) -> Generator[str | Progress]:
        """Call the model, and again after each round of tools. What is not shown by the end is left in `_held`."""
        context, tools = self.context, self.tools.schemas
        while not self.tools.next_step:
            may_call_tools = self.tools.may_call
            call = Call(
                self.prompt.messages, self.settings.answer_tokens, context.meter, context.span, tools, may_call_tools
            )
            with closing(self.llm.stream(call)) as pieces:
                yield from self._read(whole_sentences(pieces), may_stream=not (is_repair or self.llm.reasons_untagged))
            assert call.reply  # The client raises if nothing came.
            self.prompt.messages.append(call.reply)  # It stays whole, since providers want their reasoning back.
            if not call.reply.tool_calls:
                return
            if not may_call_tools:
                raise LLMError("The LLM went on calling tools. Raise SUPPORTBOT_TOOL_CALLS if it needs more.")
            yield self._progress("looking_up")
            self.tools.run(call.reply.tool_calls, self.prompt)

    def _read(self, sentences: Iterable[str], may_stream: bool) -> Generator[str]:
        self._held, self.answers, has_given_up = [], "yes", False
        sent = {bare(sentence) for sentence in self.shown}  # A model may begin again after a tool or an objection.
        for sentence in sentences:
            if CLOSING.search(sentence):  # All before the tag was reasoning.
                self._held, has_given_up, sentence = [], False, after_reasoning(sentence).lstrip()
                sent = {bare(sentence) for sentence in self.shown}
            has_given_up |= NO_ANSWER in sentence.upper() or sentence.upper().strip(" .\n") == "NO ANSWER"
            if sentence.strip() and bare(sentence) not in sent:
                self._held.append(sentence)
                if may_stream and not has_given_up and self._needs_no_verdict():
                    yield from self._show_held()
        if has_given_up:
            self._held, self.answers = [], "partly" if self.shown else "no"

    def _needs_no_verdict(self) -> bool:
        """Even where nothing is blocked, text waits for a citation, since reasoning and preambles have none."""
        if self.settings.verify == "block":
            return len(self._held) == 1 and self.verifier.is_copied(self._held[0])
        return bool(self.verifier.cited(self._held[-1]))

    def _repair(self, objections: Sequence[Objection]) -> Generator[str | Progress]:
        yield self._progress("repairing")
        listed = "\n".join(
            f"- {self._held[item.sentence - 1].strip()} ({item.why})"
            + (f"\n  Suggested: {item.instead}" if item.instead else "")
            for item in objections
        )
        rest = (
            f", from after these words, which were sent: “{without_citations(self.text)[-200:]}”" if self.text else ""
        )
        self.prompt.messages.append(HumanMessage(REPAIR.format(objections=listed, rest=rest, no_answer=NO_ANSWER)))
        yield from self._draft(is_repair=True)
        if self.tools.next_step:
            self._held = []
        elif self.answers != "yes" or (yield from self._verify()):
            raise LLMError("The LLM's answer said something that its sources don't.")

    def _verify(self) -> Generator[Progress, None, list[Objection]]:
        if not self._held:
            return []
        yield self._progress("checking")
        return self._judge(self.shown, self._held)

    def _judge(self, before: Sequence[str], sentences: Sequence[str]) -> list[Objection]:
        """Get a verdict, and keep each rejected sentence beside its source, for the console."""
        verdict = self.verifier.verdict("".join(before), sentences)
        self.answers = "partly" if verdict.answers == "no" and self.sources else verdict.answers
        for objection in verdict.unsupported:
            sentence = sentences[objection.sentence - 1]
            rejection = {"sentence": without_citations(sentence).strip(), "why": objection.why[:200]}
            if source := next(iter(self.verifier.cited(sentence) or self.prompt.sources), None):
                rejection |= {"path": source.path, "source": closest_line(sentence, source) or source.text[:500]}
            self.context.rejections.append(rejection)
        return verdict.unsupported

    def _show_held(self) -> Generator[str]:
        sentences, self._held = self._held, []
        if OUR_TAG.search("".join(sentences)):
            raise LLMError("The LLM repeated its prompt instead of answering.")
        for sentence in sentences:
            numbered = renumbered(sentence, partial(self._cite, sentence))
            text = self._space + in_script(numbered, self.context.state.locale)  # Models drift between scripts.
            if piece := text.rstrip() if self.text else text.strip():
                self.shown.append(sentence)
                self.text, self._space = self.text + piece, text[len(text.rstrip()) :]
                yield piece

    def _cite(self, sentence: str, numbers: Sequence[int]) -> list[int]:
        """Turn the prompt's numbers into the answer's, and add the line that the sentence rests on to each source."""
        markers = []
        for source in self.prompt.numbered(numbers) if self.answers != "no" else ():
            known = [replace(cited, support=source.support) for cited in self.sources]
            if source not in known:
                self.sources.append(replace(source, support=()))
            index = [*known, source].index(source)
            lines = [line] if (line := closest_line(sentence, source)) else lines_of(source.text)
            self.sources[index] = replace(source, support=tuple(dict.fromkeys([*self.sources[index].support, *lines])))
            markers.append(index + 1)
        return list(dict.fromkeys(markers))

    def _progress(self, key: str) -> Progress:
        return Progress(key, self.context.state.locale)
