"""The support desk's functions. The console and the command line both call these."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, get_args

from bot.answer import ActionCall
from bot.desk import articles, conflicts, conversations, evaluation, inbox, numbers, outdated, preview, teaching
from bot.desk.conflicts import ListedConflict
from bot.desk.conversations import Conversation, Heading, Only, Selection, checked_limit
from bot.desk.evaluation import Evaluation
from bot.desk.gaps import Gap, Gaps
from bot.desk.inbox import TicketState
from bot.desk.numbers import Numbers
from bot.desk.outdated import Outdated
from bot.desk.preview import Preview
from bot.desk.staff import Staff, checked_name
from bot.desk.teaching import ReviewedLesson
from bot.handoff.tickets import Ticket
from bot.lessons.book import Kind, Lesson
from bot.memory.history import Exchange
from bot.procedures import Procedure
from bot.support_bot import SupportBot, services_of
from ingest.report import Progress, silent
from ingest.sources import uploads
from ingest.sources.naming import fetchable_sources, source_at, with_headers
from ingest.sync import sync
from knowledge.audiences import Access, names_in, restriction_in
from knowledge.base.errors import InputError, NotFoundError
from knowledge.base.text import storable
from knowledge.conflicts import Decision

MAX_DAYS = 3660
MAX_DRAFTS = 300  # Only this many of the newest drafts are listed.

log = logging.getLogger("supportbot")


class Desk:
    """The support desk of a bot. Each change is recorded in the activity log under `author`."""

    def __init__(self, bot: SupportBot, *, author: str = "Support") -> None:
        self._services, self._author = services_of(bot), checked_name(author)
        self._staff = Staff(self._services.database, self._services.settings.admin_token)

    def numbers(self, *, days: int = 30, language: str | None = None) -> Numbers:
        return numbers.numbers(self._services.database, _checked(days), language)

    def conversations(
        self,
        search: str = "",
        *,
        only: Only | None = None,
        before: int | None = None,
        limit: int = 50,
        days: int | None = None,
        language: str | None = None,
    ) -> list[Heading]:
        """List conversations, the newest first. `search` looks in messages, replies, comments and user ids."""
        days, language = days and _checked(days), language and storable(language)
        return conversations.find(self._services.database, Selection(search, only, days, language), before, limit)

    def conversation(self, answer_id: str) -> Conversation:
        """Return the conversation that an answer belongs to, each turn with its reasons."""
        return conversations.conversation_of(self._services.database, answer_id)

    def case(self, answer_id: str) -> str:
        """Return the answer's conversation as YAML, to append to a file for `evaluate`."""
        return evaluation.as_case(self.conversation(answer_id))

    def tickets(self, search: str = "", *, closed: bool = False, limit: int = 50, offset: int = 0) -> list[TicketState]:
        """List tickets, the longest wait first."""
        return inbox.find_tickets(self._services.database, inbox.Filter(search, closed), limit, offset)

    def reply(self, ticket_id: str, text: str, *, author: str | None = None, seen: int | None = None) -> Exchange:
        """Write to the customer. From then on the bot says nothing there, until it is handed back or closed.

        `seen` is the ticket's version as the writer last read it. If it has changed since, nothing is sent.
        """
        author = self._author if author is None else checked_name(author)
        with self._recorded(f"Replied to ticket {ticket_id}", author):
            return inbox.reply(self._services, ticket_id, text, author, self._author, seen)

    def note(self, ticket_id: str, text: str) -> None:
        """Leave a note for colleagues. The customer never sees it."""
        inbox.note(self._services, ticket_id, text, self._author)

    def assign(self, ticket_id: str, name: str | None) -> Ticket:
        with self._recorded(f"Assigned ticket {ticket_id}"):
            return inbox.assign(self._services, ticket_id, name, self._author)

    def set_contact(self, ticket_id: str, contact: str) -> Ticket:
        with self._recorded(f"Corrected the contact of ticket {ticket_id}"):
            return inbox.set_contact(self._services, ticket_id, contact)

    def hand_back(self, ticket_id: str, *, seen: int | None = None) -> Ticket:
        """Let the bot answer again. The ticket stays open."""
        with self._recorded(f"Handed ticket {ticket_id} back to the bot"):
            return inbox.changed(self._services, ticket_id, inbox.handed_back, (self._author, "handed_back", ""), seen)

    def close_ticket(self, ticket_id: str, *, seen: int | None = None) -> Ticket:
        with self._recorded(f"Closed ticket {ticket_id}"):
            return inbox.close(self._services, ticket_id, self._author, seen)

    def reopen_ticket(self, ticket_id: str, *, as_it_was: bool = False) -> Ticket:
        """It joins the queue, or with `as_it_was` gets back its holder and its place."""
        with self._recorded(f"Reopened ticket {ticket_id}"):
            return inbox.reopen(self._services, ticket_id, self._author, as_it_was)

    def actions(self) -> list[ActionCall]:
        """List the actions that customers have confirmed and that wait for approval, the oldest first."""
        return self._services.calls.waiting()

    def approve_action(self, action_id: str) -> ActionCall:
        """Run it once, and tell the customer. If this bot lacks its tool, a running one that has it does so."""
        return self._decide(action_id, approves=True)

    def reject_action(self, action_id: str) -> ActionCall:
        return self._decide(action_id, approves=False)

    def procedures(self) -> list[Procedure]:
        return self._services.procedures.all()

    def save_procedure(self, title: str, steps: str = "", *, replaces: str | None = None) -> Procedure:
        """It applies from the next message on. With no steps, such a request always goes to a person."""
        with self._recorded("Saved a procedure"):
            return self._services.procedures.save(title, steps, replaces)

    def delete_procedure(self, procedure_id: str) -> None:
        with self._recorded("Deleted a procedure"):
            self._services.procedures.delete(procedure_id)

    def gaps(self, *, days: int = 90, limit: int = 50, refresh: bool = True) -> list[Gap]:
        """List the gaps in the documents. Without `refresh`, return at once with those of the last refresh."""
        gaps = Gaps(self._services, _checked(days), checked_limit(limit))
        if refresh:
            gaps.refresh()
        return gaps.listed()

    def draft_article(self, gap_id: str) -> str:
        """Have the LLM draft a page in Markdown, from the gap's questions and what staff have replied to them."""
        return articles.draft(self._services, gap_id)

    def publish_article(self, article: str) -> str:
        """Add the Markdown to the uploaded files, and return its path."""
        path = articles.save(self._services, article)
        self._staff.record(self._author, f"Published the page {path}")
        sync(uploads.SOURCE, self._services.settings, False, silent)
        return path

    def audiences(self) -> dict[str, Access]:
        """Return the pages that are not for everyone, and those that staff have opened, by path."""
        pages = self._services.knowledge_base.access.pages()
        return {path: pages[path] for path in sorted(pages) if pages[path].origin != "default"}

    def set_audience(self, page: str, audience: str | None) -> list[str]:
        """Choose whom a page is for, or all that a pattern with * matches. None goes back to their own marks."""
        knowledge = self._services.knowledge_base
        records, pattern = knowledge.catalogue.documents(), f"{page}*" if page.endswith("/") else page
        if not (paths := [page] if page in records else [path for path in records if fnmatchcase(path, pattern)]):
            raise NotFoundError(f"There is no page {page}. Give its path within the folder, or its address.")
        if audience is not None and not names_in(audience):
            raise InputError("Name the audience: everyone, staff, or names such as vip, trade.")
        with self._recorded(f"Set the audience of {storable(page)} to {storable(audience or 'its own')}"):
            for path in paths:
                knowledge.access.choose(records[path], None if audience is None else restriction_in(audience))
        return paths

    def conflicts(
        self, *, decided: bool = False, refresh: bool = True, progress: Progress = silent
    ) -> list[ListedConflict]:
        """List the pages that disagree. Without `refresh`, return at once, and ask no LLM about new pairs."""
        if refresh:
            conflicts.check(self._services, progress)
        return conflicts.listed(self._services, decided)

    def decide_conflict(self, conflict_id: str, decision: Decision | None) -> None:
        """Go by the "first" or the "second" page, or by both if it is "dismissed". None takes a decision back."""
        store = self._services.knowledge_base.conflicts
        if decision not in (*get_args(Decision), None):
            raise InputError(f"A decision is one of: {', '.join(get_args(Decision))}.")
        if all(pair.id != conflict_id for pair in conflicts.current(self._services)):
            raise NotFoundError(f"There is no conflict {conflict_id}. It may have been corrected or settled.")
        with self._recorded(f"Decided the conflict {conflict_id}: {decision or 'undone'}"):
            store.decide(conflict_id, decision)

    def lessons(self) -> list[ReviewedLesson]:
        """List the newest drafts, one for each question, and then the approved lessons."""
        book, drafts = self._services.lessons, dict[str, Lesson]()
        for draft in book.having("draft", MAX_DRAFTS):
            drafts.setdefault(draft.question, draft)
        return teaching.reviewed(self._services, [*drafts.values(), *book.approved()])

    def teach(
        self, question: str, text: str = "", *, kind: Kind = "answer", path: str | None = None, excluded: str = ""
    ) -> Lesson:
        """Write a lesson, which applies from the next question on. `excluded` has wordings that it is not for."""
        return self._approved(Lesson(question=question, text=text, kind=kind, path=path, excluded=excluded))

    def approve(
        self,
        lesson_id: str,
        *,
        question: str | None = None,
        text: str | None = None,
        kind: Kind | None = None,
        path: str | None = None,
        excluded: str | None = None,
    ) -> Lesson:
        """Approve a draft, edit a lesson, or confirm a flagged one. What is left out stays as it is."""
        lesson = self._services.lessons.get(lesson_id)
        edits: dict[str, Any] = {"question": question, "text": text, "kind": kind, "path": path, "excluded": excluded}
        edits = {name: value for name, value in edits.items() if value is not None}
        if lesson.kind == "avoid" and kind in (None, "avoid") and (text or "").strip():  # The text is the right answer.
            edits |= {"kind": "answer"} | ({"path": None} if path in (None, lesson.path) else {})
        edited = replace(lesson, **edits)
        # A change of wordings alone says nothing of whether the text is still right.
        is_reworded = lesson.status == "approved" and bool(edits) and edits.keys() <= {"question", "excluded"}
        return self._approved(edited, keeps_flag=is_reworded)

    def delete_lesson(self, lesson_id: str) -> None:
        with self._recorded("Deleted a lesson"):
            self._services.lessons.delete(lesson_id)

    def preview(
        self,
        folder: str | Path | None = None,
        *,
        days: int = 90,
        limit: int = 500,
        progress: Progress = silent,
        headers: Mapping[str, str] | None = None,
        drafts: bool = False,
        files: Mapping[str, bytes] | None = None,
    ) -> Preview:
        """Show how the most asked questions would be answered after a sync of a folder, an address or every source.

        With `files`, it is after they are uploaded. No LLM is called and nothing is published.
        """
        settings = self._services.settings
        if folder is None and (headers or drafts):
            raise InputError("Headers and drafts are for one source. Give its address too.")
        sources = (
            fetchable_sources(settings) if folder is None else [source_at(folder, settings, drafts=drafts or None)]
        )
        if folder and (headers or sources[0].kind == "site"):
            settings = with_headers(settings, str(folder), headers or {})
        edits = preview.Edits([uploads.SOURCE] if files else sources, settings, files or {})
        return preview.preview(self._services, edits, _checked(days), checked_limit(limit), progress)

    def outdated(self, *, limit: int | None = None) -> list[Outdated]:
        return outdated.outdated(self._services, limit)

    def evaluate(self, file: str | Path, *, progress: Progress = silent) -> Evaluation:
        """Run a file of cases. They leave no turn, fact or ticket behind, and run no real action."""
        return evaluation.evaluate(self._services, evaluation.read_cases(Path(file)), progress)

    def generate_cases(self, count: int = 30, *, progress: Progress = silent) -> str:
        """Have the LLM write up to `count` cases from the documents, as YAML for `evaluate`."""
        return evaluation.generated(self._services, checked_limit(count), progress)

    def _decide(self, action_id: str, approves: bool) -> ActionCall:
        with self._recorded(f"{'Approved' if approves else 'Rejected'} the action {storable(action_id)}"):
            call = self._services.runner.decide(action_id, approves, self._author)
        return self._services.runner.follow_up(call)

    def _approved(self, lesson: Lesson, keeps_flag: bool = False) -> Lesson:
        lesson = teaching.approve(self._services, replace(lesson, author=self._author), keeps_flag)
        for duplicate in teaching.duplicates_of(self._services, lesson):
            log.warning("Lesson %s answers that question too, and only one is used. Delete the other.", duplicate.id)
        self._staff.record(self._author, "Taught a lesson")
        return lesson

    @contextmanager
    def _recorded(self, action: str, author: str | None = None) -> Iterator[None]:
        with self._services.database.write():
            yield
            self._staff.record(author or self._author, action)
        self._services.outbox.start()


def _checked(days: int) -> int:
    if not 0 < days <= MAX_DAYS:
        raise InputError(f"days must be between 1 and {MAX_DAYS}.")
    return days
