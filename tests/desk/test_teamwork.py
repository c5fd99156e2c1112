"""Several people at one desk: each sees the others, and nobody acts on what is no longer so."""

import httpx
import pytest
from playwright.sync_api import expect

from bot import SupportBotError
from bot.desk import Desk
from bot.desk.staff import Staff
from bot.support_bot import services_of
from tests.support import command, eventually, readable_in, talk
from tests.support.browser import click, faults_of, go, staff_page
from tests.support.mail import mail_server
from tests.support.web import PASSWORD, Console


@pytest.fixture
def team(serve):
    """Start a server with the agents Dana and Eli, and a ticket of Ken's."""

    def start(**settings):
        client = serve(**settings)
        client.staff, client.desk = Staff(services_of(client.bot).database, None), Desk(client.bot)
        for name in ("Dana", "Eli"):
            client.staff.add(name, PASSWORD, "agent")
        talk(client.bot, "I want a person, my email is ken@example.com", "My card was charged twice")
        client.ticket = client.desk.tickets()[0].ticket.id
        return client

    return start


def on_ticket(new_page, client, name):
    page = staff_page(new_page, client, name, PASSWORD)
    page.goto(f"{client.base_url}/admin/tickets/{client.ticket}")
    return page


def staff_replies(client):
    return [exchange.answer.text for exchange in client.bot.transcript("ken", "s1") if exchange.author]


def test_two_staff_on_one_ticket_see_each_other_and_the_second_reply_is_held_back(team, new_page):
    client = team()
    dana, eli = (on_ticket(new_page, client, name) for name in ("Dana", "Eli"))
    expect(dana.get_by_text("Eli has this open")).to_be_visible()
    eli.get_by_label("Your reply").fill("We can't refund that.")
    expect(dana.get_by_text("Eli is typing")).to_be_visible()
    dana.get_by_label("Your reply").fill("It is refunded.")
    dana.get_by_role("button", name="Send").dblclick()
    expect(eli.get_by_role("log")).to_contain_text("It is refunded.")

    click(eli, "Send")
    expect(eli.get_by_role("alert")).to_contain_text("Something new has happened")
    expect(eli.get_by_label("Your reply")).to_have_value("We can't refund that.")
    assert staff_replies(client) == ["It is refunded."]
    assert not faults_of(eli)

    eli.get_by_label("Your reply").fill("Dana, was the 2*3*4 rule met?")
    click(eli, "Add as a note")
    expect(dana.get_by_role("log")).to_contain_text("Note by Eli, for staff only")
    expect(eli.get_by_label("Your reply")).to_be_empty()
    assert "rule met" not in client.get("/v1/transcript", params={"user": "ken", "session": "s1"}).text


def test_a_close_or_a_send_on_an_old_version_does_nothing_and_a_repeated_send_goes_once(team):
    client = team()
    desk, seen = client.desk, client.desk.tickets()[0].ticket.version
    assert len({desk.reply(client.ticket, "Is 2*3*4 right?", seen=seen).answer.id for _ in range(2)}) == 1
    seen = desk.tickets()[0].ticket.version
    talk(client.bot, "Wait, there is a third charge")
    for act in (desk.close_ticket, desk.hand_back, lambda ticket, seen: desk.reply(ticket, "Bye", seen=seen)):
        with pytest.raises(SupportBotError, match="Something new"):
            act(client.ticket, seen=seen)
    assert (staff_replies(client), desk.tickets()[0].ticket.holder) == (["Is 2*3*4 right?"], "Support")
    assert "Is 2*3*4 right?" in Console(client).get(f"/tickets/{client.ticket}").text


def test_a_draft_outlasts_a_link_a_closing_and_the_end_of_the_sign_in(team, new_page):
    client = team()
    dana = on_ticket(new_page, client, "Dana")
    box, url = dana.get_by_label("Your reply"), dana.url
    box.fill("Half a")
    go(dana, "Gaps")
    dana.goto(url)
    expect(box).to_have_value("Half a")

    client.desk.close_ticket(client.ticket)
    click(dana, "Send")
    expect(dana.get_by_role("alert")).to_contain_text("is closed")
    click(dana, "Reopen")
    expect(box).to_have_value("Half a")

    dana.context.clear_cookies()
    box.fill("Half a thought")
    click(dana, "Send")
    dana.get_by_label("Name").fill("Dana")
    dana.get_by_label("Password").fill(PASSWORD)
    dana.keyboard.press("Enter")
    expect(box).to_have_value("Half a thought")
    assert dana.url == url


def test_tickets_are_assigned_listed_by_owner_and_released_with_their_agent(team, new_page):
    client = team()
    dana = on_ticket(new_page, client, "Dana")
    eli = Console(client, name="Eli", password=PASSWORD)
    click(dana, "Take it")
    expect(dana.get_by_role("log")).to_contain_text("Dana assigned it to Dana")
    assert "Dana has taken" in eli.post(f"/tickets/{client.ticket}/assign", to="Eli", was="").text
    go(dana, "Inbox")
    views = dana.get_by_role("navigation", name="Views").get_by_role("link")
    expect(views).to_have_text(["Open 1", "Mine 1", "Unassigned 0", "For approval 0", "Closed"])
    assert client.ticket not in eli.get("/tickets?view=mine").text

    Desk(client.bot, author="Dana").reply(client.ticket, "Let me look.")
    client.staff.remove("dana")
    ticket = client.desk.tickets()[0].ticket
    assert (ticket.state, ticket.assignee, bool(ticket.waiting)) == ("waiting", None, True)


