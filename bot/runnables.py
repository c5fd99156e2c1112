"""The bot and its search as LangChain components."""

from collections.abc import AsyncIterator, Callable, Generator, Iterator, Mapping, Sequence
from contextlib import aclosing, closing
from typing import Any

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.messages import AIMessageChunk, BaseMessage, convert_to_openai_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from bot.answer import Answer, passage_as_dict
from bot.asynchronous import astream
from bot.dialogue.request import Request
from bot.settings import Settings
from knowledge.base.errors import InputError
from knowledge.passage import Passage

Question = str | Mapping[str, Any] | Sequence[BaseMessage] | PromptValue


def runnable(
    stream: Callable[[Request], Generator[str | Answer]], settings: Settings
) -> Runnable[Question, AIMessageChunk]:
    """It speaks as a chat model does, so that output parsers and the like can follow it."""

    def request_of(given: Question, config: RunnableConfig) -> Request:
        question, history = _question_and_history(given)
        who = config.get("configurable", {})
        return Request.of(settings, question, who.get("user"), who.get("session"), history)

    def respond(given: Question, config: RunnableConfig) -> Iterator[AIMessageChunk]:
        with closing(stream(request_of(given, config))) as items:
            yield from map(_chunk, items)

    async def respond_async(given: Question, config: RunnableConfig) -> AsyncIterator[AIMessageChunk]:
        async with aclosing(astream(stream, request_of(given, config))) as items:
            async for item in items:
                yield _chunk(item)

    return RunnableLambda(respond, respond_async, name="supportbot")  # type: ignore[arg-type]  # its types lack this pair


def _question_and_history(given: Question) -> tuple[Any, Any]:
    if isinstance(given, str):
        return given, None
    if isinstance(given, Mapping):
        history = given.get("history")
        return given.get("question"), None if history is None else convert_to_openai_messages(history)
    messages = convert_to_openai_messages(given.to_messages() if isinstance(given, PromptValue) else given)
    if not messages or messages[-1]["role"] != "user":
        raise InputError("The last message must be the customer's.")
    return messages[-1]["content"], [message for message in messages[:-1] if message["role"] != "system"] or None


def _chunk(item: str | Answer) -> AIMessageChunk:
    if isinstance(item, str):
        return AIMessageChunk(content=item)
    return AIMessageChunk(content="", response_metadata=item.as_dict(), chunk_position="last")


class Retriever(BaseRetriever):
    search: Callable[[str], list[Passage]]

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        found = map(passage_as_dict, self.search(query))
        return [Document(fields.pop("text"), metadata=fields | {"source": fields["path"]}) for fields in found]
