"""The bot's own sentences about what a turn did. They say only what has been stored, and never enter the cache."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.answer import Fact
from bot.handoff.hours import expected_wait
from bot.handoff.tickets import Ticket
from bot.language.masking import MASK
from bot.language.pack import Packs
from bot.language.replies import Replies, said
from bot.language.values import VERBATIM
from bot.settings import Settings
from bot.turn import Context, Continue, Plan, Recall, Retrieved, suggested_by
from knowledge.base.database import now
from knowledge.base.text import in_script, language_of
from knowledge.links import WEB
from knowledge.passage import Passage

MOST_RECITED = 10
MOST_TOPICS = 3
MOST_ASKINGS = 2  # for a contact
LONGEST_QUOTED = 80  # characters of a question that is named as unanswered


@dataclass(frozen=True)
class Wording:
    plan: Plan
    context: Context
    packs: Packs
    settings: Settings

    @property
    def replies(self) -> Replies:
        return self.context.replies

    @property
    def addressed(self) -> tuple[Fact, ...]:
        """The customer's name, if the turn opens a session or greets."""
        is_opening = not self.context.state.rounds or "greeting" in self.plan.chat
        return tuple(fact for fact in self.context.facts if fact.concept == "name" and is_opening)[:1]

    def salutation(self) -> str:
        return "".join(self.replies.say("salutation", name=name.value) for name in self.addressed)

    def about_memory(self) -> tuple[list[str], list[Fact]]:
        """What was hidden, erased, upheld or recalled, and the facts that this recites."""
        say, erased = self.replies.say, self.plan.erase
        sentences = [say("secret")] if MASK in self.context.request.message else []
        upheld = (
            [*self.context.changes.learned.upheld, *(fact for fact in erased.facts if fact.by_host)]
            if erased
            else [*self.context.changes.learned.upheld]
        )
        if erased and (erased.everything or any(not fact.by_host for fact in erased.facts)):
            sentences.append(say("all_forgotten" if erased.everything else "forgotten"))
        elif erased and not erased.facts:
            sentences.append(say("nothing_to_forget"))
        if upheld:
            sentences.append(say("upheld", facts=self._recital(upheld)))
        recited = [*self.context.changes.learned.upheld]
        for recall in self.plan.recalls:
            meant = {one.id for one in recall.facts}
            facts = tuple(fact for fact in self.context.facts if recall.everything or fact.id in meant)
            if facts or not self.context.changes.learned.noted:
                sentences += self.recalled(replace(recall, facts=facts))
            recited += facts[-MOST_RECITED:]
        return list(dict.fromkeys(sentences)), recited

    def recalled(self, recall: Recall) -> list[str]:
        say, facts = self.replies.say, recall.facts[-MOST_RECITED:]
        if not facts:
            return [say("nothing_known" if recall.everything else "unknown")]
        sentences = [
            say(key, facts=self._recital(some))
            for key, is_quoted in [("recalled", False), ("recalled_words", True)]
            if (some := [fact for fact in facts if _is_quoted(fact) == is_quoted])
        ]
        return sentences + [say("and_more", count=str(more)) for more in [len(recall.facts) - len(facts)] if more]

    def noting(self) -> list[str]:
        """Left unsaid when there is an answer to give."""
        say, learned = self.replies.say, self.context.changes.learned
        if not self.plan.claims or self.context.changes.ticket:
            return []
        met = [say("met", name=fact.value) for fact in learned.noted if fact.concept == "name"]
        others = [fact for fact in learned.noted if fact.concept != "name"]
        noted = met + ([say("noted", facts=self._recital(others))] if others else [])
        return noted or ([] if learned.upheld else [say("ended" if learned.ended else "not_kept")])

    def closing(self, missed: Sequence[Retrieved], has_answered: bool) -> list[str]:
        """What went unanswered, what became of the ticket, and at most one question in return."""
        say, plan, sentences = self.replies.say, self.plan, []
        if not has_answered and (pages := self.suggested(missed)):
            listed = "\n".join(f"{number}. {self._named(page)}" for number, page in enumerate(pages, 1))
            return [*self._about_ticket(), f"{say('unsure')}\n\n{listed}\n\n{say('pick')}"]
        for found in () if plan.escalate else missed:
            if isinstance(found.command, Continue) and not found.command.detail:
                sentences.append(say("nothing_more" if found.command.how == "more" else "nothing_else"))
            else:
                question = found.question[:LONGEST_QUOTED] + "…" * (len(found.question) > LONGEST_QUOTED)
                sentences.append(say("unanswered", question=question) if has_answered else say("declined"))
        sentences = [*dict.fromkeys(sentences), *self._about_ticket()]
        if plan.confirm and plan.confirm.everything:
            return sentences + [say("no_account")] * plan.confirm.beyond_chat + [say("confirm_erase_all")]
        if plan.confirm:
            values = [say("said", value=fact.value) for fact in plan.confirm.facts if not fact.by_host]
            return [*sentences, say("confirm_erase", facts=self.replies.listing(values[:MOST_RECITED]))]
        sentences += [say("none_fits")] * ("none_fits" in plan.chat)
        is_stuck = (missed or "none_fits" in plan.chat) and not has_answered
        if not is_stuck or self.context.changes.ticket:
            return sentences
        waiting = (ticket := self.context.state.ticket) and ticket.waiting
        return [*sentences, say("on_ticket", id=ticket.id) if ticket and waiting else say("offer")]

    def suggested(self, missed: Sequence[Retrieved]) -> list[Passage]:
        """A reply asks only one thing, so none beside another question."""
        return [] if self.plan.escalate or self.plan.confirm else suggested_by(*missed)

    def _named(self, page: Passage) -> str:
        label = in_script(page.label, self.replies.locale)
        return f"[{label}]({page.url})" if WEB.match(page.url or "") and not re.search("[][]", label) else label

    def small_talk(self) -> tuple[str, tuple[Fact, ...]]:
        say, intent = self.replies.say, (*self.plan.chat, "acknowledgement")[0]
        if intent in ("greeting", "courtesy") and "greeting" in self.plan.chat:
            if self.addressed:
                return say("greeting_by_name", name=self.addressed[0].value), self.addressed
            if self.settings.ask_name and self.context.request.remembers:
                return say("greeting_asking_name"), ()
        topics = self._topics() if intent == "abilities" else []
        return self.replies.joined(
            [say(intent), say("topics", topics=self.replies.listing(topics)) if topics else ""]
        ), ()

    def _about_ticket(self) -> list[str]:
        say, plan, state = self.replies.say, self.plan, self.context.state
        if not (
            ticket := self.context.changes.ticket
            or ((plan.report or plan.waive_contact) and (state.ticket or state.closed_ticket))
        ):
            return []
        if ticket.closed:
            return [say("ticket_cancelled" if plan.cancel else "ticket_closed", id=ticket.id)]
        if not ticket.waiting and plan.report:
            return [say("ticket_answered", id=ticket.id)]
        if plan.escalate:
            sentences = [say("ticket_exists" if state.ticket else "ticket", id=ticket.id), *self._who_replies(ticket)]
        elif plan.report:
            sentences = [say("ticket_waiting", id=ticket.id), *self._who_replies(ticket)]
        elif plan.waive_contact:
            sentences = [say("no_contact")]
        elif plan.contact:
            sentences = [say("contact_added", contact=ticket.contact or "", id=ticket.id)]
        else:
            sentences = [say("problem_added", id=ticket.id)]
        request = self.context.request
        if request.stands_alone and not request.given:  # an answer to a question of ours would find no ticket
            return sentences + [say("contact_lacking")] * (not ticket.contact)
        replies = [past.reply for past in state.rounds]
        is_settled = plan.waive_contact or any(said(reply, "no_contact") for reply in replies)
        is_settled |= sum(bool(said(reply, "contact_wanted")) for reply in replies) >= MOST_ASKINGS
        asks_contact = not (ticket.contact or request.is_reachable or is_settled)
        return sentences + [say("problem_wanted")] * (not ticket.problem) + [say("contact_wanted")] * asks_contact

    def _who_replies(self, ticket: Ticket) -> list[str]:
        say, is_here = self.replies.say, not self.context.request.stands_alone
        contact = None if self.context.request.is_reachable else ticket.contact
        where = ("reply_here_or_at" if is_here else "reply_at") if contact else "reply_here" if is_here else "reply"
        who = say(where, team=self.settings.support_team or say("team"), contact=contact or "")
        return [who, expected_wait(self.settings, self.replies, now())]

    def _topics(self) -> list[str]:
        """A few titles from across the documents."""
        titles = dict.fromkeys(passage.title for passage in self.context.snapshot.cross_section)
        readable = [title for title in titles if title and language_of(title) == self.replies.locale[:2]]
        return [self.replies.say("said", value=title) for title in readable[:MOST_TOPICS]]

    def _recital(self, facts: Sequence[Fact]) -> str:
        say, pack = self.replies.say, self.packs.of(self.replies.say("unknown"))
        values: dict[str, list[str]] = {}
        for fact in facts:
            if not _is_quoted(fact):
                values.setdefault(fact.concept, []).append(fact.value)
        # A "plan" is whatever the documents have several of, which may be a platform or a product.
        parts = [
            say(
                "plan" if concept == "plan" else "fact" if len(own) == 1 else "facts",
                label=in_script(pack.concept(concept).label, self.replies.locale),
                value=say("comma").join(own),
            )
            for concept, own in values.items()
        ]
        return self.replies.listing(parts + [say("said", value=fact.value) for fact in facts if _is_quoted(fact)])


def _is_quoted(fact: Fact) -> bool:
    return fact.concept in VERBATIM and not fact.by_host
