"""Word the reply: what the turn did, the answer to each question, and what the bot asks in return."""

import re
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from bot.answer import Answer, Fact
from bot.language.masking import MASK
from bot.language.pack import Packs
from bot.language.replies import Replies
from bot.language.values import VERBATIM
from bot.llm.client import Call
from bot.response.generative import Generative
from bot.response.sentences import renumbered
from bot.settings import Settings
from bot.turn import MOST_SUGGESTIONS, Ask, Context, Continue, Pieces, Plan, Recall, Reply, Retrieved, suggested_by
from knowledge.base.text import in_script, language_of
from knowledge.links import WEB
from knowledge.passage import Passage

MOST_RECITED = 10
MOST_TOPICS = 3
LONGEST_QUOTED = 80  # characters of a question that is named as unanswered


@dataclass(frozen=True)
class Responder:
    settings: Settings
    packs: Packs
    generative: Generative | None

    def respond(self, plan: Plan, retrieved: Sequence[Retrieved], context: Context, call: Call) -> Pieces:
        wording, replies = Wording(plan, context, self.packs), context.replies
        told, recited = wording.about_memory()
        text, parts = "", list[tuple[Retrieved, Reply]]()
        for found in retrieved:
            if (
                found.excerpt
                and found.margin >= 0
                and any(found.excerpt.text in reply.answer.text for _, reply in parts)
            ):
                continue  # two wordings of one question
            lead = "\n\n" if text else _paragraph(replies.joined([wording.salutation(), *told]))
            cited = None if plan.escalate else sum(len(reply.answer.sources) for _, reply in parts)
            shown, reply = yield from _relayed(self._answer(found, bool(text), context, call), lead, cited)
            text += shown
            parts.append((found, reply))

        missed = [found for found, reply in parts if reply.answer.status == "declined"]
        answer = _merged([reply.answer for _, reply in parts], retrieved, call)
        # The documents had no answer. Perhaps the question was about something that the customer said.
        if instead := [fact for found in missed if isinstance(found.command, Ask) for fact in found.command.fallback]:
            told, recited, missed = [*told, *wording.recalled(Recall(tuple(instead)))], [*recited, *instead], []
        if plan.claims or plan.confirm or told or {"farewell", "identity", "abilities"} & {*plan.chat}:
            missed = [found for found in missed if not (isinstance(found.command, Ask) and found.command.may_be_talk)]
        if text:
            rest = replies.joined(
                [*wording.recalled(Recall(tuple(instead))) * bool(instead), *wording.closing(missed, True)]
            )
            rest, used = rest and f"\n\n{rest}", wording.addressed
        else:
            rest = replies.joined([*wording.noting(), *told, *wording.closing(missed, False)])
            rest, used = (rest, context.changes.learned.noted) if rest else wording.small_talk(self.settings.ask_name)
            answer = replace(answer, status="declined" if missed else "chat", suggestions=wording.suggested(missed))
        if rest:
            yield rest
        if plan.escalate or (plan.contact and not text):
            answer = replace(answer, status="handoff", sources=[])
        answer = replace(answer, text=text + rest, facts=list(dict.fromkeys([*answer.facts, *used, *recited])))
        return Reply(answer, tuple(entry for _, reply in parts for entry in reply.to_cache))

    def has_cached(self, found: Retrieved, context: Context) -> bool:
        return bool(self.generative and self.generative.cache.get(self.generative.brief(found, context)))

    def _answer(self, found: Retrieved, is_later: bool, context: Context, call: Call) -> Pieces:
        """Quote a lesson, have the LLM write, ask back, or quote the documents. To decline, it says nothing."""
        replies, answer = context.replies, Answer(text="", status="declined")
        excerpt = found.excerpt if found.margin >= 0 else None
        if taught := found.taught:
            yield taught.text
            return Reply(
                Answer(text=taught.text, status="answered", sources=[taught.as_source()], facts=[*found.facts])
            )
        how = found.command.how if isinstance(found.command, Continue) else ""
        # A page that the customer picked is theirs to read.
        if self.generative and how != "open" and (found.sections or self.generative.toolbox.tools):
            reply = yield from self.generative.write(found, context, call)
            if not (answer := reply.answer).fallback:
                return reply
        if answer.text:  # the model broke off, so the customer gets all of what it was telling them
            pages = [source for source in answer.sources if source.kind == "document"][:MOST_SUGGESTIONS]
            whole = "\n\n".join(in_script(source.text, replies.locale) for source in pages)
            yield (text := f"\n\n{replies.say('in_full')}\n\n{whole}" if pages else f" {replies.say('broke_off')}")
            return Reply(replace(answer, text=answer.text + text))
        if not excerpt:
            return Reply(answer)
        if found.choices:
            yield (question := replies.say("which", names=replies.listing(found.choices, "or")))
            return Reply(replace(answer, text=question, status="chat"))
        lead = _paragraph(replies.say("try_next")) if how == "failed" else ""
        if is_later and not excerpt.text.startswith("**"):  # or it reads as part of the one before
            lead += _paragraph(f"**{in_script(excerpt.sources[0].label, replies.locale)}**")
        yield (text := lead + excerpt.text + f"\n\n{replies.say('cut')}" * excerpt.is_cut)
        return Reply(replace(answer, text=text, status="answered", sources=[*excerpt.sources], facts=[*found.facts]))


