"""What an admin sets in the console, with no terminal and no restart."""

import re
import subprocess
import tomllib

import httpx
import pytest
from playwright.sync_api import expect

from bot.web.admin.language import FOLDER, words_in
from tests.support import ROOT, command, eventually, free_port, readable_in, talk
from tests.support.browser import click, faults_of, go, say
from tests.support.files import photo
from tests.support.llm import Failure, citing
from tests.support.web import PASSWORD, Console, server_process

KEY = "sk-the-key-of-the-shop"


def test_from_an_empty_home_to_a_branded_widget_with_an_llm(new_page, llm, tmp_path):
    llm.script["answer"] = citing("Hiring a kayak costs $30 a day {}.", "$30")
    with (
        (tmp_path / "log").open("w") as log,
        server_process(log=log, admin_token="", llm_base_url=llm.settings["llm_base_url"]) as client,
    ):
        link = [client.process.stdout.readline() for _ in range(2)][-1].strip()
        lead = new_page(link)
        assert not faults_of(lead)
        lead.get_by_label("Name").fill("Lena")
        lead.get_by_label("Password").fill(PASSWORD)
        lead.keyboard.press("Enter")
        lead.get_by_label("Files").set_input_files(
            {"name": "kayaks.md", "mimeType": "text/plain", "buffer": b"# Kayaks\n\nA kayak costs $30 a day."}
        )
        assert httpx.get(link).status_code == 404
        click(lead, "Upload")
        expect(lead.get_by_text("1 added")).to_be_visible(timeout=120_000)

        go(lead, "Settings")
        lead.get_by_label("Model").fill("openai:scripted")
        lead.get_by_label("Key").fill(KEY)
        llm.script["check"] = [Failure(401), "OK", "OK"]
        click(lead, "Test it")
        expect(lead.get_by_role("alert")).to_contain_text("key")
        click(lead, "Test it")
        expect(lead.get_by_text("The model answers")).to_be_visible()
        lead.locator("#llm").get_by_role("button", name="Save").click()
        expect(lead.get_by_text("Answers are written by")).to_be_visible()

        lead.get_by_label("Its name").fill("Paddle <b>Pal</b>")
        lead.get_by_label("Colour").fill("#aa0033")
        lead.get_by_label("Logo").set_input_files({"name": "logo.png", "mimeType": "image/png", "buffer": photo("PNG")})
        lead.get_by_label("Welcome text").fill("Ahoy!")
        lead.get_by_role("textbox", name="Suggested questions").fill("How much is a kayak?")
        expect(lead.locator("support-bot h2")).to_have_text("Paddle <b>Pal</b>")
        lead.get_by_label("Time zone").fill("London")
        lead.locator("#hours").get_by_role("button", name="Save").click()  # Any of them saves the whole page.
        expect(lead.get_by_role("alert")).to_contain_text("Europe/London")
        lead.get_by_label("Time zone").fill("Europe/London")
        lead.locator("#hours").get_by_role("button", name="Save").click()
        expect(lead.locator("#hours").get_by_role("status")).to_be_visible()
        assert KEY not in lead.content()

        customer = new_page(client.base_url)
        header = customer.get_by_role("dialog", name="Paddle <b>Pal</b>").locator("header")
        expect(header).to_have_css("background-color", "rgb(170, 0, 51)")
        expect(header.locator("img")).to_be_visible()
        assert not faults_of(customer)
        click(customer, "How much is a kayak?")
        expect(customer.get_by_role("log")).to_contain_text(re.compile("Ahoy!.*Hiring a kayak costs"))
    assert llm.calls()[-1]["key"] == f"Bearer {KEY}"
    assert command("backup", tmp_path / "copy").returncode == 0
    assert not any(KEY.encode() in (tmp_path / name).read_bytes() for name in ("copy", "log"))


