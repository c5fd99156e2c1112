import threading

import pytest

from bot import SupportBot, SupportBotError
from bot.desk import Desk
from ingest import ingest_all, ingest_folder, ingest_site, ingest_zendesk, remove_source, watch_all
from tests.support import command, edit, write
from tests.support.sites import Site, Zendesk, page


def kayaks(price):
    return page("Kayaks", f"<p>A kayak costs ${price} an hour.</p>", "boats/")


@pytest.fixture
def site(home, docs):
    ingest_folder(docs)
    with Site({"/": kayaks(18), "/boats/": page("Boats", "<p>Rowing boats seat four.</p>")}) as server:
        ingest_site(server.origin)
        yield server


def counts(bot):
    return {source.kind: source.documents for source in bot.status().sources}


def test_sources_stand_together_and_each_syncs_and_goes_alone(site, docs, bot, tmp_path):
    with Zendesk() as zendesk:
        zendesk.add(1, "Canoes", "<p>A canoe costs $22 an hour.</p>")
        ingest_zendesk(zendesk.origin)
        assert counts(bot) == {"folder": 7, "site": 2, "zendesk": 1}
        assert ingest_folder(docs).removed == ingest_site(f"{site.origin}/boats/").added == []
        remove_source(f"{site.origin}/boats")
        edit(docs / "account.md", "30 minutes", "20 minutes")
        site.pages["/"], zendesk.faults = kayaks(19), [(500, {})]
        reports = ingest_all()
        assert [report.changed for report in reports] == [["account.md"], [f"{site.origin}/"], []]
        assert [bool(report.error) for report in reports] == [False, False, True]
        listed = command("status", "--json").stdout
        assert all(place in listed for place in (str(docs), f"{site.origin}/", zendesk.origin))
        assert "1 removed" in command("remove", zendesk.origin).stdout
    assert len(ingest_folder(write(tmp_path / "other", {"a.md": "Other."})).removed) == 7
    assert counts(bot) == {"folder": 1, "site": 2}
    with pytest.raises(SupportBotError, match="no source here"):
        remove_source(docs)
    remove_source(tmp_path / "other")
    assert (counts(bot), bot.status().folder) == ({"site": 2}, "")
    assert "$19" in bot.ask("How much is a kayak?").text


def test_a_rebuild_for_one_source_keeps_the_others_without_asking_them(site, docs, bot):
    site.log.clear()
    assert ingest_folder(docs, passage_tokens=100).rebuilt
    assert site.log == []
    assert bot.ask("How much is a kayak?").sources[0].url == f"{site.origin}/"


def test_a_backup_keeps_the_sources(site, tmp_path):
    command("backup", tmp_path / "backup")
    command("restore", tmp_path / "backup", home=tmp_path / "new")
    assert [len(report.unchanged) for report in ingest_all(tmp_path / "new")] == [7, 2]


def test_a_preview_shows_a_sites_edits_and_publishes_nothing(site, bot):
    bot.ask("How much is a kayak?", "ken", "s1")
    site.pages["/"] = kayaks(21)
    for source in (site.origin, None):
        preview = Desk(bot).preview(source)
        assert (preview.edited, "$21" in preview.changes[0].new) == ([f"{site.origin}/"], True)
    assert "$18" in bot.ask("How much is a kayak?").text
    assert ingest_site(site.origin).changed == [f"{site.origin}/"]


def test_watching_follows_the_folder_and_the_site(site, docs):
    reports = watch_all(stop=(stop := threading.Event()), sync_minutes=0.001)
    site.pages["/"] = kayaks(20)
    assert next(reports).changed == [f"{site.origin}/"]
    write(docs, {"new.md": "New."})
    assert next(reports).added == ["new.md"]
    stop.set()
    assert list(reports) == []


def test_links_take_the_letter_case_that_the_site_publishes(tmp_path):
    ingest_folder(
        write(tmp_path / "help", {"Fees/Late.md": "# Late\n\nSee [the plans](../Plans.md) and [this](A.pdf)."})
    )
    with SupportBot(base_url="https://example.com/Help", lowercase_urls=True) as bot:
        (passage,) = bot.search("late")
    assert passage.url == "https://example.com/Help/fees/late"
    assert "(https://example.com/Help/plans) and [this](https://example.com/Help/fees/A.pdf)" in passage.text
