import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import InjectedToolArg, tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

import bot as package
import ingest
import knowledge
from tests.support import talk
from tests.support.llm import Endless, Tool, asking, citing

QUESTION = "What is the lost bike fee?"
FEE = citing("The lost bike fee is $400 {}.", "$400")
COPIED = citing("A refund reaches your card within 5 business days {}.", "5 business days")


def test_the_public_names():
    assert {"Answer", "Fact", "Passage", "Source", "SupportBot", "SupportBotError"} <= set(package.__all__)
    assert {"IngestReport", "ingest_folder", "ingest_site", "ingest_zendesk", "remove_source"} <= set(ingest.__all__)
    assert all(hasattr(module, name) for module in (package, ingest, knowledge) for name in module.__all__)


def test_one_bot_serves_many_threads(bot):
    def converse(number):
        plan = ["Basic", "Plus"][number % 2]
        return plan, talk(bot, f"I'm on the {plan} plan", "How many free repairs do I get?", user=f"u{number}").text

    with ThreadPoolExecutor(12) as pool:
        assert all(f"The {plan} plan includes" in text for plan, text in pool.map(converse, range(24)))


def test_async_turns_wait_for_the_llm_side_by_side(make_bot, llm):
    everyone = threading.Barrier(45, timeout=120)  # more than any default pool has threads
    llm.script["answer"] = lambda prompt: (everyone.wait(), FEE(prompt))[1]
    bot = make_bot(**llm.settings, cache_size=0, llm_timeout=120)

    async def ask_all():
        return await asyncio.gather(*(bot.aask(QUESTION, f"u{number}") for number in range(45)))

    assert {answer.text for answer in asyncio.run(ask_all())} == {"The lost bike fee is $400 [1]."}


def test_leaving_an_async_stream_hangs_up_on_the_llm(make_bot, llm):
    llm.script["answer"] = lambda prompt: Endless(COPIED(prompt) + " And")
    bot = make_bot(**llm.settings, llm_timeout=600)

    async def leave():
        stream = bot.astream("How long does a refund take to reach my card?")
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
    assert lookup.name not in [schema["function"]["name"] for schema in llm.calls()[-1]["tools"]]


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


class Wiki(BaseRetriever):
    confidence: float | str | None = None

    def _get_relevant_documents(self, query, *, run_manager):
        pages = {"kayaks": "A kayak costs $34 a day.", "canoes": "A canoe costs $41 a day."}
        return [
            Document(
                text, metadata={"source": f"https://example.com/{name}", "title": name, "confidence": self.confidence}
            )
            for name, text in pages.items()
            if "cost" in query
        ]


def test_a_hosts_retriever_needs_no_index(make_bot, llm, tmp_path):
    bot = make_bot(**llm.settings, home=tmp_path / "empty", retriever=Wiki())
    llm.script |= {"understand": asking("What does a canoe cost?"), "answer": citing("It is $41 {}.", "canoe")}
    bot.check()
    answer = talk(bot, "and the open kind?")
    assert (answer.text, [source.url for source in answer.sources]) == (
        "It is $41 [1].",
        ["https://example.com/canoes"],
    )


def test_without_an_llm_its_first_document_is_shown_as_unsure_and_another_can_be_picked(make_bot, tmp_path):
    bot = make_bot(home=tmp_path / "empty", retriever=Wiki())
    answer = talk(bot, "What does a boat cost?")
    assert (answer.status, "$34" in answer.text) == ("declined", True)
    assert talk(bot, "2").sources[0].title == "canoes"
    assert bot.ask("Do you sell tents?").suggestions == []
    assert make_bot(retriever=Wiki(confidence=0.9)).ask("What does a kayak cost?").status == "answered"
    assert make_bot(retriever=Wiki(confidence="high")).ask("What does a kayak cost?").status == "declined"


def test_a_retriever_that_fails_gives_the_bots_own_error_without_its_message(make_bot):
    with pytest.raises(package.SupportBotError, match=r"^The retriever failed \(KeyError\)\.$"):
        make_bot(retriever=RunnableLambda(lambda query: {}[query])).ask(QUESTION)


KEN = {"configurable": {"user": "ken"}}
TURN = (
    "supportbot",
    [("condense", ["llm"]), ("retrieve", ["Wiki"]), ("answer", ["llm", "plain_lookup", "llm", "llm"])],
)


def outline(run):
    name = "llm" if run.run_type in ("llm", "chat_model") else run.name
    return (name, [outline(child) for child in run.child_runs]) if run.child_runs else name


@pytest.fixture
def traced(make_bot, llm):
    llm.script["understand"] = asking("What does order A17 cost?")
    llm.script["answer"] = [Tool("plain_lookup", {"number": "A17"}), citing("It comes in 3 days {}.", "arrives")]
    return lambda *callbacks: make_bot(**llm.settings, retriever=Wiki(), tools=[plain_lookup], callbacks=callbacks)


@pytest.mark.parametrize(
    "enter",
    [
        lambda bot: bot.ask(QUESTION, "ken"),
        lambda bot: list(bot.stream(QUESTION, "ken")),
        lambda bot: asyncio.run(bot.aask(QUESTION, "ken")),
        lambda bot: bot.as_runnable().invoke(QUESTION, KEN),
    ],
    ids=["ask", "stream", "aask", "runnable"],
)
def test_the_bots_callbacks_see_one_nested_trace(traced, enter):
    enter(traced(collector := RunCollectorCallbackHandler()))
    (run,) = collector.traced_runs
    assert (outline(run), run.outputs) == (TURN, {"text": "It comes in 3 days [1].", "status": "answered"})


@pytest.mark.parametrize(
    "enter",
    [
        lambda runnable, config: runnable.invoke(QUESTION, config),
        lambda runnable, config: list(runnable.stream(QUESTION, config)),
        lambda runnable, config: asyncio.run(runnable.ainvoke(QUESTION, config)),
    ],
    ids=["invoke", "stream", "ainvoke"],
)
@pytest.mark.parametrize("is_the_bots_too", [False, True])
def test_a_callers_callbacks_see_the_turn_inside_the_runnable(traced, enter, is_the_bots_too):
    collector = RunCollectorCallbackHandler()
    bot = traced(collector) if is_the_bots_too else traced()
    enter(bot.as_runnable(), KEN | {"callbacks": [collector]})
    assert [outline(run) for run in collector.traced_runs] == [("supportbot", [TURN])]
