"""Greetings, thanks and the like. The customer's name is added here, so it never enters the cache."""

from bot.memory.facts import Fact
from bot.turn import Turn

# When a message is nothing but small talk, the first of these that it holds gets the reply.
BY_WEIGHT = (
    "wrong",
    "upset",
    "identity",
    "farewell",
    "thanks",
    "courtesy",
    "greeting",
    "opening",
    "aside",
    "no",
    "yes",
)


def salutation(turn: Turn, used: list[Fact]) -> str:
    """What goes before the answer that opens a session."""
    name = _name(turn)
    if not name or (turn.last and not turn.reading.having("greeting")):
        return ""
    used.append(name)
    return turn.replies.say("salutation", name=name.value)


def small_talk(turn: Turn, used: list[Fact], ask_name: bool) -> str:
    act = next((act for act in BY_WEIGHT if turn.reading.having(act)), "acknowledgement")
    if act in ("greeting", "courtesy") and turn.reading.having("greeting"):
        if name := _name(turn):
            used.append(name)
            return turn.replies.say("greeting_by_name", name=name.value)
        if ask_name and turn.request.keeps_facts:
            turn.awaiting = "name"
            return turn.replies.say("greeting_asking_name")
    return turn.replies.say(act)


def _name(turn: Turn) -> Fact | None:
    return next((fact for fact in turn.facts if fact.concept == "name"), None)
