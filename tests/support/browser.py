"""Chromium and Firefox, as they are installed on the machine."""

import re
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support import require
from tests.support.web import ADMIN_TOKEN

PHONE = {"width": 340, "height": 620}
TABS = {
    "Insights": ["Numbers", "Conversations", "Gaps", "Outdated"],
    "Knowledge": ["Documents", "Lessons", "Procedures", "Conflicts", "Preview", "Try"],
    "Settings": ["Staff"],
}

expect.set_options(timeout=30_000)


def chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@pytest.fixture(scope="module")  # while it lives, its event loop keeps asyncio.run out of this thread
def browser(request):
    with sync_playwright() as playwright:
        if getattr(request, "param", "chromium") == "chromium":
            yield playwright.chromium.launch(executable_path=require(chromium(), "Chromium"))
        else:  # This channel drives an ordinary Firefox, by WebDriver BiDi.
            program = require(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program)


in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True, scope="module")


@pytest.fixture
def new_page(browser):
    """Each page has storage of its own, as another customer's would, unless it is a tab `beside` another."""
    pages, faults = [], []

    def open_page(url, beside=None, **options):
        pages.append(beside.context.new_page() if beside else browser.new_context(**options).new_page())
        pages[-1].on("pageerror", lambda fault: faults.append(fault))
        pages[-1].goto(str(url))
        return pages[-1]

    yield open_page
    for page in pages:
        page.context.close()
    # Firefox reports a blocked request as if a script had failed.
    assert not [fault for fault in faults if not re.match("The (Same Origin Policy|page’s settings)", fault.message)]


def say(page, message):
    """Returns the reply, once it is complete."""
    page.get_by_role("textbox").last.fill(message)
    page.keyboard.press("Enter")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    return page.locator(".bot").last


def sign_in(page, token):
    page.evaluate("token => document.querySelector('support-bot').setAttribute('token', token)", token)


def staff_page(new_page, client, name=None, password=None, **options):
    page = new_page(f"{client.base_url}/admin", **options)
    for label, value in ({"Name": name, "Password": password} if name else {"Admin token": ADMIN_TOKEN}).items():
        page.get_by_label(label).fill(value)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    return page


def go(page, section):
    """Open a page of the console as a person would, by its group and then its tab."""
    group = next((group for group, tabs in TABS.items() if section in tabs), section)
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=group).click()
    if group != section:
        page.get_by_role("navigation", name=group).get_by_role("link", name=section).click()


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def faults_of(page):
    """What axe-core finds serious, and any control that is off the side."""
    violations = Axe().run(page).response["violations"]
    faults = [
        (rule["id"], rule["nodes"][0]["html"]) for rule in violations if rule["impact"] in ("serious", "critical")
    ]
    beyond = "all => all.filter(one => one.getBoundingClientRect().right > innerWidth).map(one => one.outerHTML)"
    controls = ":is(a, button, input, select, textarea, summary):not(table[tabindex] *)"  # Such a table scrolls.
    return faults + page.locator(controls).evaluate_all(beyond)
