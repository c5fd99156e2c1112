import re

import httpx
import lxml.html
import pytest
from playwright.sync_api import expect

from bot.desk import Desk
from ingest import ingest_folder
from tests.support import command, edit, talk, values
from tests.support.browser import PHONE, click, faults_of, go, say, sign_in, staff_page
from tests.support.llm import citing
from tests.support.web import ADMIN_TOKEN, Console, bearer, signed


def test_from_a_gap_to_a_lesson_and_from_a_price_edit_to_those_who_were_told(serve, new_page, docs, home):
    client = serve(draft_folder=docs)

    def customer(user):
        page = new_page(client.base_url)
        sign_in(page, signed(user))
        return page

    ann, bob, cy, staff = customer("ann"), customer("bob"), customer("cy"), staff_page(new_page, client)
    expect(say(ann, "Do you have child seats?")).to_contain_text(re.compile("couldn't find|not sure"))
    go(staff, "Gaps")
    staff.get_by_role("row", name="child seats").get_by_role("link").click()
    staff.get_by_role("button", name="Save and use").click()
    expect(staff.get_by_role("alert")).to_have_text("Write the answer that the bot should use.")
    staff.get_by_role("textbox", name="Text").fill("Child seats are free at the Riverside centre.")
    staff.get_by_role("button", name="Save and use").click()
    expect(staff.get_by_text("Used 0 times")).to_be_visible()
    expect(say(bob, "do you have seats for children")).to_contain_text("free at the Riverside")
    go(staff, "Gaps")
    expect(staff.get_by_text("There are no gaps")).to_be_visible()

    for page, plan, price in [(ann, "Plus", "$59"), (bob, "Basic", "$35"), (cy, "Plus", "$59")]:
        expect(say(page, f"What does the {plan} plan cost?")).to_contain_text(price)
    edit(docs / "leasing/plus.md", "$59", "$65")
    go(staff, "Preview")
    staff.get_by_role("button", name="Run the preview").click()
    expect(staff.locator("del, ins")).to_have_text(["$59", "$65"])
    staff.reload()
    expect(staff.locator("del, ins")).to_have_text(["$59", "$65"])
    expect(staff.get_by_text("To publish, copy the edits")).to_be_visible()
    ingest_folder(docs, home)
    go(staff, "Outdated")
    expect(staff.get_by_role("table").get_by_role("link")).to_have_text(["cy", "ann"])
    with staff.expect_download() as download:
        staff.get_by_role("link", name="Download as CSV").click()
    assert download.value.path().read_text(encoding="utf-8").count("$65") == 2
    staff.get_by_text("Deal with it").first.click()
    click(staff, "Mark as done")
    expect(staff.get_by_role("table").get_by_role("link")).to_have_text(["ann"])
    go(staff, "Preview")
    expect(staff.get_by_text("have changed since the last preview")).to_be_visible()


def test_staff_read_a_conversation_correct_a_fact_and_erase_the_customer(serve, new_page):
    client, trap = serve(), "<img src=x>"
    talk(client.bot, "I live in Gent", f"Do you sell {trap}?", "agent please", user=trap)
    staff = staff_page(new_page, client)
    expect(staff.get_by_text("1 went to a person")).to_be_visible()
    go(staff, "Inbox")
    staff.get_by_role("table").get_by_role("link").click()
    expect(staff.get_by_role("log")).to_contain_text(trap)
    staff.get_by_role("link", name="Open the conversation").click()
    expect(staff.get_by_role("heading", level=1)).to_have_text(f"Conversation with {trap}")
    assert staff.locator("img").count() == 0
    with staff.expect_download() as download:
        staff.get_by_role("link", name="Download as a test case").click()
    assert "status: declined" in download.value.path().read_text()
    staff.get_by_label("location").fill("Ghent")
    click(staff, "Correct and lock")
    expect(staff.get_by_text("and locked")).to_be_visible()
    with staff.expect_navigation():
        staff.get_by_label("location").press("Enter")
    expect(staff.get_by_text("and locked")).to_be_visible()
    talk(client.bot, "I live in Oslo", user=trap)
    assert values(client.bot, trap) == ["Ghent"]
    click(staff, "Correct and unlock")
    expect(staff.get_by_text("The customer can change it")).to_be_visible()
    talk(client.bot, "I live in Oslo", user=trap)
    assert values(client.bot, trap) == ["Oslo"]
    staff.get_by_text("Erase this customer").click()
    staff.get_by_role("button", name="Erase for good").click()
    go(staff, "Conversations")
    expect(staff.get_by_text("There are no conversations yet")).to_be_visible()
    go(staff, "Staff")
    expect(staff.get_by_role("row").first).to_contain_text("Admin tokenErased a customer")


