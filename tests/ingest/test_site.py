import gzip
import json
import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from bot import SupportBot, SupportBotError
from bot.cli.app import SAMPLE
from ingest import ingest_all, ingest_site
from tests.support import command, readable_in
from tests.support.sites import HTML, Site, page, sitemap

REFUNDS = page("Refunds", '<h2 id="cards">Gift cards</h2><p>Gift cards are never refunded.</p>')
LOGIN = page(
    "Welcome back",
    '<form><input name="email"><input type="password"></form>',
    head='<meta name="robots" content="noindex">',
)


@pytest.fixture
def site():
    with Site() as server:
        server.url = f"{server.origin}/help/"
        server.pages = {
            "/help/": page("Help", "<p>Welcome.</p>", "refunds", "hours"),
            "/help/refunds": REFUNDS,
            "/help/hours": page("Opening hours", "<p>The shop opens at 9:30.</p>", "deep"),
            "/help/deep": page("Lockers", "<p>A locker costs $3.</p>"),
        }
        server.names = lambda paths: sorted(path.removeprefix(server.url) for path in paths)
        yield server


def moved(target, status=301):
    return status, {"Location": target}, ""


def reasons(report):
    return " | ".join(problem.reason for problem in report.problems)


def test_pages_come_from_links_and_sitemaps_and_sources_open_at_their_section(site):
    furniture = '<div class="cookie-banner">We use biscuits</div><footer>All rights reserved</footer></body>'
    index = sitemap(
        f"{site.origin}/broken.xml", f"{site.origin}/more.xml.gz", f"{site.origin}/index.xml", kind="sitemap"
    )
    site.pages |= {
        "/robots.txt": (200, {}, f"Sitemap: {site.origin}/index.xml"),
        "/index.xml": (200, {}, index),
        "/broken.xml": page("No sitemap"),
        "/more.xml.gz": (200, {}, gzip.compress(sitemap(f"{site.url}a/orphan").encode())),
        "/help/a/orphan": page(
            "Orphan",
            '<p>Read the <a href="guide.pdf">rider guide</a>.</p>',
            "logo.png",
            "data",
            head='<base href="/help/">',
        ).replace("</body>", furniture),
        "/help/guide.pdf": (
            200,
            {"Content-Type": "application/octet-stream"},
            (SAMPLE / "rider-guide.pdf").read_bytes(),
        ),
        "/help/data": (200, {"Content-Type": "application/json"}, "{}"),
    }
    report = ingest_site(site.url.rstrip("/"), base_url="https://elsewhere.example/")
    assert site.names(report.added) == ["", "a/orphan", "deep", "guide.pdf", "hours", "refunds"]
    assert (site.names(report.unsupported), len(report.problems)) == (["data", "logo.png"], 1)
    assert report.problems[0].path.endswith("/broken.xml")
    assert {request.headers["User-Agent"].split("/")[0] for request in site.log} == {"supportbot"}
    with SupportBot(base_url="https://elsewhere.example/") as bot:
        assert bot.ask("Are gift cards refunded?").sources[0].url == f"{site.url}refunds#cards"
        assert bot.ask("What is the lost bike fee?").sources[0].url == f"{site.url}guide.pdf#page=2"
        texts = {passage.path: passage.text for passage in bot.search("orphan", k=100)}
    assert texts[f"{site.url}a/orphan"] == f"Read the [rider guide]({site.url}guide.pdf)."


def test_it_never_leaves_the_host_or_the_prefix(site):
    with Site() as other:
        ways_out = ["/helpers/x", "../admin", "%2e%2e/admin", "..%2Fadmin", f"{other.origin}/help/x", "http://[bad"]
        site.pages |= {
            "/help/": page("Help", "<p>Welcome.</p>", *ways_out, "out", "up", "refresh", "mailto:a@example.com"),
            "/help/out": moved(f"{other.origin}/help/"),
            "/help/up": moved("/admin?token=abc", 302),
            "/help/refresh": page("", head='<meta http-equiv="refresh" content="0; url=/admin">'),
            "/robots.txt": (200, {}, f"Sitemap: {other.origin}/sitemap.xml"),
            "/sitemap.xml": (200, {}, sitemap(f"{site.origin}/admin", f"{other.origin}/help/y")),
        }
        report = ingest_site(site.url, headers={"X-Key": "secret"})
        assert other.log == []
    assert {path for path in site.asked if not path.startswith("/help/") or "admin" in path} == {
        "/robots.txt",
        "/sitemap.xml",
    }
    assert site.names(report.added) == [""]
    assert "outside" in reasons(report)
    assert "abc" not in reasons(report)


