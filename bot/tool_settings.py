"""How an HTTP endpoint or an MCP server is declared in the settings. docs/actions.md has examples."""

import operator
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, Field, HttpUrl, SecretStr, model_validator

_COMPARISONS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}


class Argument(BaseModel, frozen=True, extra="forbid"):
    """An argument of an HTTP tool. A text alone is the description of a string."""

    description: str = ""
    type: Literal["string", "number", "integer", "boolean", "array"] = "string"  # An array holds strings.
    choices: tuple[str, ...] = ()
    optional: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return {"description": value} if isinstance(value, str) else value

    def as_schema(self) -> dict[str, Any]:
        item: dict[str, Any] = {"enum": list(self.choices)} if self.choices else {}
        details = {"items": {"type": "string"} | item} if self.type == "array" else item
        return {"type": self.type, "description": self.description} | details


class Approval(NamedTuple):
    """When staff must approve a declared action: always, or if one argument compares so with a value."""

    argument: str = ""
    comparison: str = ""
    value: float | str = ""

    def holds(self, arguments: Mapping[str, Any]) -> bool:
        if not self.argument:
            return True
        return bool(_COMPARISONS[self.comparison](type(self.value)(arguments[self.argument]), self.value))


def _approval(text: object) -> object:
    if isinstance(text, bool):
        return Approval() if text else None
    if not (found := re.fullmatch(r"""\s*(\w+) *([<>]=?|[=!]=) *(?:(-?\d+(?:\.\d+)?)|["'](.*)["'])\s*""", str(text))):
        raise ValueError('write approve_if as true, as "amount > 100", or as "reason == \'other\'"')
    return Approval(found[1], found[2], float(found[3]) if found[3] else found[4])


Condition = Annotated[Approval | None, BeforeValidator(_approval)]
# Each argument that identifies the customer, with "user" or the fact that fills it. False leaves it to the model.
Identifying = dict[str, str | Literal[False]]


class HttpTool(BaseModel, frozen=True, extra="forbid"):
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    description: str = Field(min_length=1)
    url: str = Field(pattern=r"^https?://[^\s/{}]+(/\S*)?$")  # Its path may have an {argument}.
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] | None = None
    arguments: dict[str, Argument] = {}
    customer: Identifying = {}
    headers: dict[str, SecretStr] = {}
    reads: bool = False
    title: str | None = None
    approve_if: Condition = None

    @property
    def placeholders(self) -> list[str]:
        return re.findall(r"\{(\w+)\}", self.url)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        given = {*self.customer, *(name for name, argument in self.arguments.items() if not argument.optional)}
        if missing := set(self.placeholders) - given:
            raise ValueError(f"the address of {self.name} has {{{min(missing)}}}, which is no required argument")
        if self.approve_if and (self.reads or self.approve_if.argument not in ("", *self.arguments)):
            raise ValueError(f"approve_if of {self.name} must be for an action, and name one of its arguments")
        return self


class McpServer(BaseModel, frozen=True, extra="forbid"):
    url: HttpUrl | None = None
    headers: dict[str, SecretStr] = {}
    command: tuple[str, ...] = ()
    env: dict[str, SecretStr] = {}
    reads: tuple[str, ...] = ()
    actions: tuple[str, ...] | None = None  # If none are named, every other tool is one.
    customer: Identifying = {}
    approve_if: dict[str, Condition] = {}

    @property
    def label(self) -> str:
        return self.url.host or "" if self.url else self.command[0]

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("give each server either a url or a command")
        if both := {*self.reads} & {*(self.actions or ()), *self.approve_if}:
            raise ValueError(f"{min(both)} is named both as reading and as an action")
        return self
