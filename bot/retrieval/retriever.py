"""Find what bears on each question: condense it, search, apply the staff's lessons, and weigh the result."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from bot.answer import Fact
from bot.language.numbers import literals
from bot.language.pack import Packs
from bot.lessons.book import Lesson, LessonBook, Matcher, knowledge_version
from bot.llm import LLM
from bot.llm.client import Call
from bot.memory.history import Round
from bot.retrieval.condense import Condensed, Condenser, rewrite
from bot.retrieval.excerpts import Excerpter, is_shown
from bot.retrieval.spelling import respelled
from bot.settings import Settings
from bot.turn import Ask, Context, Continue, Excerpt, Plan, Retrieved
from knowledge.base.errors import LLMError
from knowledge.base.fitted import FITTED
from knowledge.base.terms import terms
from knowledge.base.text import language_of
from knowledge.index.names import Name, Names
from knowledge.knowledge_base import Snapshot
from knowledge.passage import Passage, units_of
from knowledge.search import Hit, Query, as_prose, search

CONFIDENCE, AMBIGUITY = FITTED["confidence"], FITTED["ambiguity"]
PASSAGES = 5
MOST_CHOICES = 6
READ_ON = 12  # passages of a page in which "tell me more" looks for something new

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class Retriever:
    settings: Settings
    packs: Packs
    lessons: LessonBook
    llm: LLM | None  # the one that condenses
    has_writer: bool  # guidance is for an LLM that writes the answer

    def retrieve(self, plan: Plan, context: Context, call: Call) -> tuple[Retrieved, ...]:
        approved = self.lessons.approved() if plan.questions else []
        version = knowledge_version(context.snapshot.generation.token, approved)
        condenser, rounds = Condenser(self.packs, context.snapshot.names), list(context.history.rounds)
        found: list[Retrieved] = []
        for command in plan.questions:
            if isinstance(command, Continue):
                question = context.state.last_query or ""
                question = condenser.with_detail(question, command.detail) if command.detail else question
                condensed = replace(condenser.condense(question, [], context.facts), is_follow_up=True)
            else:
                question, condensed = command.question, self._rewritten(command.question, rounds, context, call)
            one = self._with_lessons(Retrieved(command, question, version), condensed, approved, context)
            if isinstance(command, Ask) and _is_in_vain(command, one, context.state.last):
                one = replace(one, command=(command := Continue("failed")), question=one.query)
            found.append(self._gone_on(one, context) if isinstance(command, Continue) and not command.detail else one)
            rounds.append(Round(question, "", status="answered" if one.margin >= 0 else "declined", query=one.query))
        return tuple(found)

    def condense(self, question: str, rounds: Sequence[Round], facts: Sequence[Fact], snapshot: Snapshot) -> Condensed:
        pack = self.packs.of(question)
        mended = respelled(question, snapshot.keywords, pack.encoder) if pack.is_spelt else question
        return Condenser(self.packs, snapshot.names).condense(mended, rounds, facts)

    def _rewritten(self, question: str, rounds: Sequence[Round], context: Context, call: Call) -> Condensed:
        condensed, pack = self.condense(question, rounds, context.facts, context.snapshot), self.packs.of(question)
        if not condensed.is_follow_up and len(rounds) > len(context.history.rounds):  # a second, separate question
            return self.condense(question, context.history.rounds, context.facts, context.snapshot)
        if not self.llm or not condensed.is_follow_up:  # one that reads as complete costs no call
            return condensed
        try:
            history = replace(context.history, rounds=rounds)
            rewritten = rewrite(question, history, self.llm, self.settings.condense_prompt, pack, call)
        except LLMError as error:
            log.warning("A follow-up was searched without the LLM's rewrite. %s", error)
            return condensed
        if not rewritten or rewritten == question:
            return condensed
        assumed = self.condense(rewritten, [], context.facts, context.snapshot).query.assumed
        return Condensed(Query(rewritten, assumed=assumed), is_follow_up=True)

    def _with_lessons(
        self, asked: Retrieved, condensed: Condensed, approved: Sequence[Lesson], context: Context
    ) -> Retrieved:
        found, query = self._search(asked, condensed, context), condensed.query
        # What a follow-up or "my plan" leaves unsaid is part of its meaning. An earlier topic is not.
        meant = found.query if condensed.is_follow_up else query.text
        lessons = Matcher(self.packs, self.settings).applying(approved, meant, context.snapshot.names, query.assumed)
        preferred, avoided = (
            {one.path for one in lessons if one.kind == kind and one.path} for kind in ("prefer", "avoid")
        )
        if preferred or avoided:
            steered = replace(condensed, query=replace(query, preferred=preferred, avoided=avoided))
            found = self._search(asked, steered, context)
            if any(passage.path in preferred for passage in found.passages):
                found = replace(found, margin=max(found.margin, 0))  # staff vouch for the page
        return replace(found, lessons=tuple(one for one in lessons if one.kind != "guidance" or self.has_writer))

    def _search(self, asked: Retrieved, condensed: Condensed, context: Context) -> Retrieved:
        snapshot, question, names = context.snapshot, condensed.query.text, context.snapshot.names
        hits = search(snapshot, condensed.query, PASSAGES)
        if not hits:
            return replace(asked, query=question)
        passages = tuple(hit.passage for hit in hits)
        query, assumed = Condenser(self.packs, names).spelt_out(condensed, passages[0])
        variants = frozenset([*(mention.name for mention in names.variants_in(question)), *condensed.query.assumed])
        excerpt = Excerpter(snapshot, self.packs, query, variants).excerpt(passages[0])
        may_ask_back = context.state.last.awaiting != "variant" and language_of(question) == language_of(excerpt.text)
        return replace(
            asked,
            query=query,
            is_follow_up=condensed.is_follow_up,
            passages=passages,
            variants=variants,
            excerpt=excerpt,
            margin=self._margin(snapshot, hits[0], excerpt, question, query),
            choices=_choices(passages, excerpt, variants, names) if may_ask_back else (),
            facts=_naming(assumed, context.facts, names),
        )

    def _margin(self, snapshot: Snapshot, best: Hit, excerpt: Excerpt, question: str, query: str) -> float:
        """By how much the passage clears the bar for answering. docs/benchmarks.md has the method."""
        pack = self.packs.of(question)
        asked = dict.fromkeys(terms(pack.grammar.without(question, "question", "filler")))
        if pack.language == language_of(best.passage.text):
            coverage = snapshot.keywords.coverage(asked, best.passage.with_heading)
        else:  # no terms are shared, so the encoder has to tell
            coverage = min(max(2 * (best.similarity - 0.33), 0), 0.6)
        signals = {
            "relevance": max(best.relevance, excerpt.relevance),
            "similarity": best.similarity,
            "coverage": coverage,
            "fused": best.fused,
            "length": math.log(1 + len(asked) / CONFIDENCE["terms_per_word"][pack.language]),
            "choice": math.log(len(snapshot.keywords.ids)),
            "bias": 1,
        }
        margin = sum(CONFIDENCE[name] * signal for name, signal in signals.items())
        margin -= CONFIDENCE["threshold"][self.settings.caution]
        if margin < 0 and query != question:  # with what it left unsaid, the question may fit better
            (relevance,) = snapshot.reranker.score(query, [as_prose(best.passage, query)])
            margin += CONFIDENCE["relevance"] * max(0, relevance - signals["relevance"])
        return float(margin)

    def _gone_on(self, found: Retrieved, context: Context) -> Retrieved:
        """With an excerpt that the customer has not seen: the rest of the page, or another thing to try."""
        shown, snapshot = "\n".join(past.reply for past in context.state.rounds), context.snapshot
        found = replace(found, excerpt=None, choices=(), lessons=(), query=found.question)
        seen = [one for one in found.passages if any(is_shown(unit.text, shown) for unit in units_of(one.text))]
        was_answered = any(past.status != "declined" for past in context.state.rounds if past.query == found.query)
        if not (seen or (found.margin >= 0 and was_answered)):
            return found
        first = (seen or found.passages)[0]
        page = [entry.passage for entry in snapshot.catalogue.fetch(range(first.id, first.id + READ_ON))]
        onward = [passage for passage in page if passage.path == first.path]
        if found.command == Continue("failed"):
            close = [one for one in found.passages if one.score > first.score - AMBIGUITY["equal"]]
            onward = [passage for passage in onward if passage.section == first.section] + close
        excerpter = Excerpter(snapshot, self.packs, found.query, found.variants)
        rivals = {rival for name in found.variants for rival in snapshot.names.rivals(name)}
        onward = [passage for passage in onward if rivals.isdisjoint(snapshot.names.subjects_of(passage))]
        excerpt = next(filter(None, (excerpter.unshown(passage, shown) for passage in onward)), None)
        return replace(found, excerpt=excerpt, margin=0)


def _is_in_vain(ask: Ask, found: Retrieved, last: Round) -> bool:
    """A problem that finds only what the customer was just told says that it didn't help."""
    is_repeated = found.excerpt and found.margin >= 0 and is_shown(found.excerpt.text, last.reply)
    return bool(is_repeated and not ask.is_explicit and ask.question != last.message)


