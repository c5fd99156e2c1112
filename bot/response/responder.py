"""Word the reply: what the turn did, the answer to each question, and what the bot asks in return."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from bot.answer import Answer
from bot.language.pack import Packs
from bot.llm.client import Call
from bot.response.generative import Generative
from bot.response.sentences import renumbered
from bot.response.wording import Wording
from bot.settings import Settings
from bot.turn import MOST_SUGGESTIONS, Ask, Context, Continue, Pieces, Plan, Recall, Reply, Retrieved
from knowledge.base.text import in_script


@dataclass(frozen=True)
class Responder:
    settings: Settings
    packs: Packs
    generative: Generative | None

    def respond(self, plan: Plan, retrieved: Sequence[Retrieved], context: Context, call: Call) -> Pieces:
        if plan.is_silent:
            return Reply(Answer(text="", status="handoff"))
        wording, replies = Wording(plan, context, self.packs, self.settings), context.replies
        told, recited = wording.about_memory()
        text, parts = "", list[tuple[Retrieved, Reply]]()
        for found in retrieved:
            if (
                found.excerpt
                and found.margin >= 0
                and any(found.excerpt.text in reply.answer.text for _, reply in parts)
            ):
                continue  # two wordings of one question
            if found.choices and plan.hands_off and not (found.taught or self.generative):
                continue  # asking back is for the person now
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
        if plan.problem and not plan.escalate:  # it was written for the person
            missed = []
        if text:
            rest = replies.joined(
                [*wording.recalled(Recall(tuple(instead))) * bool(instead), *wording.closing(missed, True)]
            )
            rest, used = rest and f"\n\n{rest}", wording.addressed
        else:
            rest = replies.joined([*wording.noting(), *told, *wording.closing(missed, False)])
            rest, used = (rest, context.changes.learned.noted) if rest else wording.small_talk()
            answer = replace(answer, status="declined" if missed else "chat", suggestions=wording.suggested(missed))
        if rest:
            yield rest
        if plan.escalate or (not text and (plan.contact or plan.problem or plan.report or plan.waive_contact)):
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
