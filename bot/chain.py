"""One turn, from top to bottom: understand, condense, search, answer, remember."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from bot.answer.answerer import Answerer, Pieces
from bot.answer.result import Answer
from bot.background import Background
from bot.llm import LLM
from bot.locks import KeyedLocks
from bot.memory.corrections import with_correction, with_requested
from bot.memory.extraction import extract, worth_extracting
from bot.memory.history import Conversation, HistoryStrategy, LastRounds, Round
from bot.memory.profiles import Profiles
from bot.memory.talk import MemoryTalk, Said
from bot.memory.transcripts import StoredConversation, record_turn
from bot.replies import Replies
from bot.settings import Settings
from bot.turn import Request, Turn
from bot.understanding.reading import Reader
from knowledge.base.database import Database
from knowledge.base.terms import terms
from knowledge.base.text import locale_of
from knowledge.library import Library

# When a message is nothing but small talk, the first of these that it holds gets the reply.
SMALL_TALK_BY_WEIGHT = (
    "wrong", "upset", "identity", "farewell", "thanks", "courtesy", "greeting", "opening",
    "aside", "no", "yes", "acknowledgement",
)  # fmt: skip


@dataclass(frozen=True)
class Chain:
    settings: Settings
    database: Database
    library: Library
    reader: Reader
    strategy: HistoryStrategy
    profiles: Profiles
    memory: MemoryTalk
    answerer: Answerer
    llm: LLM | None
    background: Background = field(default_factory=Background)
    sessions: KeyedLocks = field(default_factory=KeyedLocks)

    def run(self, request: Request) -> Generator[str | Answer]:
        with self.sessions.hold((request.subject, request.session)):
            self.background.wait(request.subject)
            conversation = request.given or StoredConversation(
                self.database, request.subject, request.session
            )
            last = next(iter(conversation.last(1)), None)
            turn = self._understand(request, conversation, last)
            text = ""
            with closing(self._respond(turn, last)) as pieces:
                try:
                    while True:
                        piece = next(pieces)
                        text += piece
                        yield piece
                except StopIteration as end:
                    answer: Answer = replace(end.value, text=text, id=request.id)
            self._remember(turn, answer, conversation)
        yield answer

    def _understand(self, request: Request, conversation: Conversation, last: Round | None) -> Turn:
        snapshot = self.library.snapshot()
        facts = self.profiles.current(request.subject)
        reading = self.reader.read(request.message, snapshot.names)
        if last and (just_noted := [fact for fact in facts if fact.id in last.noted]):
            reading = with_correction(reading, just_noted[-1], self.reader)
        if last and last.awaiting == "name":
            names_a_page = any(
                snapshot.keywords.frequency(term) for term in terms(request.message) if len(term) > 1
            )
            reading = with_requested(reading, "name", names_a_page)
        usual = (last.locale or locale_of(last.message)) if last else "en"
        # "OK", a code or an email address is no reason to change language.
        locale = (
            usual
            if request.message.isascii() and " " not in request.message and last
            else locale_of(request.message, usual)
        )
        return Turn(request, snapshot, self.strategy.recall(conversation), reading, Replies(locale), facts)

    def _respond(self, turn: Turn, last: Round | None) -> Pieces:
        replies = turn.replies
        said = self.memory.respond(turn, [fact for fact in turn.facts if last and fact.id in last.noted])
        if turn.reading.having("secret"):
            said.sentences.insert(0, replies.say("secret"))
        if question := self._question(turn, last):
            if preface := replies.joined([self._salutation(turn, last, said), *said.sentences]):
                yield preface + "\n\n"
            answer = yield from self.answerer.answer(turn, question)
            return replace(
                answer,
                facts=list(dict.fromkeys(answer.facts + [f for f in said.facts if f not in turn.noted])),
            )
        yield replies.joined([said.noting, *said.sentences]) or self._small_talk(turn, said)
        return Answer(text="", status="chat", facts=said.facts)

    def _question(self, turn: Turn, last: Round | None) -> str | None:
        """What to search the documents for, if anything."""
        reading = turn.reading
        if reading.having("question"):
            return reading.question()
        # "Yes" or "I have two" carries on the search, when it answers a question about the matter in hand.
        asked_back = last and not last.status and last.reply.rstrip().endswith(("?", "？"))
        if last and asked_back and reading.having("yes", "no", "statement", "aside"):
            earlier = (
                self.reader.read(past.message, turn.snapshot.names) for past in reversed(turn.history.rounds)
            )
            if any(past.having("question") for past in earlier):
                return f"{last.reply} {turn.request.message}"
        return None

    def _salutation(self, turn: Turn, last: Round | None, said: Said) -> str:
        """Added here, so that no name ever enters a prompt or the cache."""
        name = next((fact for fact in turn.facts if fact.concept == "name"), None)
        if not name or (last and not turn.reading.having("greeting")):
            return ""
        said.facts.append(name)
        return turn.replies.say("salutation", name=name.value)

    def _small_talk(self, turn: Turn, said: Said) -> str:
        act = next((act for act in SMALL_TALK_BY_WEIGHT if turn.reading.having(act)), "acknowledgement")
        if act == "greeting" or (act == "courtesy" and turn.reading.having("greeting")):
            if name := next((fact for fact in turn.facts if fact.concept == "name"), None):
                said.facts.append(name)
                return turn.replies.say("greeting_by_name", name=name.value)
            if self.settings.ask_name and turn.request.keeps_facts:
                turn.awaiting = "name"
                return turn.replies.say("greeting_asking_name")
        return turn.replies.say(act)

    def _remember(self, turn: Turn, answer: Answer, conversation: Conversation) -> None:
        request = turn.request
        record_turn(self.database, turn, answer)
        if self.llm and request.keeps_facts and worth_extracting(turn.reading) and not turn.forgotten:
            self.background.start(request.subject, partial(self._extract, self.llm, turn))
        if not request.given and not isinstance(self.strategy, LastRounds):
            self.background.start(request.subject, partial(self.strategy.compress, conversation))

    def _extract(self, llm: LLM, turn: Turn) -> None:
        notes = {fact.quote: fact.id for fact in turn.noted}
        claims = extract(worth_extracting(turn.reading), self.profiles.concepts, llm, self.reader)
        placed = [replace(claim, corrects=notes.get(claim.quote)) for claim in claims]
        self.profiles.learn(turn.request.subject, placed, turn.snapshot.names)
