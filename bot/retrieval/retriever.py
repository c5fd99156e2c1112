"""Find what bears on each question: condense it, search, apply the staff's lessons, and weigh the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial

from bot.answer import Fact
from bot.language.numbers import literals
from bot.language.pack import Packs
from bot.language.replies import said
from bot.lessons.book import Lesson, LessonBook, Matcher, knowledge_version, steering
from bot.memory.history import Round
from bot.retrieval.condense import Condensed, Condenser
from bot.retrieval.confidence import evidence_for, margin_of, suggestions_among
from bot.retrieval.excerpts import READ_ON, Excerpter, quoted_in
from bot.retrieval.spelling import respelled
from bot.retrieval.widening import widened
from bot.settings import Settings
from bot.turn import PASSAGES, Ask, Context, Continue, Plan, Retrieved, suggested_by
from knowledge.base.fitted import FITTED
from knowledge.base.terms import terms
from knowledge.base.text import language_of
from knowledge.index.names import Name, Names
from knowledge.knowledge_base import Snapshot
from knowledge.passage import Passage, units_of
from knowledge.search import extract, search

AMBIGUITY = FITTED["ambiguity"]
MOST_CHOICES = 6


@dataclass(frozen=True)
class Retriever:
    settings: Settings
    packs: Packs
    lessons: LessonBook
    has_writer: bool  # an LLM, which reads sections and guidance

    def retrieve(self, plan: Plan, context: Context, own: Sequence[Retrieved] = ()) -> tuple[Retrieved, ...]:
        """`own` is what the customer's own words found, while an LLM was reading them."""
        if own and tuple(one.command for one in own) == plan.questions and context.facts == context.state.facts:
            return tuple(own)
        approved = self.lessons.approved() if plan.questions else []
        version = knowledge_version(context.snapshot.generation.token, approved)
        rounds, found = list(context.history.rounds), list[Retrieved]()
        for command in plan.questions:
            if isinstance(command, Ask):
                question, condensed = command.question, self._condensed(command, rounds, context)
            else:
                condensed = Condenser(self.packs, context.snapshot.names).continued(command, context.state)
                question = condensed.query.text
            one = self._with_lessons(Retrieved(command, question, version), condensed, approved, context)
            if isinstance(command, Continue) and command.how == "instead" and _repeats(one, context.state.last):
                condensed = Condenser(self.packs, context.snapshot.names).unassuming(command, context.state)
                asked = Retrieved(command, condensed.query.text, version)
                one = self._with_lessons(asked, condensed, approved, context)
            if isinstance(command, Ask) and _is_in_vain(command, one, context.state.last):
                one = replace(one, command=Continue("failed"), question=one.query)
            one = self._gone_on(one, context)
            one = widened(one, plan, own, context, self.packs) if self.has_writer else one
            found.append(_as_sure_as(own[0], one) if len(own) == len(plan.questions) == 1 else one)
            rounds.append(Round(question, "", status="answered" if one.margin >= 0 else "declined", query=one.query))
        return tuple(found)

    def stands_alone(self, ask: Ask, context: Context) -> bool:
        return not self.condense(ask.question, context.history.rounds, context.facts, context.snapshot).is_follow_up

    def condense(self, question: str, rounds: Sequence[Round], facts: Sequence[Fact], snapshot: Snapshot) -> Condensed:
        pack = self.packs.of(question)
        mended = respelled(question, snapshot.keywords, pack.encoder) if pack.is_spelt else question
        return Condenser(self.packs, snapshot.names).condense(mended, rounds, facts)

    def _condensed(self, ask: Ask, rounds: Sequence[Round], context: Context) -> Condensed:
        condense = partial(self.condense, ask.question, facts=context.facts, snapshot=context.snapshot)
        if ask.queries:
            query = replace(condense([]).query, context=dict.fromkeys(ask.queries, FITTED["condense"]["llm_query"]))
            return Condensed(query, is_follow_up=ask.is_follow_up)
        condensed = condense(rounds)
        if not condensed.is_follow_up and len(rounds) > len(context.history.rounds):  # a second, separate question
            return condense(context.history.rounds)
        if condensed.previous and (quoted := quoted_in(context.state.last.reply, context.snapshot)):
            pages = {quoted.path: 1 if condensed.is_follow_up else FITTED["condense"]["same_page"]}
            return replace(condensed, query=replace(condensed.query, pages=pages))
        return condensed

    def _with_lessons(
        self, asked: Retrieved, condensed: Condensed, approved: Sequence[Lesson], context: Context
    ) -> Retrieved:
        found, query = self._search(asked, condensed, context), condensed.query
        # What a follow-up or "my plan" leaves unsaid is part of its meaning. An earlier topic is not.
        meant = found.query if condensed.is_follow_up else query.text
        lessons = Matcher(self.packs).applying(approved, meant, context.snapshot.names, query.assumed)
        preferred, avoided = steering(lessons)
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
        how = found.command.how
        found = replace(found, margin=0, choices=(), lessons=(), suggestions=(), query=found.question)
        if how == "open":
            return found
        snapshot, rounds = context.snapshot, context.state.rounds
        shown = "\n".join(past.reply for past in rounds)
        excerpter = Excerpter(snapshot, self.packs.of(found.query), context.replies.locale, found.query, found.variants)
        onward = _onward(found, how == "failed", [past for past in rounds if past.query], snapshot)
        return replace(found, excerpt=next(filter(None, (excerpter.unshown(one, shown) for one in onward)), None))


def _as_sure_as(own: Retrieved, found: Retrieved) -> Retrieved:
    """An LLM's queries are made of the pages' words, so they look sure of anything. They may suggest, but not quote."""
    if not isinstance(own.command, Ask) or own.is_follow_up or found.is_follow_up or found.lessons:
        return found
    return replace(
        found,
        excerpt=own.excerpt,
        evidence=own.evidence,
        margin=own.margin,
        choices=own.choices,
        suggestions=tuple(suggested_by(own, found)),
    )


def _onward(found: Retrieved, has_failed: bool, searched: Sequence[Round], snapshot: Snapshot) -> list[Passage]:
    """Where to look for something new, the likeliest first."""
    last = searched[-1]
    # After a second try, a person is likelier to help than a third.
    if last.status == "declined" or not found.passages or (has_failed and said(last.reply, "try_next")):
        return []
    quoted = quoted_in(last.reply, snapshot, {one.path for one in found.passages}) or found.passages[0]
    page = sorted(snapshot.around(quoted, READ_ON), key=lambda passage: passage.id < quoted.id)
    if not has_failed:
        return page
    close = [one for one in found.passages if one.score > found.passages[0].score - AMBIGUITY["next_try"]]
    if any(past.status == "declined" and past.query == last.query for past in searched):
        close = []  # they were only suggestions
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
