"""What the bot remembers: each session's turns, and lasting facts about each customer.

A host can bring its own `HistoryStrategy` or `FactStore`; these are the types they are written in.
"""

from bot.answer import Fact
from bot.dialogue.engine import History
from bot.dialogue.state import Round
from bot.memory.facts import FactStore
from bot.memory.history import Conversation, HistoryStrategy

__all__ = ["Conversation", "Fact", "FactStore", "History", "HistoryStrategy", "Round"]
