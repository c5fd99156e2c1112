"""Running the bot with no terminal: documents and staff in the console."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from bot.desk.staff import Staff
from bot.store.tables import turns
from bot.support_bot import services_of
from tests.support import eventually, free_port, readable_in
from tests.support.browser import click, go, staff_page
from tests.support.sites import Site, page
from tests.support.web import PASSWORD, Console

KAYAKS = b"# Kayaks\n\nA kayak costs $30 a day."


def test_a_newcomer_goes_from_no_documents_to_the_tag(serve, new_page, tmp_path):
    client = serve(home=tmp_path / "empty", private_sites=True)
    staff = staff_page(new_page, client)
    files = {"kayaks.md": KAYAKS, "broken.pdf": b"no PDF"}
    staff.get_by_label("Files").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    )
    click(staff, "Upload")
    expect(staff.get_by_role("row", name="broken.pdf")).to_contain_text("Not read", timeout=120_000)
    with Site({"/help/": page("Canoes", "<p>A canoe costs $45 a day, with two paddles.</p>")}) as site:
        staff.get_by_label("Address").fill(f"{site.origin}/help/")
        click(staff, "Read the site")
        staff.get_by_role("link", name="Canoes").click()
    expect(staff.get_by_role("article")).to_contain_text("$45")
    go(staff, "Try")
    staff.get_by_label("Your question").fill("How much is a kayak?")
    click(staff, "Ask")
    expect(staff.get_by_role("article")).to_contain_text("$30")
    assert not services_of(client.bot).database.rows(turns.select())
    go(staff, "Settings")
    expect(staff.locator("pre")).to_have_text(f'<script src="{client.base_url}/widget.js" defer></script>')
    go(staff, "Documents")
    staff.get_by_role("link", name="Kayaks").click()
    staff.get_by_text("Delete this file").click()
    click(staff, "Delete for good")
    expect(staff.get_by_text("1 removed")).to_be_visible()
    assert [passage.title for passage in client.bot.search("kayak")] == ["Canoes"]


def test_a_site_on_this_machine_is_refused_by_any_name(serve):
    console = Console(serve())
    with Site({}) as site:
        port = httpx.URL(site.origin).port
        for host in ("127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"):
            assert "SUPPORTBOT_PRIVATE_SITES" in console.post("/documents/site", address=f"http://{host}:{port}/").text
        assert not site.log
    assert console.post("/documents/site", address="file:///tmp").status_code == 400


def test_an_upload_has_a_limit_and_names_no_path(serve, tmp_path):
    client = serve(upload_megabytes=1)
    console = Console(client)
    assert "1 MB" in console.post("/documents/upload", files={"files": ("a.md", b"x" * 2**20)}).text
    assert "Save it as" in console.post("/documents/upload", files={"files": ("a.exe", b"x")}).text
    console.post("/documents/upload", files={"files": ("../../kayaks.md", KAYAKS)})
    eventually(lambda: "1 added" in console.get("/documents").text)
    assert client.bot.search("kayak")[0].path == "uploaded/kayaks.md"
    assert not list(tmp_path.rglob("kayaks.md"))


def test_accounts_have_roles_and_a_sign_in_ends_on_the_server(serve, home):
    client = serve()
    admin = Console(client)
    assert "10 to" in admin.post("/staff", name="Dana", password="short", role="agent").text
    admin.post("/staff", name="Dana", password=PASSWORD, role="agent")
    assert "is taken" in admin.post("/staff", name="dana", password=PASSWORD, role="admin").text
    assert not readable_in(home, PASSWORD)
    dana = Console(client, name="DANA", password=PASSWORD)
    assert [dana.get(path).status_code for path in ("/tickets", "/documents", "/staff", "/preview")] == [
        200,
        403,
        403,
        403,
    ]
    answer = client.bot.ask("hello", "ken")
    assert dana.post(f"/conversations/{answer.id}/erase").status_code == 403
    admin.post("/staff/change", name="Dana", role="admin")
    assert "another admin" in dana.post("/staff/remove", name="dana").text
    assert dana.post("/account", current=PASSWORD, password=PASSWORD * 2).status_code == 303
    assert dana.get("/tickets").status_code == 401
    dana = Console(client, name="Dana", password=PASSWORD * 2)
    admin.post("/staff/remove", name="Dana")
    admin.post("/sign-out")
    assert (dana.get("/").status_code, admin.get("/").status_code) == (401, 401)


def test_guessing_is_limited(serve):
    client = serve(admin_token=None)
    Staff(services_of(client.bot).database, None).add("Dana", PASSWORD, "agent")
    assert Console(client, token="").entry.status_code == 401
    codes = [Console(client, name="Dana", password="a wrong guess").entry.status_code for _ in range(21)]
    assert set(codes) == {401, 429}


@pytest.mark.parametrize("path", ["/tickets/%00", "/lessons/%00", "/documents/one?path=%00", f"/tickets?page={10**30}"])
def test_a_strange_address_gets_a_page(serve, path):
    assert Console(serve()).get(path).status_code in (404, 422)


def test_each_job_has_its_own_result_and_outlasts_a_restart(serve, bot):
    services, down = services_of(bot), f"http://127.0.0.1:{free_port()}/help/"
    with services.database.lock("sync jobs"):  # Meanwhile no job can start.
        first = serve(private_sites=True)
        console = Console(first)
        console.post("/documents/site", address=down)
        console.post("/documents/upload", files=[("files", ("kayaks.md", KAYAKS)), ("files", ("empty.md", b""))])
        assert console.get("/documents").text.count("Waiting its turn") == 2
        first.bot.close()
    console = Console(serve(private_sites=True))
    eventually(lambda: "1 added" in console.get("/documents").text)
    assert re.search(rf'notice bad" role="status">\s*{down}', console.get("/documents").text)


def test_before_the_first_document_each_page_says_what_to_do(serve, tmp_path):
    console = Console(serve(home=tmp_path / "empty"))
    for path in (
        "tickets",
        "conversations",
        "gaps",
        "outdated",
        "lessons",
        "procedures",
        "conflicts",
        "preview",
        "try",
    ):
        page = console.get(f"/{path}")
        assert (page.status_code, "didn't work" in page.text) == (200, False), path
    assert "/admin/documents" in console.get("/try").text.partition("<h1>")[2]


def test_a_file_is_previewed_published_and_taken_out_again(serve, new_page):
    client = serve()
    client.bot.ask("How much is a kayak?", "ken")
    staff = staff_page(new_page, client)
    go(staff, "Preview")
    staff.locator("[type=file]").set_input_files({"name": "kayaks.md", "mimeType": "text/plain", "buffer": KAYAKS})
    click(staff, "Run the preview")
    expect(staff.get_by_role("article")).to_contain_text("$30")
    assert "$30" not in client.bot.ask("How much is a kayak?").text
    click(staff, "Publish these files")
    expect(staff.get_by_text("1 added")).to_be_visible()
    assert "$30" in client.bot.ask("How much is a kayak?").text
    staff.goto(f"{client.base_url}/admin/documents/one?path=uploaded/kayaks.md")
    click(staff, "Take this page out")
    expect(staff.get_by_text("Taken out")).to_be_visible()
    assert "$30" not in client.bot.ask("How much is a kayak?").text


def test_a_suggestion_can_be_picked_under_try(serve, new_page, never_sure):
    staff = staff_page(new_page, serve())
    go(staff, "Try")
    staff.get_by_label("Your question").fill("What does a plan cost?")
    click(staff, "Ask")
    title = staff.get_by_role("article").get_by_role("listitem").first.inner_text().partition(" › ")[0]
    staff.get_by_label("Your next message").fill("2")
    click(staff, "Ask")
    expect(staff.get_by_role("article").last).to_contain_text(title)
    expect(staff.get_by_text("replied from it")).to_be_visible()
