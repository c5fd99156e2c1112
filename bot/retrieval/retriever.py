"""Find what bears on each question: condense it, search, apply the staff's lessons, and weigh the result."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial

from bot.answer import Fact
from bot.language.numbers import literals
from bot.language.pack import Packs
from bot.language.replies import said
from bot.lessons.book import Lesson, LessonBook, Matcher, knowledge_version
from bot.llm import LLM
from bot.llm.client import Call
from bot.memory.history import Round
from bot.retrieval.condense import Condensed, Condenser, rewrite
from bot.retrieval.confidence import evidence_for, margin_of, suggestions_among
from bot.retrieval.excerpts import Excerpter, quoted_in
from bot.retrieval.spelling import respelled
from bot.settings import Settings
from bot.turn import Ask, Context, Continue, Plan, Retrieved
from knowledge.base.errors import LLMError
from knowledge.base.fitted import FITTED
from knowledge.base.terms import terms
from knowledge.base.text import language_of
from knowledge.index.names import Name, Names
from knowledge.knowledge_base import Snapshot
from knowledge.passage import Passage, units_of
from knowledge.search import Query, extract, search

AMBIGUITY = FITTED["ambiguity"]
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
        rounds, found = list(context.history.rounds), list[Retrieved]()
        for command in plan.questions:
            if isinstance(command, Ask):
                question, condensed = command.question, self._rewritten(command.question, rounds, context, call)
            else:
                condensed = Condenser(self.packs, context.snapshot.names).continued(command, context.state)
                question = condensed.query.text
            one = self._with_lessons(Retrieved(command, question, version), condensed, approved, context)
            if isinstance(command, Continue) and command.how == "instead" and _repeats(one, context.state.last):
                condensed = Condenser(self.packs, context.snapshot.names).unassuming(command, context.state)
                one = self._with_lessons(
                    Retrieved(command, condensed.query.text, version), condensed, approved, context
                )
            if isinstance(command, Ask) and _is_in_vain(command, one, context.state.last):
                one = replace(one, command=Continue("failed"), question=one.query)
            found.append(self._gone_on(one, context))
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
        if condensed.previous and (quoted := quoted_in(context.state.last.reply, context.snapshot)):
            pages = {quoted.path: 1 if condensed.is_follow_up else FITTED["condense"]["same_page"]}
            condensed = replace(condensed, query=replace(condensed.query, pages=pages))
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
        if not (hits := search(snapshot, condensed.query)):
            return replace(asked, query=question)
        passages, pack = tuple(hit.passage for hit in hits), self.packs.of(question)
        query, assumed = Condenser(self.packs, names).spelt_out(condensed, passages[0])
        variants = frozenset([*(mention.name for mention in names.variants_in(question)), *condensed.query.assumed])
        excerpt = Excerpter(snapshot, pack, context.replies.locale, query, variants).excerpt(hits)
        if query != question:  # with what it left unsaid, the question may fit better
            (relevance,) = snapshot.reranker.score(query, [extract(snapshot, passages[0], query)])
            hits[0] = replace(hits[0], relevance=max(relevance, hits[0].relevance))
        evidence = evidence_for(excerpt, hits, question, snapshot, pack)
        may_ask_back = context.state.last.awaiting != "variant" and language_of(question) == language_of(excerpt.text)
        return replace(
            asked,
            query=query,
            is_follow_up=condensed.is_follow_up,
            passages=passages[:PASSAGES],
            variants=variants,
            excerpt=excerpt,
            evidence=evidence,
            margin=margin_of(evidence, self.settings.caution, snapshot),
            suggestions=suggestions_among(hits, evidence, snapshot),
            choices=_choices(passages, query, variants, snapshot) if may_ask_back else (),
            facts=_naming(assumed, context.facts, names),
        )

    def _gone_on(self, found: Retrieved, context: Context) -> Retrieved:
        """With the page that was picked, or what the customer has not seen: more of it, or another thing to try."""
        if isinstance(found.command, Ask) or found.command.how == "instead":
            return found
        found = replace(found, margin=0, choices=(), lessons=(), suggestions=(), query=found.question)
        if found.command != Continue("more") and found.command != Continue("failed"):
            return found
        snapshot, rounds = context.snapshot, context.state.rounds
        shown = "\n".join(past.reply for past in rounds)
        excerpter = Excerpter(snapshot, self.packs.of(found.query), context.replies.locale, found.query, found.variants)
        onward = _onward(found, next(past for past in reversed(rounds) if past.query), snapshot)
        return replace(found, excerpt=next(filter(None, (excerpter.unshown(one, shown) for one in onward)), None))


def _onward(found: Retrieved, last: Round, snapshot: Snapshot) -> list[Passage]:
    """Where to look for something new, the likeliest first."""
    has_failed = found.command == Continue("failed")
    # After a second try, a person is likelier to help than a third.
    if last.status == "declined" or not found.passages or (has_failed and said(last.reply, "try_next")):
        return []
    quoted = quoted_in(last.reply, snapshot, {one.path for one in found.passages}) or found.passages[0]
    page = sorted(snapshot.around(quoted, READ_ON), key=lambda passage: passage.id < quoted.id)
    if not has_failed:
        return page
    close = [one for one in found.passages if one.score > found.passages[0].score - AMBIGUITY["next_try"]]
    return [passage for passage in page if passage.section == quoted.section] + close


def _is_in_vain(ask: Ask, found: Retrieved, last: Round) -> bool:
    """A problem that finds only what the customer was just told says that it didn't help."""
    return _repeats(found, last) and not ask.is_explicit and ask.question != last.message


def _repeats(found: Retrieved, last: Round) -> bool:
    return bool(found.excerpt and found.margin >= 0 and found.excerpt.text in last.reply)


def _choices(passages: Sequence[Passage], question: str, meant: frozenset[Name], snapshot: Snapshot) -> tuple[str, ...]:
    """The variants that fit equally where nothing says which is meant, or none if the answer holds for all."""
    (best, *others), names = passages, snapshot.names
    lines = ["\n".join(unit.lines) for unit in units_of(best.text)]
    key_line = max(lines, key=partial(snapshot.keywords.coverage, terms(question)), default="")
    for subject in sorted(names.subjects_of(best), key=lambda name: name.group):
        rivals = names.rivals(subject)
        close = [
            other
            for other in others
            if other.score > best.score - AMBIGUITY["equal"] and not names.subjects_of(other).isdisjoint(rivals)
        ]
        is_open = all(name.group != subject.group for name in meant) and len(rivals) < MOST_CHOICES
        if is_open and any(_says_otherwise(other.text, key_line, names) for other in close):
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
