import pytest

from ingest.chunking import Chunker
from ingest.readers.page_status import read_article
from tests.ingest.reading import sections

BODY = "## Fees\n\nA locker costs $2.\n\n"
FEES = [("Fees", "A locker costs $2.")]
PAGES = "- [Opening hours](hours.md)\n- [Parking](/help/parking#bikes)\n"


def markdown(text):
    return sections(".md", f"# Lockers\n\n{text}")


@pytest.mark.parametrize("lead_in", ["", "In this article:", "On this page", "**Contents**", "## Contents", "目錄："])
def test_a_table_of_contents_goes_with_its_lead_in(lead_in):
    assert markdown(f"{lead_in}\n\n1. [Fees](#fees)\n   - [Deposit](#deposit).\n2. [Keys](#keys)\n\n{BODY}") == FEES


def test_a_table_of_contents_may_have_groups_numbers_and_one_other_page():
    contents = "- Paying\n  - 1.1 [Fees](#fees)\n  - 1.2 [Deposit](#deposit)\n- [Keys](#keys)\n- [Map](map.md)\n\n"
    assert markdown(contents + BODY) == FEES


def test_a_table_of_contents_may_name_a_subsection_without_a_link():
    assert markdown(f"- [Fees](#fees)\n  - Deposit\n- [Keys](#keys)\n- [Sizes](#sizes)\n\n{BODY}") == FEES


def test_the_text_around_a_table_of_contents_stays():
    text = "Lockers close at ten.\n\n- [Fees](#fees)\n- [Keys](#keys)\n\nBring a coin.\n\n"
    assert markdown(text + BODY) == [("", "Lockers close at ten.\n\nBring a coin."), *FEES]


@pytest.mark.parametrize("lead_in", ["## See also", "## More\n\n### Guides", "Related articles:", "**Read next**"])
def test_related_pages_go_with_their_heading_or_lead_in(lead_in):
    assert markdown(f"{BODY}{lead_in}\n\n{PAGES}") == FEES


def test_several_closing_lists_all_go():
    assert markdown(f"{BODY}Related:\n\n{PAGES}\nPopular:\n\n{PAGES}") == FEES


def test_a_heading_that_has_subsections_outlives_its_list():
    assert markdown(f"## Using one\n\n{PAGES}\n#{BODY}") == [("Using one > Fees", "A locker costs $2.")]


@pytest.mark.parametrize(
    "text",
    [
        "## Forms\n\n- [Parking](files/parking.pdf)\n- [Hours](hours.md)",
        "## Forms\n\n- [Parking form.pdf](/attachments/17)",
        "## Write to us\n\n- [Parking](mailto:parking@example.com)",
        "## Partners\n\n- [Parking](https://cars.example.org/)",
        "## Prices\n\n- [Parking](#parking): $4\n- [Lockers](#fees): $2",
        "## Guides\n\n- [Parking](parking.md) is free on Sundays\n- [Hours](hours.md)",
        f"## What does a pass cover?\n\n{PAGES}",
        "Getting a pass for the whole season takes two steps:\n\n1. [Parking](#parking)\n2. [Paying](#paying)",
        "## Plans\n\n- [Parking](#parking)\n  - Free on Sundays\n- [Lockers](#fees)\n  - Coins only",
        f"A pass covers:\n\n{PAGES}",
        f"Passes are monthly.\n\nA pass covers:\n\n{PAGES}\n{BODY}",
        f"{BODY}The same card that opens your locker also works for all of these:\n\n{PAGES}",
        f"## Guides\n\n{PAGES}\nBoth change in winter.",
    ],
)
def test_links_that_are_the_answer_stay(text):
    assert any("Parking" in passage for _, passage in markdown(text))


def test_a_published_page_knows_its_own_site_and_address():
    url = "https://help.example.com/lockers"
    body = f"""<ul><li><a href="{url}#fees">Fees</a></ul><p>Bring a coin.</p>
        <h2>Apps</h2><ul><li><a href="https://apps.example.org/1">Android</a></ul>
        <h2>Related</h2><ul><li><a href="/hours"><span>Hours</span></a><li><a href="{url}/large">Large</a></ul>"""
    passages = Chunker(len, 400).passages(url, read_article(body, "Lockers", url))
    assert [passage.section for passage in passages] == ["", "Apps"]
    assert passages[0].text == "Bring a coin."


def test_restructured_text_loses_its_contents_too():
    page = "Lockers\n=======\n\n.. contents::\n\nFees\n----\n\nA locker costs $2.\n"
    assert sections(".rst", page) == FEES
