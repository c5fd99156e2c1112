"""Make a follow-up stand alone, by weighing recent turns into the search."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from bot.answer import Fact
from bot.language.pack import Pack, Packs
from bot.language.values import IDENTITY
from bot.memory.history import Round
from bot.memory.shortlist import shortlist
from bot.turn import Continue, State
from knowledge.base.fitted import FITTED
from knowledge.base.terms import STOP_WORDS, length, terms, word_count, words
from knowledge.index.names import Name, Names, stems_of
from knowledge.passage import Passage
from knowledge.search import Query

WEIGHTS = FITTED["condense"]
MOST_ROUNDS = 6
LONGEST_CONTEXT = 600  # characters of one earlier message
LONGEST_FRAGMENT = 3  # words that carry meaning
MOST_HEADINGS = 3
MOST_TOPIC_PHRASES = 4
LEAST_OVERLAP = 0.5  # of a name's words, for a text to name it


@dataclass(frozen=True)
class Condensed:
    query: Query
    previous: str = ""  # the last question that was searched for
    is_follow_up: bool = False  # by its wording


@dataclass(frozen=True)
class Condenser:
    packs: Packs
    names: Names

    def condense(self, question: str, rounds: Sequence[Round], facts: Sequence[Fact] = ()) -> Condensed:
        searched = [past for past in rounds[-MOST_ROUNDS:] if past.query]
        pack, condensed = self.packs.of(question), self._after(question, searched)
        # What the conversation is about comes before what the customer has, unless they ask about themself.
        recent = [past.query or "" for past in searched[-1:]]
        owned = [
            fact for fact in reversed(shortlist(question, facts)) if fact.concept not in {*IDENTITY, "restriction"}
        ]
        values = [fact.value for fact in owned]
        assumed = self._assumed(
            condensed.query.text, values + recent if pack.grammar.has("self", question) else recent + values
        )
        context = {} if condensed.is_follow_up else _usual_headings(question, pack)
        context |= {
            fact.value: WEIGHTS["stated"]
            for fact in owned
            if fact.quote and any(fact.quote in past.message for past in rounds[-2:])
        }
        context |= {name.text: WEIGHTS["own_variant"] for name in assumed if pack.grammar.has("owning", question)}
        setup = {term for fact in owned if fact.concept in ("device", "plan") for term in terms(fact.value)}
        query = replace(condensed.query, assumed=assumed, setup=setup, context=context | dict(condensed.query.context))
        return replace(condensed, query=query)

    def continued(self, command: Continue, state: State) -> Condensed:
        """The last question again: as it was, with another detail, or for the one section that was picked."""
        question = state.last_query or ""
        question = self._with_detail(question, command.detail) if command.how == "instead" else question
        query = self.condense(question, [], state.facts).query
        if command.how == "open":
            query = replace(query, context={command.detail: 1}, label=command.detail)
        elif command.queries:
            query = replace(query, context=dict.fromkeys(command.queries, WEIGHTS["llm_query"]))
        return Condensed(query, is_follow_up=True)

    def unassuming(self, command: Continue, state: State) -> Condensed:
        """The last question with the detail, and without what was assumed for it."""
        question = re.sub(r" \([^()]*\)$", "", state.last_query or "")
        return Condensed(
            Query(f"{question} ({command.detail})", {command.detail: WEIGHTS["stated"]}), is_follow_up=True
        )

    def _with_detail(self, question: str, detail: str) -> str:
        """The question again, with `detail` in the place of whatever is most like it."""
        if swapped := self._swapped(detail, question):
            return swapped
        pack = self.packs.of(question)
        said = [word for word in words(question) if len(word.text) > 1 and word.stem not in STOP_WORDS]
        alike = [(float(pack.vector(word.text) @ pack.vector(detail)), word) for word in said[:30]]
        if alike and max(alike)[0] >= WEIGHTS["alternative"] and not self.names.variants_in(detail):
            _, word = max(alike)
            return question[: word.start] + detail + question[word.end :]
        return f"{question} ({detail})"

    def spelt_out(self, condensed: Condensed, best: Passage) -> tuple[str, list[Name]]:
        """The question with the topic and variants that it left unsaid, as far as the best passage bears them out."""
        query, pack = condensed.query, self.packs.of(condensed.query.text)
        on_the_page = {mention.name.text for mention in self.names.variants_in(best.searched)}
        assumed = [name for name in query.assumed if name.text in on_the_page]
        meant = [*(mention.name for mention in self.names.variants_in(query.text)), *query.assumed]
        settled = [*assumed, *(rival for name in meant for rival in self.names.rivals(name))]
        said = pack.gist(" ".join([query.text, *(name.text for name in settled)]))
        unsaid = dict.fromkeys([*(name.text for name in assumed), *_topic(condensed, best, said, pack)])
        return f"{query.text} ({', '.join(unsaid)})" if unsaid else query.text, assumed

    def _after(self, question: str, searched: Sequence[Round]) -> Condensed:
        pack = self.packs.of(question)
        grammar = pack.grammar
        size = length(pack.gist(grammar.without(question, "fragment", "question")))
        is_fragment = size <= LONGEST_FRAGMENT and _is_elliptical(question, pack)
        if (rest := self.names.without_variants(question)) != question:  # "OK and Pro" names a plan and nothing else
            is_fragment |= not pack.gist(rest) - {"plan"} and not grammar.has("question", question)
        leans = is_fragment or size <= 1 or (grammar.has("pronoun", question) and size <= 4)
        # A question that was declined says nothing of the topic, unless this one is plainly about it.
        searched = [past for past in searched if past.status != "declined" or (leans and past is searched[-1])]
        if not searched or grammar.has("new_topic", question):
            return Condensed(Query(question))
        previous = (searched[-1].query or "")[-LONGEST_CONTEXT:]
        if is_fragment and (swapped := self._swapped(question, previous)):
            return Condensed(Query(swapped), previous, is_follow_up=True)
        query = Query(question, _context(searched, WEIGHTS["leaning" if leans else "standing"]))
        return Condensed(query, previous, is_follow_up=leans or grammar.has("continuing", question))

    def _swapped(self, fragment: str, earlier: str) -> str | None:
        """ "And for teachers?" put in the place of "students", if the documents show them to be alternatives."""
        pack = self.packs.of(fragment)
        said = pack.gist(pack.grammar.without(fragment, "fragment", "continuing"))
        # A plan may be named by a word that is otherwise mere grammar, such as "Now".
        said |= {stem for mention in self.names.variants_in(fragment) for stem in stems_of(mention.name.text)}
        swaps = [
            (name.variant, share * len(own), share, end - start, earlier[:start] + name.text + earlier[end:])
            for name in self.names.sharing_a_word(fragment)
            if len(said & set(stems_of(name.label))) >= LEAST_OVERLAP * len(said)
            for rival in self.names.rivals(name)
            if (own := said & _own_stems(name, rival))
            for share, start, end in _places(rival, name, earlier)
        ]
        return max(swaps)[-1] if swaps else None

    def _assumed(self, question: str, hints: Sequence[str]) -> list[Name]:
        """The variants that the hints name, the first hint first, where the question leaves them open."""
        settled = {mention.name.group for mention in self.names.variants_in(question)}
        assumed: list[Name] = []
        for hint in hints:
            named = [mention.name for mention in self.names.variants_in(hint) if mention.name.group not in settled]
            assumed += named
            settled |= {name.group for name in named}
        return assumed


def _usual_headings(question: str, pack: Pack) -> dict[str, float]:
    """What help centres call the matter, which is seldom what customers call it."""
    least, slope = WEIGHTS["topic"][pack.language], WEIGHTS["topic_slope"]
    return {
        heading: slope * (cosine - least)
        for heading, cosine in pack.topics(question, MOST_HEADINGS).items()
        if cosine > least
    }


def _is_elliptical(question: str, pack: Pack) -> bool:
    """It has no question of its own: "and on Pro?", but not "and is it safe?"."""
    bare = " ".join(question.strip("?？ ").split())
    rest = pack.grammar.without(bare, "fragment")
    return not pack.grammar.has("question", rest) and (rest != bare or word_count(rest) <= 2)


def _context(searched: Sequence[Round], weights: dict[str, float]) -> dict[str, float]:
    *earlier, last = searched
    # Our own reply quotes a passage, and would only find that very passage again.
    of_reply = {None: weights["reply"], "answered": weights["reply"] / 3}.get(last.status, 0)
    texts = [
        (last.query or "", weights["question"]),
        (last.reply, of_reply),
        (" ".join(past.query or "" for past in reversed(earlier)), weights["older_question"]),
        (" ".join(past.reply for past in reversed(earlier) if past.status is None), weights["older_reply"]),
    ]
    return {text[:LONGEST_CONTEXT]: weight for text, weight in texts if text and weight}


def _topic(condensed: Condensed, best: Passage, said: frozenset[str], pack: Pack) -> list[str]:
    """The words of the last question that the best passage is about too. After a change of topic, none."""
    previous = condensed.previous if condensed.query.context else ""
    about = pack.gist(best.searched if condensed.is_follow_up else best.heading)
    carried = (pack.gist(pack.grammar.without(previous, "question")) & about) - said
    runs = (list(run) for kept, run in groupby(words(previous), key=lambda word: word.stem in carried) if kept)
    # Characters that are less than a word each make one only if the passage has them in a row.
    pairs = set(pairwise(word.stem for word in words(best.searched)))
    whole = [
        run for run in runs if length([run[0].text]) == 1 or not pairs.isdisjoint(pairwise(word.stem for word in run))
    ]
    return [previous[run[0].start : run[-1].end] for run in whole[:MOST_TOPIC_PHRASES]]


def _own_stems(name: Name, rival: Name) -> set[str]:
    return set(stems_of(name.text)) - set(stems_of(rival.text)) - STOP_WORDS


def _places(rival: Name, name: Name, text: str) -> list[tuple[float, int, int]]:
    """Each run of the rival's words in the text, with the share of the rival that it spells."""
    stems, own = set(stems_of(rival.text)), _own_stems(rival, name)
    runs: list[list[tuple[str, int, int]]] = [[]]
    for word in words(text):
        if word.stem in stems:
            runs[-1].append((word.stem, word.start, word.end))
        elif runs[-1]:
            runs.append([])
    shares = [(len(own & {stem for stem, *_ in run}) / len(own), run) for run in runs if run and own]
    least = LEAST_OVERLAP if rival.variant else 0.6
    return [(share, run[0][1], run[-1][2]) for share, run in shares if share >= least]