def test_robots_noindex_and_patterns_are_obeyed_and_kept_for_the_next_sync(site):
    rules = "User-agent: *\nDisallow: /\n\nUser-agent: supportbot\nDisallow: /help/*-staff$\nCrawl-delay: 0.1"
    links = ["pay-staff", "meta", "header", "for-google", "closed", "old/", "old/a", "older", "hours"]
    site.pages |= {
        "/robots.txt": (200, {}, f"\ufeff{rules}"),
        "/help/": page("Help", "<p>Welcome.</p>", *links),
        "/help/meta": page("Meta", "<p>Hidden.</p>", "refunds", head='<META NAME="Robots" content="NOINDEX, follow">'),
        "/help/header": (200, HTML | {"X-Robots-Tag": "none"}, page("Header", "<p>Hidden.</p>", "never")),
        "/help/for-google": (200, HTML | {"X-Robots-Tag": "googlebot: noindex"}, page("Shown", "<p>Shown.</p>")),
        "/help/closed": page(
            "Closed", "<p>Shown.</p>", "never", head='<meta name="robots" content="nofollow, max-image-preview:none">'
        ),
        "/help/older": page("Older", "<p>Shown.</p>"),
    }
    report = ingest_site(site.url, exclude=["old"])
    assert site.names(report.added) == ["", "closed", "deep", "for-google", "hours", "older", "refunds"]
    assert not {"/help/pay-staff", "/help/never", "/help/old/", "/help/old/a"} & {*site.asked}
    assert site.log[-1].time - site.log[0].time > 0.09 * (len(site.log) - 1)
    assert reasons(report) == "left out 1 page that robots.txt forbids | left out 2 pages marked noindex"
    del site.pages["/robots.txt"]
    assert site.names(ingest_site(site.url, include=["/help/deep", "*/ref*"]).unchanged) == ["deep", "refunds"]
    assert site.names(ingest_all()[0].unchanged) == ["deep", "refunds"]
    assert "/help/old/" not in site.asked


def test_one_page_under_several_addresses_is_one_document(site):
    def canonical(url):
        return f'<link rel="canonical" href="{url}">'

    links = [
        "refunds#cards",
        "refunds/",
        "refunds?utm_source=x",
        "refunds/index.html",
        "print",
        "was",
        "a",
        "b",
        "c",
        "trap/",
    ]
    site.pages |= {
        "/help/": page(
            "Help", "<p>Welcome.</p>", *links, "show?id=1", "show?id=2", *(f"refunds?from={n}" for n in range(50))
        ),
        "/help/refunds/": REFUNDS,
        "/help/refunds/index.html": REFUNDS,
        "/help/print": page("Refunds (print)", "<p>Gift cards: no refund.</p>", head=canonical("refunds")),
        "/help/was": moved("refunds"),
        "/help/a": page("A", "<p>Its canonical address leads back.</p>", head=canonical("a-loop")),
        "/help/a-loop": moved("a"),
        "/help/b": page("B", "<p>Its theme names the front page.</p>", head=canonical("/help/")),
        "/help/c": page("C", "<p>It names the live site.</p>", head=canonical("https://example.com/help/c")),
        "/help/show?id=1": page("One", "<p>First.</p>"),
        "/help/show?id=2": page("Two", "<p>Second.</p>"),
        "*": lambda request: page("Trap", "<p>Any path.</p>", "more/") if "trap" in request.path else 404,
    }
    report = ingest_site(site.url)
    assert site.names(report.added) == ["", "a", "b", "c", "refunds", "show?id=1", "show?id=2", "trap/"]
    assert len(site.log) < 30
    site.pages["/help/refunds"] = 404  # the copy is unchanged, so only a second request brings its text
    report = ingest_site(site.url)
    assert (site.names(report.removed), site.names(report.added), report.embedded) == (["refunds"], ["refunds/"], 0)


