"""Make a follow-up stand alone, by weighing the window's recent turns into the search."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from bot.answer import Fact
from bot.concepts import IDENTITY
from bot.dialogue.shortlist import shortlist
from bot.dialogue.state import Round
from bot.local.pack import Pack, Packs
from bot.retrieval.query import Query, Retriever
from knowledge.base.fitted import FITTED
from knowledge.index.entities import Entity, stems_of
from knowledge.language.identify import language_part
from knowledge.language.terms import STOP_WORDS, length, word_count, words

WEIGHTS = FITTED["condense"]
MAX_TURNS = 6
MAX_CONTEXT_CHARACTERS = 600  # Of one earlier message.
MAX_FRAGMENT_WORDS = 3  # That carry meaning.
MAX_TOPIC_PHRASES = 4
MIN_OVERLAP = 0.5  # Of an entity's words, for a text to name it.


@dataclass(frozen=True)
class Condenser:
    packs: Packs
    retriever: Retriever
    locale: str
    turns: Sequence[Round]  # The window.
    facts: Sequence[Fact]

    def condense(self, question: str) -> Query:
        asked = [turn for turn in self.turns[-MAX_TURNS:] if turn.query]
        pack = self.packs.of(question, self.locale)
        query = self._in_context(question, asked, pack)
        owned = [
            fact for fact in shortlist(question, self.facts)[::-1] if fact.concept not in {*IDENTITY, "restriction"}
        ]
        # What the conversation is about comes before what the customer has, unless they ask about themself.
        recent, values = [turn.query or "" for turn in asked[-1:]], [fact.value for fact in owned]
        assumed = self._assumed(query.text, values + recent if pack.grammar.has("self", question) else recent + values)
        just_said = [fact.value for fact in owned if any(fact.id in turn.noted for turn in self.turns[-2:])]
        context = dict.fromkeys(just_said, WEIGHTS["stated"]) | dict(query.context)
        if pack.grammar.has("owning", question):  # "What is my fee?"
            context |= {entity.text: WEIGHTS["stated"] for entity in assumed}
        return replace(query, assumed=assumed, context=context)

    def with_detail(self, question: str, detail: str) -> Query:
        """Ask an earlier question again, with `detail` in the place of whatever is most like it."""
        pack = self.packs.of(question, self.locale)
        if not (text := self._swapped(detail, question, pack)):
            said = [word for word in words(question) if len(word.text) > 1 and word.stem not in STOP_WORDS]
            cosine, word = max(((pack.cosine(word.text, detail), word) for word in said[:30]), default=(0, None))
            is_alternative = cosine >= WEIGHTS["alternative"] and not self.retriever.entities.offerings_in(detail)
            text = (
                question[: word.start] + detail + question[word.end :]
                if word and is_alternative
                else f"{question} ({detail})"
            )
        return replace(self, turns=()).condense(text)

    def _in_context(self, question: str, asked: Sequence[Round], pack: Pack) -> Query:
        grammar = pack.grammar
        gist = pack.gist(grammar.without(question, "fragment", "question"))
        is_fragment = length(gist) <= MAX_FRAGMENT_WORDS and _is_elliptical(question, pack)
        if (rest := self.retriever.entities.without_offerings(question)) != question:  # "OK and Pro"
            is_fragment |= not pack.gist(grammar.without(rest, "plan")) and not grammar.has("question", question)
        # "How much?" leans on the last question. "Can I get a refund?" is as short, but names a page's subject.
        is_vague = length(gist) <= 1 and not any(gist & set(stems_of(title)) for title in self.retriever.titles())
        leans = is_fragment or is_vague or (grammar.has("pronoun", question) and length(gist) <= 2)
        # A question that was declined says nothing of the topic, unless this one is plainly about it.
        asked = [turn for turn in asked if turn.status != "declined" or (leans and turn is asked[-1])]
        # Where the models can't read the question's language, the last topic would be all that they search for.
        is_unread = language_part(self.locale) not in map(language_part, self.retriever.locales)
        if not asked or grammar.has("new_topic", question) or (is_unread and asked[-1].locale != self.locale):
            return Query(question, self.locale)
        previous = (asked[-1].query or "")[-MAX_CONTEXT_CHARACTERS:]
        if is_fragment and (swapped := self._swapped(question, previous, pack)):
            return Query(swapped, self.locale)
        context = _context(asked, WEIGHTS["leaning" if leans else "standing"])
        topic = self._topic(question, previous, pack) if leans or grammar.has("continuing", question) else ()
        return Query(question, self.locale, context, topic=topic)

    def _topic(self, question: str, previous: str, pack: Pack) -> tuple[str, ...]:
        """Return the phrases of the last question that this one leaves unsaid."""
        previous = self.retriever.entities.without_offerings(previous)
        unsaid = pack.gist(pack.grammar.without(previous, "question", "pronoun")) - pack.gist(question)
        runs = [list(run) for kept, run in groupby(words(previous), key=lambda word: word.stem in unsaid) if kept]
        whole = [run for run in runs if length(word.text for word in run) >= 1]
        return tuple(" ".join(previous[run[0].start : run[-1].end].split()) for run in whole[:MAX_TOPIC_PHRASES])

    def _swapped(self, fragment: str, earlier: str, pack: Pack) -> str | None:
        """Put "and for teachers?" in the place of "students", if the documents show them to be siblings."""
        entities = self.retriever.entities
        said = pack.gist(pack.grammar.without(fragment, "fragment", "continuing"))
        # A plan may be named by a word that is otherwise mere grammar, such as "Now".
        said |= {stem for mention in entities.offerings_in(fragment) for stem in stems_of(mention.entity.text)}
        swaps = [
            (entity.is_offering, share * len(own), share, end - start, earlier[:start] + entity.text + earlier[end:])
            for entity in entities.sharing_a_word(fragment)
            if len(said & set(stems_of(entity.label))) >= MIN_OVERLAP * len(said)
            for sibling in entities.siblings(entity)
            if (own := said & _own_stems(entity, sibling))
            for share, start, end in _places(sibling, entity, earlier)
        ]
        return max(swaps)[-1] if swaps else None

    def _assumed(self, question: str, hints: Sequence[str]) -> tuple[Entity, ...]:
        """Return the offerings that the hints name, the first hint first, where the question leaves them open."""
        entities = self.retriever.entities
        settled, assumed = {mention.entity.group for mention in entities.offerings_in(question)}, list[Entity]()
        for hint in hints:
            named = [mention.entity for mention in entities.offerings_in(hint) if mention.entity.group not in settled]
            assumed += named
            settled |= {entity.group for entity in named}
        return tuple(assumed)


def _is_elliptical(question: str, pack: Pack) -> bool:
    """Whether it has no question of its own: "and on Pro?", but not "and is it safe?"."""
    bare = re.sub(r"\s+", " ", question.strip("?？ "))
    rest = pack.grammar.without(bare, "fragment")
    return not pack.grammar.has("question", rest) and (rest != bare or word_count(rest) <= 2)


def _context(asked: Sequence[Round], weights: dict[str, float]) -> dict[str, float]:
    *earlier, last = asked
    # Our own reply quotes a passage, and would only find that very passage again.
    of_reply = {None: weights["reply"], "answered": weights["reply"] / 3}.get(last.status, 0)
    texts = [
        (last.query or "", weights["question"]),
        (last.reply, of_reply),
        (" ".join(turn.query or "" for turn in reversed(earlier)), weights["older_question"]),
        (" ".join(turn.reply for turn in reversed(earlier) if turn.status is None), weights["older_reply"]),
    ]
    return {text[:MAX_CONTEXT_CHARACTERS]: weight for text, weight in texts if text and weight}


def _own_stems(entity: Entity, sibling: Entity) -> set[str]:
    return set(stems_of(entity.text)) - set(stems_of(sibling.text)) - STOP_WORDS


def _places(sibling: Entity, entity: Entity, text: str) -> list[tuple[float, int, int]]:
    """Return each run of the sibling's words in the text, with the share of the sibling that it spells."""
    stems, own = set(stems_of(sibling.text)), _own_stems(sibling, entity)
    runs = [list(run) for kept, run in groupby(words(text), key=lambda word: word.stem in stems) if kept and own]
    shares = [(len(own & {word.stem for word in run}) / len(own), run) for run in runs]
    least = MIN_OVERLAP if sibling.is_offering else 0.6
    return [(share, run[0].start, run[-1].end) for share, run in shares if share >= least]
