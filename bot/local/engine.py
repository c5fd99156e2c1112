"""The engine that needs no LLM. It is also where every failure of the other one ends."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

from bot.dialogue.acts import Quote
from bot.dialogue.commands import Ask, Chat, Command, Follow
from bot.dialogue.engine import Context, Questions
from bot.dialogue.reply_policy import Outcome, quoting_act
from bot.dialogue.state import Round, State
from bot.lessons.book import PATH_PREFIX
from bot.local.business import Business
from bot.local.clauses import ClauseReader
from bot.local.condense import Condenser
from bot.local.in_context import about_ticket, as_a_reply
from bot.local.pack import Packs
from bot.local.understand import Interpreter
from bot.retrieval.query import Query, Retrieved, Retriever
from bot.settings import Settings
from knowledge.base.fitted import FITTED
from knowledge.language.identify import language_part

MAX_SEEN_CHARACTERS = 400  # Of a file's text, that are searched for.


@dataclass(frozen=True)
class LocalEngine:
    packs: Packs
    settings: Settings

    def understand(self, context: Context) -> Sequence[Command]:
        if (state := context.state).is_only_files:
            seen = " ".join(file["text"] for file in state.files).strip()[:MAX_SEEN_CHARACTERS]
            return [Ask(Query(seen, state.locale), is_explicit=False) if seen else Chat("aside")]
        commands = self.read(context.state, context.history.rounds, context.retriever)
        return [*commands, *self._procedure(commands, context.state)]

    def _procedure(self, commands: Sequence[Command], state: State) -> list[Command]:
        """Find the procedure whose title is most like what was asked, if any is near."""
        if not (state.procedures and (asked := [ask.query.text for ask in commands if isinstance(ask, Ask)])):
            return []
        encoder = self.packs.of(state.message, state.locale).encoder
        cosines = encoder.vectors([procedure.title for procedure in state.procedures]) @ encoder.vectors(asked).T
        likeness = encoder.likeness(cosines.max(axis=1))
        is_question = any(ask.is_explicit for ask in commands if isinstance(ask, Ask))
        is_sure = likeness.max() >= FITTED["procedures"]["sure"] and not is_question
        follow = Follow(state.procedures[likeness.argmax()], is_sure)
        return [follow] if likeness.max() >= FITTED["procedures"]["similar"] else []

    def read(self, state: State, window: Sequence[Round], retriever: Retriever) -> list[Command]:
        clauses = ClauseReader(self.packs, state.locale, retriever.entities).read(state.message)
        condenser = Condenser(self.packs, retriever, state.locale, window, state.facts)
        commands, rest = about_ticket(clauses, state) if state.ticket or state.past_ticket else ([], clauses)
        if not rest:
            return commands
        interpreter = Interpreter(rest, state, condenser, Business(self.packs, retriever, self.settings))
        return commands + (as_a_reply(rest, state, condenser) or interpreter.commands())

    def answer(self, questions: Questions, context: Context) -> Generator[str, None, list[Outcome]]:
        """Show a section for each question in turn."""
        plan, templates, paragraphs, outcomes = questions.plan, questions.templates, [], list[Outcome]()
        for ask, found in zip(plan.questions, questions.results, strict=True):
            act = quoting_act(ask, found, plan, context.state, outcomes)
            if isinstance(act, Quote) and found.section:
                paragraphs.append(templates.quotation(act, found.section))
                outcomes.append(_quoted(act, ask.query.borne_out_by(found.best_text), found, context))
            else:
                paragraphs += [templates.render([act])] if act else []
                languages = set(map(language_part, context.retriever.locales))
                outcomes.append(Outcome(act, needs_translating=language_part(ask.query.locale) not in languages))
        if paragraphs:
            yield "\n\n".join(paragraphs)
        return outcomes


def _quoted(quote: Quote, query: Query, found: Retrieved, context: Context) -> Outcome:
    """Return the outcome of a quotation, with the facts and the lessons that led to it."""
    sources, offerings_in = found.section.sources if found.section else (), context.retriever.entities.offerings_in
    facts = [
        fact
        for fact in context.state.facts
        if fact.value in query.context or any(mention.entity in query.assumed for mention in offerings_in(fact.value))
    ]
    taught = [source.path.removeprefix(PATH_PREFIX) for source in sources if source.kind == "lesson"]
    return Outcome(
        quote,
        sources=sources if quote.is_sure else (),
        suggestions=() if quote.is_sure else found.suggestions,
        facts=tuple(facts),
        lessons=(*(lesson.id for lesson in found.lessons if lesson.kind != "guidance"), *taught),
    )