def test_a_lesson_is_saved_tried_narrowed_and_deleted(serve, new_page):
    client = serve()
    wordings = ["Do you have child seats?", "do you have seats for children"]
    for user, wording in enumerate(wordings):
        client.bot.ask(wording, str(user))
    staff = staff_page(new_page, client)
    go(staff, "Gaps")
    staff.get_by_role("link", name="Write a lesson").click()
    expect(staff.get_by_label("Question")).to_have_value(wordings[0])
    staff.get_by_label(wordings[1]).check()
    staff.get_by_role("textbox", name="Text").fill("They are free.")
    click(staff, "Save and use")
    staff.get_by_role("link", name=wordings[0]).click()
    staff.get_by_label("Try a wording").fill(other := "Have you got child seats?")
    click(staff, "Try it")
    click(staff, "Don't use it for that")
    expect(staff.get_by_label("Not for these")).to_have_value(other)
    assert [bool(client.bot.ask(one).lessons) for one in (wordings[0], other)] == [True, False]

    rival = Desk(client.bot).teach(wordings[1], "They cost $5.")
    staff.reload()
    expect(staff.get_by_role("alert")).to_contain_text("Another lesson answers this")
    Desk(client.bot).delete_lesson(rival.id)
    staff.get_by_text("Delete this lesson").click()
    click(staff, "Delete for good")
    go(staff, "Gaps")
    expect(staff.get_by_role("row", name="child seats")).to_be_visible()


def test_numbers_are_by_the_languages_in_use_and_lead_to_their_conversations(serve, new_page):
    client, spanish = serve(), "¿Ustedes venden kayaks para el río?"
    for question in ("Do you sell kayaks?", spanish):
        client.bot.ask(question)
    staff, choices = staff_page(new_page, client), ["All languages", "English", "Spanish"]
    expect(staff.get_by_role("row", name="Spanish").get_by_role("cell").nth(1)).to_have_text("1")
    expect(staff.get_by_label("Language").locator("option")).to_have_text(choices)
    staff.get_by_label("Language").select_option("Spanish")
    click(staff, "Show")
    staff.get_by_role("link", name="Declined messages").click()
    expect(staff.get_by_role("table").get_by_role("link")).to_have_text([spanish])
    expect(staff.get_by_label("Language").locator("option")).to_have_text(choices)


def test_staff_see_a_rejected_sentence_beside_its_source_and_what_the_llm_cost(serve, new_page, llm):
    llm.script["answer"] = [citing(f"Losing it costs {price} {{}}.", "$400") for price in ("$900", "$400")]
    llm.script["verify"] = [{"unsupported": [{"sentence": 1, "why": "another figure"}]}, {"unsupported": []}]
    client = serve(**llm.settings, llm_prices={"openai:scripted": {"input": 2, "output": 10}})
    answer, usage = client.bot.ask("What is the lost bike fee?"), "450 in (0 cached), 50 out, costing 0.0014"
    staff = staff_page(new_page, client)
    expect(staff.locator(".tiles .card").last).to_have_text("0.0014LLM cost")
    staff.goto(f"{client.base_url}/admin/conversations/{answer.id}")
    expect(staff.locator("dt:text-is('Rejected') + dd")).to_have_text("Losing it costs $900. another figure")
    expect(staff.locator("dt:text-is('Its source') + dd")).to_contain_text("The lost bike fee is $400")
    expect(staff.locator("dt:text-is('Tokens') + dd")).to_have_text(usage)
    assert not faults_of(staff)
    assert re.search(r"total .* 500 +0\.0014", command("numbers").stdout)
    printed = command("conversation", answer.id).stdout
    assert re.search(r"rejected: Losing it costs \$900.*\n +its source: .*fee is \$400", printed)
    assert usage in printed


