import csv
import io

from bot.desk import Desk
from bot.desk.outdated import as_csv
from ingest import ingest_folder
from tests.support import command, edit, talk, write
from tests.support.llm import citing

KAYAKS = {"kayaks.md": "# Kayaks\n\nYou can rent a kayak at the harbour for $15 an hour."}


def test_gaps_are_grouped_across_languages_ranked_by_customers_and_close_by_themselves(bot, desk, docs, home):
    for user, question in [
        ("a", "Can I rent a kayak?"),
        ("b", "do you have kayaks for rent"),
        *[("d", "Who is your CEO?")] * 4,
    ]:
        bot.ask(question, user)
    assert [(gap.customers, gap.times) for gap in desk.gaps()] == [(2, 2), (1, 4)]
    bot.ask("可以租皮划艇嗎？", "c")
    assert [(gap.customers, len(gap.questions), bool(gap.nearest)) for gap in desk.gaps()] == [
        (3, 3, True),
        (1, 1, True),
    ]
    bot.forget("a")
    bot.forget("c")
    assert sorted(gap.questions for gap in desk.gaps()) == [["Who is your CEO?"], ["do you have kayaks for rent"]]
    ingest_folder(write(docs, KAYAKS), home)
    assert [gap.questions for gap in desk.gaps()] == [["Who is your CEO?"]]


def test_a_down_rated_answer_is_a_gap_until_its_text_changes(bot, desk, docs, home):
    bot.rate(talk(bot, "How old must riders be?").id, False, "ken")
    ingest_folder(write(docs, KAYAKS), home)
    assert [gap.nearest for gap in desk.gaps()] == ["faq.txt"]
    edit(docs / "faq.txt", "16", "14")
    ingest_folder(docs, home)
    assert desk.gaps() == []


def test_an_llms_down_rated_answer_stays_a_gap_though_a_quotation_would_show_more_of_the_section(llm_bot, llm, desk):
    llm.script["answer"] = citing("The fee is $400 {}.", "$400")
    llm_bot.rate(talk(llm_bot, "What is the lost bike fee?").id, False, "ken")
    assert [gap.questions for gap in desk.gaps()] == [["What is the lost bike fee?"]]


def test_a_preview_lists_changed_lost_and_gained_answers_and_touches_nothing(bot, llm_bot, llm, docs):
    for question in (
        "What is the refund period?",
        "What is the lost bike fee?",
        "Can I rent a kayak?",
        "How old must riders be?",
    ):
        bot.ask(question, "ken")
    before = bot.status(), bot.export("ken")
    edit(write(docs, KAYAKS) / "memberships/refunds.md", "14 days", "7 days")
    (docs / "rider-guide.pdf").unlink()
    preview = Desk(llm_bot).preview(docs)
    lost, changed, gained = preview.changes
    assert (lost.kind, lost.old_source, gained.kind, gained.new_source) == (
        "lost",
        "rider-guide.pdf",
        "gained",
        "kayaks.md",
    )
    assert changed.new == changed.old.replace("14 days", "7 days") != changed.old
    assert (preview.replayed, llm.requests, (bot.status(), bot.export("ken"))) == (4, [], before)
    assert command("preview", docs, "--fail-on", "lost").returncode == 1


def test_outdated_names_exactly_those_whose_sentences_changed_or_went(bot, llm_bot, llm, desk, docs, home):
    questions = {
        "period": "What is the refund period?",
        "same page": "How long does a refund take to reach my card?",
        "removed": "What is the lost bike fee?",
        "renamed": "How do I reset my password?",
        "row": "How much is the annual membership?",
    }
    llm.script["answer"] = citing("The weekly membership is $9 a week {}.", "$9 a week")
    assert talk(llm_bot, "How much is the weekly membership?", user="other row").sources
    for user, question in questions.items():
        assert talk(bot, question, question, user=user).status == "answered"
    assert desk.outdated() == []
    edit(docs / "memberships/refunds.md", "14 days", "7 days")
    edit(docs / "memberships/prices.md", "$180", "$190")
    (docs / "rider-guide.pdf").unlink()
    (docs / "account.md").rename(docs / "sign-in.md")
    ingest_folder(docs, home)
    found = {entry.user: entry for entry in desk.outdated()}
    assert found.keys() == {"period", "removed", "row"}
    assert (found["period"].new, found["removed"].new) == (found["period"].old.replace("14", "7"), None)
    assert "$190" in found["row"].new
    bot.forget("period")
    assert "period" not in {entry.user for entry in desk.outdated()}


def test_no_cell_of_the_csv_can_be_a_formula(bot, desk, docs, home):
    talk(bot, "@SUM(1);=1+1 What is the refund period for a membership?", user="=cmd|x")
    edit(docs / "memberships/refunds.md", "14 days", "7 days")
    ingest_folder(docs, home)
    (row,) = csv.DictReader(io.StringIO(as_csv(desk.outdated()).removeprefix("\ufeff")))
    assert (row["user"], row["question"][:15]) == ("'=cmd|x", "'@SUM(1);'=1+1 ")
