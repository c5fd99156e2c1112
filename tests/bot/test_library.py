import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.tools import InjectedToolArg, tool

import bot as package
import ingest
import knowledge
from tests.support import talk
from tests.support.llm import Endless, Tool, citing

QUESTION = "What is the lost bike fee?"
FEE = citing("The lost bike fee is $400 {}.", "$400")


def test_the_public_names():
    assert package.__all__ == ["Answer", "Fact", "Passage", "Source", "SupportBot", "SupportBotError"]
    assert ingest.__all__ == [
        *("IngestReport", "Problem", "ingest_all", "ingest_folder", "ingest_site", "ingest_zendesk"),
        *("remove_source", "watch_all", "watch_folder"),
    ]
    assert knowledge.__all__ == ["Passage", "SupportBotError"]


def test_one_bot_serves_many_threads(bot):
    def converse(number):
        plan = ["Basic", "Plus"][number % 2]
        return plan, talk(bot, f"I'm on the {plan} plan", "How many free repairs do I get?", user=f"u{number}").text

    with ThreadPoolExecutor(12) as pool:
        assert all(text.startswith(f"The {plan} plan") for plan, text in pool.map(converse, range(24)))


def test_async_turns_wait_for_the_llm_side_by_side(make_bot, llm):
    everyone = threading.Barrier(45, timeout=120)  # more than any default pool has threads
    llm.script["answer"] = lambda prompt: (everyone.wait(), FEE(prompt))[1]
    bot = make_bot(**llm.settings, cache_size=0, llm_timeout=120)

    async def ask_all():
        return await asyncio.gather(*(bot.aask(QUESTION, f"u{number}") for number in range(45)))

    assert {answer.text for answer in asyncio.run(ask_all())} == {"The lost bike fee is $400 [1]."}


def test_leaving_an_async_stream_hangs_up_on_the_llm(make_bot, llm):
    llm.script["answer"] = lambda prompt: Endless(FEE(prompt) + " And")
    bot = make_bot(**llm.settings, llm_timeout=600)

    async def leave():
        stream = bot.astream(QUESTION)
        await anext(stream)
        await stream.aclose()

    asyncio.run(leave())
    assert llm.hung_up.wait(60)


def test_a_retry_gets_the_stored_answer_and_another_users_id_does_not(bot):
    first, again = (bot.ask(QUESTION, "ken", "s1", request_id="r1") for _ in range(2))
    assert (again.id, again.text, again.sources) == (first.id, first.text, first.sources)
    assert len(bot.transcript("ken", "s1")) == 1
    assert bot.ask(QUESTION, "ann", "s1", request_id="r1").id != first.id


def test_the_runnable_invokes_streams_batches_and_awaits(bot):
    runnable, ken = bot.as_runnable(), {"configurable": {"user": "ken", "session": "s1"}}
    runnable.invoke("I'm on the Plus plan", ken)
    reply = runnable.invoke({"question": "How many free repairs do I get?"}, ken)
    assert reply.response_metadata["sources"][0]["path"] == "leasing/plus.md"
    chain = runnable | StrOutputParser()
    assert "$400" in "".join(chain.stream(QUESTION))
    assert ["$400" in text for text in chain.batch([QUESTION, "hello"])] == [True, False]
    messages = [HumanMessage("What does the Basic plan cost?"), AIMessage("$35."), HumanMessage("and Plus?")]
    assert "$59" in asyncio.run(chain.ainvoke(messages))


def test_callbacks_see_the_runnable_and_the_model_inside_it(llm_bot, llm):
    class Witness(BaseCallbackHandler):
        def on_chain_start(self, *_, run_id, **__):
            self.chain = run_id

        def on_chat_model_start(self, *_, parent_run_id, **__):
            self.parent = parent_run_id

    llm.script["answer"] = FEE
    llm_bot.as_runnable().invoke(QUESTION, {"callbacks": [witness := Witness()]})
    assert witness.parent == witness.chain


def test_the_retriever_returns_documents(bot):
    documents = bot.as_retriever(k=2).invoke(QUESTION)
    assert (len(documents), documents[0].metadata["source"], documents[0].metadata["page"]) == (2, "rider-guide.pdf", 2)
    assert "$400" in documents[0].page_content


@tool
def plain_lookup(number: str, user_id: str) -> dict:
    """Look up an order."""
    return {"order": number, "customer": user_id, "arrives": "in 3 days"}


@tool
def injected_lookup(number: str, user_id: Annotated[str, InjectedToolArg]) -> dict:
    """Look up an order."""
    return plain_lookup.func(number, user_id)


@pytest.mark.parametrize("lookup", [plain_lookup, injected_lookup])
def test_a_tool_gets_the_user_from_the_bot_and_counts_as_a_source(make_bot, llm, lookup):
    bot = make_bot(**llm.settings, tools=[lookup])
    llm.script["answer"] = [
        Tool(lookup.name, {"number": "A17", "user_id": "ann"}),
        citing("Order A17 arrives in 3 days {}.", 'arrives"'),
        "NO_ANSWER",
        "NO_ANSWER",
    ]
    answer = bot.ask("Where is my order A17?", "ken")
    (source,) = answer.sources
    assert (answer.text, source.kind, source.path) == (
        "Order A17 arrives in 3 days [1].",
        "tool",
        f"tool:{lookup.name}",
    )
    assert '"customer": "ken"' in source.text
    assert "user_id" not in str(llm.calls()[0]["tools"])
    assert not bot.ask("Where is my order A17?", "ken").cached
    bot.ask("Where is my order A17?")
    assert "tools" not in llm.calls()[-1]


def test_tool_calls_are_bounded_and_a_failing_tool_fails_no_answer(make_bot, llm):
    calls = []

    @tool
    def broken() -> str:
        """Look up nothing."""
        calls.append(1)
        raise RuntimeError

    llm.script["answer"] = Tool("broken", {})
    answer = make_bot(**llm.settings, tools=[broken], tool_calls=2).ask(QUESTION)
    assert (len(calls), answer.status, "$400" in answer.text) == (2, "answered", True)
