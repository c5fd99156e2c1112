"""A customer-support bot that answers from your documents and remembers each customer."""

from importlib import import_module
from typing import TYPE_CHECKING

from knowledge import Passage, SupportBotError

if TYPE_CHECKING:
    from bot.actions.tool import Action
    from bot.answer import Answer, Fact, Source
    from bot.support_bot import SupportBot

__all__ = ["Action", "Answer", "Fact", "Passage", "Source", "SupportBot", "SupportBotError"]

_HOMES = {
    "Action": "actions.tool",
    "Answer": "answer",
    "Source": "answer",
    "Fact": "answer",
    "SupportBot": "support_bot",
}


def __getattr__(name: str) -> object:
    """Imported on first use, which lets the command start quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
