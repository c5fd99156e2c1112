"""Pages that disagree: finding them, going by the newer, and the staff's decision."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from bot import SupportBot
from bot.desk import Desk
from ingest import ingest_folder
from tests.support import command, edit, eventually, write
from tests.support.browser import click, faults_of, go, staff_page
from tests.support.llm import Failure, asking
from tests.support.web import server_process

QUESTION = "How long do I have to return an item?"
RETURNS = "# {}\n\nYou can return an item within {} days of delivery. {}"
PLAN = "# {0} plan\n\nThe {0} plan includes storage, a locker and weekend hire of any boat. It costs ${1} a month."
PAGES = {
    "old.md": "---\ndate: 2023-04-01\n---\n" + RETURNS.format("Returns", 60, "Paddles go back in their sleeve."),
    "new.md": "---\nupdated: 2026-11-01\n---\n" + RETURNS.format("Return policy", 30, "Refunds go to your card."),
    "cards.md": "# Gift cards\n\nGift cards can be refunded at any shop.",
    "faq.md": "# Questions\n\nGift cards cannot be refunded at any shop.\n\nStandard shipping takes 5 days.",
    "express.md": "# Quick delivery\n\nExpress shipping takes 2 days.",
    "plans/basic.md": PLAN.format("Basic", 9),
    "plans/plus.md": PLAN.format("Plus", 19),
    "vip.md": "---\naudience: vip\n---\n" + RETURNS.format("Club", 90, ""),
}


@pytest.fixture
def docs(tmp_path):
    return write(tmp_path / "docs", PAGES)


@pytest.fixture
def home(docs, tmp_path):
    assert ingest_folder(docs).conflicts == 2
    return tmp_path / ".supportbot"


def paths(pairs):
    return [(pair.first.path, pair.second.path) for pair in pairs]


def returns(bot):
    return next(pair for pair in Desk(bot).conflicts() if pair.first.path == "new.md")


def test_another_figure_and_the_opposite_are_listed_the_most_asked_first_but_not_other_plans_or_audiences(
    bot, make_bot
):
    assert bot.ask("Can gift cards be refunded?", "ken").sources
    assert paths(Desk(bot).conflicts()) == [("cards.md", "faq.md"), ("new.md", "old.md")]
    for user in ("ann", "bob"):
        assert make_bot(caution="helpful").ask("Can I return an item after delivery?", user).sources
    assert paths(Desk(bot).conflicts()) == [("new.md", "old.md"), ("cards.md", "faq.md")]


def test_the_newer_page_answers_and_the_older_still_serves_for_the_rest(bot, llm_bot, llm):
    answer = bot.ask(QUESTION)
    assert ("30 days" in answer.text, "60 days" in json.dumps(answer.as_dict())) == (True, False)
    shown = bot.ask("How do I pack a paddle in its sleeve?").text
    assert ("sleeve" in shown, "60 days" in shown) == (True, False)
    llm.script["understand"] = asking(QUESTION)
    llm_bot.ask(QUESTION)
    assert ("30 days" in llm.prompt(), "60 days" in llm.prompt()) == (True, False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("old.md", RETURNS.format("Returns", 60, "\n\nLast updated: March 2023")),
        ("old.md", "---\ndate: 2023-04-01\n---\n" + RETURNS.format("Sending things back", 60, "")),
        ("returns-2023.md", RETURNS.format("Returns", 60, "")),
        (
            "old.html",
            "<meta property=article:modified_time content=2023-04-01><p>You can return an item within 60 days.",
        ),
    ],
)
def test_a_page_that_is_years_old_gives_way_to_one_with_no_date(bot, docs, name, text):
    (docs / "old.md").unlink()
    ingest_folder(write(docs, {name: text, "new.md": RETURNS.format("Refund policy", 30, "")}))
    assert "30 days" in bot.ask(QUESTION).text
    assert "60 days" not in bot.ask(QUESTION).text


def test_the_staffs_choice_takes_the_other_line_out_and_outlasts_an_edit(bot, docs):
    assert "old.md" in command("conflicts", "--second", returns(bot).id, "--decided").stdout
    edit(docs / "new.md", "your card", "your bank card")
    ingest_folder(docs)
    assert "60 days" in bot.ask(QUESTION).text
    shown = bot.ask("Do refunds go to my bank card?").text
    assert ("bank card" in shown, "30 days" in shown) == (True, False)
    assert paths(Desk(bot).conflicts()) == [("cards.md", "faq.md")]


def test_a_rejected_statement_is_in_no_other_pair(bot, docs):
    ingest_folder(write(docs, {"third.md": RETURNS.format("Sending back", 14, "")}))
    Desk(bot).decide_conflict(returns(bot).id, "first")
    assert len([pair for pair in Desk(bot).conflicts() if "days" in pair.first.text]) == 1


def test_no_date_overrules_the_staffs_choice(bot, docs):
    ingest_folder(write(docs, {"third.md": RETURNS.format("Sending back", 14, "")}))
    pair = next(pair for pair in Desk(bot).conflicts() if paths([pair]) == [("new.md", "old.md")])
    Desk(bot).decide_conflict(pair.id, "second")
    assert any("60 days" in passage.text for passage in bot.search(QUESTION))


def test_a_chinese_statement_and_its_negation(tmp_path):
    pages = {
        "a.md": "# 付款方式\n\n本店支持货到付款。订单满百元包邮，偏远地区另收运费，节假日照常发货。",
        "b.md": "# 常见问题\n\n电子发票会在签收后寄到您的邮箱，抬头可以修改。\n\n本店不支持货到付款。",
    }
    assert ingest_folder(write(tmp_path / "zh", pages)).conflicts == 1


def test_a_pair_goes_when_a_page_is_corrected_or_removed(bot, docs):
    edit(docs / "old.md", "60", "30")
    (docs / "cards.md").unlink()
    assert ingest_folder(docs).conflicts == 0
    assert Desk(bot).conflicts() == []


def test_only_the_pages_that_changed_are_compared(home, docs):
    edit(docs / "express.md", "2 days", "3 days")
    steps = []
    ingest_folder(docs, progress=lambda *step: steps.append(step))
    assert [step for step in steps if step[0] == "Comparing"] == [("Comparing", 1, 1)]


def test_the_llm_confirms_or_clears_each_pair_once(llm_bot, llm, docs):
    ingest_folder(write(docs, {"news.md": "# News\n\nOur quickest parcels now reach you in four days by express."}))

    def verdict(prompt):
        pairs = re.findall(r"(?m)^(\d+)\. (.*\n.*)", prompt)
        return json.dumps({"contradictions": [int(n) for n, pair in pairs if "four" in pair and "2 days" in pair]})

    llm.script["conflicts"] = verdict
    assert paths(Desk(llm_bot).conflicts()) == paths(Desk(llm_bot).conflicts()) == [("express.md", "news.md")]
    assert len(llm.calls("conflicts")) == 1


@pytest.mark.parametrize("verdict", [Failure(500), "They look fine."])
def test_without_a_verdict_the_likely_pairs_are_listed(llm_bot, llm, verdict):
    llm.script["conflicts"] = verdict
    assert len(Desk(llm_bot).conflicts()) == 2


def test_the_console_shows_them_side_by_side_to_choose_dismiss_and_undo(serve, new_page):
    client = serve()
    staff = staff_page(new_page, client)
    go(staff, "Conflicts")
    pair = staff.locator("form", has_text="60 days")
    expect(pair).to_contain_text("Newer, so the bot uses it")
    assert faults_of(staff) == []
    pair.get_by_role("button", name="This one is right").last.click()
    expect(pair).to_have_count(0)
    assert "60 days" in client.bot.ask(QUESTION).text
    click(staff, "Both are right")
    staff.get_by_role("link", name="Show the decided ones").click()
    pair.get_by_role("button", name="Undo").click()
    expect(pair).to_contain_text("Newer")


def test_a_large_first_ingest_leaves_the_comparison_to_the_next_sync_or_to_serve(docs, monkeypatch, caplog):
    monkeypatch.setattr("ingest.sync.MAX_PAGES_COMPARED_AT_ONCE", 3)
    caplog.set_level("INFO", "supportbot")
    assert [ingest_folder(docs, "synced").conflicts for _ in range(2)] == [0, 2]
    assert caplog.text.count("not compared yet") == 1
    ingest_folder(docs, "served")
    with server_process(log=subprocess.DEVNULL, home="served"), SupportBot("served") as bot:
        eventually(lambda: len(Desk(bot).conflicts(refresh=False)) == 2)
