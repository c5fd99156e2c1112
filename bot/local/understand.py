"""Understand a message with no LLM: each clause's intent becomes a command, and each question is condensed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.answer import Fact
from bot.concepts import IDENTITY, NOTE
from bot.dialogue.commands import (
    Ask,
    Chat,
    Claim,
    Command,
    Continue,
    Escalate,
    Forget,
    GiveContact,
    Note,
    Recall,
    Resume,
    Retract,
)
from bot.dialogue.state import State
from bot.language.contacts import contacts_in
from bot.language.grammar import matches, pattern
from bot.language.masking import MASK
from bot.local.business import Business
from bot.local.clauses import FORGETTING, SCORES, SMALL_TALK, Clause, detail_of
from bot.local.condense import Condenser
from bot.local.facts import corrected, in_passing, own_contacts, stated
from bot.local.pack import Pack
from bot.local.recall import asked_about, topic_of
from bot.local.revision import revising
from bot.local.values import without_former
from knowledge.base.text import fold_in_place
from knowledge.language.terms import length, word_count

MAX_DETAIL_WORDS = 12  # In "sorry, I meant ...".
MAX_WORDS_BESIDE_CONTACT = 6  # For a contact that is given for no other purpose.
_PLAIN_INTENTS: dict[str, Command] = {
    "handoff": Escalate(),
    "retract": Retract(),
    "more": Continue("more"),
    "failed": Continue("failed"),
    "recall_all": Recall(everything=True),
    "earlier": Resume(),
}


@dataclass(frozen=True)
class Interpreter:
    """One message, clause by clause. A method returns None for a clause that is a question, or a part of one."""

    clauses: Sequence[Clause]
    state: State
    condenser: Condenser
    business: Business

    def commands(self) -> list[Command]:
        commands, asking = list[Command](), list[Clause]()
        for before, clause in zip([None, *self.clauses], self.clauses, strict=False):
            own = self._commands(clause, before)
            commands += [*self._contacts(clause), *(own or ())]
            if own is None or own == [Chat("aside")]:
                commands += self._notes(in_passing(clause, self.business), clause)
            if own is None:
                asking.append(clause)
        if any(isinstance(command, Recall) and command.facts for command in commands):
            # In "I forget my dog's name, can you remind me?" the rest asks nothing new.
            asking = [clause for clause in asking if topic_of(clause.text, clause.pack) and not self._recalled(clause)]
        return [*commands, *map(self._ask, self._questions(asking))]

    def _commands(self, clause: Clause, before: Clause | None) -> list[Command] | None:
        is_alone = len(self.clauses) == 1 + self._count(*SMALL_TALK)
        if MASK in clause.text and is_alone and not clause.is_worded_as_question:
            return [Chat("acknowledgement")]
        if self._only_gives_a_contact(clause):
            return []
        match clause.intent:
            case "question":
                return self._forget(clause) if self._may_forget(clause) else None
            case "statement":
                return self._statement(clause, before)
            case "correction":
                return self._correction(clause)
            case "yes" if clause.has_question_mark:  # "Yes or no?" agrees to nothing.
                return None
            case "recall":
                return self._recall(clause)
            case "identity" | "abilities" if not clause.is_clear or clause.score("question") >= SCORES["may_ask"]:
                return self._about_bot(clause)
            case "contact_details":
                return [Chat(clause.intent), Ask(self.condenser.condense(clause.bare))]
            case intent if intent in FORGETTING:
                return self._forget(clause)
        return [_PLAIN_INTENTS.get(clause.intent) or Chat(clause.intent)]

    def _contacts(self, clause: Clause) -> list[Command]:
        if clause.intent in FORGETTING or clause.is_pasted or clause.pack.grammar.has("unreal", clause.text):
            return []
        is_for_staff = clause.intent == "handoff" and not matches("not_own_contact", clause.text)
        given = contacts_in(without_former(clause.text)) if is_for_staff or self._only_gives_a_contact(clause) else []
        return [*map(Note, own_contacts(clause)), *(GiveContact(contact[0]) for _, contact in given)]

    def _only_gives_a_contact(self, clause: Clause) -> bool:
        """Whether it stands bare, or with a few words that claim it or come when one is wanted."""
        said = without_former(clause.text)
        if not (contacts := contacts_in(said)) or clause.intent in (*FORGETTING, "handoff") or clause.has("question"):
            return False
        before, after = said[: contacts[0][1].start()], said[contacts[-1][1].end() :]
        is_short = word_count(f"{before} {after}") <= MAX_WORDS_BESIDE_CONTACT
        if own_contacts(clause):
            return is_short or clause.intent != "question"
        is_wanted = (self.state.wants_contact or self._count("handoff")) and not matches("not_own_contact", before)
        return not re.search(r"\w", before + after) or bool(is_wanted and is_short)

    def _statement(self, clause: Clause, before: Clause | None) -> list[Command] | None:
        # "My sister moved, lives in Leeds now" is about whoever the clause before was.
        is_of_another = before and before.intent == "aside" and not clause.has("self")
        if is_of_another or clause.is_pasted or MASK in clause.text or matches("supposing", clause.bare):
            return [Chat("aside")]
        is_doubtful = clause.concept == NOTE and (clause.has("question") or not (clause.is_clear or clause.has("self")))
        if is_doubtful or (clause.has_question_mark and clause.concept != "name"):
            return None
        is_the_point = not self._count("question", "handoff", "failed")
        claims = stated(clause, self.business, is_the_point)
        if any(other.has("correction") for other in self.clauses):
            slips = self.state.just_noted
            claims = [
                replace(claim, ends=tuple(fact.id for fact in slips if fact.concept == claim.concept))
                for claim in claims
            ]
        if notes := self._notes(claims, clause):
            return notes
        # "I don't have a receipt" changes no fact, and asks what to do.
        if claims or not (is_the_point and clause.is_clear):
            return [Chat("aside")] if claims and not claims[0].is_denial else None
        return [Chat("statement"), Ask(self.condenser.condense(clause.bare), is_explicit=False, may_be_talk=True)]

    def _notes(self, claims: Sequence[Claim], clause: Clause) -> list[Command]:
        revised = [revising(claim, self.state.facts, clause.pack, self.business.retriever.entities) for claim in claims]
        return [Note(claim) for claim in revised if claim]

    def _correction(self, clause: Clause) -> list[Command] | None:
        detail, asked = detail_of(clause), self.state.last_asked
        for fact in reversed(self.state.just_noted):
            if claim := corrected(fact, detail, clause, self.business, was_asking=bool(self.state.last.query)):
                return [Note(claim)]
        if clause.is_worded_as_question or word_count(detail) > MAX_DETAIL_WORDS:  # The question, put anew.
            return None
        if not (clause.pack.gist(detail) or self.business.retriever.entities.offerings_in(detail)):
            return [Chat("correction")]
        if not asked or self._count("question"):
            return None
        return [Ask(self.condenser.with_detail(asked.query or "", detail))]

    def _about_bot(self, clause: Clause) -> list[Command] | None:
        """A "you" may be the business rather than the bot."""
        if clause.score("recall") >= SCORES["may_ask"] and (facts := self._recalled(clause)):
            return [Recall(facts)]
        if not clause.is_clear and clause.score("question") >= SCORES["may_ask"]:
            return None
        return [Chat(clause.intent), Ask(self.condenser.condense(clause.bare), may_be_talk=True)]

    def _recall(self, clause: Clause) -> list[Command] | None:
        pack, concept, topic = clause.pack, clause.concept, topic_of(clause.text, clause.pack)
        if facts := self._recalled(clause):
            return [Recall(facts)]
        if concept == NOTE and not topic:
            return [Recall(everything=True)] if len(self.clauses) == 1 + self._count(*SMALL_TALK) else None
        only_memory_knows = clause.has("recalling") or (concept != NOTE and topic <= pack.vocabulary(concept))
        return [Recall()] if only_memory_knows else None

    def _recalled(self, clause: Clause) -> tuple[Fact, ...]:
        return tuple(asked_about(clause.text, clause.concept, self.state.facts, clause.pack))

    def _may_forget(self, clause: Clause) -> bool:
        """A clause such as "delete my phone number" may be about the account, or about what the bot remembers."""
        is_likely = clause.score("forget") >= SCORES["may_forget"] and not clause.is_worded_as_question
        return is_likely and bool(self._recalled(clause))

    def _forget(self, clause: Clause) -> list[Command]:
        pack, is_plain = clause.pack, clause.is_clear and matches("plain_order", clause.text.strip())
        if matches("plea_to_keep", clause.text):
            return [Chat("acknowledgement")]
        if any(matches("spared", other.text) for other in self.clauses):
            return self._forget_all_but(clause)
        if clause.intent == "delete_data" and (clause.has("everything") or not self._recalled(clause)):
            how = replace(self.condenser, turns=()).condense(pack.placeholders["delete_data"])
            return [Ask(how), Forget(everything=True, beyond_chat=True)]
        if clause.intent == "forget_all":
            is_plain = is_plain and not (self._count("question", "aside") or topic_of(clause.text, pack))
            return [Forget(everything=True, is_plain=is_plain)]
        facts = self._named_in(clause.text, pack)
        if not facts and (clause.intent == "forget_last" or not topic_of(clause.text, pack)):
            if self._count("question"):  # "Forget that, how much is it?"
                return []
            facts = [*self.state.just_noted]
        if is_plain or (facts and self._count("question")):
            return [Forget(tuple(facts), is_plain=is_plain)]
        # "Delete my plan" may be for the documents too.
        return [
            Forget(tuple(facts)),
            Ask(self.condenser.condense(clause.bare), is_explicit=False, may_be_talk=bool(facts)),
        ]

    def _forget_all_but(self, clause: Clause) -> list[Command]:
        """An order with an exception, such as "everything but my name", is always confirmed."""
        pack, exception = clause.pack, pattern("spared")
        spans = [span[0] for other in self.clauses for span in exception.finditer(fold_in_place(other.text))]
        spared = {fact for span in spans for fact in self._named_in(span, pack, is_narrow=False)}
        order = exception.sub("", fold_in_place(clause.text))
        is_of_all = pack.grammar.has("everything", order)
        facts = self.state.facts if is_of_all else self._named_in(order, pack)
        return [Forget(tuple(fact for fact in facts if fact not in spared))]

    def _named_in(self, text: str, pack: Pack, is_narrow: bool = True) -> list[Fact]:
        """Return the facts that the text lists, as in "my name and email"."""
        parts = [part for part in pack.grammar.split(text, "conjunction") if topic_of(part, pack)]
        return [
            fact
            for part in parts
            for fact in asked_about(part, next(iter(pack.predict(part).concepts)), self.state.facts, pack, is_narrow)
        ]

    def _questions(self, asking: Sequence[Clause]) -> list[list[Clause]]:
        """Group the clauses of each question, with the story that leads up to it."""
        questions: list[list[Clause]] = [[]]
        for clause in self.clauses if asking else ():
            is_new = clause in asking and clause.is_worded_as_question and _stands_alone(clause)
            # In "which is cheaper, Basic or Plus?" only the question mark makes the second half look like a question.
            is_new = is_new and (
                clause.has("question") or all(other.sentence != clause.sentence for other in questions[-1])
            )
            if is_new and questions[-1] and _is_complete(questions[-1][-1], clause):
                questions.append([])
            if clause in asking or self._is_background(clause, asking):
                questions[-1].append(clause)
        return [*filter(None, questions)]

    def _is_background(self, clause: Clause, asking: Sequence[Clause]) -> bool:
        """Whether a clause that asks nothing still tells the search something."""
        if clause.intent == "correction" or (clause.intent == "statement" and clause.concept not in IDENTITY):
            is_beside_question = any(other.sentence == clause.sentence for other in asking)
            return is_beside_question or bool(self.business.retriever.entities.offerings_in(clause.text))
        return clause.intent == "aside" or (clause.intent == "failed" and not self.state.last_asked)

    def _ask(self, clauses: Sequence[Clause]) -> Ask:
        last = clauses[-1]
        may_recall = last.is_worded_as_question and last.has("self") and not last.has("procedure")
        fallback = self._recalled(last) if may_recall and last.score("recall") >= SCORES["may_recall"] else ()
        is_explicit = any(clause.is_worded_as_question for clause in clauses)
        is_problem = any(clause.score("question") >= SCORES["problem"] for clause in clauses)
        query = self.condenser.condense("".join(clause.text for clause in clauses).strip(" \t\n,;，；"))
        return Ask(query, is_explicit, may_be_talk=not (is_explicit or is_problem), fallback_facts=fallback)

    def _count(self, *intents: str) -> int:
        return sum(clause.intent in intents for clause in self.clauses)


def _is_complete(clause: Clause, following: Clause) -> bool:
    """In "what about Pro, is it dearer?" the first part only names the subject."""
    asks_nothing = not clause.pack.grammar.has("question", clause.pack.grammar.without(clause.bare, "fragment"))
    names_a_subject = clause.has("fragment") and asks_nothing and clause.sentence == following.sentence
    return clause.is_worded_as_question and not names_a_subject


def _stands_alone(clause: Clause) -> bool:
    """False of "Can I fix it?", which only finishes the question before."""
    grammar = clause.pack.grammar
    rest = grammar.without(clause.bare, "continuing")
    size = length(clause.pack.gist(grammar.without(rest, "question", "pronoun")))
    return size >= (3 if grammar.has("pronoun", rest) else 1 if clause.has("question") else 2)
