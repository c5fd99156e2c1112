"""Chromium, as it is installed on the machine."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import require

expect.set_options(timeout=30_000)


def chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@pytest.fixture(scope="module")  # while it lives, its event loop keeps asyncio.run out of this thread
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require(chromium(), "Chromium"))


@pytest.fixture
def new_page(browser):
    """Each page has storage of its own, as another customer's would."""
    pages, faults = [], []

    def open_page(url, **options):
        pages.append(browser.new_page(**options))
        pages[-1].on("pageerror", faults.append)
        pages[-1].goto(str(url))
        return pages[-1]

    yield open_page
    for page in pages:
        page.close()
    assert not faults


def say(page, message):
    """Returns the reply, once it is complete."""
    before = page.locator(".bot[aria-busy=false]").count()
    page.get_by_role("textbox").fill(message)
    page.keyboard.press("Enter")
    expect(page.locator(".bot[aria-busy=false]")).to_have_count(before + 1)
    return page.locator(".bot").last
