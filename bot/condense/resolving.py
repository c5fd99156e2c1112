"""Resolve a follow-up without an LLM, by weighing recent turns into the search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.condense.spelling import respelled
from bot.condense.swapping import swapped
from bot.memory.facts import Fact
from bot.memory.history import Round
from bot.understanding.concepts import IDENTITY
from bot.understanding.phrasebook import Phrasebook
from bot.understanding.reading import Reader
from bot.understanding.values import gist, without_names
from knowledge.base.terms import words
from knowledge.index.names import Name, Names
from knowledge.index.snapshot import Snapshot
from knowledge.search import Query

MOST_ROUNDS = 6
LONGEST_CONTEXT = 600  # characters of one earlier message
LONGEST_FRAGMENT = 3  # words that carry meaning, or twice as many Chinese characters

# The weights of the last question, the last reply, and the earlier questions and replies.
LEANING = (0.45, 0.35, 0.2, 0.1)
STANDING = (0.25, 0.3, 0.15, 0.12)
OWN_VARIANT = 0.25  # the weight of the customer's plan in "what is my fee?"


@dataclass(frozen=True)
class Resolved:
    query: Query
    previous: str = ""  # the last question that was searched for
    is_follow_up: bool = False  # by its wording


@dataclass(frozen=True)
class Resolver:
    reader: Reader
    snapshot: Snapshot

    @property
    def names(self) -> Names:
        return self.snapshot.names

    def resolve(self, question: str, rounds: Sequence[Round], facts: Sequence[Fact] = ()) -> Resolved:
        if (book := self.reader.book(question)).language == "en":
            question = respelled(question, self.snapshot.keywords, book.encoder)
        searched = self._searched(rounds[-MOST_ROUNDS:])
        resolved = self._after(question, searched)
        # What the conversation is about comes before what the customer has, unless they ask about themself.
        recent = [turn.query or "" for turn in searched[-1:]]
        owned = [
            fact.value for fact in reversed(facts) if fact.concept not in IDENTITY and fact.concept != "restriction"
        ]
        grammar = book.grammar
        about_self = grammar.has("self", question)
        assumed = self._assumed(resolved.query.text, owned + recent if about_self else recent + owned)
        theirs = {name.text: OWN_VARIANT for name in assumed if about_self and grammar.has("owning", question)}
        return replace(
            resolved, query=replace(resolved.query, assumed=assumed, context=theirs | dict(resolved.query.context))
        )

    def _searched(self, rounds: Sequence[Round]) -> list[Round]:
        """The rounds that asked something, each with its query. A caller's history has none recorded."""
        searched: list[Round] = []
        for turn in rounds:
            if turn.status:
                searched += [turn] if turn.query else []
            elif len(words(turn.message)) > 5 or self.reader.read(turn.message, self.names).question():
                resolved = self._after(turn.message[:LONGEST_CONTEXT], searched)
                searched.append(replace(turn, query=resolved.query.text))
            elif searched and len(words(turn.reply)) > 8:  # "yes" was answered with more on the same question
                searched[-1] = replace(searched[-1], reply=turn.reply)
        return searched

    def _after(self, question: str, searched: Sequence[Round]) -> Resolved:
        book = self.reader.book(question)
        grammar = book.grammar
        if not searched or grammar.has("new_topic", question):
            return Resolved(Query(question))
        size = len(gist(grammar.without(question, "fragment", "question"), book)) / (2 if book.language == "zh" else 1)
        is_fragment = size <= LONGEST_FRAGMENT and _is_elliptical(question, book)
        # "OK and Pro" names a plan and nothing else.
        is_fragment |= (
            bool(self.names.variants_in(question))
            and not gist(without_names(question, self.names), book) - {"plan"}
            and not grammar.has("question", question)
        )
        leans = is_fragment or size <= 1 or (grammar.has("pronoun", question) and size <= 4)
        # A question that was declined says nothing of the topic, unless this one is plainly about it.
        searched = [turn for turn in searched if turn.status != "declined" or (leans and turn is searched[-1])]
        if not searched:
            return Resolved(Query(question))
        previous = (searched[-1].query or "")[-LONGEST_CONTEXT:]
        if is_fragment and (completed := swapped(question, previous, self.names, book)):
            return Resolved(Query(completed), previous, is_follow_up=True)
        query = Query(question, _context(searched, LEANING if leans else STANDING))
        return Resolved(query, previous, is_follow_up=leans or grammar.has("continuing", question))

    def _assumed(self, question: str, hints: Sequence[str]) -> list[Name]:
        """The variants that the hints name, the first hint first, where the question leaves them open."""
        settled = {mention.name.group for mention in self.names.variants_in(question)}
        assumed: list[Name] = []
        for hint in hints:
            named = [mention.name for mention in self.names.variants_in(hint) if mention.name.group not in settled]
            assumed += named
            settled |= {name.group for name in named}
        return assumed


def _is_elliptical(question: str, book: Phrasebook) -> bool:
    """It has no question of its own: "and on Pro?", but not "and is it safe?"."""
    rest = book.grammar.without(question.strip("?？ "), "fragment")
    marked = rest != " ".join(question.strip("?？ ").split())
    return not book.grammar.has("question", rest) and (
        marked or len(words(rest)) <= (4 if book.language == "zh" else 2)
    )


def _context(searched: Sequence[Round], weights: Sequence[float]) -> dict[str, float]:
    *earlier, last = searched
    texts = [
        last.query or "",
        last.reply if last.status in (None, "answered") else "",
        " ".join(turn.query or "" for turn in reversed(earlier)),
        " ".join(turn.reply for turn in reversed(earlier) if turn.status is None),
    ]
    if last.status:  # our own reply quotes a passage, and would only find that very passage again
        weights = [weights[0], weights[1] / 3, *weights[2:]]
    return {text[:LONGEST_CONTEXT]: weight for text, weight in zip(texts, weights, strict=True) if text}
