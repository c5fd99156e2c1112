"""An LLM reads more than a quotation needs: whole sections, found by every wording of the question."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.language.pack import Packs
from bot.lessons.book import steering
from bot.retrieval.excerpts import READ_ON, Excerpter
from bot.turn import PASSAGES, Ask, Context, Continue, Plan, Retrieved
from knowledge.base.text import fold
from knowledge.passage import Passage
from knowledge.search import Query, search


def widened(found: Retrieved, plan: Plan, own: Sequence[Retrieved], context: Context, packs: Packs) -> Retrieved:
    """With the sections that any wording of the question finds, each wording's best first."""
    command, snapshot, said, key = found.command, context.snapshot, context.state.message, ""
    if isinstance(command, Ask) and not command.queries:
        said, key = command.question, repr((fold(command.question).rstrip("?!.。 ").split(), _first(found)))
    elif plan.lone_question and len(own) == 1 and own[0].cache_key:
        said, key = own[0].said, own[0].cache_key
    preferred, avoided = steering(found.lessons)
    queries = [Query(text, assumed=[*found.variants], preferred=preferred, avoided=avoided) for text in command.queries]
    rankings = [found.passages, *([hit.passage for hit in search(snapshot, one, PASSAGES, 2)] for one in queries)]
    rankings += [one.passages for one in own if queries and len(plan.questions) == 1 and not preferred | avoided]
    passages = _fused(rankings)
    excerpter = Excerpter(snapshot, packs.of(found.query), context.replies.locale, found.query, ())
    rest_of_page = [one for best in passages[:1] for one in snapshot.around(best, READ_ON) if one.id > best.id]
    first = 1 if isinstance(command, Continue) and command.how == "more" else PASSAGES + 1
    return replace(
        found,
        said=said,
        cache_key="" if found.is_follow_up else key,
        passages=tuple(passages[:PASSAGES]),
        sections=tuple(excerpter.sections([*passages[:first], *rest_of_page[:PASSAGES], *passages[first:]])),
    )


def _first(found: Retrieved) -> list[int]:
    return [passage.id for passage in found.passages[:1]]


def _fused(rankings: Sequence[Sequence[Passage]]) -> list[Passage]:
    """By reciprocal rank."""
    votes, passages = defaultdict[int, float](float), dict[int, Passage]()
    for ranking in rankings:
        for rank, passage in enumerate(ranking, 1):
            votes[passages.setdefault(passage.id, passage).id] += 1 / rank
    return sorted(passages.values(), key=lambda passage: -votes[passage.id])
