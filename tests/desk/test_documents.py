import csv
import io

from bot.desk import Desk
from bot.desk.outdated import as_csv
from ingest import ingest_folder
from tests.support import command, edit, talk, write
from tests.support.llm import citing
from tests.support.web import Console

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


def test_a_gap_opens_again_when_the_page_that_closed_it_goes(bot, desk, docs, home):
    bot.ask("Can I rent a kayak?", "a")
    ingest_folder(write(docs, KAYAKS), home)
    assert desk.gaps() == []
    (docs / "kayaks.md").unlink()
    ingest_folder(docs, home)
    assert [gap.questions for gap in desk.gaps()] == [["Can I rent a kayak?"]]


def test_outdated_follows_a_heading_and_a_lesson_that_repeats_the_page_but_not_an_equal_price(bot, desk, docs, home):
    pages = {
        "solo.md": "# Solo plan\n\nThe Solo plan costs $14 a month.",
        "tours.md": "# Tours\n\n## Canal tour: $22\n\nThe canal tour leaves from the harbour each morning.",
    }
    ingest_folder(write(docs, pages), home)
    desk.teach("Do you sell mugs?", "Yes, a mug costs $14.")
    lesson = desk.teach("What is your cheapest plan?", "The Solo plan costs $14 a month.")
    for user, question in [
        ("mug", "Do you sell mugs?"),
        ("plan", lesson.question),
        ("tour", "How much is the canal tour?"),
    ]:
        bot.ask(question, user)
    edit(docs / "solo.md", "$14", "$16")
    edit(docs / "tours.md", "$22", "$25")
    ingest_folder(docs, home)
    assert sorted(entry.user for entry in desk.outdated()) == ["plan", "tour"]
    desk.approve(lesson.id, question=f"{lesson.question}\nWhich plan costs least?")
    assert [own.id for own in desk.lessons() if own.flagged] == [lesson.id]


def test_outdated_names_a_customer_whom_staff_sent_the_bots_draft(serve, docs, home):
    client = serve()
    console, desk = Console(client), Desk(client.bot)
    for user in ("told", "other"):
        talk(client.bot, "Can I rent a kayak?", "I want a person", user=user)
    ingest_folder(write(docs, KAYAKS), home)
    for state, text in zip(desk.tickets(), ["Hello! You can rent a kayak for $15 an hour.", "Call us."], strict=True):
        assert "$15" in console.get(f"/tickets/{state.ticket.id}/draft").text
        console.post(f"/tickets/{state.ticket.id}/reply", text=text, author="Dana")
    edit(docs / "kayaks.md", "$15", "$18")
    ingest_folder(docs, home)
    assert [entry.user for entry in desk.outdated()] == ["told"]
