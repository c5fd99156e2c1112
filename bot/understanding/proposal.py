"""What an LLM makes of a message, and how much of that is believed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, OnErrorOmit

from bot.language.grammar import PUNCTUATION, matches
from bot.language.masking import MASK
from bot.language.numbers import literals
from bot.language.pack import Packs
from bot.language.replies import suggested_in
from bot.language.values import CONTACTS, IDENTITY, NOTE, PATTERNS, VERBATIM
from bot.llm.prompts import is_echo
from bot.memory.revision import Claim
from bot.settings import Concept
from bot.turn import (
    AboutTicket,
    Ask,
    Chat,
    Command,
    Continue,
    Escalate,
    Forget,
    GiveContact,
    Note,
    Recall,
    Retract,
    State,
)
from bot.understanding.clauses import MOST_CLAUSES, clauses_of
from knowledge.base.terms import terms
from knowledge.base.text import fold_in_place, language_of, split_sentences, storable, whole_words

MOST_FACTS = 20  # that the model is shown
MOST_QUERIES = 3
MOST_ACTS = 3  # with more, the model is copying out the list
LONGEST_TEXT = 500  # characters
SAME_QUESTION = 0.9  # cosine
PLAUSIBLE = 0.15  # the least score, by the example phrases, of a concept or an act that the model may choose
ACTS = {
    "person": "they want a human now",
    "yes": "",
    "no": "",
    "pick": "they choose a page that the bot suggested",
    "none_fits": "they reject those pages",
    "greeting": "",
    "courtesy": "how are you",
    "thanks": "",
    "farewell": "",
    "okay": "",
    "opening": "they want help and don't say with what",
    "upset": "",
    "wrong": "the last answer was wrong",
    "identity": "they ask what the bot is",
    "abilities": "or what it can do",
    "recall": "they ask what they told the bot about themself",
    "recall_all": "",
    "retract": "what the bot has just noted is untrue",
    "forget": "they tell the bot to forget a fact",
    "forget_all": "",
}

T = TypeVar("T")
Text = Annotated[str, AfterValidator(lambda text: storable(text)[:LONGEST_TEXT].strip())]
# Models write null for nothing, and one item for a list of one.
Several = Annotated[
    list[OnErrorOmit[T]], BeforeValidator(lambda value: value if isinstance(value, list) else [value] * bool(value))
]


class Question(BaseModel):
    question: Text
    queries: Several[Text] = []
    follows: object = None


class Stated(BaseModel, coerce_numbers_to_str=True):
    concept: str
    value: Text
    quote: Text
    ended: bool | None = False


class Proposal(BaseModel):
    questions: Several[Question] = []
    facts: Several[Stated] = []
    acts: Several[str] = []
    about: Several[int] = []
    rewrite: Text = ""  # a reply that was no JSON, as an operator's `condense_prompt` may ask for


@dataclass(frozen=True)
class Reconciler:
    """The model's commands, together with those of the local reading that it may not overrule."""

    state: State
    local: Sequence[Command]
    packs: Packs
    concepts: Mapping[str, Concept]

    def commands(self, proposal: Proposal, is_answered: bool) -> Sequence[Command]:
        """`is_answered` says that the documents surely answer the customer's own words."""
        asks = [*map(self._ask, self._distinct(proposal.questions))]
        notes = [Note(claim) for stated in proposal.facts if (claim := self._backed(stated))]
        acts = [command for act in proposal.acts if (command := self._act(act, proposal.about))]
        if len(acts) > MOST_ACTS:
            acts = []
        elif asks and not self._may_want_a_person():
            acts = [act for act in acts if act != Escalate()]
        if not (asks or notes or acts):
            return [self._rewritten(command, proposal.rewrite) for command in self.local]
        if is_answered and not asks and all(isinstance(act, Chat) for act in acts):
            asks = [command for command in self.local if isinstance(command, Ask) and command.is_explicit]
        kept = [command for command in self.local if _stands(command, [*notes, *acts, *asks])]
        if any(isinstance(command, Forget) for command in kept):  # a plain order needs no second opinion
            acts = [act for act in acts if not isinstance(act, Forget)]
        return [*kept, *notes, *acts, *asks]

    def _may_want_a_person(self) -> bool:
        """Small models tick "person" beside any problem, and each tick would be a ticket."""
        return any(self.packs.of(one).guess(one).intents["handoff"] >= PLAUSIBLE for one in self._clauses)

    @property
    def _clauses(self) -> list[str]:
        return [one for sentence in split_sentences(self.state.message) for one in clauses_of(sentence)][-MOST_CLAUSES:]

    def _distinct(self, questions: Sequence[Question]) -> list[Question]:
        """Small models list several wordings of one question, and go on to questions of their own."""
        kept: list[Question] = []
        for one in (one for one in questions if terms(one.question) and not is_echo(one.question)):
            pack = self.packs.of(one.question)
            if all(pack.vector(one.question) @ pack.vector(other.question) < SAME_QUESTION for other in kept):
                kept.append(one)
        parts = sum(len(self.packs.of(one).grammar.split(one, "conjunction")) for one in self._clauses)
        asking = self.packs.of(self.state.message).grammar.find(self.state.message, "question")
        return kept[: max(parts, len(asking))]

    def _ask(self, proposed: Question) -> Ask | Continue:
        queries = tuple(filter(terms, proposed.queries))[:MOST_QUERIES] or (proposed.question,)
        if self.state.last_query and proposed.follows in ("more", "failed"):
            return Continue("more" if proposed.follows == "more" else "failed", queries=queries)
        fallback = tuple(fact for command in self.local if isinstance(command, Ask) for fact in command.fallback)
        is_follow_up = bool(proposed.follows and self.state.rounds)
        return Ask(proposed.question, fallback=fallback, queries=queries, is_follow_up=is_follow_up)

    def _act(self, act: str, about: Sequence[int]) -> Command | None:
        facts = tuple(fact for number, fact in enumerate(self.state.facts[-MOST_FACTS:], 1) if number in about)
        match act:
            case "person":
                return Escalate()
            case "recall" | "recall_all":
                return Recall(facts, everything=act == "recall_all")
            case "forget" | "forget_all":  # never plain, so the policy asks first
                return Forget(facts, everything=act == "forget_all")
            case "retract":
                return Retract() if self.state.just_noted else None
            case "pick":
                offered = enumerate(suggested_in(self.state.last.reply), 1)
                return next((Continue("open", label) for number, label in offered if number in about), None)
            case "yes" if (last := self.state.last).awaiting in ("erase", "erase_all"):  # not a plain one, so ask again
                named = tuple(fact for fact in self.state.facts if fact.value in last.reply)
                return Forget(named, everything=last.awaiting == "erase_all")
        return Chat(act) if act in ACTS else None

    def _backed(self, stated: Stated) -> Claim | None:
        """The fact in the customer's own spelling, if the message bears it out."""
        message, concept = self.state.message, stated.concept
        if not (quote := _as_written(stated.quote, message)) or not (value := _as_written(stated.value, quote)):
            return None
        sentence = next((one for one in split_sentences(message) if quote in one), message)
        if concept not in self.concepts or concept in CONTACTS or MASK in quote or matches("supposing", sentence):
            return None
        pack = self.packs.of(sentence)
        grammar, guess = pack.grammar, pack.guess(quote)
        if next(iter(guess.intents)) == "aside":  # it is about somebody else
            return None
        if concept in VERBATIM:
            value = quote
        elif max(guess.concepts.get(concept, 0), pack.guess(sentence).concepts.get(concept, 0)) < PLAUSIBLE:
            return None
        if concept in PATTERNS and not PATTERNS[concept].fullmatch(value):
            return None
        ends, is_changed = bool(stated.ended), grammar.has("changed", quote)
        denies = ends or (grammar.has("negation", quote) and not is_changed)
        return Claim(concept, value, quote, denies, ends, replaces=is_changed, adds=grammar.has("added", quote))

    def _rewritten(self, command: Command, rewrite: str) -> Command:
        """A bare question is taken if it brings in something of the conversation, and invents no value."""
        if not isinstance(command, Ask) or sum(isinstance(one, Ask) for one in self.local) > 1:
            return command
        pack, question = self.packs.of(command.question), rewrite.strip('"“”「」 ')
        conversation = "\n".join(f"{past.message}\n{past.reply}" for past in self.state.rounds)
        if is_echo(question) or language_of(question) != pack.language or not question.endswith(("?", "？")):
            return command
        known = literals(f"{conversation}\n{command.question}", as_source=True)
        invents = not all(one.stands_in(known) for one in literals(question))
        resolves = (pack.gist(question) - pack.gist(command.question)) & pack.gist(conversation)
        is_faithful = resolves and not invents and question not in conversation and len(split_sentences(question)) < 3
        return replace(command, question=question, queries=(question,), is_follow_up=True) if is_faithful else command


