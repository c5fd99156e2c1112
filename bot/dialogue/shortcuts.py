"""The messages that need no model: a button, a suggestion's number, a contact, a plain yes or no, a known order."""

import re

from bot.dialogue.acts import ConfirmErase, OfferPerson, Write
from bot.dialogue.commands import Chat, Command, Escalate, Forget, GiveContact, Pick
from bot.dialogue.state import State
from bot.language.catalogue import phrase_kinds
from bot.language.contacts import contacts_in
from knowledge.base.text import fold


def shortcut(state: State, button: str | None = None) -> list[Command]:
    """Return the message's command, or none if an engine has to understand it."""
    if button == "person":
        return [Escalate()]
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