def test_a_change_reaches_another_process_with_no_restart(serve, new_page):
    console = Console(serve())
    with server_process(log=subprocess.DEVNULL) as other:

        def status():
            return httpx.post(f"{other.base_url}/v1/sessions", headers={"Origin": "https://shop.example"}).status_code

        assert status() == 403
        console.post("/settings", allowed_origins="https://shop.example/")
        console.post("/settings", support_team="the Paddle crew")
        console.post("/settings", widget_name="Paddle Pal")
        eventually(lambda: status() != 403)
        page = new_page(other.base_url)
        expect(page.get_by_role("dialog", name="Paddle Pal")).to_be_visible()
        expect(say(page, "agent please")).to_contain_text("the Paddle crew")


def test_a_field_that_was_left_alone_does_not_undo_a_colleagues_change(serve):
    console = Console(serve())
    console.post("/settings", widget_name="Paddle Pal")
    console.post("/settings", widget_name="", was_widget_name="", support_team="the crew", was_support_team="")
    assert all(f'<input value="{words}"' in console.get("/settings").text for words in ("Paddle Pal", "the crew"))
    assert "changed this to “Paddle Pal”" in console.post("/settings", widget_name="Oar", was_widget_name="").text


def test_what_the_server_sets_wins_and_is_shown_as_locked(serve):
    client = serve(support_team="the night shift")
    console = Console(client)
    console.post("/settings", support_team="the Paddle crew")
    assert re.search(r'value="the night shift"[^>]* disabled.*?Locked', console.get("/settings").text, re.DOTALL)
    assert "the night shift" in talk(client.bot, "agent please").text


@pytest.mark.parametrize(
    ("field", "value", "fix"),
    [
        ("llm", "ollama:qwen3", "one of: openai"),
        ("llm_api_key", "sk-a b", "the key alone"),
        ("support_hours", "always", "Mon-Fri"),
        ("support_timezone", "Mars/Olympus", "zone"),
        ("widget_color", "red;}", "#"),
        ("allowed_origins", "shop.example/help", "https://"),
    ],
)
def test_a_faulty_value_names_the_fix_and_saves_nothing(serve, field, value, fix):
    console = Console(serve())
    refusal = console.post("/settings", persona="A pirate", **{field: value})
    assert (refusal.status_code, "A pirate" in refusal.text) == (400, True)
    assert fix in re.search(r'notice bad" role="alert">(.*?)</p>', refusal.text)[1]
    assert "A pirate" not in console.get("/settings").text


def test_no_address_is_settable_and_a_key_is_removed_for_good(serve, llm, home, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")  # The vendor is down.
    console = Console(serve())
    fields = {"llm": "openai:gpt-4.1-mini", "llm_api_key": KEY, "llm_base_url": llm.settings["llm_base_url"]}
    assert "the model does not answer" in console.post("/settings", **fields).text
    assert (llm.requests, "A key is saved" in console.get("/settings").text) == ([], True)
    assert "A key is saved" not in console.post("/settings", llm="anthropic:claude-haiku-4-5").text
    console.post("/settings", llm="", remove_llm_api_key="on")
    assert not readable_in(home, KEY)


def test_the_console_follows_the_browsers_language_until_another_is_chosen(serve, new_page):
    page = new_page(f"{serve().base_url}/admin/gaps", locale="zh-TW")
    expect(page.get_by_role("button", name="登入")).to_be_visible()
    page.get_by_role("link", name="English").click()
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    assert page.url.endswith("/admin/gaps")


def test_the_chinese_catalogue_has_just_what_the_pages_say_and_no_blank_of_its_own():
    templates = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "bot/web/admin/templates").glob("*.html"))
    said = set(re.findall(r'\b_\("((?:[^"\\]|\\.)*)"', templates))
    assert said == tomllib.loads((FOLDER / "zh-Hans.toml").read_text(encoding="utf-8"))["pages"].keys()
    for english, chinese in words_in("zh-Hans").translations.items():
        assert set(re.findall(r"{\w+}", chinese)) <= set(re.findall(r"{\w+}", english)), english
