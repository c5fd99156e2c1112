"""Work acts out of a reply's prose: for a caller's `history`, and for turns that were stored without their acts.

Nothing else reads a reply to learn what the bot did.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from bot.answer import ActionCall, Answer, Fact
from bot.dialogue.acts import Act, AskWhich, ConfirmAction, ConfirmErase, Quote, ReportTicket, Say, Suggest
from bot.dialogue.receipts import confirmation
from bot.dialogue.state import Round
from bot.dialogue.templates import FIXED_SENTENCES
from bot.handoff.tickets import TICKET_ID
from bot.language.catalogue import Catalogue, shipped
from bot.language.masking import mask_secrets
from bot.retrieval.query import Place
from knowledge.links import without_links

# Takes a section's label and a text. Returns that section, and the ids of its page's passages that the text holds.
Locate = Callable[[str, str], tuple[Place, tuple[int, ...]] | None]

_HEADING = re.compile(r"^\*\*(.+)\*\*$", re.MULTILINE)
_MARKS = re.compile(r"[\s*`]")  # A front end may change these.
_LISTED_PAGE = re.compile(r"^\d\. (.+)", re.MULTILINE)


def with_acts(turn: Round, facts: Sequence[Fact], locate: Locate) -> Round:
    """Return a turn of a caller's history with its acts, and with its status if the reply is known to be ours."""
    acts = [*_pages_in(turn.reply, locate), *_prompts_in(turn.reply, facts)]
    quotes = [act for act in acts if isinstance(act, Quote)]
    status: str | None
    if any(quote.is_sure for quote in quotes):
        status = "answered"
    elif quotes or _find("declined", turn.reply):
        status = "declined"
    else:
        status = "chat" if acts else None
    return replace(turn, acts=tuple(acts), status=status)


def with_confirmation(turn: Round, calls: Sequence[ActionCall], catalogue_for: Callable[[str], Catalogue]) -> Round:
    """Find the stored action that a caller's turn asked about: the one whose every word stands in the reply."""
    reply = _MARKS.sub("", turn.reply)
    for call in sorted(calls, key=lambda call: (call.state == "proposed", call.time), reverse=True):
        if _MARKS.sub("", mask_secrets(confirmation(call, catalogue_for(call.locale)))) in reply:
            return replace(turn, acts=(*turn.acts, ConfirmAction(call.id)))
    return turn


def acts_of_old_turn(answer: Answer, facts: Sequence[Fact]) -> tuple[Act, ...]:
    """Return the acts of a turn that was stored with its answer's fields alone."""
    quotes = [Quote(Place.of(source)) for source in answer.sources[:1]]
    lists = [Suggest(tuple(map(Place.of, answer.suggestions)), is_first_shown=False)] if answer.suggestions else []
    return (*quotes, *lists, *_prompts_in(answer.text, facts))


def _prompts_in(reply: str, facts: Sequence[Fact]) -> Iterator[Act]:
    """Yield what the reply asks or offers, and the tickets that it names."""
    yield from (ReportTicket("ticket", ticket_id) for ticket_id in TICKET_ID.findall(reply))
    yield from (act for act, key in FIXED_SENTENCES.items() if _find(key, reply))
    if _find("no_contact", reply):
        yield Say("no_contact")
    if _find("confirm_erase_all", reply):
        yield ConfirmErase(everything=True)
    elif found := _find("confirm_erase", reply):
        catalogue, sentence = found
        named = [fact for fact in facts if catalogue.say("said", value=fact.value) in sentence["facts"]]
        yield ConfirmErase(tuple(fact.id for fact in named))
    if found := _find("which", reply):
        catalogue, sentence = found
        separators = "|".join(re.escape(catalogue.say(key)) for key in ("comma", "or"))
        yield AskWhich(tuple(re.split(separators, sentence["names"])))


def _pages_in(reply: str, locate: Locate) -> Iterator[Quote | Suggest]:
    heading = _HEADING.search(reply)
    if shown := heading and locate(heading[1], reply):
        yield Quote(*shown, is_sure=not _find("unsure", reply), is_second_try=bool(_find("try_next", reply)))
    if found := _find("other_pages", reply) or _find("related_pages", reply):
        labels = _LISTED_PAGE.findall(without_links(reply[found[1].end() :]))
        # A page that has gone since keeps its number.
        places = [located[0] if (located := locate(label, "")) else Place("", label) for label in labels]
        yield Suggest((shown[0], *places) if shown else tuple(places), is_first_shown=bool(shown))


def _find(key: str, reply: str) -> tuple[Catalogue, re.Match[str]] | None:
    """Find one of the bot's sentences, in any shipped language. The match's groups are what was filled in."""
    for catalogue in shipped().values():
        if sentence := _pattern(catalogue.template(key)).search(reply):
            return catalogue, sentence
    return None


@cache
def _pattern(template: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^\n]{1,600}?)", re.escape(template)))
