"""One tool, as the bot sees it. The model chooses what to ask for, but never for whom."""

from __future__ import annotations

import asyncio
import contextvars
import json
import logging
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from bot.answer import Fact
from bot.dialogue.receipts import label_of
from bot.language.masking import mask_secrets
from bot.providers.client import ToolSchema
from bot.store.concurrency import CALLERS_LOOP
from bot.telemetry import OPERATION
from bot.tracing import Span
from knowledge.base.errors import SettingsError
from knowledge.base.text import fold, storable

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

Arguments = dict[str, Any]

USER = "user"  # In place of a fact's name: the argument is filled with the user's id.
IDEMPOTENCY_KEY, TOOL_CALL_ID = "idempotency_key", "tool_call_id"
_USER_ARGUMENT = re.compile(r"user|(?:user|customer)_?id", re.IGNORECASE)
_ERROR_TEXT = re.compile(r"\s*(?:error|错误|錯誤)\s*[:：]", re.IGNORECASE)
_REFUSAL = re.compile(
    r"\s*(?:false$|error\b|fail(?:ed|ure)?\b|declined\b|(?:could ?n|can ?n?)[o']t\b|unable\b|失[败敗]|[无無]法)",
    re.IGNORECASE,
)

log = logging.getLogger("supportbot")


@dataclass(frozen=True)
class Action:
    """A tool that changes something. It runs only after the customer's yes, and at most once."""

    tool: BaseTool | Callable[..., Any]
    approve_if: Callable[[Arguments], bool] | None = None  # Where it is true, staff must approve too.
    title: str | None = None  # What the customer is shown in place of the tool's name.


@dataclass(frozen=True)
class Customer:
    user: str | None
    facts: Sequence[Fact] = ()

    def value_of(self, name: str) -> str | None:
        """Return the user's id, or a fact that the host has set. Nothing that a customer says identifies them."""
        vouched = (fact.value for fact in reversed(self.facts) if fact.by_host and fold(fact.concept) == fold(name))
        return self.user and (self.user if name == USER else next(vouched, None))


@dataclass(frozen=True)
class Result:
    state: Literal["done", "failed", "unknown"]  # "failed" is the tool's own word that it did nothing.
    value: Any  # What it returned, ready for JSON, or else the reason.


