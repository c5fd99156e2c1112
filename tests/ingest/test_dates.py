import json

import pytest

from ingest.readers import read
from ingest.readers.page_status import inspect, read_article

DAY = "2024-03-05"


@pytest.mark.parametrize(
    "front_matter",
    [
        "---\nupdated: 2024-03-05\n---",
        "---\ndate: 2020-01-01\nlast_modified_at: 2024-03-05 23:30:00 -0800\n---",
        "---\nlastUpdated: March 5th, 2024\n---",
        "---\nmodified: Tue, 05 Mar 2024 10:00:00 GMT\n---",
        "---\nlast_update:\n  date: 2024/3/5\n  author: Ann\n---",
        "---\ndate: 2024年3月5日\n---",
        "---\ntitle: Keys: a guide\nlast-updated: '2024-03-05'\n---",
        "+++\nlastmod = 2024-03-05T10:00:00Z\n+++",
    ],
)
def test_front_matter_gives_the_date(front_matter):
    assert read(".md", f"{front_matter}\nKeys are blue.".encode()).date == DAY


@pytest.mark.parametrize("value", ["", "soon", "true", "2024-02-30", "03/05/2024", "2024", "0001-01-01", "[1, 2]"])
def test_an_unreadable_date_is_none(value):
    document = read(".md", f"---\nupdated: {value}\n---\nKeys are blue.".encode())
    assert document.date is None
    assert document.blocks and not document.warnings


def json_ld(value):
    return f'<script type="application/ld+json">{json.dumps(value)}</script>'


@pytest.mark.parametrize(
    ("head", "date"),
    [
        ('<meta name="date" content="2020-01-01"><meta property="article:modified_time" content="2024-03-05T10">', DAY),
        ('<meta name="Last-Modified" content="5 March 2024">', DAY),
        ('<meta itemprop="dateModified" content="2024-03-05">', DAY),
        (json_ld({"@graph": [{"@type": "WebSite", "dateModified": "2025-01-01"}, {"dateModified": DAY}]}), DAY),
        (json_ld({"comment": {"dateModified": DAY}}), None),
        ('<script type="application/ld+json">{broken</script>', None),
        ('<meta http-equiv="last-modified" content="2024-03-05">', None),
    ],
)
def test_a_web_page_gives_the_date(head, date):
    page = f"<head>{head}</head><h1>Keys</h1><p>Keys are blue.</p>".encode()
    assert read(".html", page).date == date
    assert inspect(page, "text/html", "https://help.example.com/keys", "bot").document.date == date


def test_json_has_the_date_of_its_newest_published_record():
    article = {"title": "Keys", "body": "Blue."}
    records = [
        article | {"updatedAt": 1_600_000_000},
        article | {"edited_at": DAY, "updated_at": "2025-01-01", "author": {"updated_at": "2025-01-01"}},
        article | {"updated_at": "2025-01-01", "draft": True},
    ]
    assert read(".json", json.dumps({"articles": records}).encode()).date == DAY
    assert read(".jsonl", json.dumps(records[0]).encode()).date == "2020-09-13"
    assert read(".json", json.dumps([{"holiday": "Spring day", "date": DAY}]).encode()).date is None


def test_a_help_desk_article_keeps_its_date():
    assert read_article("<p>Blue.</p>", "Keys", "https://help.example.com/keys", DAY).date == DAY