def is_settled(local: Sequence[Command], state: State) -> bool:
    """The message picks a page that we listed, confirms an erasure, or is about the ticket or for a person.

    A model could only get that wrong.
    """
    if state.is_held or any(isinstance(command, AboutTicket) for command in local):
        return True
    confirms = state.last.awaiting in ("erase", "erase_all") and Chat("yes") in local
    return confirms or any(isinstance(command, Continue) and command.how == "open" for command in local)


def _stands(command: Command, proposed: Sequence[Command]) -> bool:
    """A model that overlooks it must not cost the customer a person, an erasure, a contact or a plain statement."""
    if isinstance(command, Note):
        claim, theirs = command.claim, [one.claim for one in proposed if isinstance(one, Note)]
        is_retold = any(
            (one.quote in claim.quote or claim.quote in one.quote)
            and (claim.concept in (one.concept, *VERBATIM) or claim.value == one.value)
            for one in theirs
        )
        is_in_a_question = any(isinstance(one, Ask) for one in proposed) and claim.concept not in IDENTITY
        return not (is_retold or is_in_a_question or claim.concept == NOTE)
    if isinstance(command, Forget):
        return command.is_plain or (command.beyond_chat and any(isinstance(one, Forget) for one in proposed))
    return isinstance(command, Escalate | GiveContact)


def _as_written(words: str, text: str) -> str:
    """The words as they stand in the text, if they do."""
    found = re.search(whole_words(re.escape(fold_in_place(words.strip(PUNCTUATION)))), fold_in_place(text))
    return text[found.start() : found.end()] if found else ""
