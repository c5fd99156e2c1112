"""Put an action into words. Code does this, and no model, so the customer reads exactly what runs."""

import json
import re
from typing import Any

from bot.answer import ActionCall, Source
from bot.language.catalogue import Catalogue

MAX_RESULT_CHARACTERS = 600
MAX_RESULT_FIELDS = 6
STATES = {
    **dict.fromkeys(["proposed", "dropped"], "not done, since the customer did not confirm it"),
    "waiting": "not done yet, since it waits for staff's approval",
    "rejected": "not done, since staff did not approve it",
    **dict.fromkeys(["approved", "running"], "under way"),
    "done": "done",
    "failed": "not done, since it failed",
    "unknown": "it is not known whether it was done",
}
# Markdown would hide these, or make a link of them.
_MARKUP = re.compile(r"[`*\[\]<>\\|~&]|(?<!\w)_|://|www\.")


def confirmation(call: ActionCall, catalogue: Catalogue) -> str:
    asking = catalogue.say("action_confirm", action=f"**{call.title}**")
    how = catalogue.say("action_how", word=catalogue.say("action_yes"))
    return "\n\n".join(filter(None, [asking, _listed(call.arguments), how]))


def outcome_of(call: ActionCall, catalogue: Catalogue) -> str:
    """Return the receipt of a call that is done, and for any other call where it stands."""
    state = {"approved": "running", "proposed": "dropped"}.get(call.state, call.state)
    if state != "done":
        return catalogue.say(f"action_{state}", action=call.title if state == "dropped" else summary_of(call))
    result = shown_result(call)
    fields = call.arguments | result if isinstance(result, dict) else call.arguments
    parts = [catalogue.say("action_done", action=f"**{call.title}**"), _listed(fields)]
    return "\n\n".join(filter(None, [*parts, result if isinstance(result, str) else ""]))


def summary_of(call: ActionCall) -> str:
    """Return one line, such as "Refund (order: 1042, amount: 120)"."""
    arguments = ", ".join(f"{label_of(name).lower()}: {_as_text(value)}" for name, value in call.arguments.items())
    return f"{call.title} ({arguments})" if arguments else call.title


def receipt_source(call: ActionCall) -> Source:
    """Return the call as a source, for the model to go on from. Only this supports a claim that something was done."""
    result = "" if call.result is None else f"\n{as_json(call.result)}"
    text = f"{summary_of(call)}: {STATES[call.state]}.{result}"
    return Source(text=text, path=f"tool:{call.name}", title="Receipt", kind="tool")


def as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shown_result(call: ActionCall) -> str | dict[str, Any] | None:
    """A short text, a `message` or a few plain fields are for the customer. A whole record may hold internal notes."""
    result = call.result.get("message", call.result) if isinstance(call.result, dict) else call.result
    is_small = isinstance(result, dict) and len(result) <= MAX_RESULT_FIELDS
    if is_small and not any(isinstance(value, dict | list) for value in result.values()):
        result = {name: value for name, value in result.items() if value is not None and value is not True}
    elif not isinstance(result, str) or result.lstrip().startswith(("{", "[", "<")):
        return None
    return result if len(str(result)) <= MAX_RESULT_CHARACTERS else None


def label_of(name: str) -> str:
    """Turn "order_id" or "orderId" into "Order id"."""
    return " ".join(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)).strip().capitalize()


def _listed(fields: dict[str, Any]) -> str:
    return "\n".join(f"- {label_of(name)}: {_as_text(value)}" for name, value in fields.items())


def _as_text(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(item, str) and "," not in item for item in value):
        return ", ".join(map(_as_text, value))
    if isinstance(value, dict) and value:
        return "(" + "; ".join(f"{label_of(name).lower()}: {_as_text(part)}" for name, part in value.items()) + ")"
    if isinstance(value, list) and value and not any(isinstance(item, str | list) for item in value):
        return ", ".join(map(_as_text, value))
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    text = " ".join(as_json(value).split())
    # A character that is invisible, or that reverses the text round it, is spelt out.
    text = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text) or "–"
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return text if not _MARKUP.search(text) else f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
