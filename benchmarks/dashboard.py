"""How fast the API answers and the page loads, on a week and on years. Needs Chromium and Playwright."""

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

import numpy as np
from playwright.sync_api import sync_playwright

from shadowatt import pipelines
from shadowatt.dashboard import write_report
from shadowatt.formats import Run
from shadowatt.formats.inputs.workload.writer import write_workload
from shadowatt.formats.run.headers import write_metadata
from shadowatt.formats.run.summary import summarise
from shadowatt.formats.run.writer import RowWriter
from shadowatt.formats.storage import LOCAL
from shadowatt.models import Topology
from shadowatt.models.inputs.tables import table_of
from shadowatt.models.outputs import results
from shadowatt.models.twin import synthetic
from shadowatt.models.units import DAY_MS, HOUR_MS, to_iso

from .measure import SHADOWATT, show_target
from .read_meters import HOST
from .workloads import busy_site

_SCENARIOS = "scenarios: [{name: fewer-hosts, scale: {count: 0.8}}, {name: cleaner-grid, carbon: 56}]"
# Playwright's own waits poll, on the thread that is being timed.
_WATCH = """window.drawnAt = new Promise((resolve) => {
  const isInView = (figure) => figure.checkVisibility() && figure.getBoundingClientRect().top < innerHeight;
  let firstScreen;
  const look = () => {
    const seen = [...document.querySelectorAll("figure")].filter(isInView);
    if (seen.length && seen.every((figure) => figure.ariaBusy === "false")) firstScreen ??= performance.now();
    if (document.querySelector("main").ariaBusy === "false") resolve([firstScreen, performance.now()]);
  };
  new MutationObserver(look).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
});"""
NODES = 5000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dashboard", description=__doc__)
    parser.add_argument("--surf", metavar="FOLDER", help="The SURF week. Default: a generated week like it.")
    parser.add_argument("--keep", metavar="FOLDER", help="Where to keep the runs, to measure them again.")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    if not shutil.which("chromium"):
        sys.exit("This benchmark needs `chromium` on the PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        week, year = (f"{options.keep or scratch}/{name}" for name in ("week", "year"))
        if not os.path.exists(f"{year}/report.html"):
            _backfill_both(options.surf, week, year, scratch)
        if not os.path.exists(f"{year}-of-nodes"):
            _widen(year, f"{year}-of-nodes")
        _week(week, options.repeats)
        _year(year, options.repeats)
        _large_site(f"{year}-of-nodes", options.repeats)


def _backfill_both(surf: str | None, week: str, year: str, scratch: str) -> None:
    if not surf:
        write_workload(f"{scratch}/week-in", busy_site())
    pipelines.backfill(surf or f"{scratch}/week-in", week, overwrite=True)
    write_workload(f"{scratch}/year-in", synthetic.generate(days=365))
    with open(f"{scratch}/scenarios.yaml", "w") as file:
        file.write(_SCENARIOS)
    pipelines.backfill(f"{scratch}/year-in", year, scenarios=file.name, overwrite=True)


def _widen(year: str, folder: str) -> None:
    """The year with NODES hosts, and generated rows for their hours, which take long to simulate."""
    run, random = Run(shutil.copytree(year, folder)), np.random.default_rng(0)
    site = Topology.model_validate({"clusters": [{"hosts": [HOST | {"names": f"c[0000-{NODES - 1}]"}]}]})
    names, writer = site.host_names(), RowWriter()
    latest = run.table(results.NODES).take(np.zeros(NODES, int)).set_column(1, "host_name", [names])
    replaced = dict.fromkeys([results.CONFIGURED_TOPOLOGY, results.CALIBRATED_TOPOLOGY], site.as_written())
    writer.write(results.Rows(0, False, {}, replaced | {results.NODES: latest}), folder, LOCAL)
    for day in range(365):
        load = random.integers(0, 100, 24 * NODES) / 100
        hours = table_of(
            results.SCHEMAS[results.COMPARED_NODES],
            timestamp=synthetic.START_MS + day * DAY_MS + np.arange(1, 25).repeat(NODES) * HOUR_MS,
            node=names * 24,
            metered_kwh=(0.2 + 0.3 * load) * random.normal(1, 0.03, len(load)),
            model_kwh=0.2 + 0.3 * load,
            cpu_load=load,
            metered_share=1.0,
        )
        writer.write(results.Rows(0, False, {results.COMPARED_NODES: hours}), folder, LOCAL)


def _large_site(run: str, repeats: int) -> None:
    print(f"That year with {NODES:,} metered nodes")
    with _served(run) as url:
        _show_page_load(url, repeats, most=1.5)
        print(f"  One node's history, ms: {_answer_ms(f'{url}/api/node-history?node=c0042', repeats):.0f}")
        metadata, day_ms = Run(run).metadata, synthetic.START_MS + 364 * DAY_MS

        def update() -> None:
            """What an open page asks for after each window. New metadata empties the server's caches."""
            write_metadata(run, metadata | {"finished": False, "stream": {}}, LOCAL)
            for path in ("overview", f"series?start_time={to_iso(day_ms)}"):
                urlopen(f"{url}/api/{path}").read()

        print(f"  An update of the live page, ms: {_median_ms(update, repeats):.0f}")
        print(f"  A summary, which that does not make, ms: {_median_ms(lambda: summarise(Run(run)), 1):.0f}")
        write_metadata(run, metadata, LOCAL)
    print(f"  Report, MB: {os.path.getsize(write_report(run)) / 1e6:.2f}")


def _week(run: str, repeats: int) -> None:
    print("A week")
    show_target("Report, MB", os.path.getsize(write_report(run)) / 1e6, most=8)
    print(f"  Writing the report, ms: {_median_ms(lambda: write_report(run), repeats):.0f}")
    with _served(run) as url:
        show_target("/api/power for all of it, ms", _answer_ms(f"{url}/api/power", repeats), most=300)
        print(f"  /api/co2_emission for all of it, ms: {_answer_ms(f'{url}/api/co2_emission', repeats):.0f}")
        _show_page_load(url, repeats)


def _year(run: str, repeats: int) -> None:
    print("A year of 30-second samples and readings, with two scenarios")
    begin, end = (to_iso(synthetic.START_MS + day * DAY_MS) for day in (200, 201))
    with _served(run) as url:
        day_ms = _answer_ms(f"{url}/api/power?start_time={begin}&end_time={end}", repeats)
        show_target("/api/power for one day, ms", day_ms, most=200)
        lines_ms = _answer_ms(f"{url}/api/series?start_time=1970-01-01", repeats)  # A period is never cached.
        print(f"  Reading the page's lines for all of it, ms: {lines_ms:.0f}")
        _show_page_load(url, repeats)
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


def _show_page_load(url: str, repeats: int, most: float = 2) -> None:
    """From navigation until the charts in view are drawn, and until all are, with an empty cache."""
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
    first_s, whole_s = np.median(times_ms, axis=0) / 1000
    show_target("First screen, s", first_s, most=most)
    print(f"  The whole page, s: {whole_s:.2f}")


if __name__ == "__main__":
    main()
