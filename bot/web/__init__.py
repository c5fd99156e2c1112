"""The bot over HTTP: an API, a chat widget and the support desk's console."""

from bot.web.app import create_app
from bot.web.errors import refusal_for

__all__ = ["create_app", "refusal_for"]