def _choices(passages: Sequence[Passage], excerpt: Excerpt, meant: frozenset[Name], names: Names) -> tuple[str, ...]:
    """The variants that fit equally where nothing says which is meant, or none if the excerpt holds for all."""
    best, *others = passages
    for subject in sorted(names.subjects_of(best), key=lambda name: name.group):
        rivals = names.rivals(subject)
        close = [
            other
            for other in others
            if other.score > best.score - AMBIGUITY["equal"] and not names.subjects_of(other).isdisjoint(rivals)
        ]
        is_open = all(name.group != subject.group for name in meant) and len(rivals) < MOST_CHOICES
        if is_open and any(_says_otherwise(other.text, excerpt.key_line, names) for other in close):
            return tuple(sorted(name.shown for name in [subject, *rivals]))
    return ()


def _says_otherwise(text: str, line: str, names: Names) -> bool:
    """Whether the text has the same sentence with another price, period or number."""
    line, lines = names.without_variants(line), ["\n".join(unit.lines) for unit in units_of(text)]
    twins = get_close_matches(line, list(map(names.without_variants, lines)), 1, AMBIGUITY["alike"])
    return bool(twins) and literals(twins[0]) != literals(line)


def _naming(assumed: Sequence[Name], facts: Sequence[Fact], names: Names) -> tuple[Fact, ...]:
    """The facts that named the variants which the answer assumes."""
    return tuple(
        fact for fact in facts if assumed and any(mention.name in assumed for mention in names.variants_in(fact.value))
    )
