import re

import httpx
from playwright.sync_api import expect

from ingest import ingest_folder
from tests.support import edit, talk, values
from tests.support.browser import say
from tests.support.web import ADMIN_TOKEN, signed


def staff_page(new_page, client):
    page = new_page(f"{client.base_url}/admin")
    page.get_by_label("Admin token").fill(ADMIN_TOKEN)
    page.keyboard.press("Enter")
    return page


def go(page, section):
    page.get_by_role("navigation").get_by_role("link", name=section).click()


def test_from_a_gap_to_a_lesson_and_from_a_price_edit_to_those_who_were_told(serve, new_page, docs, home):
    client = serve(draft_folder=docs)

    def customer(user):
        page = new_page(client.base_url)
        page.evaluate("token => document.querySelector('support-bot').setAttribute('token', token)", signed(user))
        return page

    ann, bob, cy, staff = customer("ann"), customer("bob"), customer("cy"), staff_page(new_page, client)
    expect(say(ann, "Do you have child seats?")).to_contain_text("couldn't find")
    go(staff, "Gaps")
    staff.get_by_role("row", name="child seats").get_by_role("link").click()
    staff.get_by_role("button", name="Save and use").click()
    expect(staff.get_by_role("alert")).to_have_text("Write the answer that the bot should use.")
    staff.get_by_role("textbox", name="Text").fill("Child seats are free at the Riverside centre.")
    staff.get_by_role("button", name="Save and use").click()
    expect(staff.get_by_text("Used 0 times")).to_be_visible()
    expect(say(bob, "is there a seat for kids")).to_contain_text("free at the Riverside")
    go(staff, "Gaps")
    expect(staff.get_by_text("There are no gaps")).to_be_visible()

    for page, plan, price in [(ann, "Plus", "$59"), (bob, "Basic", "$35"), (cy, "Plus", "$59")]:
        expect(say(page, f"What does the {plan} plan cost?")).to_contain_text(price)
    edit(docs / "leasing/plus.md", "$59", "$65")
    go(staff, "Preview")
    staff.get_by_role("button", name="Run the preview").click()
    expect(staff.locator("del, ins")).to_have_text(["$59", "$65"])
    ingest_folder(docs, home)
    go(staff, "Outdated")
    expect(staff.get_by_role("table").get_by_role("link")).to_have_text(["cy", "ann"])
    with staff.expect_download() as download:
        staff.get_by_role("link", name="Download as CSV").click()
    assert download.value.path().read_text(encoding="utf-8").count("$65") == 2


def test_staff_read_a_conversation_correct_a_fact_and_erase_the_customer(serve, new_page):
    client, trap = serve(), "<img src=x>"
    talk(client.bot, "I live in Gent", f"Do you sell {trap}?", "agent please", user=trap)
    staff = staff_page(new_page, client)
    expect(staff.get_by_text("1 asked for a person")).to_be_visible()
    go(staff, "Tickets")
    staff.get_by_role("link", name="Open the conversation").click()
    expect(staff.get_by_role("heading", level=1)).to_have_text(f"Conversation with {trap}")
    assert staff.locator("img").count() == 0
    with staff.expect_download() as download:
        staff.get_by_role("link", name="Download as a test case").click()
    assert "status: declined" in download.value.path().read_text()
    staff.get_by_label("location").fill("Ghent")
    staff.get_by_role("button", name="Correct").click()
    expect(staff.get_by_text("Set by staff")).to_be_visible()
    assert values(client.bot, trap) == ["Ghent"]
    staff.get_by_text("Erase this customer").click()
    staff.get_by_role("button", name="Erase for good").click()
    go(staff, "Conversations")
    expect(staff.get_by_text("No conversation matches")).to_be_visible()


def test_it_is_off_without_a_token_and_closed_to_strangers_and_other_sites(serve):
    assert serve(admin_token=None).get("/admin/").status_code == 404
    client = serve(allowed_origins="https://shop.example")
    for cookie in ("", "9999999999.forged"):
        assert (
            httpx.get(f"{client.base_url}/admin/outdated.csv", cookies={"supportbot_admin": cookie}).status_code == 401
        )
    assert client.post("/admin/sign-in", data={"token": "guess"}).status_code == 401
    cookie = client.post("/admin/sign-in", data={"token": ADMIN_TOKEN}).headers["set-cookie"]
    assert ("HttpOnly" in cookie, "SameSite=strict" in cookie, ADMIN_TOKEN in cookie) == (True, True, False)
    csrf = re.search(r'name="csrf" value="(\w+)"', client.get("/admin/lessons/new").text)[1]
    lesson = {"kind": "answer", "question": "Why?", "text": "Because."}
    assert client.post("/admin/lessons/new", data=lesson).status_code == 403
    lesson["csrf"] = csrf
    assert client.post("/admin/lessons/new", data=lesson, headers={"Origin": "https://shop.example"}).status_code == 403
    assert client.post("/admin/lessons/new", data=lesson).status_code == 303
