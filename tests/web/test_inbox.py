"""A person in the conversation, in real browsers."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from bot import SupportBotError
from bot.desk import Desk
from bot.desk.drafting import draft_for
from bot.support_bot import services_of
from tests.support import command, eventually, readable_in, talk, values
from tests.support.browser import click, go, say, sign_in, staff_page
from tests.support.web import PASSWORD, server_process, signed


def reply(staff, text):
    staff.get_by_label("Your reply").fill(text)
    click(staff, "Send")
    expect(staff.get_by_role("log")).to_contain_text(text)


def test_two_replies_each_way_across_two_processes(home, new_page):
    assert command("staff", "add", "Dana", stdin=PASSWORD).returncode == 0
    with server_process(log=subprocess.DEVNULL) as one, server_process(log=subprocess.DEVNULL) as other:
        customer, staff = new_page(one.base_url), staff_page(new_page, other, "Dana", PASSWORD)
        go(staff, "Inbox")
        click(customer, "Talk to a person")
        expect(customer.get_by_role("log")).to_contain_text("What is the problem")
        say(customer, "I'm Ken. What is the lost bike fee?")
        staff.get_by_role("link", name="lost bike fee").click()
        expect(staff.get_by_role("complementary")).to_contain_text("Ken")
        click(staff, "Use this draft")
        assert "$400" in staff.get_by_label("Your reply").input_value()

        reply(staff, "Hello, which bike was it?")
        expect(customer.locator(".staff")).to_have_text("DanaHello, which bike was it?")
        expect(customer.get_by_text("You're talking to Dana")).to_be_visible()
        expect(say(customer, "How do I reset my password?")).to_be_empty()
        expect(staff.get_by_role("log")).to_contain_text("reset my password")

        click(customer, "Close chat")
        reply(staff, "I have sent you a link.")
        customer.get_by_role("button", name="unread replies: 1").click()
        say(customer, "Got it, thank you")
        expect(staff.get_by_role("log")).to_contain_text("Got it")

        staff.reload()  # What has only just arrived would hold the next step back.
        click(staff, "Hand back to the bot")
        expect(customer.get_by_text("You're back with the bot")).to_be_visible()
        expect(say(customer, "What is the lost bike fee?")).to_contain_text("$400")
        staff.reload()
        click(staff, "Close")
        expect(staff.get_by_text("Nobody is waiting")).to_be_visible()
        expect(customer.get_by_text("Your request is closed")).to_be_visible()
        click(staff, "Undo")
        expect(customer.get_by_text("You're back with the bot")).to_be_visible()


def test_the_inbox_is_paged_with_the_longest_wait_first(serve, new_page):
    client = serve()
    for number in range(56):
        client.bot.ask("agent please", f"c{number}")
    desk = Desk(client.bot)
    desk.reply(desk.tickets()[0].ticket.id, "Hello")
    staff = staff_page(new_page, client)
    go(staff, "Inbox")
    expect(staff.get_by_role("heading", level=1)).to_have_text("Inbox (56)")
    expect(staff.get_by_role("row").nth(1)).to_contain_text("c1no contact")
    staff.get_by_role("link", name="Next page").click()
    expect(staff.get_by_role("row")).to_have_count(1 + 6)
    expect(staff.get_by_role("row").last).to_contain_text("With Support")


def test_a_reply_becomes_a_lesson_in_one_click_unless_it_is_personal(serve, new_page):
    client = serve()
    talk(client.bot, "I'm Ken", "Do you have child seats?", "agent please")
    desk = Desk(client.bot)
    ticket = desk.tickets()[0].ticket.id
    desk.reply(ticket, "Yes, Ken, for order 1234567.")
    desk.reply(ticket, "Child seats are free at the Riverside centre.")
    staff = staff_page(new_page, client)
    staff.goto(url := f"{client.base_url}/admin/tickets/{ticket}")
    staff.get_by_role("button", name="Make this a lesson").first.click()
    expect(staff.get_by_role("alert")).to_contain_text("Ken, 1234567")
    assert not desk.lessons()
    staff.goto(url)
    staff.get_by_role("button", name="Make this a lesson").last.click()
    expect(staff.get_by_text("The lesson is saved")).to_be_visible()
    assert "Riverside" in client.bot.ask("Do you have child seats?", "ann").text


def test_a_card_number_in_a_staff_reply_is_masked(bot, home):
    talk(bot, "I want to talk to a person")
    desk = Desk(bot)
    desk.reply(desk.tickets()[0].ticket.id, "I refunded 4242 4242 4242 4242 for order 1234567.")
    assert bot.transcript("ken", "s1")[-1].answer.text == "I refunded [hidden] for order 1234567."
    assert not readable_in(home, "4242 4242")


def test_a_customer_is_erased_while_a_person_has_the_chat_and_the_webhook_hears_only_of_the_closing(
    serve, new_page, webhook, home
):
    client = serve(**webhook.settings)
    page, desk = new_page(client.base_url), Desk(client.bot)
    sign_in(page, signed("odile-77"))
    for message in ("I live in Ghent", "I want to talk to a person", "odile@example.com"):
        say(page, message)
    desk.reply(ticket_id := desk.tickets()[0].ticket.id, "Hello, what happened in Ghent?", author="Dana")
    expect(page.get_by_text("You're talking to Dana")).to_be_visible()
    expect(say(page, "forget everything about me")).to_contain_text("Say yes to confirm")
    assert "Ghent" in values(client.bot, "odile-77")
    expect(say(page, "yes")).to_contain_text("I've erased")
    expect(page.locator(".customer, .staff")).to_have_count(0)
    expect(page.get_by_role("button", name="Talk to a person")).to_be_visible()

    (body,) = eventually(lambda: [body.decode() for *_, body in webhook.received if b"ticket.closed" in body])
    ticket = json.loads(body)["ticket"]
    assert (ticket["id"], ticket["state"], ticket["transcript"]) == (ticket_id, "closed", [])
    assert not any(personal in body for personal in ("Ghent", "odile"))
    assert not any(readable_in(home, personal) for personal in ("Ghent", "odile@"))
    assert desk.tickets() == desk.tickets(closed=True) == []
    with pytest.raises(SupportBotError, match="has been erased"):
        desk.reopen_ticket(ticket_id)


def test_the_draft_stays_on_the_problem_after_a_remark(bot):
    talk(bot, "I want a person", "What is the lost bike fee?")
    desk = Desk(bot)
    desk.reply(desk.tickets()[0].ticket.id, "Do you have a police report?")
    talk(bot, "Yes, I'll send it this afternoon.")
    assert "$400" in draft_for(services_of(bot), desk.tickets()[0].ticket).text
