import json
import threading
from datetime import timedelta

import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect

from bot.desk import Desk
from bot.store.tables import turns
from bot.support_bot import services_of
from ingest import ingest_folder
from knowledge.base.database import now
from tests.support import values, write
from tests.support.browser import PHONE, click, faults_of, in_both_browsers, say, sign_in
from tests.support.llm import Endless, citing
from tests.support.web import serving, signed

FEE = "What is the lost bike fee?"

pytestmark = in_both_browsers


def send(page, message):
    """Send a message without waiting for its reply."""
    page.get_by_role("textbox").fill(message)
    page.keyboard.press("Enter")


def page_in(language, new_page, client):
    """Open a page of the server's own origin that is in this language and shows the widget."""
    page = new_page("about:blank")
    html = f'<html lang="{language}"><title>Shop</title><script src="/widget.js" data-open defer></script>'
    page.route("**/shop", lambda route: route.fulfill(body=html, content_type="text/html"))
    page.goto(f"{client.base_url}/shop")
    return page


def test_a_conversation_with_sources_thumbs_and_a_reload(serve, new_page):
    client = serve(base_url="https://example.com/help/")
    page = new_page(client.base_url)
    expect(page.get_by_text("I'm a bot")).to_be_visible()
    reply = say(page, "How do I reset my password?")
    expect(reply.get_by_role("listitem")).to_have_count(4)
    reply.locator("summary", has_text="Your account › Reset your password").click()
    expect(reply.locator("mark").first).to_contain_text("tap Can't Sign In")
    expect(reply.get_by_role("link")).to_have_attribute("href", "https://example.com/help/account#reset-your-password")
    reply.get_by_role("button", name="Not helpful").click()
    expect(reply.get_by_role("status")).to_have_text("Thanks for telling us.")
    page.keyboard.type("It is the app that I mean")
    assert not faults_of(page)
    page.keyboard.press("Enter")
    expect(reply.get_by_role("textbox")).to_be_hidden()
    assert Desk(client.bot).conversations("app that I mean", only="down")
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
    copied = citing("A bike that is not docked within **24 hours** counts as lost {}. And", "$400")
    llm.script["answer"] = lambda prompt: Endless(copied(prompt))
    page = new_page(serve(**llm.settings, llm_timeout=600).base_url)
    send(page, FEE)
    expect(page.locator("[aria-busy=true] strong")).to_have_text("24 hours")


def test_while_an_answer_is_held_the_widget_says_what_is_happening(serve, new_page, llm):
    release = threading.Event()
    llm.script["answer"] = citing("Losing it costs $400 {}.", "$400")
    llm.script["verify"] = lambda _: (release.wait(60), {"unsupported": []})[1]
    page = new_page(serve(**llm.settings, llm_timeout=120).base_url)
    send(page, FEE)
    expect(page.locator(".bot").last).to_have_text("Checking the answer against the help pages…")
    release.set()
    expect(page.locator(".bot").last).to_contain_text("Losing it costs $400")
    expect(page.get_by_text("Checking the answer")).to_have_count(0)


def test_the_memory_panel_shows_and_erases(serve, new_page):
    page = new_page(serve().base_url)
    say(page, "I'm Ken and I live in Ghent")
    page.get_by_role("button", name="What I remember about you").click()
    page.get_by_role("button", name="Erase Ghent").click()
    expect(page.locator(".memory li")).to_have_text(["nameKenErase"])
    page.get_by_role("button", name="Erase everything").dblclick()
    expect(page.locator(".memory li")).to_have_count(1)
    assert not faults_of(page)
    page.route("**/v1/facts", lambda route: route.abort(), times=1)
    click(page, "Yes, erase everything")
    click(page, "Try again")
    expect(page.get_by_text("I don't remember anything")).to_be_visible()
    expect(page.locator(".customer")).to_have_count(0)


def test_an_erasure_by_message_clears_the_screen(serve, new_page):
    page = new_page(serve().base_url)
    say(page, "I live in Ghent")
    expect(say(page, "forget everything about me")).to_contain_text("erased")
    expect(page.locator(".customer")).to_have_count(0)


