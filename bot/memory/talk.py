"""The part of a turn that is about the customer: noting, recalling and forgetting, and saying so."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bot.memory import relevance
from bot.memory.erasure import Eraser
from bot.memory.facts import Fact, NoFactStore
from bot.memory.profiles import Profiles
from bot.replies import Replies
from bot.turn import Turn
from bot.understanding.concepts import NOTE, VERBATIM
from bot.understanding.phrasebook import Phrasebook
from bot.understanding.reading import Clause, Reader, Reading
from bot.understanding.values import slot_value, topic_of

MOST_RECITED = 10


@dataclass
class Said:
    sentences: list[str] = field(default_factory=list)
    noting: str = ""  # left unsaid when there is a question to answer
    facts: list[Fact] = field(default_factory=list)


@dataclass(frozen=True)
class MemoryTalk:
    profiles: Profiles
    eraser: Eraser
    reader: Reader

    def respond(self, turn: Turn) -> Said:
        """Updates the turn's facts, and its reading where a question turns out to be about them or not."""
        said = Said([turn.replies.say("secret")] if turn.reading.having("secret") else [])
        just_noted = [fact for fact in turn.facts if turn.last and fact.id in turn.last.noted]
        for clause in turn.reading.having("forget"):
            said.sentences.append(self._forget(turn, clause, just_noted))
        if turn.reading.claims:
            self._note(turn, said)
        turn.reading = Reading(tuple(self._recall(turn, clause, said) for clause in turn.reading.clauses))
        return said

    def _note(self, turn: Turn, said: Said) -> None:
        request, replies = turn.request, turn.replies
        if not request.keeps_facts or isinstance(self.profiles.store, NoFactStore):
            said.noting = replies.say("not_kept")
            return
        learned = self.profiles.learn(request.subject, turn.reading.claims, turn.snapshot.names)
        turn.noted, turn.facts = learned.noted, self.profiles.current(request.subject)
        said.facts += learned.noted + learned.upheld
        if not (learned.noted or learned.ended or learned.upheld):  # "I don't have a receipt" asks what to do
            turn.reading = Reading(
                tuple(
                    replace(one, act="question", claims=(), is_clear=True) if one.claims else one
                    for one in turn.reading.clauses
                )
            )
        if learned.upheld:
            said.sentences.append(replies.say("upheld", facts=self._recite(learned.upheld, replies)))
        met = [replies.say("met", name=fact.value) for fact in learned.noted if fact.concept == "name"]
        others = [fact for fact in learned.noted if fact.concept != "name"]
        noted = [replies.say("noted", facts=self._recite(others, replies))] if others else []
        otherwise = "" if learned.upheld else replies.say("ended" if learned.ended else "not_kept")
        said.noting = replies.joined(met + noted) or otherwise

    def _recall(self, turn: Turn, clause: Clause, said: Said) -> Clause:
        book, replies = self.reader.book(clause.span.text), turn.replies
        if clause.act != "recall" and not (clause.act == "question" and relevance.covers(clause, turn.facts, book)):
            return clause
        if relevance.is_for_the_documents(clause, turn.facts, turn.snapshot.keywords, book):
            return replace(clause, act="question", is_clear=True)
        everything = relevance.is_about_everything(clause, book)
        facts = turn.facts if everything else relevance.asked_about(clause, turn.facts, book)
        if not facts and not everything and not relevance.is_personal(clause, book):
            return replace(clause, act="question", is_clear=True)
        if not facts and not said.facts:
            said.sentences.append(replies.say("nothing_known" if everything else "unknown"))
        facts = [fact for fact in facts if fact not in said.facts or fact in turn.noted]
        self._tell(facts, said, replies)
        return replace(clause, act="recall")

    def recall_instead(self, turn: Turn, said: Said) -> bool:
        """The documents had no answer. Perhaps the question was about something that the customer said."""
        for clause in turn.reading.having("question")[-1:]:
            if facts := relevance.last_resort(clause, turn.facts, self.reader.book(clause.span.text)):
                self._tell(facts, said, turn.replies)
                return True
        return False

    def _tell(self, facts: Sequence[Fact], said: Said, replies: Replies) -> None:
        recited = facts[-MOST_RECITED:]
        for key, verbatim in [("recalled", False), ("recalled_words", True)]:
            if some := [fact for fact in recited if _is_quoted(fact) == verbatim]:
                said.sentences.append(replies.say(key, facts=self._recite(some, replies)))
        if len(facts) > len(recited):
            said.sentences.append(replies.say("and_more", count=str(len(facts) - len(recited))))
        said.facts += recited

    def _forget(self, turn: Turn, clause: Clause, just_noted: Sequence[Fact]) -> str:
        subject, replies, book = turn.request.subject, turn.replies, self.reader.book(clause.span.text)
        if relevance.is_about_everything(clause, book):
            self.eraser.erase(subject, keep_hosts=True)
            turn.forgotten += [fact.value for fact in turn.facts if not fact.by_host]
            meant, done = turn.facts, "all_forgotten"
        else:
            specific = topic_of(clause.text, book)
            meant, done = (
                relevance.asked_about(clause, turn.facts, book) if specific else list(just_noted),
                "forgotten",
            )
            if not meant and (book.grammar.has("pronoun", clause.text) or book.grammar.has("recalling", clause.text)):
                meant = list(just_noted) if clause.concept in (None, NOTE) else []  # "forget that last remark"
            if not meant:
                return replies.say("nothing_to_forget")
            turn.forgotten += self.forget(subject, [fact for fact in meant if not fact.by_host])
        turn.facts = self.profiles.current(subject)
        kept = [fact for fact in meant if fact.by_host]
        upheld = replies.say("upheld", facts=self._recite(kept, replies)) if kept else ""
        return replies.joined([replies.say(done) if len(kept) < len(meant) or done != "forgotten" else "", upheld])

    def forget(self, subject: str, facts: Sequence[Fact]) -> list[str]:
        """Erase facts with their earlier values. Returns the words that must not be stored again."""
        single = {fact.concept for fact in facts if not self.profiles.concept(fact.concept).multiple}
        earlier = [old for old in self.profiles.own(subject, history=True) if old.ended and old.concept in single]
        gone = [*facts, *earlier]
        values = [fact.value for fact in gone]
        for fact in gone:
            if fact.concept in VERBATIM and (
                slot := slot_value(fact.value, fact.concept, self.reader.book(fact.value))
            ):
                values.append(slot)
        self.eraser.erase_facts(subject, gone, values)
        return values

    def _recite(self, facts: Sequence[Fact], replies: Replies) -> str:
        book: Phrasebook = self.reader.book_for("en" if replies.locale == "en" else "zh")
        values: dict[str, list[str]] = {}
        for fact in facts:
            if not _is_quoted(fact):
                values.setdefault(replies.in_script(book.label(fact.concept)), []).append(fact.value)
        parts = [
            replies.say("fact" if len(own) == 1 else "facts", label=label, value=replies.say("comma").join(own))
            for label, own in values.items()
        ]
        return replies.listing(parts + [replies.say("said", value=fact.value) for fact in facts if _is_quoted(fact)])


def _is_quoted(fact: Fact) -> bool:
    return fact.concept in VERBATIM and not fact.by_host
