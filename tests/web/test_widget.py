import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect

from ingest import ingest_folder
from tests.support import values, write
from tests.support.browser import say
from tests.support.llm import Endless, citing
from tests.support.web import serving, signed


def test_a_conversation_with_sources_thumbs_and_a_reload(serve, new_page):
    client = serve(base_url="https://example.com/help/")
    page = new_page(client.base_url)
    expect(page.get_by_text("I'm a bot")).to_be_visible()
    reply = say(page, "How do I reset my password?")
    expect(reply.get_by_role("listitem")).to_have_count(4)
    reply.get_by_text("Your account › Reset your password").click()
    expect(reply.locator("mark").first).to_contain_text("tap Can't Sign In")
    expect(reply.get_by_role("link")).to_have_attribute("href", "https://example.com/help/account#reset-your-password")
    reply.get_by_role("button", name="Not helpful").click()
    expect(reply.get_by_role("status")).to_have_text("Thanks for telling us.")
    page.reload()
    expect(page.get_by_role("button", name="Not helpful", pressed=True)).to_be_visible()
    page.get_by_role("button", name="Talk to a person").click()
    expect(page.get_by_role("log")).to_contain_text("as ticket")


def test_rows_show_as_a_table(serve, new_page):
    reply = say(new_page(serve().base_url), "How much is the annual membership?")
    table = reply.get_by_role("table")
    expect(table.get_by_role("columnheader").first).to_be_visible()
    expect(table.get_by_role("row").last).to_contain_text("Annual")


def test_an_answer_shows_before_it_is_complete(serve, new_page, llm):
    llm.script["answer"] = lambda prompt: Endless(citing("The fee is **$400** {}. And", "$400")(prompt))
    page = new_page(serve(**llm.settings, llm_timeout=600).base_url)
    page.get_by_role("textbox").fill("What is the lost bike fee?")
    page.keyboard.press("Enter")
    expect(page.locator("[aria-busy=true] strong")).to_have_text("$400")


def test_the_memory_panel_shows_and_erases(serve, new_page):
    page = new_page(serve().base_url)
    say(page, "I'm Ken and I live in Ghent")
    page.get_by_role("button", name="What I remember about you").click()
    page.get_by_role("button", name="Erase Ghent").click()
    expect(page.locator(".memory li")).to_have_text(["nameKenErase"])
    page.get_by_role("button", name="Erase everything").click()
    page.get_by_role("button", name="Yes, erase everything").click()
    expect(page.get_by_text("I don't remember anything")).to_be_visible()
    expect(page.locator(".customer")).to_have_count(0)


def test_a_change_of_identity_drops_the_conversation(serve, new_page):
    client = serve()
    page = new_page(client.base_url)

    def sign_in(token):
        page.evaluate("token => document.querySelector('support-bot').setAttribute('token', token)", token)

    say(page, "hello")
    sign_in(token := signed("ken"))
    expect(page.locator(".customer")).to_have_count(0)
    say(page, "I live in Ghent")
    sign_in(signed("ken", renewed=True))
    expect(page.locator(".customer")).to_have_count(1)
    assert token not in page.evaluate("JSON.stringify(localStorage)")
    sign_in(signed("ann"))
    expect(say(page, "where do I live?")).not_to_contain_text("Ghent")
    assert values(client.bot) == ["Ghent"]


def test_text_from_customers_and_documents_stays_text(serve, new_page, docs, home):
    trap = "<img src=x onerror=document.title=1>"
    write(docs, {"k.txt": f"Kayaks cost $3 {trap} [see](javascript:alert(1)) ![a](http://127.0.0.1:1/pixel).\n"})
    write(docs, {"t.md": "---\nurl: javascript:alert(1)\ntitle: <b>Tandems</b>\n---\nTandems cost $4."})
    ingest_folder(docs, home)
    page = new_page(serve().base_url)
    expect(say(page, "What do kayaks cost?")).to_contain_text(trap)
    expect(say(page, "What do tandems cost?")).to_contain_text("<b>Tandems</b>")
    say(page, trap)
    assert page.locator("support-bot").locator("img, b, a[href^=javascript]").count() == 0


def test_a_failed_message_can_be_sent_again(serve, new_page):
    page = new_page(serve().base_url)
    page.route("**/v1/chat", lambda route: (route.fetch(), route.abort()), times=1)
    say(page, "What is the lost bike fee?").get_by_role("button", name="Try again").click()
    expect(page.get_by_role("log")).to_contain_text("$400")
    page.reload()
    expect(page.locator(".customer")).to_have_count(1)


@pytest.mark.parametrize(("locale", "person"), [("zh-TW", "轉接專人"), ("zh-CN", "转人工")])
def test_chinese_on_a_phone_with_an_input_method(serve, new_page, locale, person):
    page = new_page(serve().base_url, locale=locale, viewport={"width": 340, "height": 620})
    assert page.get_by_role("dialog").bounding_box() == {"x": 0, "y": 0, "width": 340, "height": 620}
    page.get_by_role("textbox").focus()
    page.context.new_cdp_session(page).send(
        "Input.imeSetComposition", {"text": "退", "selectionStart": 1, "selectionEnd": 1}
    )
    page.keyboard.press("Enter")
    expect(page.locator(".customer")).to_have_count(0)
    page.get_by_role("button", name=person).click()
    expect(page.get_by_role("log")).to_contain_text("工單" if locale == "zh-TW" else "工单")


def test_one_tag_on_another_site_by_keyboard_in_its_colour_with_no_other_request(serve, new_page):
    shop = FastAPI()

    @shop.get("/")
    def index():
        tag = f'<script src="{bot_url}/widget.js" data-color="#ffd400" defer></script>'
        return HTMLResponse(tag, headers={"Content-Security-Policy": f"default-src {bot_url}"})

    with serving(shop) as site:
        bot_url = str(serve(allowed_origins=str(site.base_url)).base_url)
        page = new_page(site.base_url, color_scheme="dark")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.get_by_role("textbox")).to_be_focused()
        expect(say(page, "What is the lost bike fee?")).to_contain_text("$400")
        expect(page.locator("header")).to_have_css("color", "rgb(0, 0, 0)")
        expect(page.get_by_role("dialog")).to_have_css("background-color", "rgb(27, 29, 34)")
        page.keyboard.press("Escape")
        expect(page.get_by_role("button", name="Open support chat")).to_be_focused()
        assert all(
            url.startswith(bot_url)
            for url in page.evaluate("performance.getEntriesByType('resource').map(one => one.name)")
        )
