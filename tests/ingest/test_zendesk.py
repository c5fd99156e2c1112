import pytest

from bot import SupportBot, SupportBotError
from bot.desk import Desk
from ingest import ingest_all, ingest_zendesk
from tests.support import command, readable_in
from tests.support.sites import Zendesk

CLIENT = {"zendesk_client_id": "bot", "zendesk_client_secret": "s3cret-of-zendesk"}


@pytest.fixture
def zendesk():
    with Zendesk() as server:
        body = (
            '<h2 id="h_01">Helmets</h2><p>A lost helmet costs $25. See <a href="/hc/en-us/articles/2">prices</a>.</p>'
        )
        server.add(2**53 + 1, "Lost things", body, section_id=11)
        server.add(2, "Prices", "<p>A day pass costs $12.</p>")
        server.add(3, "Tandems", "<p>A tandem costs $40 a day.</p>", draft=True)
        server.add(4, "Staff discount", "<p>Staff ride free.</p>", user_segment_id=7)
        server.add(5, "Partners", "<p>Partners pay half.</p>", user_segment_ids=[7, 8])
        yield server


def ids(paths):
    return sorted(int(path.rpartition("/")[2]) for path in paths)


def test_published_articles_come_by_locale_with_their_sections_and_addresses(zendesk):
    zendesk.add(2, "價格", "<p>一日券十二元。</p>", "zh-tw")
    zendesk.add(2, "Preise", "<p>Zwölf.</p>", "de")
    zendesk.add(6, "Empty", None)
    report = ingest_zendesk(f"{zendesk.origin}/hc/en-us")
    assert [path.partition("/")[2] for path in report.added] == [
        "en-us/Riding/Fees/2",
        "en-us/Riding/Fees/Late-lost/9007199254740993",
        "zh-tw/Riding/Fees/2",
    ]
    assert [problem.reason for problem in report.problems] == ["it holds no text", "left out de; --locale names others"]
    with SupportBot() as bot:
        answer = bot.ask("How much is a lost helmet?")
    assert answer.sources[0].url == "https://help.example.com/hc/en-us/articles/9007199254740993#h_01"
    assert "[prices](https://help.example.com/hc/en-us/articles/2)" in answer.sources[0].text
    with pytest.raises(SupportBotError, match="choose from en-us, zh-tw, de"):
        ingest_zendesk(zendesk.origin, locales=["fr"])


def test_every_page_of_a_list_is_read_through_rate_limits_and_an_expired_token(zendesk):
    for number in range(100, 330):
        zendesk.add(number, "Note", "<p>The same note.</p>")
    zendesk.faults = [(401, {}), *[None] * 5, (429, {}, {"Retry-After": "1"}), None, zendesk.tokens.clear]
    assert len(ingest_zendesk(zendesk.origin, locales=["EN-US"], **CLIENT).added) == 232
    statuses = [request.status for request in zendesk.log]
    assert statuses[6:] == [429, 200, 401, 200, 200]
    assert zendesk.log[7].time - zendesk.log[6].time >= 1


def test_drafts_and_restricted_articles_stay_out_unless_asked_for(zendesk, tmp_path):
    assert ids(ingest_zendesk(zendesk.origin, **CLIENT).added) == [2, 2**53 + 1]
    with SupportBot(**CLIENT) as bot:
        bot.ask("How much is a tandem for a day?", "ken", "s1")
        assert "$40" in Desk(bot).preview(zendesk.origin, drafts=True).changes[0].new
    assert "2 added" in command("ingest", zendesk.origin, "--restricted", **CLIENT).stdout
    assert ids(ingest_zendesk(zendesk.origin, drafts=True, **CLIENT).added) == [3]
    assert "SUPPORTBOT_ZENDESK_CLIENT_ID" in ingest_all()[0].error
    assert ids(ingest_zendesk(zendesk.origin, drafts=False, restricted=False, **CLIENT).removed) == [3, 4, 5]
    assert not any(readable_in(tmp_path, secret) for secret in ["s3cret-of-zendesk", *zendesk.tokens])


def test_a_user_segment_is_an_audience(zendesk):
    zendesk.add(6, "Beta", "<p>Testers ride free.</p>", user_segment_id=9)
    restricted = ingest_zendesk(zendesk.origin, restricted=True, **CLIENT).restricted
    assert [*restricted.values()] == [["staff"], ["partners", "staff"], ["9"]]


def test_the_secret_goes_only_where_it_is_needed_and_belongs(zendesk):
    ingest_zendesk(zendesk.origin, **CLIENT)
    assert "/oauth/tokens" not in zendesk.asked
    ingest_zendesk(zendesk.origin, restricted=True, **CLIENT)
    with Zendesk() as other:
        other.add(1, "Hours", "<p>We open at nine.</p>")
        other.faults = [(401, {})]
        with pytest.raises(SupportBotError, match="SUPPORTBOT_ZENDESK_HOSTS"):
            ingest_zendesk(other.origin, **CLIENT)
        assert "/oauth/tokens" not in other.asked
        assert ingest_zendesk(other.origin, restricted=True, zendesk_hosts=[other.origin], **CLIENT).added
    with pytest.raises(SupportBotError, match="not sent over http"):
        ingest_zendesk("http://help.example.invalid", restricted=True, **CLIENT)


def test_an_article_changes_with_the_day_of_its_edit_and_not_with_a_vote(zendesk):
    article = zendesk.articles[1]
    article |= {"edited_at": "2024-03-05T10:00:00Z", "updated_at": "2024-04-01T10:00:00Z"}
    ingest_zendesk(zendesk.origin)
    article["updated_at"] = "2024-05-01T10:00:00Z"
    assert not ingest_zendesk(zendesk.origin).changed
    article["edited_at"] = "2024-05-01T10:00:00Z"
    assert ids(ingest_zendesk(zendesk.origin).changed) == [2]


def test_a_sync_follows_edits_and_withdrawals_and_a_failure_changes_nothing(zendesk):
    ingest_zendesk(zendesk.origin)
    zendesk.articles[0]["draft"], zendesk.articles[3]["user_segment_id"] = True, None
    zendesk.articles[1]["body"] = "<p>A day pass costs $14.</p>"
    for fault, cause in [
        ((500, {}), "500 Internal Server Error; try again"),
        ((401, {}), "SUPPORTBOT_ZENDESK_CLIENT_ID"),
        ((429, {}, {"Retry-After": "9999"}), "come back later"),
        ((200, "a page"), "doesn't answer as Zendesk does"),
    ]:
        zendesk.faults = [*[None] * 4, fault]
        with pytest.raises(SupportBotError, match=cause):
            ingest_zendesk(zendesk.origin)
    with pytest.raises(SupportBotError, match="401 Unauthorized; check SUPPORTBOT_ZENDESK"):
        ingest_zendesk(zendesk.origin, drafts=True, **CLIENT | {"zendesk_client_secret": "wrong"})
    report = ingest_zendesk(zendesk.origin)
    assert [ids(paths) for paths in (report.added, report.changed, report.removed)] == [[4], [2], [2**53 + 1]]
    assert ingest_zendesk(zendesk.origin).embedded == 0
