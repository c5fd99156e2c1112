"""Answer one question: condense, search, then quote, generate, ask back or decline."""

import logging
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace

from bot.answer.checking import Checker
from bot.answer.confidence import THRESHOLDS, weigh
from bot.answer.quoting import Quoter
from bot.answer.result import Answer
from bot.condense.finding import Finding, find
from bot.condense.resolving import Resolved, Resolver
from bot.condense.rewriting import rewrite
from bot.llm import LLM
from bot.llm.client import Call
from bot.memory.facts import Fact
from bot.memory.relevance import bearing_on
from bot.settings import Settings
from bot.turn import Turn
from bot.understanding.reading import Reader
from knowledge.base.errors import LLMError
from knowledge.search import Query

PASSAGES = 5
LLM_LENIENCE = 7.0  # an LLM can tell for itself that a weak match doesn't answer

Pieces = Generator[str, None, Answer]  # the answer's `text` is left to the caller, who joins the pieces

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class Answerer:
    settings: Settings
    reader: Reader
    llm: LLM | None
    condenser: LLM | None

    def answer(self, turn: Turn, question: str) -> Pieces:
        call = Call(stop=turn.request.stop)
        finding, margin = self._find(turn, question, call)
        answer = Answer(
            text="", status="declined", query=finding.query, passages=[hit.passage for hit in finding.hits]
        )
        if self.llm and margin > -LLM_LENIENCE:
            answer = yield from self._generate(self.llm, turn, question, finding, call, answer)
            if not answer.fallback:
                return replace(answer, tokens=call.tokens)
        if margin >= 0:
            answer = yield from self._quote(turn, finding, answer)
        elif not answer.sources:
            yield turn.replies.say("declined")
        return replace(answer, tokens=call.tokens)

    def _find(self, turn: Turn, question: str, call: Call) -> tuple[Finding, float]:
        """What was found, and by how much its best passage clears the bar for answering."""
        resolver, book = Resolver(self.reader, turn.snapshot), self.reader.book(question)
        resolved = resolver.resolve(question, turn.history.rounds, turn.facts)

        def attempt(resolved: Resolved) -> tuple[Finding, float]:
            finding = find(turn.snapshot, resolved, book, PASSAGES)
            strength = weigh(turn.snapshot, finding, book).strength if finding.hits else float("-inf")
            return finding, strength - THRESHOLDS[self.settings.caution]

        if not self.condenser or not resolved.previous:
            return attempt(resolved)
        # A question that reads as complete and finds its answer needs no rewriting.
        own = None if resolved.is_follow_up else attempt(resolved)
        if own and own[1] >= 0:
            return own
        try:
            rewritten = rewrite(
                question, turn.history, self.condenser, self.settings.condense_prompt, book, call
            )
        except LLMError as error:
            log.warning("A follow-up was searched without the LLM's rewrite. %s", error)
            rewritten = None
        if rewritten and rewritten != question:
            return attempt(
                Resolved(Query(rewritten, assumed=resolver.resolve(rewritten, [], turn.facts).query.assumed))
            )
        return own or attempt(resolved)

    def _quote(self, turn: Turn, finding: Finding, answer: Answer) -> Pieces:
        quote = Quoter(turn.snapshot, self.reader, finding.query, finding.variants).quote(
            finding.hits[0].passage
        )
        yield ("\n\n" if answer.sources else "") + quote.text
        sources = [
            replace(source, support=source.support + quote.source.support)
            if source.id == quote.source.id
            else source
            for source in answer.sources
        ]
        if all(source.id != quote.source.id for source in sources):
            sources.append(quote.source)
        return replace(
            answer, status="answered", sources=sources, facts=answer.facts or _behind(finding, turn)
        )

    def _generate(
        self, llm: LLM, turn: Turn, question: str, finding: Finding, call: Call, answer: Answer
    ) -> Pieces:
        from bot.answer.generating import Brief, build_prompt, checked_sentences

        facts = list(
            dict.fromkeys(
                [*_behind(finding, turn), *bearing_on(finding.query, turn.facts, self.reader.book(question))]
            )
        )
        brief = Brief(question, turn.replies.locale, answer.passages, facts, turn.history)
        messages, passages = build_prompt(brief, self.settings)
        their_words = [
            question,
            *(fact.value for fact in facts),
            *(past.message for past in turn.history.rounds),
        ]
        checker = Checker(passages, "\n".join(their_words))
        try:
            with closing(llm.stream(messages, call)) as pieces:
                answers = yield from checked_sentences(
                    pieces, checker, brief.locale, 2 * self.settings.answer_tokens
                )
            if not answers:
                yield turn.replies.say("declined")
                return answer
            if checker.withheld >= checker.passed:
                raise LLMError(
                    "The passages did not bear out the LLM's answer."
                    if checker.withheld
                    else "The LLM's reply was empty."
                )
        except LLMError as error:
            log.warning("Fell back to quoting the documents. %s", error)
            answer = replace(answer, fallback=str(error))
        if not checker.passed:
            return answer
        return replace(answer, status="answered", sources=checker.sources, facts=facts)


def _behind(finding: Finding, turn: Turn) -> list[Fact]:
    """The facts that named the variants which the answer assumes."""

    def names_one(fact: Fact) -> bool:
        return any(mention.name in finding.assumed for mention in turn.snapshot.names.variants_in(fact.value))

    return list(filter(names_one, turn.facts)) if finding.assumed else []