@pytest.mark.parametrize("screen", [{}, {"viewport": PHONE, "color_scheme": "dark"}], ids=["desktop", "phone"])
def test_every_page_is_accessible_and_in_plain_words(serve, new_page, docs, home, screen):
    client = serve(draft_folder=docs)
    answer = talk(client.bot, "I'm Ken", "Do you sell kayaks?", "How much is the annual membership?")
    client.bot.rate(answer.id, False, "ken", comment="Too dear")
    talk(client.bot, "agent please")
    desk = Desk(client.bot)
    ticket, lesson = desk.tickets()[0].ticket.id, desk.teach("Do you have child seats?", "Yes.").id
    edit(docs / "memberships/prices.md", "$180", "$190")
    assert not faults_of(new_page(f"{client.base_url}/admin", **screen))
    staff = staff_page(new_page, client, **screen)

    def check():
        assert not faults_of(staff), staff.url
        assert not re.search(r"\| |\*\*|--force|[0-9a-f]{10}", staff.get_by_role("main").inner_text()), staff.url

    for section, button, result in [("Preview", "Run the preview", "changed"), ("Try", "Ask", "Why the bot")]:
        go(staff, section)
        for box in staff.get_by_label("Your question").all():
            box.fill("How much is the annual membership?")
        click(staff, button)
        expect(staff.get_by_text(result)).to_be_visible()
        check()
    ingest_folder(docs, home)
    paths = ["", "tickets", f"tickets/{ticket}", "conversations", f"conversations/{answer.id}", "gaps", "lessons"]
    paths += [f"lessons/{lesson}", "outdated", "documents", "documents/one?path=memberships/prices.md", "staff"]
    paths += ["settings", "procedures", "conflicts", "replies", "actions", "tickets?view=approval"]
    for path in [*paths, "account", "nowhere"]:
        assert staff.goto(f"{client.base_url}/admin/{path}").ok == (path != "nowhere")
        check()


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


def test_every_number_opens_a_list_of_just_that_many(serve):
    client = serve()
    for user, messages in enumerate([["What is the lost bike fee?"] * 2, ["Who is your CEO?"], ["agent please", "hi"]]):
        client.bot.rate(talk(client.bot, *messages, user=str(user)).id, bool(user), str(user))
    Desk(client.bot).reply(Desk(client.bot).tickets()[0].ticket.id, "Hello")
    console = Console(client)
    numbers = lxml.html.fromstring(console.get("/").text)

    def rows_behind(link):
        page = lxml.html.fromstring(console.get(link.get("href").removeprefix("/admin")).text)
        return len(page.xpath("//main//tr[td//a]"))

    counts = numbers.xpath("//a[@class='key' or @class='card'][not(contains(@href, 'replies'))]")
    assert len(counts) == 12
    for link in counts:
        assert rows_behind(link) == int(re.search(r"\d+", link.text_content())[0]), link.text_content()
    assert [rows_behind(link) for link in numbers.xpath("//a[contains(@href, 'replies')]")] == [1]


def test_erasing_a_corrected_fact_takes_both_values_and_a_signed_one_says_where_it_is_from(serve):
    client = serve()
    answer, console = talk(client.bot, "I live in Gent"), Console(client)
    facts = f"/conversations/{answer.id}/facts"
    fact = next(fact for fact in client.bot.facts("ken") if fact.value == "Gent")
    console.post(facts, action="note", fact_id=fact.id, concept=fact.concept, value="Bruges")
    console.post(
        facts, action="erase", fact_id=next(own.id for own in client.bot.facts("ken") if own.value == "Bruges")
    )
    assert not re.search("Gent|Bruges", console.get(f"/conversations/{answer.id}").text)

    client.post("/v1/chat", json={"message": "hello"}, headers=bearer(signed("ken", facts={"plan": "Plus"})))
    assert "Change it there" in console.post(facts, action="save", concept="plan", value="Basic").text
