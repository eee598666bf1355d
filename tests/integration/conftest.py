import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import unavailable
from support.serving import Visit

PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        unavailable("the page's tests need `chromium` on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a URL, in a zone other than the UTC that the page must show."""

    def open_page(url, **options):
        opened = Visit(browser.new_page(timezone_id="Asia/Tokyo", **options))
        opened.page.set_default_timeout(PATIENCE_MS)
        opened.page.goto(url)
        return opened

    yield open_page
    for context in browser.contexts:
        context.close()