def test_a_conversation_goes_on_through_a_sign_in_and_never_to_another_customer(serve, new_page):
    client = serve()
    page = new_page(client.base_url)
    say(page, "I live in Ghent")
    say(page, "I want to talk to a person")
    sign_in(page, token := signed("ken"))
    expect(page.locator(".customer")).to_have_count(2)
    expect(say(page, "get me a human")).to_contain_text("already saved")
    assert token not in page.evaluate("JSON.stringify(localStorage)")

    page.reload()  # which has no token
    expect(page.get_by_text("aren't signed in on this page")).to_be_visible()
    expect(page.locator(".customer")).to_have_count(0)
    say(page, "I want to talk to a person")
    sign_in(page, signed("ken", renewed=True))
    expect(page.locator(".customer")).to_have_count(4)
    assert [state.user for state in Desk(client.bot).tickets()] == ["ken"]

    page.get_by_role("textbox").fill("half a thought")
    sign_in(page, signed("ann"))
    expect(page.get_by_role("textbox")).to_be_empty()
    say(page, "where do I live?")
    expect(page.get_by_role("log")).not_to_contain_text("Ghent")
    assert (values(client.bot), values(client.bot, "ann")) == (["Ghent"], [])

    elsewhere = new_page(client.base_url)
    sign_in(elsewhere, token)
    expect(elsewhere.get_by_text("Waiting for a person")).to_be_visible()


def test_a_site_can_have_the_sign_in_remembered_until_it_signs_the_customer_out(serve, new_page):
    page = new_page(serve().base_url)
    page.evaluate("document.querySelector('support-bot').setAttribute('remember', '')")
    sign_in(page, signed("ken"))
    say(page, "I live in Ghent")
    tab = new_page(page.url, beside=page)
    expect(tab.locator(".customer")).to_have_count(1)
    sign_in(page, "")
    expect(tab.locator(".customer")).to_have_count(0)


def test_two_tabs_have_one_conversation(serve, new_page):
    client = serve()
    one = new_page(client.base_url)
    say(one, "hello")
    other = new_page(client.base_url, beside=one)
    say(one, "I want to talk to a person")
    expect(other.locator(".customer")).to_have_count(2)
    click(other, "Cancel the request")
    expect(one.get_by_text("Your request is closed")).to_be_visible()


def test_an_unsure_reply_shows_its_section_and_other_pages_as_cards_that_open_in_place(serve, new_page, never_sure):
    client = serve(base_url="https://example.com/help/")
    page, requests = new_page(client.base_url, viewport=PHONE), []
    reply = say(page, "How do I reset my password?")
    expect(reply).to_contain_text("I'm not sure")
    expect(reply.locator(".unsure").get_by_role("listitem")).to_have_count(4)
    expect(reply.locator(".unsure").get_by_role("link")).to_be_visible()
    others = client.bot.ask("How do I reset my password?").suggestions[1:]
    expect(reply.locator(".cards summary strong")).to_have_text([other.label for other in others])
    card = reply.locator(".cards details").last
    opening = card.locator("summary span")
    expect(opening).to_be_visible()
    assert opening.text_content().split()[0] in others[-1].text
    expect(card.get_by_role("link", name="Open the page")).to_be_hidden()
    page.on("request", lambda request: requests.append(request))
    opening.click()
    expect(card.get_by_role("link", name="Open the page")).to_be_visible()
    assert not faults_of(page)
    assert not requests


def test_a_long_section_folds_and_unfolds_and_hides_no_question_of_the_bots(serve, new_page, docs, home):
    rules = "\n\n".join(
        f"Rule {number}: both riders of a tandem sign the form before they set off." for number in range(14)
    )
    ingest_folder(write(docs, {"tandems.md": f"# Rules for tandems\n\n{rules}"}), home)
    page = new_page(serve().base_url, viewport={"width": 1280, "height": 900})
    say(page, "I live in Ghent")
    reply = say(page, "What are the rules for tandems? Could you maybe forget where I live?")
    section, is_clipped = reply.locator(".section"), "node => node.scrollHeight > node.clientHeight"
    expect(section).to_contain_text("Rule 10")
    expect(reply.locator(".bubble > p").last).to_contain_text("forget")
    assert section.evaluate(is_clipped)
    click(page, "Show more")
    assert not section.evaluate(is_clipped)
    click(page, "Show less")
    assert section.evaluate(is_clipped)
    expect(say(page, FEE).get_by_role("button", name="Show more")).to_have_count(0)


