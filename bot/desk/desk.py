"""The support desk's functions. The console and the command line both call these."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bot.desk import conversations, evaluation, numbers, outdated, preview, teaching
from bot.desk.conversations import Conversation, Heading, Only, TicketState
from bot.desk.evaluation import Evaluation
from bot.desk.gaps import Gap, Gaps
from bot.desk.numbers import Numbers
from bot.desk.outdated import Outdated
from bot.desk.preview import Preview
from bot.desk.teaching import ReviewedLesson
from bot.handoff.tickets import Ticket
from bot.lessons.book import Kind, Lesson
from bot.support_bot import SupportBot, chain_of
from ingest.report import Progress, silent
from ingest.sources.naming import held_sources, source_at, with_headers
from knowledge.base.errors import InputError

MOST_DAYS = 3660
MOST_DRAFTS = 300  # that are looked at


class Desk:
    def __init__(self, bot: SupportBot) -> None:
        self._chain = chain_of(bot)

    def numbers(self, *, days: int = 30, language: str | None = None) -> Numbers:
        return numbers.numbers(self._chain.database, _checked(days), language)

    def conversations(
        self, search: str = "", *, only: Only | None = None, before: int | None = None, limit: int = 50
    ) -> list[Heading]:
        """The newest first. `search` looks in messages, replies and user ids."""
        return conversations.find_conversations(self._chain.database, search, only, before, limit)

    def conversation(self, answer_id: str) -> Conversation:
        """The conversation that an answer belongs to, each turn with its reasons."""
        return conversations.conversation_of(self._chain.database, answer_id)

    def case(self, answer_id: str) -> str:
        """That conversation as YAML, to append to a file for `evaluate`."""
        return evaluation.as_case(self.conversation(answer_id))

    def tickets(self, search: str = "", *, closed: bool = False, limit: int = 50) -> list[TicketState]:
        return conversations.find_tickets(self._chain.database, search, closed, limit)

    def close_ticket(self, ticket_id: str) -> Ticket:
        return self._chain.tickets.close(ticket_id)

    def gaps(self, *, days: int = 90, limit: int = 50, refresh: bool = True) -> list[Gap]:
        """Without `refresh` it returns at once, leaving out what happened since the last one."""
        gaps = Gaps(self._chain, _checked(days), limit)
        if refresh:
            gaps.refresh()
        return gaps.listed()

    def lessons(self) -> list[ReviewedLesson]:
        """The newest drafts, one for each question, then the approved lessons."""
        book, drafts = self._chain.lessons, dict[str, Lesson]()
        for draft in book.having("draft", MOST_DRAFTS):
            drafts.setdefault(draft.question, draft)
        return teaching.reviewed(self._chain, [*drafts.values(), *book.approved()])

    def teach(self, question: str, text: str = "", *, kind: Kind = "answer", path: str | None = None) -> Lesson:
        """Write a lesson, which applies from the next question on."""
        return teaching.approve(self._chain, Lesson(question=question, text=text, kind=kind, path=path))

    def approve(
        self,
        lesson_id: str,
        *,
        question: str | None = None,
        text: str | None = None,
        kind: Kind | None = None,
        path: str | None = None,
    ) -> Lesson:
        """Approve a draft, edit a lesson, or confirm a flagged one. What is left out stays as it is."""
        edits: dict[str, Any] = {"question": question, "text": text, "kind": kind, "path": path}
        edits = {name: value for name, value in edits.items() if value is not None}
        return teaching.approve(self._chain, replace(self._chain.lessons.get(lesson_id), **edits))

    def delete_lesson(self, lesson_id: str) -> None:
        self._chain.lessons.delete(lesson_id)

    def preview(
        self,
        folder: str | Path | None = None,
        *,
        days: int = 90,
        limit: int = 500,
        progress: Progress = silent,
        headers: Mapping[str, str] | None = None,
        drafts: bool = False,
    ) -> Preview:
        """How the most asked questions would be answered after a sync of a folder, an address, or every source.

        No LLM is called and nothing is published.
        """
        settings = self._chain.settings
        if folder is None and (headers or drafts):
            raise InputError("Headers and drafts are for one source. Give its address too.")
        sources = held_sources(settings) if folder is None else [source_at(folder, settings, drafts=drafts or None)]
        if folder and (headers or sources[0].kind == "site"):
            settings = with_headers(settings, str(folder), headers or {})
        return preview.preview(self._chain, sources, settings, _checked(days), limit, progress)

    def outdated(self, *, limit: int | None = None) -> list[Outdated]:
        return outdated.outdated(self._chain, limit)

    def evaluate(self, file: str | Path, *, progress: Progress = silent) -> Evaluation:
        """Run a file of cases. They leave no turn, fact or ticket behind."""
        return evaluation.evaluate(self._chain, evaluation.read_cases(Path(file)), progress)


def _checked(days: int) -> int:
    if not 0 < days <= MOST_DAYS:
        raise InputError(f"days must be between 1 and {MOST_DAYS}.")
    return days