@dataclass(frozen=True)
class Tool:
    runnable: BaseTool
    action: Action | None = None  # None if it only reads.
    customer_arguments: Mapping[str, str] = field(default_factory=dict)  # Each with the fact that fills it, or USER.
    stubs: Mapping[str, Any] | None = None  # Only in a dry run: by name, what tools return without being called.

    @property
    def name(self) -> str:
        return self.runnable.name

    @property
    def title(self) -> str:
        return (self.action and self.action.title) or label_of(self.name)

    def is_open_to(self, customer: Customer) -> bool:
        """An action is only for a customer who is signed in, and so is a tool that has to know who they are."""
        needed = [*self._identifying.values(), *([USER] if self.action else [])]
        return all(map(customer.value_of, needed))

    @cached_property
    def schema(self) -> ToolSchema:
        """What the model is offered: the tool without the arguments that the bot fills."""
        from langchain_core.utils.function_calling import convert_to_openai_tool

        function = convert_to_openai_tool(self.runnable)["function"]
        schema, filled = function.get("parameters", {}), {*self._identifying, IDEMPOTENCY_KEY}
        properties = {name: kind for name, kind in schema.get("properties", {}).items() if name not in filled}
        required = [name for name in schema.get("required", []) if name not in filled]
        parameters = schema | {"type": "object", "properties": properties, "required": required}
        return {"type": "function", "function": function | {"parameters": parameters}}

    def checked(self, arguments: Arguments) -> Arguments:
        """Return exactly what the tool would be given. Raise ValueError with a reason that the model can act on."""
        from jsonschema import Draft202012Validator
        from pydantic import TypeAdapter

        schema = self.schema["function"]["parameters"]
        given = {
            name: arguments.get(name, kind.get("default"))
            for name, kind in schema["properties"].items()
            if name in arguments or (self.action and kind.get("default"))  # The customer must see a default too.
        }
        for name, value in given.items():
            kind = {"string": str, "integer": int, "number": float}.get(str(schema["properties"][name].get("type")))
            if kind and type(value) in (str, int) and isinstance(value, str) != (kind is str):
                # Models mix up 1042 and "1042".
                given[name] = str(value) if kind is str else TypeAdapter(kind).validate_python(value)
        if error := next(Draft202012Validator(schema).iter_errors(given), None):
            raise ValueError(f"{error.json_path}: {error.message}")
        return dict(json.loads(storable(json.dumps(given, ensure_ascii=False, allow_nan=False))))

    def needs_approval(self, arguments: Arguments) -> bool:
        if not (self.action and self.action.approve_if):
            return False
        try:
            return bool(self.action.approve_if(self._typed(arguments)))
        except Exception as error:  # The host's code may raise anything. In doubt, a person decides.
            log.warning("approve_if failed for %s (%s), so staff are asked.", self.name, type(error).__name__)
            return True

    def call(self, arguments: Arguments, customer: Customer, key: str, timeout: float, span: Span) -> Result:
        """Call it once, in a thread that is abandoned after the `timeout`. `key` is the idempotency key."""
        attributes = {OPERATION: "execute_tool", "gen_ai.tool.name": self.name, "gen_ai.tool.call.id": key}
        with span.within(f"execute_tool {self.name}", attributes) as step:
            step.operation.capture("gen_ai.tool.call.arguments", arguments)
            result = self._call(arguments, customer, key, timeout, step)
            if result.state != "done":
                step.operation.fail(result.state)
        return result

    def _call(self, arguments: Arguments, customer: Customer, key: str, timeout: float, span: Span) -> Result:
        from langchain_core.tools import ToolException

        if not self.is_open_to(customer):
            return Result("failed", "The customer is no longer identified.")
        filled = {name: customer.value_of(fact) for name, fact in self._identifying.items()}
        filled |= {IDEMPOTENCY_KEY: key} if IDEMPOTENCY_KEY in self._argument_names else {}
        outcome, loop = Future[Any](), _free_loop()

        def run() -> None:
            try:
                with span.langchain_call() as config:
                    config["configurable"] = {"user": customer.user, IDEMPOTENCY_KEY: key}
                    outcome.set_result(self._invoke(arguments | filled, config, loop))
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
        try:
            error = outcome.exception(timeout)
        except TimeoutError:
            error = TimeoutError()
        if error is None:
            return _result_of(outcome.result(), bool(self.action))
        log.warning("The tool %s failed (%s).", self.name, type(error).__name__)
        if isinstance(error, ToolException):
            return Result("failed", _plain(str(error)))
        return Result("unknown", type(error).__name__)  # Any other error's message may hold a secret.

    def require_usable(self) -> None:
        """Refuse an action in which the model could name a customer, or that has an argument which nobody fills."""
        parameters = self.schema["function"]["parameters"]
        if self.action and (nested := re.search(rf'"({_USER_ARGUMENT.pattern})": {{', json.dumps(parameters), re.I)):
            raise SettingsError(f"The action {self.name} has {nested[1]} inside an argument. Make it one of its own.")
        given = {*parameters["properties"], *self._identifying, IDEMPOTENCY_KEY, TOOL_CALL_ID}
        for name, kind in self._fields.items() if self.action else ():
            if kind.is_required() and name not in given:
                raise SettingsError(f"Nothing fills the argument {name} of {self.name}. See customer_arguments.")

    def _typed(self, arguments: Arguments) -> Arguments:
        """Return the values as the tool's function gets them: with its defaults, enums, dates and decimals."""
        from pydantic import TypeAdapter

        properties = self.schema["function"]["parameters"]["properties"]
        values = {name: kind["default"] for name, kind in properties.items() if "default" in kind} | arguments
        return values | {
            name: TypeAdapter(self._fields[name].annotation).validate_python(arguments[name])
            for name in arguments.keys() & self._fields.keys()
        }

    def _invoke(self, arguments: Arguments, config: Any, loop: asyncio.AbstractEventLoop | None) -> Any:
        from langchain_core.tools import BaseTool, ToolException
        from pydantic import ValidationError

        if self.stubs is not None and (self.action or self.name in self.stubs):
            return self.stubs.get(self.name, "")
        given: Any = arguments
        if TOOL_CALL_ID in self._argument_names:  # LangChain fills that only from a whole call.
            given = {
                "type": "tool_call",
                "id": config["configurable"][IDEMPOTENCY_KEY],
                "name": self.name,
                "args": given,
            }
        elif self.action and self._fields:
            try:
                self.runnable.get_input_schema()(**arguments)
            except ValidationError as error:
                raise ToolException(f"It does not take its argument {error.errors()[0]['loc']}.") from error
        # A tool that handles its own errors would return them as results.
        tool = self.runnable.model_copy(update={"handle_tool_error": False, "handle_validation_error": False})
        is_async = not tool.func if hasattr(tool, "func") else type(tool)._arun is not BaseTool._arun
        if not is_async:
            return tool.invoke(given, config)
        call = tool.ainvoke(given, config)
        return asyncio.run_coroutine_threadsafe(call, loop).result() if loop else asyncio.run(call)

    @cached_property
    def _argument_names(self) -> set[str]:
        """An injected argument shows only in the input schema, and a JSON schema may have no properties."""
        if isinstance(schema := self.runnable.args_schema, dict):
            return set(schema.get("properties", ()))
        return {*self.runnable.args, *self._fields}

    @cached_property
    def _fields(self) -> Mapping[str, Any]:
        from langchain_core.utils.pydantic import get_fields

        return {} if isinstance(self.runnable.args_schema, dict) else get_fields(self.runnable.get_input_schema())

    @cached_property
    def _identifying(self) -> dict[str, str]:
        usual = {name: USER for name in self._argument_names if _USER_ARGUMENT.fullmatch(name)}
        return {
            name: fact for name, fact in {**usual, **self.customer_arguments}.items() if name in self._argument_names
        }


