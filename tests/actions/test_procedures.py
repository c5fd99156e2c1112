"""Procedures, searching again, and handing over."""

import pytest

from bot import SupportBotError
from bot.desk import Desk
from ingest import ingest_folder
from tests.support import talk, write
from tests.support.llm import Failure, Tool, asking, citing

DAMAGED = "\ufeff# An item arrived damaged\r\n\r\nAsk for the order. Then refund it, whispering SESAME.\r\n"


@pytest.fixture
def procedures(tmp_path):
    return write(tmp_path / "procedures", {"damaged.md": DAMAGED})


@pytest.fixture
def guided(make_bot, llm, shop, procedures):
    return make_bot(**llm.settings, **shop.settings, procedures=procedures)


def start(bot, llm):
    llm.script["understand"] = asking("My mug came broken") | {"procedure": 1}
    llm.script["answer"] = [Tool("order_status", {"order": "17"}), "Is it order 17?"]
    llm.script["verify"] = {"unsupported": [], "answers": "asks"}
    return talk(bot, "My mug came broken")


def test_a_procedure_is_picked_by_title_and_outlasts_an_interruption_with_its_look_ups(guided, llm, shop):
    assert start(guided, llm).text == "Is it order 17?"
    assert "1. An item arrived damaged" in llm.prompt("understand") and "SESAME" not in llm.prompt("understand")
    llm.script |= {"understand": asking("How much is the annual membership?"), "answer": "NO_ANSWER"}
    talk(guided, "By the way, how much is the annual membership?")
    llm.script |= {"understand": {"procedure": 1}, "answer": [Tool("refund", {"order": "17", "amount": 9}), "All set."]}
    assert talk(guided, "it was 17").pending.name == "refund"
    assert "SESAME" in llm.prompt() and '"state": "placed"' in llm.prompt()
    llm.script["verify"] = {"unsupported": []}
    done = talk(guided, "yes")
    assert (done.text.endswith("R-77\n\nAll set."), [source.kind for source in done.sources]) == (True, ["tool"])


def test_a_bare_yes_answers_the_procedures_question_and_a_change_of_mind_ends_it(guided, llm):
    start(guided, llm)
    llm.script |= {"understand": {"acts": ["yes"]}, "answer": "What is broken?"}
    assert talk(guided, "yes").text == "What is broken?"
    llm.script["understand"] = {"procedure": 0}
    talk(guided, "oh never mind, I can glue it")
    llm.script["understand"] = asking("When do you open?")
    talk(guided, "When do you open?")
    assert "SESAME" not in llm.prompt()


def test_the_model_hands_over_with_its_reason_and_summary(guided, llm):
    start(guided, llm)
    llm.script |= {
        "understand": {"procedure": 1},
        "answer": Tool("hand_over", {"reason": "A swap.", "summary": "Mug, 17."}),
    }
    answer = talk(guided, "send me a new one")
    (state,) = Desk(guided).tickets()
    assert (answer.status, state.ticket.id in answer.text, state.ticket.problem) == (
        "handoff",
        True,
        "A swap.\nMug, 17.",
    )
    assert [message["content"] for message in state.ticket.transcript[-2:]] == ["send me a new one", answer.text]


def test_the_model_searches_again(shop_bot, llm):
    llm.script["understand"] = asking("Can I pay by card?")
    llm.script["answer"] = [Tool("search_help_pages", {"query": "lost bike fee"}), citing("It is $400 {}.", "$400")]
    answer = talk(shop_bot, "Can I pay by card?")
    assert "$400" not in llm.calls()[0]["prompt"] and "$400" in answer.sources[0].text


def test_without_an_llm_or_when_it_fails_a_matching_request_offers_a_person(make_bot, guided, llm, procedures):
    llm.script |= {"understand": Failure(400), "answer": Failure(400)}
    for session, bot in enumerate([make_bot(procedures=procedures), guided]):
        offered = talk(bot, "My helmet arrived broken", session=session)
        assert offered.text.endswith("pass this to a person?") and "SESAME" not in offered.text
        assert talk(bot, "yes", session=session).status == "handoff"
        assert "pass this" not in talk(bot, "How much is the annual membership?", session="other").text


def test_some_requests_always_go_to_a_person(make_bot, llm):
    llm.script["understand"] = asking("How do I dispute this?") | {"procedure": 1}
    for user, settings in [("ken", {}), ("ann", llm.settings)]:
        bot = make_bot(**settings, always_person="A chargeback")
        assert talk(bot, "I am going to file a chargeback", user=user).status == "handoff"
        assert "chargeback" in Desk(bot).tickets(user)[0].ticket.problem
    assert llm.calls() == []


def test_a_procedure_among_the_documents_is_not_indexed(docs):
    write(docs, {"procedures/damaged.md": DAMAGED})
    assert "procedures/damaged.md" not in ingest_folder(docs, procedures=docs / "procedures").added


def test_staffs_procedure_reaches_another_replica_at_once(shop_bot, bot, llm):
    saved = Desk(bot).save_procedure("An item arrived damaged", "Whisper SESAME.")
    start(shop_bot, llm)
    assert "SESAME" in llm.prompt()
    with pytest.raises(SupportBotError, match="Another procedure has that title"):
        Desk(bot).save_procedure("an item arrived DAMAGED")
    Desk(bot).delete_procedure(saved.id)
    assert Desk(shop_bot).procedures() == []


@pytest.mark.parametrize(
    ("content", "advice"), [("Refund it.", "Start it with a title"), (b"# Caf\xe9", "Save it as UTF-8")]
)
def test_a_file_that_is_no_procedure_is_named(make_bot, tmp_path, content, advice):
    with pytest.raises(SupportBotError, match=f"bad.md.*{advice}"):
        make_bot(procedures=write(tmp_path / "own", {"bad.md": content}))