def test_the_browser_notifies_of_a_new_wait_without_the_customers_words(team, new_page):
    client = team()
    dana = staff_page(new_page, client, "Dana", PASSWORD)
    dana.add_init_script(
        "window.Notification = class { static permission = 'granted'; constructor(text) { window.told = text } }"
    )
    go(dana, "Gaps")
    expect(dana.locator("#badge")).to_have_text("1")
    talk(client.bot, "agent please", user="ann")
    expect(dana.locator("#badge")).to_have_text("2")
    assert dana.evaluate("window.told") == "A customer is waiting"


def test_handing_back_and_undoing_tell_the_truth(team):
    client = team()
    desk = client.desk
    desk.hand_back(client.ticket)
    assert "has had no reply" in talk(client.bot, "what is the status of my ticket?").text
    Desk(client.bot, author="Dana").reply(client.ticket, "Hello")
    talk(client.bot, "Hello to you")
    before = desk.tickets()[0].ticket
    Desk(client.bot, author="Eli").close_ticket(client.ticket)
    after = desk.reopen_ticket(client.ticket, as_it_was=True)
    assert (after.holder, after.waiting) == ("Dana", before.waiting)
    assert "Eli closed it" in Console(client).get(f"/tickets/{client.ticket}").text


def test_a_refused_address_is_shown_and_the_reply_goes_again_to_the_corrected_one(team, new_page):
    with mail_server() as (mailbox, settings):
        mailbox.unknown.add("ken@example.com")
        client = team(**settings)
        client.desk.reply(client.ticket, "It is refunded.")
        client.desk.close_ticket(client.ticket)
        dana = on_ticket(new_page, client, "Dana")
        expect(dana.get_by_text("Not mailed: the address was refused")).to_be_visible()
        dana.get_by_text("Correct the contact").click()
        dana.get_by_label("Email address or phone number").fill("ken@example.org")
        click(dana, "Save")
        click(dana, "Send it again")
        expect(dana.get_by_text("Mailed", exact=True)).to_be_visible()
    assert [message.get_content().split("\r\n")[0] for to, message in mailbox if to == ["ken@example.org"]] == [
        "It is refunded."
    ]


def test_an_address_that_was_corrected_while_the_ticket_was_closed_is_the_one_mailed(team):
    with mail_server() as (mailbox, settings):
        client = team(**settings)
        client.desk.close_ticket(client.ticket)
        client.bot.remember("ken", "email", "ken@example.org")
        client.desk.reopen_ticket(client.ticket)
        client.desk.reply(client.ticket, "Hello again")
        assert eventually(lambda: [to for to, _ in mailbox if to != ["help@example.com"]]) == [["ken@example.org"]]


def test_a_search_finds_an_email_a_corrected_name_a_note_and_a_closed_ticket(team):
    client = team()
    client.desk.note(client.ticket, "Asked the accountant")
    client.desk.close_ticket(client.ticket)
    client.bot.remember("ken", "name", "Kenji Okafor")
    console = Console(client)
    for words in ("ken@example.com", "okafor", client.ticket.lower()):
        assert f"/tickets/{client.ticket}" in console.get(f"/tickets?q={words}").text
        assert [heading.user for heading in client.desk.conversations(words)] == ["ken"]
    assert f"/tickets/{client.ticket}" in console.get("/tickets?q=accountant").text
    assert "No ticket matches" in console.get("/tickets?q=content").text


def test_notes_and_drafts_go_with_the_customer(team, home):
    client = team()
    client.desk.note(client.ticket, "Lives above the bakery")
    Console(client).post(f"/tickets/{client.ticket}/here", has_typed="true", text="Dear Mr Okafor")
    assert all(readable_in(home, words) for words in ("bakery", "Okafor"))
    client.bot.forget("ken")
    assert not any(readable_in(home, words) for words in ("bakery", "Okafor"))


def test_the_admin_token_cant_reply_as_a_colleague_and_the_command_needs_no_author(team):
    client = team()
    assert "colleague" in Console(client).post(f"/tickets/{client.ticket}/reply", text="Hi", author=" dana").text
    assert command("reply", client.ticket, "Hello").returncode == 0
    assert staff_replies(client) == ["Hello"]


@pytest.mark.parametrize(
    ("then", "goes_to"), [("/gaps?days=7", "/admin/gaps?days=7"), ("https://example.com", "/admin/")]
)
def test_signing_in_goes_on_only_within_the_console(team, then, goes_to):
    fields = {"name": "Dana", "password": PASSWORD, "then": then}
    assert httpx.post(f"{team().base_url}/admin/sign-in", data=fields).headers["location"] == goes_to
