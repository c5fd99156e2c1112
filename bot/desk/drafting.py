"""What the bot offers the person on a ticket: a summary, a draft, and a lesson from their reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sql

from bot.answer import Answer, Source
from bot.concepts import AUDIENCE
from bot.desk.conversations import Conversation, Explained, conversation_in
from bot.desk.dry_run import dry_run
from bot.desk.teamwork import Viewers
from bot.dialogue.request import Messages, Request
from bot.handoff.tickets import Ticket
from bot.language.catalogue import catalogue_for
from bot.language.contacts import contacts_in
from bot.lessons.book import Lesson
from bot.lessons.feedback import grounds_of
from bot.llm.sentences import without_citations
from bot.memory.facts import audiences_of
from bot.services import Services
from bot.store.subjects import user_of, user_subject
from bot.store.tables import citations, grounds
from knowledge.audiences import STAFF, Access, may_read, narrowed
from knowledge.base.errors import InputError
from knowledge.base.text import fold, whole_words
from knowledge.passage import Passage

MAX_GROUNDS = 100
_REFERENCE = re.compile(r"[A-Za-z-]*\d{5,}")  # Such as an order number.


@dataclass(frozen=True)
class Summary:
    """What a person needs before replying, in the customer's words."""

    problem: str | None
    answered: list[tuple[str, str]]  # each question with the page that the bot gave
    unanswered: list[str]
    complaints: list[str]


def note_draft(services: Services, ticket: Ticket, name: str, sources: Sequence[Source]) -> None:
    """Keep what the bot's draft rests on. A reply that repeats one of those lines then rests on it too."""
    viewers = Viewers(services.database)
    if lines := [list(line) for line in grounds_of(sources)]:
        earlier = [line for line in viewers.own(ticket, name)[1] if line not in lines]
        viewers.report(ticket, name, grounds=[*lines, *earlier][:MAX_GROUNDS])


def summary_of(ticket: Ticket, conversation: Conversation) -> Summary:
    asked = [turn for turn in conversation.turns if turn.answer.query]
    return Summary(
        ticket.problem,
        [
            (turn.message, turn.answer.sources[0].label)
            for turn in asked
            if turn.answer.sources and not turn.answer.receipts
        ],
        [turn.message for turn in asked if turn.answer.status == "declined"],
        [turn.comment for turn in conversation.turns if turn.comment],
    )


def draft_for(services: Services, ticket: Ticket) -> Answer | None:
    """Draft a reply from the documents: to the customer's last question or message, or else to their problem.

    It may rest on staff pages too.
    """
    said = [message["content"] for message in ticket.transcript if message["role"] == "user"]
    facts = {fact["concept"]: fact["value"] for fact in ticket.facts if fold(fact["concept"]) != AUDIENCE}
    facts[AUDIENCE] = ", ".join([STAFF, *audiences_of(services.profiles.current(ticket.subject))])
    asked = [turn.answer.query for turn in conversation_in(services.database, ticket.subject, ticket.session).turns]
    last = said[-1:] if ticket.holder else [*filter(None, asked)][-1:]
    for question in dict.fromkeys(filter(None, [*last, ticket.problem])):
        answer = try_out(services, question, [], facts, may_propose=False).answer
        is_remark = ticket.holder and question != ticket.problem and not re.search("[?？]", question)
        if answer.sources or (answer.suggestions and not is_remark):  # any remark is near some page
            return answer
    return None


def internal_sources(services: Services, ticket: Ticket, draft: Answer) -> list[Passage]:
    """Return the passages behind a draft that the ticket's customer may not read."""
    readers, pages = audiences_of(services.profiles.current(ticket.subject)), services.knowledge_base.access.pages()
    resting_on = {lesson.as_source().path: lesson.path or "" for lesson in services.lessons.approved()}

    def is_internal(passage: Passage) -> bool:
        page = pages.get(resting_on.get(passage.path, passage.path), Access())
        return not may_read(readers, narrowed(page.audiences, passage.audiences))

    return list(filter(is_internal, [*draft.sources, *draft.suggestions]))


def as_reply(draft: Answer) -> str:
    """Return the draft without the markers of its sources, or the bot's offer to read on."""
    return without_citations(draft.text).replace(catalogue_for(draft.language).say("cut"), "").strip()


def lesson_from(services: Services, ticket: Ticket, place: int) -> tuple[Lesson, str]:
    """Make a lesson of the staff reply at `place` in the transcript. Also return why it needs review, or ""."""
    if not (0 <= place < len(ticket.transcript) and ticket.transcript[place].get("author")):
        raise InputError("That reply is no longer on the ticket. Reload the page.")
    conversation = conversation_in(services.database, ticket.subject, ticket.session)
    asked = {turn.message for turn in conversation.turns if turn.answer.query}
    earlier, candidates = ticket.transcript[:place], [ticket.problem] if ticket.problem else []
    for number, message in enumerate(earlier):
        is_held = any(before.get("author") for before in earlier[:number])
        is_on_ticket = any(ticket.id in before["content"] for before in earlier[:number])
        if message["role"] == "user" and (is_held or (is_on_ticket and message["content"] in asked)):
            candidates = [*([] if earlier[number - 1].get("author") else candidates), message["content"]]
    question = " ".join("".join(candidates[-1:]).split())
    whole = f"{question}\n{ticket.transcript[place]['content']}"
    known = [ticket.id, ticket.contact, user_of(ticket.subject)]
    known += [part for fact in ticket.facts if fact["concept"] != "plan" for part in _parts(fact)]
    personal = [value for value in known if value and re.search(whole_words(re.escape(fold(value))), fold(whole))]
    personal += [match[0] for _, match in contacts_in(question)] + _REFERENCE.findall(whole)
    cited = sql.select(grounds.c.path).join(citations, citations.c.ground == grounds.c.digest)
    paths = {
        row.path for row in services.database.rows(cited.where(citations.c.turn == ticket.messages[place].get("turn")))
    }
    path = min(paths & services.knowledge_base.catalogue.documents().keys(), default=None)
    lesson = Lesson(id="new", question=question, text=ticket.transcript[place]["content"], path=path)
    if personal:
        return lesson, f"Any customer may get a lesson. Take out this one's own: {', '.join(dict.fromkeys(personal))}."
    return lesson, "" if len({*candidates}) == 1 else "Check that this is the question that the reply answers."


def _parts(fact: dict[str, str]) -> list[str]:
    return fact["value"].split() if fact["concept"] == "name" else [fact["value"]]


def try_out(
    services: Services, question: str, history: Messages, facts: dict[str, str], may_propose: bool = True
) -> Explained:
    """Run a turn that is not stored. No tool is called, and an action is at most proposed."""
    rehearsal = services.toolbox.rehearsed({}, with_lookups=False) if may_propose else None
    with dry_run(services, with_llm=True, rehearsal=rehearsal) as trial:
        for concept, value in facts.items():
            trial.profiles.set(user_subject("trial"), concept, value, vouched=True, locked=fold(concept) == AUDIENCE)
        request = Request.of(trial.settings, question[: trial.settings.longest_message], "trial", "trial", history)
        answer = trial.chain.ask(request)
        return replace(conversation_in(trial.database, request.subject, request.session).turns[-1], answer=answer)
