"""The part of a turn that hands over to a person. It says only what has been stored."""

from dataclasses import dataclass, replace

from bot.counters import Counters
from bot.handoff.tickets import Ticket, Tickets, new_ticket_id
from bot.replies import says
from bot.settings import Settings
from bot.turn import Turn
from bot.understanding.reading import Reader
from bot.understanding.values import EMAIL, PHONE
from knowledge.base.database import now

MOST_ROUNDS = 200  # in a ticket's transcript


@dataclass(frozen=True)
class HandoffTalk:
    tickets: Tickets
    counters: Counters
    reader: Reader
    settings: Settings

    def respond(self, turn: Turn) -> str | None:
        """The reply, if this turn asks for a person or gives the contact that a ticket lacks."""
        request, replies = turn.request, turn.replies
        wants_person = bool(turn.reading.having("handoff")) or self._accepts_offer(turn)
        gives_contact = any(claim.concept in ("email", "phone") for claim in turn.reading.claims)
        if not wants_person and not gives_contact:
            return None
        earlier, contact = self.tickets.open_in(request.subject, request.session), _contact(turn)
        if not wants_person and (not earlier or earlier.contact == contact):
            return None
        ticket = self._store(turn, earlier, contact or (earlier.contact if earlier else None))
        if not wants_person:
            return replies.say("contact_added", contact=contact or "", id=ticket.id)
        if ticket.contact:
            about_contact = replies.say("contact_known", contact=ticket.contact)
        else:
            about_contact = replies.say("contact_lacking" if request.stands_alone else "contact_wanted")
            turn.awaiting = "contact"
        return replies.joined([replies.say("ticket_exists" if earlier else "ticket", id=ticket.id), about_contact])

    def offer(self, turn: Turn) -> str:
        """What to add to a decline, if it is the second in a row."""
        if not turn.last or not says(turn.last.reply, "declined"):
            return ""
        turn.awaiting = "handoff"
        return (" " if turn.replies.locale == "en" else "") + turn.replies.say("offer")

    def _accepts_offer(self, turn: Turn) -> bool:
        if turn.awaited != "handoff" or turn.reading.having("question", "no"):
            return False
        agrees = self.reader.book(turn.request.message).grammar.has("agreeing", turn.request.message)
        return bool(turn.reading.having("yes")) or (agrees and not turn.reading.having("thanks", "farewell"))

    def _store(self, turn: Turn, earlier: Ticket | None, contact: str | None) -> Ticket:
        request = turn.request
        said = [
            (role, text)
            for past in turn.conversation.last(MOST_ROUNDS)
            for role, text in (("user", past.message), ("assistant", past.reply))
        ]
        ticket = Ticket(
            id=new_ticket_id(),
            subject=request.subject,
            session=request.session,
            time=now(),
            contact=contact,
            transcript=[{"role": role, "content": text} for role, text in [*said, ("user", request.message)] if text],
            facts=[{"concept": fact.concept, "value": fact.value} for fact in turn.facts],
        )
        event: str | None = "ticket.opened"
        if earlier:
            ticket = replace(ticket, id=earlier.id, time=earlier.time)
            event = "ticket.updated" if contact != earlier.contact else None
        if event:
            self.counters.limit("tickets", request.client or request.subject, self.settings.tickets_per_hour, "hour")
        self.tickets.save(ticket, event)
        return ticket


def _contact(turn: Turn) -> str | None:
    """One in this message comes before the newest that is remembered."""
    stated = [claim.value for claim in turn.reading.claims if claim.concept in ("email", "phone") and not claim.denies]
    asking = " ".join(clause.text for clause in turn.reading.having("handoff"))
    in_passing = [*EMAIL.findall(asking), *PHONE.findall(asking)]
    known = [fact.value for fact in reversed(turn.facts) if fact.concept in ("email", "phone")]
    return next(iter(stated + in_passing + known), None)
