"""The tools of one answer. A look-up runs at once. An action, a handover or a sign-in ends the model's part."""

import json
import uuid
from dataclasses import dataclass, field, replace
from functools import cached_property

from langchain_core.messages import ToolCall, ToolMessage

from bot.actions.tool import Arguments, Customer, Tool
from bot.actions.toolbox import Toolbox
from bot.answer import Source
from bot.dialogue.engine import Context
from bot.dialogue.reply_policy import HandOver, NextStep, Proposal, SignIn
from bot.llm.prompt import Prompt, as_passage, tool_source
from bot.providers.client import ToolSchema
from bot.providers.prompts import as_data, truncate
from bot.retrieval.query import Query
from bot.store.subjects import user_of
from knowledge.base.text import storable

MAX_ARGUMENT_CHARACTERS = 2000  # Of an action's arguments together. The customer must be able to read them all.
MAX_ERROR_TOKENS = 120
MAX_SEARCH_SOURCES = 3
MAX_SUMMARY_TOKENS = 300


def _built_in(name: str, description: str, **arguments: str) -> ToolSchema:
    properties = {argument: {"type": "string", "description": text} for argument, text in arguments.items()}
    parameters = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


SEARCH = _built_in(
    "search_help_pages", "Search the help pages again, if the passages lack something.", query="In the pages' words."
)
HAND_OVER = _built_in(
    "hand_over",
    "Pass the chat to a person, if the customer needs something done that no tool can do, or a procedure says so.",
    reason="Why a person is needed.",
    summary="What the customer wants, and what you have found out or done.",
)
SIGN_IN = "ask_to_sign_in"
LEAD_IN = "message_to_customer"  # Many models write no text beside a call, so an action has an argument for it.


@dataclass
class ToolUse:
    toolbox: Toolbox
    max_calls: int
    context: Context
    count: int = 0
    lookups: list[Source] = field(default_factory=list)
    next_step: NextStep | None = None
    lead_in: str = ""  # The model's words for the customer, to stand above a proposal.

    @cached_property
    def schemas(self) -> list[ToolSchema]:
        """A bot with no tool or procedure is offered nothing, since its model may not support tools."""
        if not (self.max_calls and (self.toolbox or self.context.state.procedures)):
            return []
        offered = {tool.name: _offer(tool) for tool in self._tools.values() if tool not in self.locked}
        built_in = [SEARCH, HAND_OVER]
        if self.locked:
            needs = ", ".join(tool.name for tool in self.locked)
            built_in.append(_built_in(SIGN_IN, f"Ask the customer to sign in, if they need one of these: {needs}."))
        return [*offered.values(), *(schema for schema in built_in if schema["function"]["name"] not in offered)]

    @cached_property
    def locked(self) -> list[Tool]:
        """The tools that this customer would have to sign in for."""
        return [tool for tool in self._tools.values() if not tool.is_open_to(self._customer)]

    @property
    def may_call(self) -> bool:
        return bool(self.schemas) and self.count < self.max_calls

    def run(self, calls: list[ToolCall], prompt: Prompt) -> None:
        """Add the answer to each call to the prompt."""
        for call in calls:
            self.count += 1
            content = self._run(call["name"], call["args"], prompt) if self.count <= self.max_calls else "It failed."
            prompt.messages.append(ToolMessage(content, tool_call_id=call["id"] or ""))

    def _run(self, name: str, arguments: Arguments, prompt: Prompt) -> str:
        tool = self._tools.get(name)
        if tool in self.locked or (name == SIGN_IN and self.locked):
            self.next_step = self.next_step or SignIn()
        elif tool:
            if tool.action and not isinstance(self.next_step, Proposal):
                self.lead_in = storable(str(arguments.get(LEAD_IN) or ""))[:MAX_ARGUMENT_CHARACTERS]
            try:
                arguments = tool.checked(arguments)
            except ValueError as error:
                return f"Those arguments are not valid. {truncate(str(error), MAX_ERROR_TOKENS)}"
            return self._propose(tool, arguments) if tool.action else self._look_up(tool, arguments, prompt)
        elif name == HAND_OVER["function"]["name"]:
            note = "\n".join(str(arguments[part]) for part in ("reason", "summary") if arguments.get(part))
            self._ask_for(HandOver(truncate(storable(note), MAX_SUMMARY_TOKENS)))
        elif name == SEARCH["function"]["name"] and (query := storable(str(arguments.get("query", "")))[:500].strip()):
            found = self.context.retriever.retrieve(Query(query, self.context.state.locale), self.context.span)
            known = {(source.path, source.text) for source in prompt.sources}
            new = [source for source in found.sources if (source.path, source.text) not in known]
            return "".join(_added(source, prompt) for source in new[:MAX_SEARCH_SOURCES]) or "Nothing more was found."
        return "There is no such tool."

    def _propose(self, tool: Tool, arguments: Arguments) -> str:
        if len(json.dumps(arguments, ensure_ascii=False)) > MAX_ARGUMENT_CHARACTERS:
            return "Those arguments are too long."
        self._ask_for(Proposal(tool.name, tool.title, arguments))
        return "The customer will be asked."

    def _ask_for(self, step: NextStep) -> None:
        """One step is taken at a time, and an action goes first. The model asks for the rest after its receipt."""
        first = next((own for own in (self.next_step, step) if isinstance(own, Proposal)), None)
        self.next_step = replace(first, has_more=True) if first and self.next_step else self.next_step or step

    def _look_up(self, tool: Tool, arguments: Arguments, prompt: Prompt) -> str:
        result = tool.call(arguments, self._customer, uuid.uuid4().hex, self.toolbox.timeout, self.context.span)
        if result.state == "unknown":
            return "It failed."
        if result.state == "failed":  # The reason helps the model, but is no source.
            return f"It failed.\n{as_data('error', truncate(str(result.value), MAX_ERROR_TOKENS))}"
        self.lookups.append(tool_source(tool.name, arguments, result.value))
        return _added(self.lookups[-1], prompt)

    @cached_property
    def _tools(self) -> dict[str, Tool]:
        return dict(self.toolbox.tools())

    @cached_property
    def _customer(self) -> Customer:
        return Customer(user_of(self.context.request.subject), self.context.state.facts)


def _offer(tool: Tool) -> ToolSchema:
    if not tool.action:
        return tool.schema
    function = tool.schema["function"]
    words = "A sentence or two above the confirmation: what this would do, with names and amounts in place of ids, "
    words += "and the answer to anything else that they asked. Leave it out if the arguments say it all."
    properties = function["parameters"]["properties"] | {LEAD_IN: {"type": "string", "description": words}}
    parameters = function["parameters"] | {"properties": properties}
    return tool.schema | {
        "function": function | {"description": f"ACTION. {function['description']}", "parameters": parameters}
    }


def _added(source: Source, prompt: Prompt) -> str:
    prompt.sources.append(source)
    return as_passage(len(prompt.sources), source)