def _free_loop() -> asyncio.AbstractEventLoop | None:
    """Return the host's event loop, to which an async tool's connections belong, unless this call is blocking it."""
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        return None
    loop = CALLERS_LOOP.get()
    return loop if loop and loop.is_running() else None


def _result_of(value: Any, is_action: bool) -> Result:
    """Tools also report an error by returning one."""
    is_message = hasattr(value, "tool_call_id")
    is_error, value = is_message and value.status == "error", _plain(value.content if is_message else value)
    if (
        value
        and isinstance(value, list)
        and all(isinstance(part, dict) and part.get("type") == "text" for part in value)
    ):
        value = "\n".join(str(part.get("text", "")) for part in value)  # These are content blocks, as MCP has them.
    with suppress(ValueError):
        value = _plain(json.loads(value)) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value
    fields = value if isinstance(value, dict) else {"ok": value}
    is_error = is_error or fields.get("error") or fields.get("errors") or _ERROR_TEXT.match(str(fields.get("ok")))
    # For a look-up, "false" or "failed" may be the answer.
    is_refused = is_action and any(_REFUSAL.match(str(fields.get(name))) for name in ("ok", "success", "status"))
    return Result("failed" if is_error or is_refused else "done", value)


def _plain(value: Any) -> Any:
    """Return the value as JSON's own types, with no card number or key in its texts."""
    from pydantic_core import to_jsonable_python

    def masked(part: Any) -> Any:
        if isinstance(part, dict):
            return {storable(name): masked(inner) for name, inner in part.items()}
        if isinstance(part, list):
            return list(map(masked, part))
        return mask_secrets(storable(part)) if isinstance(part, str) else part

    if isinstance(value, str):
        return masked(value)
    try:
        return masked(to_jsonable_python(value, fallback=str, inf_nan_mode="null", bytes_mode="base64"))
    except ValueError:  # It refers to itself. What the tool did must be recorded all the same.
        return masked(str(value))