def test_a_spanish_page_gets_a_spanish_widget(serve, new_page):
    page = page_in("es-MX", new_page, serve())
    expect(page.get_by_role("dialog", name="Soporte")).to_be_visible()
    click(page, "Hablar con una persona")
    expect(page.locator(".bot").last).to_contain_text("conversación")
    assert not faults_of(page)


def test_a_simplified_customer_on_a_traditional_page_stays_simplified_and_a_double_tap_sends_once(serve, new_page):
    client = serve()
    page = page_in("zh-Hant", new_page, client)
    expect(page.get_by_role("button", name="轉接專人")).to_be_visible()
    say(page, "谢谢")
    page.get_by_role("button", name="转人工").dblclick()
    expect(page.locator(".bot[aria-busy=false]").last).to_contain_text("工单")
    say(page, "谢谢")
    desk = Desk(client.bot)
    turns = desk.conversation(desk.conversations()[0].id).turns
    assert [turn.answer.language for turn in turns] == ["zh-Hans"] * 3


def test_an_arabic_conversation_is_translated_once_and_runs_from_right_to_left(serve, new_page, llm):
    def translate(prompt):
        tables = json.loads(prompt[prompt.index('{"replies"') :])
        return tables | {"widget": tables["widget"] | {"title": "الدعم", "welcome": "مرحبا، كيف أساعدك؟"}}

    llm.script |= {"translate": translate, "answer": "Larkspur تفرض رسوما على الدراجة المفقودة [1]."}
    client = serve(**llm.settings)
    page = new_page(client.base_url)
    say(page, "كم تبلغ رسوم الدراجة المفقودة؟")
    panel = page.get_by_role("dialog", name="الدعم")
    expect(panel).to_have_css("direction", "rtl")
    expect(panel.get_by_text("تفرض رسوما")).to_have_css("direction", "rtl")
    expect(panel.locator(".source blockquote")).to_have_css("direction", "ltr")
    assert panel.locator(".customer").bounding_box()["x"] < panel.locator(".bot").first.bounding_box()["x"]
    assert not faults_of(page)
    expect(page_in("ar", new_page, client).get_by_text("كيف أساعدك")).to_be_visible()
    assert len(llm.calls("translate")) == 1


def test_markdown_is_rendered_and_code_can_be_copied(serve, new_page):
    client = serve()
    page = new_page(client.base_url, permissions=["clipboard-read", "clipboard-write"], viewport=PHONE)
    say(page, "I want to talk to a person")
    text = """## Steps
1. Run this:

   ```sh
   fix --all

   exit
   ```
2. Read [the `guide`](https://example.com/a_(b)) *now*
   - first
   - second

| Plan | Price
|---|---
| Plus | **$59**"""
    Desk(client.bot).reply(Desk(client.bot).tickets()[0].ticket.id, text)
    reply = page.locator(".staff")
    expect(reply.get_by_role("heading")).to_have_text("Steps")
    expect(reply.locator("ol > li > ul > li")).to_have_text(["first", "second"])
    expect(reply.get_by_role("link", name="the guide")).to_have_attribute("href", "https://example.com/a_(b)")
    expect(reply.get_by_role("cell")).to_have_text(["Plus", "$59"])
    click(page, "Copy")
    assert page.evaluate("navigator.clipboard.readText()") == "fix --all\n\nexit"
    assert not faults_of(page)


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
    page.evaluate("""() => {  // The next message arrives, but its reply is lost.
        const real = fetch;
        fetch = async (url, options) => {
            const response = await real(url, options);
            if (!url.endsWith("/v1/chat")) return response;
            fetch = real;
            throw new TypeError(await response.text());
        };
    }""")
    say(page, "What is the lost bike fee?").get_by_role("button", name="Try again").click()
    expect(page.get_by_role("log")).to_contain_text("$400")
    page.reload()
    expect(page.locator(".customer")).to_have_count(1)


