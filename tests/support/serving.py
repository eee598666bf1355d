"""Serving a run on loopback, and looking at its page."""

import threading
import time
from contextlib import contextmanager
from pathlib import Path

from fastapi.testclient import TestClient

from shadowatt.dashboard import Access, create_app
from shadowatt.dashboard.server import listen, server_for, url_of


def client_of(folder, *arguments, **options):
    return TestClient(create_app(folder, *arguments, **options), base_url="http://localhost:3001")


@contextmanager
def served(folder, access=None, **options):
    """Gives the URL of a real server."""
    server = server_for(create_app(folder, access, **options))
    with listen("127.0.0.1", 0, Access()) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            thread.join()


def eventually(find, seconds=90):
    """The first true value that `find` gives."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


class Visit:
    """A page in the browser, with all that it requested and complained of."""

    def __init__(self, page):
        self.page, self.complaints, self.requests = page, [], []
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    def drawn(self):
        self.page.wait_for_selector("main[aria-busy=false]")
        return self

    def lines(self, chart):
        """What Plotly holds for a chart, by the legend's labels."""
        script = "plot => (plot.data ?? []).map(({label, x, y}) => [label, {x, y}])"
        return dict(self.page.eval_on_selector(f"#{chart}-chart .plot", script))

    def range(self, chart="power"):
        """The time range of a chart, in epoch milliseconds."""
        return self.page.eval_on_selector(f"#{chart}-chart .plot", "plot => plot.layout.xaxis.range")

    def rows(self, selector):
        """The texts of the cells of the tables in a part."""
        script = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
        return self.page.eval_on_selector_all(f"{selector} tbody tr", script)

    def submit(self, form, **fields):
        """Gives the form's receipt."""
        for name, value in fields.items():
            field = self.page.locator(f"{form} [name={name}]")
            (field.select_option if name in ("change", "hosts") else field.fill)(value)
        self.page.locator(f"{form} button").press("Enter")
        return self.page.locator(f"{form} output")

    def assert_clean(self, origin):
        assert self.complaints == []
        assert [url for url in self.requests if not url.startswith((origin, "data:", "blob:"))] == []


def report_of(run):
    return Path(run.folder, "report.html").as_uri()