def test_a_sync_asks_conditionally_and_follows_edits_moves_and_removals(site):
    def dated(request):
        return (
            (304, {}, "")
            if request.headers["If-Modified-Since"]
            else (200, HTML | {"Last-Modified": formatdate(0, usegmt=True)}, REFUNDS)
        )

    site.pages["/help/refunds"] = dated
    site.pages["/help/deep"] = lambda _: (
        200,
        HTML,
        page("Lockers", "<p>A locker costs $3.</p>", head=f"<!-- {time.time()} -->"),
    )
    ingest_site(site.url)
    site.log.clear()
    report = ingest_site(site.url)
    assert (len(report.unchanged), report.embedded) == (4, 0)
    assert [request.path for request in site.log if request.status == 200] == ["/help/deep"]
    site.pages |= {
        "/help/hours": moved("times"),
        "/help/times": page("Opening hours", "<p>The shop opens at 8:15.</p>"),
        "/help/refunds": 410,
    }
    report = ingest_site(site.url)
    assert [site.names(paths) for paths in (report.added, report.removed, report.unchanged)] == [
        ["times"],
        ["hours", "refunds"],
        ["", "deep"],
    ]
    site.pages |= {"/help/refunds": REFUNDS, "/help/deep": page("404 - Page not found")}
    report = ingest_site(site.url)
    assert (site.names(report.added), site.names(report.removed)) == (["refunds"], ["deep"])
    assert ingest_site(site.url, passage_tokens=100).rebuilt
    assert len(ingest_site(site.url, passage_tokens=100).unchanged) == 3


OBSTACLES = {
    "500": 500,
    "403": 403,
    "429": (429, {"Retry-After": "3600"}, ""),
    "sign in": LOGIN,
    "to sign in": moved("/account/login?next=x"),
    "for now": moved("/help/notice", 302),
    "JavaScript": '<body><noscript>Enable JavaScript</noscript><div>Loading…</div><script src="a.js"></script>',
    "shows an error": page("503 Service Unavailable"),
    "short notice": page("Oh dear", "<p>Error establishing a database connection.</p>"),
    "same text": page("Hold on", "<p>We are moving our servers.</p>"),
}


@pytest.mark.parametrize("reason", OBSTACLES)
def test_what_stands_in_a_pages_way_is_reported_and_removes_nothing(site, reason):
    ingest_site(site.url)
    good = dict(site.pages)
    site.pages |= dict.fromkeys(["/help/refunds", "/help/hours"], OBSTACLES[reason])
    for _ in range(2):
        report = ingest_site(site.url)
        assert (report.added, report.changed, report.removed) == ([], [], [])
        assert reason in reasons(report)
    site.pages = dict.fromkeys(good, OBSTACLES[reason])
    with pytest.raises(SupportBotError, match="No page"):
        ingest_site(site.url)
    site.pages = good
    report = ingest_site(site.url)
    assert (len(report.unchanged), report.problems) == (4, [])


def test_a_site_that_is_down_forbidden_or_all_gone_changes_nothing(site):
    ingest_site(site.url)
    for pages, cause in [
        ({"/robots.txt": 503}, "robots.txt: the server answered 503"),
        ({"/robots.txt": (200, {}, "User-agent: *\nDisallow: /")}, "robots.txt forbids"),
        ({"/help/": moved("https://www.example.com/help/")}, "redirects to https://www.example.com/help/"),
        ({}, "nothing is at that address"),
    ]:
        site.pages = pages
        with pytest.raises(SupportBotError, match=cause):
            ingest_site(site.url)
    site.__exit__()
    assert "can't be fetched" in ingest_all()[0].error
    with SupportBot() as bot:
        assert bot.status().documents == 4


