"""Turn a message into commands. Nothing here changes anything."""

from typing import Protocol

from bot.turn import State, Understanding
from knowledge.knowledge_base import Snapshot


class Understander(Protocol):
    def understand(self, state: State, snapshot: Snapshot) -> Understanding: ...
