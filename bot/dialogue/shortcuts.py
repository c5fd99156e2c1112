"""The messages that need no model: a button, a suggestion's number, a contact, a plain yes or no, a known order."""

import re
from unicodedata import category

from bot.dialogue.acts import ConfirmErase, OfferPerson, Write
from bot.dialogue.commands import Chat, Command, Decide, Escalate, Forget, GiveContact, Pick
from bot.dialogue.request import Request
from bot.dialogue.state import State
from bot.language.catalogue import Catalogue, phrase_kinds
from bot.language.contacts import contacts_in
from knowledge.base.text import fold


def decision(state: State, request: Request, catalogue: Catalogue) -> list[Command]:
    """Return the command of a button, or of a plain reply to an action."""
    if request.button:
        return [Escalate() if request.button == "person" else Decide(request.action or "", request.button == "confirm")]
    if (call := state.asked_call) and (agrees := _agreement(state, catalogue)) is not None:
        # A yes that was sent before the action was shown, such as the second of two, is not about that action. Nor
        # need one be that follows a word from staff.
        was_shown = request.action in (None, call.id) and request.sent >= call.time and state.last.message
        return [Decide(call.id if was_shown else "", agrees)]
    return []


def shortcut(state: State) -> list[Command]:
    """Return the message's command, or none if an engine has to understand it."""
    if state.suggested and (number := re.fullmatch(r"#?([1-9])[.)。]?", fold(state.message))):
        return [Pick(int(number[1]) - 1)]
    if state.wants_contact and any(contact[0] == state.message for _, contact in contacts_in(state.message)):
        return [GiveContact(state.message)]
    kind = phrase_kinds(state.message).get(state.locale)
    if kind == "forget_everything":
        return [Forget(everything=True, is_plain=True)]
    last = state.last
    # After free text, such as an LLM's question back, only an engine can tell what a yes agrees to.
    follows_free_text = last.reply and (last.act(Write) or not last.acts)
    if kind in ("yes", "no") and (last.act(ConfirmErase) or last.act(OfferPerson) or not follows_free_text):
        return [Chat(kind)]
    return []


def _agreement(state: State, catalogue: Catalogue) -> bool | None:
    """Read a message that is nothing but a yes or a no, with any courtesy. Return None for any other."""
    if any(category(character) == "So" for character in re.sub("[👍✅🙏😊]", "", state.message)):  # As in "yes 👎".
        return None
    kinds = set()
    for part in filter(str.strip, re.split(r"[,.!;，。！；、\n]+", state.message)):
        known = phrase_kinds(part)
        # A translated catalogue has no phrases, but its request for a yes names one word.
        is_named = fold(part).strip() == fold(catalogue.say("action_yes"))
        kinds.add("yes" if is_named else known.get(state.locale) or next(iter(known.values()), None))
    kinds.discard("courtesy")
    if kinds and kinds <= {"yes", "agreement"}:
        return True
    return False if kinds == {"no"} else None