def test_a_link_that_does_something_is_not_followed(site):
    site.pages["/help/"] = page("Help", "<p>Welcome.</p>", "hours?add-to-cart=7", "account/logout", "refunds")
    site.pages["/help/account/logout"] = site.pages["/help/hours?add-to-cart=7"] = page("Done", "<p>That is done.</p>")
    assert site.names(ingest_site(site.url).added) == ["", "refunds"]


def test_retry_after_is_waited_out(site):
    def at_a_date(_request):
        return 503, {"Retry-After": formatdate(time.time() + 2, usegmt=True)}, ""

    site.pages["/help/refunds"] = [(429, {"Retry-After": "1"}, ""), at_a_date, REFUNDS]
    assert len(ingest_site(site.url).added) == 4
    waits = [after.time - request.time for request, after in pairwise(site.log) if request.status in (429, 503)]
    assert len(waits) == 2
    assert min(waits) >= 1


def test_each_limit_is_reported_and_a_cut_run_removes_nothing(site):
    assert "more than 1 links deep" in reasons(ingest_site(site.url, site_depth=1))
    assert site.names(ingest_site(site.url).added) == ["deep"]
    site.pages["/help/refunds"] = 404
    report = ingest_site(site.url, site_pages=3)
    assert (report.removed, "SUPPORTBOT_SITE_PAGES" in reasons(report)) == ([], True)
    site.pages["/help/hours"] = [(429, {"Retry-After": "200"}, ""), page("Huge", "x" * 2**21)]
    report = ingest_site(site.url, site_minutes=3)
    assert (report.removed, "SUPPORTBOT_SITE_MINUTES" in reasons(report)) == ([], True)
    report = ingest_site(site.url, file_megabytes=1)
    assert (site.names(report.removed), "larger than 1 MB" in reasons(report)) == (["refunds"], True)


def test_the_servers_charset_counts(site):
    site.pages["/help/deep"] = (
        200,
        {"Content-Type": "text/html; charset=big5"},
        page("Lockers 櫃", "<p>$3.</p>").encode("big5"),
    )
    ingest_site(site.url, languages="en")
    with SupportBot() as bot:
        assert bot.search("lockers")[0].title == "Lockers 櫃"


def test_a_private_sites_secrets_are_sent_but_never_stored_or_shown(site, tmp_path):
    def guarded(request):
        is_known = (request.headers["Cookie"], request.headers["X-Key"]) == ("id=c00kie-value", "k3y-value")
        return page("Staff", "<p>Members only.</p>", "logout") if is_known else 404

    site.pages = {"*": guarded}
    address = site.url.replace("//", "//ann:pa55word@") + "?token=t0ken-value"
    runs = [
        command("ingest", address, "--header", "X-Key: k3y-value", "--cookie", "id=c00kie-value"),
        command("ingest"),
    ]
    assert "1 added" in runs[0].stdout
    assert site.log[0].headers["Authorization"] == "Basic YW5uOnBhNTV3b3Jk"
    assert "/help/logout" not in site.asked
    assert (runs[1].returncode, "SUPPORTBOT_SITE_HEADERS" in runs[1].stderr) == (1, True)
    headers = {
        site.origin: {"Cookie": "id=c00kie-value", "X-Key": "k3y-value"},
        "https://example.com": {"X-Other": "1"},
    }
    runs += [
        command("ingest", "--json", site_headers=headers),
        command("ingest", site.url, "--header", "X-Key: k3y-value\nx"),
    ]
    assert json.loads(runs[2].stdout)["unchanged"] == [site.url]
    assert "X-Other" not in site.log[-1].headers
    assert "one line" in runs[3].stderr
    for secret in ("c00kie-value", "k3y-value", "pa55word", "YW5uOnBhNTV3b3Jk", "t0ken-value"):
        assert not readable_in(tmp_path, secret)
        assert not any(secret in run.stdout + run.stderr for run in runs)


def test_a_servers_list_of_files_leads_on_but_is_no_page(site):
    site.pages["/help/"] = page("Index of /help/", '<a href="refunds">refunds</a>')
    assert site.names(ingest_site(site.url).added) == ["refunds"]


