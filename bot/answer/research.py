"""Find what bears on a question: condense it, search, apply the staff's lessons, and weigh the result."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.answer.confidence import THRESHOLDS, weigh
from bot.answer.quoting import Quote, Quoter
from bot.condense.finding import Finding, find
from bot.condense.resolving import Resolved, Resolver
from bot.condense.rewriting import rewrite
from bot.lessons.book import Lesson, LessonBook, knowledge_version
from bot.lessons.matching import Matcher
from bot.llm import LLM
from bot.llm.client import Call
from bot.settings import Settings
from bot.turn import Turn
from bot.understanding.reading import Reader
from knowledge.base.errors import LLMError
from knowledge.search import Query

PASSAGES = 5

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class Research:
    resolved: Resolved
    finding: Finding
    quote: Quote | None  # from the best passage
    margin: float  # by which the best passage clears the bar for answering
    lessons: Sequence[Lesson] = ()

    @property
    def is_standalone(self) -> bool:
        return not self.resolved.is_follow_up


@dataclass(frozen=True)
class Researcher:
    settings: Settings
    reader: Reader
    lessons: LessonBook
    condenser: LLM | None

    def research(self, turn: Turn, question: str, call: Call) -> Research:
        approved = self.lessons.approved()
        turn.knowledge_version = knowledge_version(turn.snapshot.generation.token, approved)
        research = self._condensed(turn, question, call)
        # What a follow-up or "my plan" leaves unsaid is part of its meaning. An earlier topic is not.
        finding = research.finding
        meant = finding.asked if research.is_standalone else finding.query
        matcher = Matcher(self.reader, self.settings)
        lessons = matcher.applying(approved, meant, turn.snapshot.names, research.resolved.query.assumed)
        preferred, avoided = (
            {one.path for one in lessons if one.kind == kind and one.path} for kind in ("prefer", "avoid")
        )
        if preferred or avoided:
            query = replace(research.resolved.query, preferred=preferred, avoided=avoided)
            research = self._search(turn, replace(research.resolved, query=query))
            if any(hit.passage.path in preferred for hit in research.finding.hits):
                research = replace(research, margin=max(research.margin, 0))  # staff vouch for the page
        return replace(research, lessons=lessons)

    def _condensed(self, turn: Turn, question: str, call: Call) -> Research:
        resolver = Resolver(self.reader, turn.snapshot)
        resolved = resolver.resolve(question, turn.history.rounds, turn.facts)
        if not self.condenser or not resolved.is_follow_up:  # one that reads as complete costs no call
            return self._search(turn, resolved)
        try:
            prompt = self.settings.condense_prompt
            rewritten = rewrite(question, turn.history, self.condenser, prompt, self.reader.book(question), call)
        except LLMError as error:
            log.warning("A follow-up was searched without the LLM's rewrite. %s", error)
            rewritten = None
        if rewritten and rewritten != question:
            assumed = resolver.resolve(rewritten, [], turn.facts).query.assumed
            resolved = Resolved(Query(rewritten, assumed=assumed), is_follow_up=True)
        return self._search(turn, resolved)

    def _search(self, turn: Turn, resolved: Resolved) -> Research:
        book = self.reader.book(resolved.query.text)
        finding = find(turn.snapshot, resolved, book, PASSAGES)
        if not finding.hits:
            return Research(resolved, finding, None, -math.inf)
        quote = Quoter(turn.snapshot, self.reader, finding.query, finding.variants).quote(finding.hits[0].passage)
        bar = THRESHOLDS[self.settings.caution]
        return Research(resolved, finding, quote, weigh(turn.snapshot, finding, quote, book, bar).strength - bar)
