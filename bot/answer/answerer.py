"""Answer one question: find what bears on it, then quote, write, ask back or decline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.answer.ambiguity import choices
from bot.answer.prompting import Brief
from bot.answer.quoting import Quote
from bot.answer.research import Research, Researcher
from bot.answer.result import Answer, Pieces
from bot.answer.writing import Writer
from bot.condense.finding import Finding
from bot.lessons.book import Lesson
from bot.llm.client import Call
from bot.memory.facts import Fact
from bot.memory.relevance import bearing_on
from bot.turn import Turn
from bot.understanding.reading import Reader

LLM_LENIENCE = 2.5  # an LLM can tell for itself that a weak match doesn't answer


@dataclass(frozen=True)
class Answerer:
    reader: Reader
    researcher: Researcher
    writer: Writer | None

    def answer(self, turn: Turn, question: str) -> Pieces:
        """It says nothing when it declines."""
        call = Call(stop=turn.request.stop)
        research = self.researcher.research(turn, question, call)
        finding = research.finding
        declined = Answer(
            text="",
            status="declined",
            query=finding.query,
            passages=[hit.passage for hit in finding.hits],
            lessons=[lesson.id for lesson in research.lessons if lesson.kind != "guidance" or self.writer],
        )
        answer = yield from self._reply(turn, question, research, call, declined)
        return replace(answer, tokens=call.tokens)

    def _reply(self, turn: Turn, question: str, research: Research, call: Call, answer: Answer) -> Pieces:
        finding, snapshot = research.finding, turn.snapshot
        if curated := next((lesson for lesson in research.lessons if lesson.kind == "answer"), None):
            yield curated.text
            return replace(answer, status="answered", sources=[curated.as_source()], facts=_behind(finding, turn))
        quote = research.quote if research.margin >= 0 else None
        if quote and turn.awaited != "variant" and (names := choices(finding, quote, snapshot.names)):
            turn.awaiting = "variant"
            yield turn.replies.say("which", names=turn.replies.listing(names, "or"))
            return replace(answer, status="chat")
        if self.writer and (research.margin > -LLM_LENIENCE or research.lessons or self.writer.toolbox.tools):
            brief = self._brief(turn, question, finding, research.lessons)
            answer = yield from self.writer.write(turn, brief, call, answer, cacheable=research.is_standalone)
            if not answer.fallback:
                return answer
        if not quote:
            return answer
        yield ("\n\n" if answer.sources else "") + quote.text
        return replace(_with_quote(answer, quote), facts=answer.facts or _behind(finding, turn))

    def _brief(self, turn: Turn, question: str, finding: Finding, lessons: Sequence[Lesson]) -> Brief:
        bearing = bearing_on(finding.query, turn.facts, self.reader.book(question))
        return Brief(
            question,
            turn.replies.locale,
            [hit.passage for hit in finding.hits],
            list(dict.fromkeys([*_behind(finding, turn), *bearing])),
            turn.history,
            [lesson.text for lesson in lessons if lesson.kind == "guidance"],
        )


def _with_quote(answer: Answer, quote: Quote) -> Answer:
    """What the LLM got out before it failed keeps its sources, and their numbers."""
    sources = {(source.path, source.id): source for source in answer.sources}
    cited = sources.get(key := (quote.source.path, quote.source.id))
    sources[key] = replace(cited, support=cited.support + quote.source.support) if cited else quote.source
    return replace(answer, status="answered", sources=list(sources.values()))


def _behind(finding: Finding, turn: Turn) -> list[Fact]:
    """The facts that named the variants which the answer assumes."""

    def names_one(fact: Fact) -> bool:
        return any(mention.name in finding.assumed for mention in turn.snapshot.names.variants_in(fact.value))

    return list(filter(names_one, turn.facts)) if finding.assumed else []
