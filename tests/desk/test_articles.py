"""From a gap to a page."""

import pytest
from playwright.sync_api import expect

from bot import SupportBotError
from bot.desk import Desk
from tests.support import talk
from tests.support.browser import click, faults_of, go, staff_page
from tests.support.llm import asking

QUESTION = "Do you wrap gifts for order LC-204170?"
REPLY = "Hi Wendelin, wrapping is $4, also for LC-204170. I wrote to w@example.com. Ask gifts@example.com. Dana"
ARTICLE = "# Gift wrapping\n\nWe wrap any gift for $4. [TODO: which papers]"


@pytest.fixture
def client(serve, llm):
    client = serve(**llm.settings)
    llm.script |= {"understand": [asking(QUESTION), {"acts": ["person"]}], "article": f"```markdown\n{ARTICLE}\n```"}
    client.bot.remember("ken", "name", "Wendelin Marsh")
    client.bot.remember("ken", "email", "w@example.com")
    talk(client.bot, QUESTION, "a human, please")
    desk = Desk(client.bot, author="Dana")
    desk.reply(desk.tickets()[0].ticket.id, REPLY)
    return client


def test_the_llm_gets_the_questions_and_the_staffs_replies_without_the_customers_details(client, llm):
    desk = Desk(client.bot)
    assert desk.draft_article(desk.gaps()[0].id) == f"{ARTICLE}\n"
    prompt = llm.prompt("article")
    assert all(words in prompt for words in ("Do you wrap gifts", "wrapping is $4", "gifts@example.com"))
    assert not any(words in prompt for words in ("Wendelin", "w@example.com", "204170", "Dana"))


def test_staff_edit_the_draft_download_it_and_publish_it(client, new_page):
    staff = staff_page(new_page, client)
    go(staff, "Gaps")
    click(staff, "Draft a page")
    click(staff, "Publish to the bot")
    expect(staff.get_by_role("alert").first).to_contain_text("Fill that in")
    assert faults_of(staff) == []
    staff.get_by_label("Article").fill(text := ARTICLE.replace("[TODO: which papers]", "The paper is red."))
    with staff.expect_download() as download:
        click(staff, "Download as Markdown")
    assert (download.value.suggested_filename, download.value.path().read_text()) == ("gift-wrapping.md", text)
    click(staff, "Publish to the bot")
    expect(staff.get_by_role("link", name="Gift wrapping")).to_be_visible(timeout=60_000)
    assert client.bot.search("gift wrapping")[0].path == "uploaded/gift-wrapping.md"
    with pytest.raises(SupportBotError, match="already"):
        Desk(client.bot).publish_article(text)


def test_drafting_needs_an_llm(desk):
    with pytest.raises(SupportBotError, match="SUPPORTBOT_LLM"):
        desk.draft_article("any")
