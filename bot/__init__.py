"""A customer-support bot that answers from your documents and remembers each customer."""

from bot.answer.result import Answer, Source
from bot.memory.facts import Fact
from bot.support_bot import SupportBot
from knowledge import Passage, SupportBotError

__all__ = ["Answer", "Fact", "Passage", "Source", "SupportBot", "SupportBotError"]