def test_a_draft_and_an_unsent_message_outlast_a_reload_and_an_expired_token(serve, new_page):
    page = new_page(serve().base_url)
    sign_in(page, signed(exp=1))
    expect(say(page, "What is the lost bike fee?")).to_contain_text("sign-in has expired")
    page.get_by_role("textbox").fill("and if")
    page.reload()
    sign_in(page, signed())
    expect(page.get_by_role("textbox")).to_have_value("and if")
    click(page, "Try again")
    expect(page.get_by_role("log")).to_contain_text("$400")


def test_a_request_that_hangs_and_a_transcript_that_fails_get_a_retry(serve, new_page):
    page = new_page(serve().base_url)
    page.clock.install()
    page.route("**/v1/chat", lambda _: None, times=1)
    with page.expect_request("**/v1/chat"):
        page.get_by_role("textbox").fill("What is the lost bike fee?")
        page.keyboard.press("Enter")
    page.clock.fast_forward("01:00")
    click(page, "Try again")
    expect(page.locator(".bot[aria-busy=false]")).to_contain_text("$400")
    page.route("**/v1/transcript*", lambda route: route.abort(), times=1)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("couldn't be loaded")
    click(page, "Try again")
    expect(page.get_by_role("log")).to_contain_text("$400")


def test_the_reply_is_in_the_customers_script_and_the_source_in_the_authors(serve, new_page, bilingual):
    url = serve(home=bilingual.status().home).base_url
    expect(say(new_page(url, locale="zh-CN"), "你好")).to_contain_text("什么")
    reply = say(new_page(url, locale="zh-TW"), "东西忘在车上了怎么办？")
    expect(reply.locator(".bubble")).not_to_contain_text("們")
    expect(reply.locator("summary").first).to_contain_text("失物招領")


def test_the_owner_is_told_why_the_widget_or_the_reference_is_not_working(serve, new_page):
    shop, url = FastAPI(), serve().base_url
    shop.get("/")(lambda: HTMLResponse(f'<script src="{url}/widget.js" data-token="{signed()}" data-open></script>'))
    with serving(shop) as site:
        page = new_page(site.base_url)
        expect(page.get_by_role("alert")).to_contain_text(f"add {site.base_url} to SUPPORTBOT_ALLOWED_ORIGINS")
    page.route("https://**", lambda route: route.abort())
    page.goto(f"{url}/docs")
    expect(page.get_by_text("POST /v1/chat", exact=True)).to_be_visible()
    assert not faults_of(page)


@pytest.mark.parametrize(("locale", "person"), [("zh-TW", "轉接專人"), ("zh-CN", "转人工")])
def test_chinese_on_a_phone_with_an_input_method(serve, browser, new_page, locale, person):
    page = new_page(serve().base_url, locale=locale, viewport=PHONE)
    assert page.get_by_role("dialog").bounding_box() == {"x": 0, "y": 0, "width": 340, "height": 620}
    page.get_by_role("textbox").focus()
    if browser.browser_type.name == "chromium":  # Only it lets a test use its input method.
        composition = {"text": "退", "selectionStart": 1, "selectionEnd": 1}
        page.context.new_cdp_session(page).send("Input.imeSetComposition", composition)
        page.keyboard.press("Enter")
    expect(page.locator(".customer")).to_have_count(0)
    page.get_by_role("button", name=person).click()
    expect(page.get_by_role("log")).to_contain_text("工單" if locale == "zh-TW" else "工单")
    assert not faults_of(page)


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
        is_dark = page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")  # Firefox can't be told to be.
        background = "rgb(27, 29, 34)" if is_dark else "rgb(255, 255, 255)"
        expect(page.get_by_role("dialog")).to_have_css("background-color", background)
        page.reload()
        expect(page.get_by_role("log")).to_contain_text("$400")
        page.get_by_role("textbox").press("Escape")
        expect(page.get_by_role("button", name="Open support chat")).to_be_focused()
        assert all(
            url.startswith(bot_url)
            for url in page.evaluate("performance.getEntriesByType('resource').map(one => one.name)")
        )


