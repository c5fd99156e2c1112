"""What the support team sees and does: numbers, conversations, gaps, lessons, previews and outdated answers."""

from bot.desk.desk import Desk

__all__ = ["Desk"]