@dataclass(frozen=True)
class Wording:
    """The bot's own sentences. They say only what has been stored, and never enter the cache."""

    plan: Plan
    context: Context
    packs: Packs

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
            facts = tuple(
                fact for fact in self.context.facts if recall.everything or fact.id in {one.id for one in recall.facts}
            )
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
        return sentences + [say("offer")] * bool(is_stuck and not self.context.changes.ticket)

    def suggested(self, missed: Sequence[Retrieved]) -> list[Passage]:
        """A reply asks only one thing, so none beside another question."""
        return [] if self.plan.escalate or self.plan.confirm else suggested_by(*missed)

    def _named(self, page: Passage) -> str:
        label = in_script(page.label, self.replies.locale)
        return f"[{label}]({page.url})" if WEB.match(page.url or "") and not re.search("[][]", label) else label

    def small_talk(self, ask_name: bool) -> tuple[str, tuple[Fact, ...]]:
        say, intent = self.replies.say, (*self.plan.chat, "acknowledgement")[0]
        if intent in ("greeting", "courtesy") and "greeting" in self.plan.chat:
            if self.addressed:
                return say("greeting_by_name", name=self.addressed[0].value), self.addressed
            if ask_name and self.context.request.remembers:
                return say("greeting_asking_name"), ()
        topics = self._topics() if intent == "abilities" else []
        return self.replies.joined(
            [say(intent), say("topics", topics=self.replies.listing(topics)) if topics else ""]
        ), ()

    def _about_ticket(self) -> list[str]:
        say, request, ticket = self.replies.say, self.context.request, self.context.changes.ticket
        if not ticket:
            return []
        if not self.plan.escalate:
            return [say("contact_added", contact=ticket.contact or "", id=ticket.id)]
        wanted = "contact_lacking" if request.stands_alone and not request.given else "contact_wanted"
        about_contact = say("contact_known", contact=ticket.contact) if ticket.contact else say(wanted)
        return [say("ticket_exists" if self.context.state.ticket else "ticket", id=ticket.id), about_contact]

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


def _paragraph(text: str) -> str:
    return text and f"{text}\n\n"


def _relayed(pieces: Pieces, lead: str, cited: int | None) -> Generator[str, None, tuple[str, Reply]]:
    """Passes the pieces on after the lead, with their citations numbered on from `cited`, or without any."""

    def moved(numbers: list[int]) -> list[int]:
        return [] if cited is None else [number + cited for number in numbers]

    text = ""
    with closing(pieces):
        while True:
            try:
                piece = next(pieces)
            except StopIteration as end:
                return text, end.value
            piece = ("" if text else lead) + (piece if cited == 0 else renumbered(piece, moved))
            text += piece
            yield piece


def _merged(answers: Sequence[Answer], retrieved: Sequence[Retrieved], call: Call) -> Answer:
    sources = [source for answer in answers for source in answer.sources]
    return Answer(
        text="",
        status="answered" if sources else "chat",
        sources=sources,
        query=" ".join(found.query for found in retrieved) or None,
        facts=[fact for answer in answers for fact in answer.facts],
        passages=[passage for found in retrieved for passage in found.passages],
        lessons=[*dict.fromkeys(lesson.id for found in retrieved for lesson in found.lessons)],
        fallback=next((answer.fallback for answer in answers if answer.fallback), None),
        cached=any(answer.cached for answer in answers),
        tokens=call.tokens,
    )