def test_on_a_shared_computer_an_old_chat_or_another_customers_never_passes_to_the_next(serve, new_page):
    client = serve()
    page = new_page(client.base_url)
    say(page, "I'm Odile and I want a person, my email is odile@example.com")
    page.get_by_role("textbox").fill("half a thought")
    services_of(client.bot).database.change(turns.update().values(time=now() - timedelta(days=20)))
    page.add_init_script("const real = Date.now; Date.now = () => real() + 2 * 3600e3")
    page.reload()
    sign_in(page, signed("ken"))
    expect(say(page, "I live in Ghent")).to_contain_text("Ghent")
    expect(page.locator(".customer")).to_have_count(1)

    page.reload()  # Ken goes on, on a page with no token, and Ann is the next to sign in.
    say(page, "My phone number is +32 470 12 34 56")
    page.get_by_role("textbox").fill("and my card")
    sign_in(page, signed("ann"))
    expect(page.get_by_role("textbox")).to_be_empty()
    expect(say(page, FEE)).to_contain_text("$400")
    expect(page.locator(".customer")).to_have_count(1)
    assert (values(client.bot), values(client.bot, "ann")) == (["Ghent"], [])
    assert [state.user for state in Desk(client.bot).tickets()] == [None]


def test_a_staff_reply_shows_over_the_memory_panel_and_on_a_reopened_ticket(serve, new_page):
    client = serve()
    page, desk = new_page(client.base_url), Desk(client.bot)
    say(page, "I want a person")
    ticket = desk.tickets()[0].ticket.id
    click(page, "What I remember about you")
    desk.reply(ticket, "Hello from Dana")
    expect(page.get_by_text("Hello from Dana")).to_be_visible()
    desk.close_ticket(ticket)
    page.reload()
    expect(page.get_by_text("Hello from Dana")).to_be_visible()
    desk.reopen_ticket(ticket)
    desk.reply(ticket, "One more thing")
    expect(page.get_by_text("One more thing")).to_be_visible()


def test_a_message_over_the_limit_outlasts_a_reload(serve, new_page):
    page = new_page(serve(longest_message=100).base_url)
    say(page, long := "and so on " * 20 + "etc")
    expect(page.get_by_role("textbox")).to_have_value(long)
    page.reload()
    expect(page.get_by_role("textbox")).to_have_value(long)


def test_on_a_phone_back_closes_the_panel_and_stays_on_the_page(serve, new_page):
    page = new_page(url := f"{serve().base_url}/", viewport=PHONE)
    expect(page.get_by_role("dialog")).to_be_visible()
    page.evaluate("history.back()")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert page.url == url


@pytest.mark.parametrize("answer", ["Yes", "No"])
def test_a_visitors_chat_from_another_tab_passes_on_only_if_the_customer_says_it_is_theirs(serve, new_page, answer):
    client = serve()
    say(first := new_page(client.base_url), "I live in Ghent")
    page = new_page(client.base_url, beside=first)
    first.close()
    sign_in(page, signed("ken"))
    expect(page.get_by_text("Was that you?")).to_be_visible()
    assert (values(client.bot), page.locator(".customer").count(), faults_of(page)) == ([], 0, [])
    click(page, answer)
    say(page, "hello")
    expect(page.locator(".customer")).to_have_count(2 if answer == "Yes" else 1)
    assert values(client.bot) == (["Ghent"] if answer == "Yes" else [])


def test_a_visitor_can_end_the_chat_and_leave_nothing_in_any_tab(serve, new_page):
    client = serve()
    page = new_page(client.base_url)
    say(page, "I live in Ghent")
    other = new_page(client.base_url, beside=page)
    other.get_by_role("textbox").fill("half a thought")
    click(page, "End chat")
    click(page, "Yes")
    expect(other.get_by_role("textbox")).to_be_empty()
    expect(page.locator(".customer")).to_have_count(0)
    expect(say(page, "I'm Pia. Where do I live?")).not_to_contain_text("Ghent")
    sign_in(other, signed("ken"))  # That tab was typed in, but not in Pia's chat.
    expect(other.get_by_text("Was that you?")).to_be_visible()
