"""The step that reads: everything that is known of the customer and the conversation when a message comes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from bot.actions.calls import ActionCalls
from bot.answer import ActionCall, Answer, Fact
from bot.dialogue.acts import Quote, ReportTicket, Write
from bot.dialogue.engine import Context, History
from bot.dialogue.from_text import with_acts, with_confirmation
from bot.dialogue.request import Request
from bot.dialogue.state import FILES_MARK, MAX_TURNS, Channel, Round, State
from bot.handoff.tickets import Ticket, Tickets
from bot.language.catalogue import locale_of
from bot.language.masking import mask_bare_password
from bot.llm.translate import Catalogues
from bot.local.replay import Replay
from bot.memory.facts import Profiles, audiences_of
from bot.memory.history import Conversation, Conversations, GivenConversation, HistoryStrategy
from bot.procedures import Procedures
from bot.providers.budget import Budget
from bot.retrieval.query import Retriever
from bot.settings import Settings
from bot.store.counters import Counters
from bot.store.subjects import user_of
from bot.tracing import Span


@dataclass(frozen=True, kw_only=True)
class Loader:
    settings: Settings
    open_retriever: Callable[[Collection[str]], Retriever]  # It is given the customer's audiences.
    conversations: Conversations
    strategy: HistoryStrategy
    profiles: Profiles
    tickets: Tickets
    counters: Counters
    catalogues: Catalogues
    budget: Budget
    procedures: Procedures
    calls: ActionCalls | None  # None if the bot has no actions
    replay: Replay | None  # not needed where an LLM reads the caller's history itself

    def load(self, request: Request, span: Span) -> Context:
        """It also masks a password in the request that only the turn before gives away."""
        subject = request.subject
        erasures, facts = self.counters.erasures(subject), tuple(self.profiles.current(subject))
        retriever = self.open_retriever(audiences_of(facts))
        conversation: Conversation
        if request.history is None:
            conversation = self.conversations.open(subject, request.session, erasures, facts)
        else:
            given, facts = self._read_history(request, facts, retriever)
            conversation = GivenConversation(given)
        turns = tuple(conversation.last(MAX_TURNS))
        calls, untold = self._calls(request)
        if request.history and turns:
            turns = (*turns[:-1], with_confirmation(turns[-1], calls, self.catalogues.get))
        request.message = mask_bare_password(request.message, turns[-1].message or turns[-1].reply if turns else "")
        ticket, past_ticket = self._tickets(request, turns)
        earlier = self.conversations.earlier_questions(subject, request.session) if user_of(subject) else ()
        state = State(
            message=request.message,
            locale=self._locale(request, turns, earlier, retriever),
            facts=facts,
            turns=turns,
            earlier=earlier,
            ticket=ticket,
            past_ticket=past_ticket,
            files=tuple(file.as_dict() | {"text": ""} for file in request.files),  # Only an LLM reads them.
            calls=calls,
            untold=untold,
            procedures=tuple(self.procedures.all()),
            channel=Channel(
                has_session=request.has_session,
                has_next_turn=request.has_session or request.history is not None,
                needs_contact=not request.is_reachable,
                asks_name=self.settings.ask_name and request.remembers,
            ),
        )
        meter = self.budget.meter(subject, request.address, request.stop)
        return Context(
            request=request,
            state=state,
            history=_without_replies_from(retriever.closed_paths, self._history(conversation, state)),
            retriever=retriever,
            catalogue=self.catalogues.get(state.locale, meter),
            meter=meter,
            span=span,
            erasures=erasures,
        )

    def answer_for_retry(self, request: Request) -> Answer | None:
        return self.conversations.answer(request.id)

    def _history(self, conversation: Conversation, state: State) -> History:
        """A procedure keeps all the state's turns in mind, since its first steps still matter at its last."""
        history = self.strategy.recall(conversation)
        is_longer = state.procedure and len(state.turns) > len(history.rounds)
        return replace(history, rounds=state.turns) if is_longer else history

    def _calls(self, request: Request) -> tuple[tuple[ActionCall, ...], tuple[ActionCall, ...]]:
        """Return the conversation's actions, and those whose outcome the customer has not seen."""
        if not (self.calls and user_of(request.subject)):
            return (), ()
        calls = self.calls.of_conversation(request.subject, request.session if request.has_session else None)
        return tuple(calls), tuple(self.calls.untold(request.subject))

    def _read_history(
        self, request: Request, facts: tuple[Fact, ...], retriever: Retriever
    ) -> tuple[Sequence[Round], tuple[Fact, ...]]:
        """Work out what a caller's history leaves unsaid, so that it behaves as a stored one does."""
        history = request.history or ()
        older, recent = history[:-MAX_TURNS], history[-MAX_TURNS:]
        if self.replay:
            recent, facts = self.replay.run(recent, facts, retriever, learns=not request.stores_facts)
        else:
            recent = [with_acts(turn, facts, retriever.locate) for turn in recent]
            recent = [turn if turn.status == "chat" else replace(turn, query=turn.message) for turn in recent]
        return [*older, *recent], facts

    def _tickets(self, request: Request, turns: Sequence[Round]) -> tuple[Ticket | None, Ticket | None]:
        """Return the conversation's open ticket, or else the customer's last."""
        named = [report.ticket_id for turn in turns if request.history and (report := turn.act(ReportTicket))]
        ticket = self.tickets.latest(request.subject, request.session, named[-1:])
        if ticket and not ticket.closed:
            # No reply of a person can reach a call without a session, so there the bot must not fall silent.
            return ticket if request.has_session else replace(ticket, holder=None), None
        return None, self.tickets.latest(request.subject, None) if user_of(request.subject) else ticket

    def _locale(self, request: Request, turns: Sequence[Round], earlier: Sequence[Round], retriever: Retriever) -> str:
        locale = None
        for turn in turns:
            locale = turn.locale or locale_of(turn.message, locale, retriever.locales)
        likely = [*filter(None, [request.locale, *(turn.locale for turn in earlier[-1:])]), *retriever.locales]
        has_no_words = request.button or request.message.startswith(FILES_MARK)
        return (locale or likely[0]) if has_no_words else locale_of(request.message, locale, likely)


def _without_replies_from(paths: frozenset[str], history: History) -> History:
    """A page that has been closed to the customer must not reach a prompt by way of an earlier reply."""

    def is_closed(turn: Round) -> bool:
        places = [act.place for act in turn.acts if isinstance(act, Quote)]
        places += [place for act in turn.acts if isinstance(act, Write) for place in act.places]
        return any(place.path in paths for place in places)

    return replace(history, rounds=[replace(turn, reply="") if is_closed(turn) else turn for turn in history.rounds])
