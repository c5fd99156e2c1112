"""One turn, from top to bottom: understand, condense, search, answer, remember."""

from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from bot.answer.answerer import Answerer
from bot.answer.result import Answer, Pieces
from bot.background import Background
from bot.condense.continuing import question_of
from bot.handoff.talk import HandoffTalk
from bot.lessons.reflection import Reflection
from bot.llm import LLM
from bot.locks import KeyedLocks
from bot.memory.corrections import in_context
from bot.memory.extraction import extract, worth_extracting
from bot.memory.history import HistoryStrategy, LastRounds, Round
from bot.memory.talk import MemoryTalk, Said
from bot.memory.transcripts import StoredConversation, record_turn, recorded_answer
from bot.replies import Replies
from bot.settings import Settings
from bot.small_talk import salutation, small_talk
from bot.turn import Request, Turn
from bot.understanding.reading import Reader
from knowledge.base.database import Database
from knowledge.base.errors import NotFoundError
from knowledge.base.text import Locale, locale_of
from knowledge.library import Library


@dataclass(frozen=True, kw_only=True)
class Chain:
    settings: Settings
    database: Database
    library: Library
    reader: Reader
    strategy: HistoryStrategy
    memory: MemoryTalk
    handoff: HandoffTalk
    answerer: Answerer
    reflection: Reflection
    llm: LLM | None
    background: Background
    sessions: KeyedLocks = field(default_factory=KeyedLocks)

    def run(self, request: Request) -> Generator[str | Answer]:
        """The Answer comes last, and only once the turn is stored."""
        with self.sessions.hold((request.subject, request.session)):
            if answer := request.may_repeat and recorded_answer(self.database, request.id):
                yield answer.text
            else:
                self.background.wait(request.subject)
                turn = self._understand(request)
                answer = replace((yield from _told(self._respond(turn))), id=request.id)
                self._remember(turn, answer)
        yield answer

    def _understand(self, request: Request) -> Turn:
        snapshot = self.library.snapshot()
        conversation = request.given or StoredConversation(self.database, request.subject, request.session)
        last = next(iter(conversation.last(1)), None)
        facts = self.memory.profiles.current(request.subject)
        reading = in_context(self.reader.read(request.message, snapshot.names), last, facts, self.reader, snapshot)
        replies = Replies(_locale(request.message, last))
        return Turn(request, snapshot, conversation, last, self.strategy.recall(conversation), reading, replies, facts)

    def _respond(self, turn: Turn) -> Pieces:
        replies, said = turn.replies, self.memory.respond(turn)
        if handed_over := self.handoff.respond(turn):
            yield replies.joined([*said.sentences, handed_over])
            return Answer(text="", status="handoff", facts=said.facts)
        question = question_of(turn, self.reader)
        if not question:
            return (yield from self._chat(turn, said))
        preface = replies.joined([salutation(turn, said.facts), *said.sentences])
        answer = yield from _told(self.answerer.answer(turn, question), preface)
        if answer.status == "declined":
            # The few words that found nothing were only talk, as in "good news, I moved to Leeds" or "phew, thanks".
            is_talk = not turn.reading.asks and (said.noting or said.sentences or turn.reading.is_closing)
            if is_talk and turn.reading.says_more:
                said.sentences.append(replies.say("anything_else"))
            if is_talk or self.memory.recall_instead(turn, said):
                return (yield from self._chat(turn, said))
            yield "\n\n".join(filter(None, [preface, replies.say("declined") + self.handoff.offer(turn)]))
        recited = [fact for fact in said.facts if fact not in turn.noted]
        return replace(answer, facts=list(dict.fromkeys(answer.facts + recited)))

    def _chat(self, turn: Turn, said: Said) -> Pieces:
        yield turn.replies.joined([said.noting, *said.sentences]) or small_talk(
            turn, said.facts, self.settings.ask_name
        )
        return Answer(text="", status="chat", facts=said.facts)

    def _remember(self, turn: Turn, answer: Answer) -> None:
        request = turn.request
        record_turn(self.database, turn, answer)
        if turn.reading.having("wrong") and turn.last and turn.last.query:
            with suppress(NotFoundError):  # the same message may have erased it
                self.reflection.rate(request.subject, turn.last.id, helpful=False, comment=request.message)
        if self.llm and request.keeps_facts and worth_extracting(turn.reading) and not turn.forgotten:
            self.background.start(request.subject, partial(self._extract, self.llm, turn))
        if not request.given and not isinstance(self.strategy, LastRounds):
            self.background.start(request.subject, partial(self.strategy.compress, turn.conversation))

    def _extract(self, llm: LLM, turn: Turn) -> None:
        profiles, notes = self.memory.profiles, {fact.quote: fact.id for fact in turn.noted}
        claims = extract(worth_extracting(turn.reading), profiles.concepts, llm, self.reader)
        placed = [replace(claim, corrects=notes.get(claim.quote)) for claim in claims]
        if placed and recorded_answer(self.database, turn.request.id):  # another process may have erased it
            profiles.learn(turn.request.subject, placed, turn.snapshot.names)


def _told(pieces: Pieces, preface: str = "") -> Pieces:
    """Passes the pieces on, the first of them after the preface, and gives the answer their whole text."""
    text = ""
    with closing(pieces):
        while True:
            try:
                piece = next(pieces)
            except StopIteration as end:
                answer: Answer = end.value
                return replace(answer, text=text)
            piece = f"{preface}\n\n{piece}" if preface and not text else piece
            text += piece
            yield piece


def _locale(message: str, last: Round | None) -> Locale:
    """ "OK", a code or an email address is no reason to change language."""
    if not last:
        return locale_of(message)
    usual = last.locale or locale_of(last.message)
    return usual if message.isascii() and " " not in message else locale_of(message, usual)
