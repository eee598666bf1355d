import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import unavailable
from support.serving import Visit, report_of

PATIENCE_MS = 60_000
_GO_TO = "to => new Promise(done => { addEventListener('hashchange', () => done()); location.hash = to })"


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        unavailable("the page's tests need `chromium` on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def _opened(browser, url, **options):
    """In a zone other than the site's, which the page must show."""
    opened = Visit(browser.new_page(timezone_id="Asia/Tokyo", **options))
    opened.page.set_default_timeout(PATIENCE_MS)
    opened.page.goto(url)
    return opened


@pytest.fixture
def visit(browser):
    visits = []

    def open_page(url, **options):
        visits.append(_opened(browser, url, **options))
        return visits[-1]

    yield open_page
    for each in visits:
        each.page.close()


@pytest.fixture(scope="module")
def _reports(browser):
    visits = {}
    yield visits
    for each in visits.values():
        each.page.close()


@pytest.fixture
def report(browser, _reports):
    """Shows a run's report. Loading one takes seconds, so a module's tests share the page."""

    def show(run, fragment=""):
        if run.folder not in _reports:
            _reports[run.folder] = _opened(browser, report_of(run))
        opened = _reports[run.folder].drawn()
        if opened.page.evaluate("location.hash") != fragment:
            opened.page.evaluate(_GO_TO, fragment)
        return opened.drawn()

    yield show
    for each in _reports.values():
        each.assert_clean("file:")
