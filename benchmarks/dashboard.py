"""How fast the API answers and the page loads, on a week and on a year. Needs Chromium and Playwright."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.request import urlopen

from playwright.sync_api import sync_playwright

from shadowatt import pipelines
from shadowatt.dashboard import write_report
from shadowatt.formats.inputs.workload.writer import write_workload
from shadowatt.models.twin import synthetic
from shadowatt.models.units import DAY_MS, to_iso

from .measure import SHADOWATT, show_target
from .workloads import busy_site

_SCENARIOS = "scenarios: [{name: fewer-hosts, scale: {count: 0.8}}, {name: cleaner-grid, carbon: 56}]"
# Playwright's own waits poll, on the thread that is being timed.
_WATCH = """window.drawnAt = new Promise((resolve) => {
  const look = ([{ target }]) => target.ariaBusy === "false" && resolve(performance.now());
  new MutationObserver(look).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
});"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dashboard", description=__doc__)
    parser.add_argument("--surf", metavar="FOLDER", help="The SURF week. Default: a generated week like it.")
    parser.add_argument("--keep", metavar="FOLDER", help="Where to keep the two runs, to measure them again.")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    if not shutil.which("chromium"):
        sys.exit("This benchmark needs `chromium` on the PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        week, year = (f"{options.keep or scratch}/{name}" for name in ("week", "year"))
        if not os.path.exists(f"{year}/report.html"):
            _backfill_both(options.surf, week, year, scratch)
        _week(week, options.repeats)
        _year(year, options.repeats)


def _backfill_both(surf: str | None, week: str, year: str, scratch: str) -> None:
    if not surf:
        write_workload(f"{scratch}/week-in", busy_site())
    pipelines.backfill(surf or f"{scratch}/week-in", week, overwrite=True)
    write_workload(f"{scratch}/year-in", synthetic.generate(days=365))
    with open(f"{scratch}/scenarios.yaml", "w") as file:
        file.write(_SCENARIOS)
    pipelines.backfill(f"{scratch}/year-in", year, scenarios=file.name, overwrite=True)


def _week(run: str, repeats: int) -> None:
    print("A week")
    show_target("Report, MB", os.path.getsize(write_report(run)) / 1e6, most=8)
    print(f"  Writing the report, ms: {_median_ms(lambda: write_report(run), repeats):.0f}")
    with _served(run) as url:
        show_target("/api/power for all of it, ms", _answer_ms(f"{url}/api/power", repeats), most=300)
        print(f"  /api/co2_emission for all of it, ms: {_answer_ms(f'{url}/api/co2_emission', repeats):.0f}")
        show_target("Page load, s", _page_seconds(url, repeats), most=2)


def _year(run: str, repeats: int) -> None:
    print("A year of 30-second samples and readings, with two scenarios")
    begin, end = (to_iso(synthetic.START_MS + day * DAY_MS) for day in (200, 201))
    with _served(run) as url:
        day_ms = _answer_ms(f"{url}/api/power?start_time={begin}&end_time={end}", repeats)
        show_target("/api/power for one day, ms", day_ms, most=200)
        lines_ms = _answer_ms(f"{url}/api/series?start_time=1970-01-01", repeats)  # A period is never cached.
        print(f"  Reading the page's lines for all of it, ms: {lines_ms:.0f}")
        show_target("Page load, s", _page_seconds(url, repeats), most=2)
    print(f"  Report, MB: {os.path.getsize(write_report(run)) / 1e6:.2f}")


@contextmanager
def _served(run: str) -> Iterator[str]:
    with subprocess.Popen(
        [*SHADOWATT, "serve", run, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def _answer_ms(url: str, repeats: int) -> float:
    return _median_ms(lambda: urlopen(url).read(), repeats)


def _median_ms(action: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        began = time.perf_counter()
        action()
        return 1000 * (time.perf_counter() - began)

    return statistics.median(once() for _ in range(repeats))


def _page_seconds(url: str, repeats: int) -> float:
    """From navigation until every chart is drawn, each time with an empty cache."""
    times_ms = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(repeats):
            page = browser.new_page(viewport={"width": 1366, "height": 800})
            page.wait_for_timeout(1000)  # For the browser's own start.
            page.add_init_script(_WATCH)
            page.goto(url)
            times_ms.append(page.evaluate("drawnAt"))
            page.close()
    return statistics.median(times_ms) / 1000


if __name__ == "__main__":
    main()