def test_a_pattern_that_matches_nothing_and_an_address_without_its_scheme_are_named(site):
    for _ in range(2):
        assert reasons(ingest_site(site.url, exclude=["deep", "depe"])) == "the pattern depe matches no page"
    assert "https:// in front" in command("ingest", site.url.removeprefix("http://"), "--force").stderr


def test_a_page_that_bounces_to_set_a_cookie_is_followed(site):
    ingest_site(site.url)
    bounce = 302, {"Location": "/help/refunds", "Set-Cookie": "seen=1"}, ""
    site.pages["/help/refunds"] = lambda request: REFUNDS if request.headers.get("Cookie") else bounce
    report = ingest_site(site.url)
    assert (report.removed, report.problems) == ([], [])


def test_error_pages_shells_and_endless_pages_are_left_out_and_reported_but_not_an_article_on_signing_in(site):
    def month(request):
        number = int(request.path.rpartition("=")[2])
        return page(f"Events in month {number}", "<p>Nothing is planned.</p>", f"calendar?month={number + 1}")

    site.pages |= {
        "/help/": page("Help", "<p>Welcome.</p>", "oops", "weg", "splash", "app", "stuck", "calendar?month=1"),
        "/help/oops": page("Oops!", "<p>We couldn't find that page.</p>"),
        "/help/app": "<script src=app.js></script><div>Sorry to interrupt</div><a href=?>Refresh</a>",
        "/help/stuck": page("I can't log in", "<p>Clear your cookies.</p><form><button>Helpful</button></form>"),
        "/help/weg": page("Helaas", "<p>Controleer het adres.</p>", head="<title>Pagina niet gevonden</title>"),
        "/help/splash": "<script src=app.js></script><app-root><h2>Ayuda</h2><p>Cargando...</p></app-root>",
        "/help/calendar": month,
    }
    report = ingest_site(site.url)
    assert site.names(report.added) == ["", "calendar?month=1", "calendar?month=2", "stuck"]
    assert all(words in str(report.problems) for words in ("not found", "JavaScript", "calendar"))


def test_a_chinese_page_that_says_its_content_is_gone_is_left_out_but_not_an_article_about_that(site):
    site.pages |= {
        "/help/": page("帮助", "<p>欢迎。</p>", "gone", "advice"),
        "/help/gone": page("提示信息", "<p>抱歉，您查看的文章不存在或已被删除！</p>"),
        "/help/advice": page("打不开订单", "<p>如果提示页面不存在，请重新下单。</p>"),
    }
    assert site.names(ingest_site(site.url).added) == ["", "advice"]


def test_noindex_on_an_unchanged_page_removes_it(site):
    ingest_site(site.url)
    site.pages["/help/deep"] = 304, {"X-Robots-Tag": "noindex"}, ""
    assert site.names(ingest_site(site.url).removed) == ["deep"]


def test_a_robots_file_on_another_host_is_not_taken_for_permission(site):
    site.pages["/robots.txt"] = moved("https://www.example.invalid/robots.txt")
    with pytest.raises(SupportBotError, match="redirects to"):
        ingest_site(site.url)


def test_text_and_feed_sitemaps_are_read_and_a_failing_one_is_reported(site):
    site.pages |= {
        "/robots.txt": "".join(f"Sitemap: {site.origin}/{name}\n" for name in ("list.txt", "feed", "down.xml")),
        "/list.txt": f"{site.url}a\r\n",
        "/feed": f"<rss><channel><item><link>{site.url}b</link></item></channel></rss>",
        "/down.xml": 500,
        "/help/a": page("Oars", "<p>An oar costs $3.</p>"),
        "/help/b": page("Sails", "<p>A sail is red.</p>"),
    }
    report = ingest_site(site.url)
    assert {"a", "b"} <= set(site.names(report.added))
    assert [problem.path for problem in report.problems] == [f"{site.origin}/down.xml"]


def test_a_sync_that_is_cut_short_does_not_exit_with_success(site):
    assert command("ingest", site.url, site_pages=2).returncode == 1
