"""What the bot knows: passages, the models that read them, and the indexes that find them."""

from knowledge.base.errors import SupportBotError
from knowledge.passage import Passage

__all__ = ["Passage", "SupportBotError"]
