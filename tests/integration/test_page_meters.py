"""What the page makes of a faulty meter, and of input that was left out."""

import json
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from shadowatt import pipelines
from shadowatt.models.units import to_datetime
from support.serving import served
from support.workloads import T0, host, ms, task, tasks, topology, write_folder


@pytest.fixture(scope="module")
def faulty_run(tmp_path_factory):
    """Two meters from the run's very start, with a negative cell, a column of degrees, and a cap of 10 W."""
    folder = tmp_path_factory.mktemp("faulty")
    workload = write_folder(folder / "in", topology(host(count=2)), tasks(task(0, [(3600, 4000)], 4)))
    rows = [
        f"{to_datetime(T0) + timedelta(minutes=n)},{300 + n % 3},{-1 if n == 7 else 100},21"
        for n in range(61)
    ]
    (folder / "power.csv").write_text("\n".join(["time,pdu_a_w,pdu_b_w,temperature_c", *rows]))
    cap = {"timestamp": ms(3000), "node": "H-0", "action": "rapl.set_power_cap_watts", "capWatts": 10}
    (folder / "controls.jsonl").write_text(json.dumps(cap))
    return pipelines.backfill(
        workload, folder / "run", power=folder / "power.csv", controls=folder / "controls.jsonl"
    )


def test_an_outage_has_its_real_length(report, run):
    [silence] = [row for row in report(run).rows("#alerts") if row[0] == "Silent meter"]
    assert silence[1:] == ["2025-03-03 08:20", "1.7 h", "The meter has sent nothing"]


def test_no_line_crosses_an_outage_however_few_readings_are_in_view(report, visit, run):
    seconds = 30_000, 36_000
    fragment = "#from={:%FT%TZ}&to={:%FT%TZ}".format(*(to_datetime(ms(each)) for each in seconds))
    with served(run.folder) as url:
        for opened in (report(run, fragment), visit(url + fragment).drawn()):
            x, y = opened.lines("power")["Measured"].values()
            assert opened.range() == list(map(ms, seconds))
            assert (x[y.index(None) - 1], x[y.index(None) + 1]) == (ms(30_000), ms(36_000))


def test_an_absurd_reading_is_marked_and_leaves_the_chart_readable(report, run):
    opened = report(run)
    script = "plot => [plot.layout.yaxis.range[1], plot.data.at(-1).text]"
    top_w, texts = opened.page.eval_on_selector("#power-chart .plot", script)
    assert top_w < 1500 and texts == ["9,000 W"]
    assert opened.lines("power")["Off the scale"]["x"] == [pytest.approx(ms(50_040), abs=120_000)]
    assert "off the scale" in opened.page.inner_text("#power-chart figcaption")


def test_a_click_on_an_alerts_mark_zooms_to_it(report, run):
    opened = report(run)
    opened.page.locator("#power-chart").scroll_into_view_if_needed()
    marks = opened.lines("power")["Alert"]["x"]
    mark = (
        opened.page.locator("#power-chart .xy2 .trace").first.locator(".point").nth(marks.index(ms(30_000)))
    )
    mark.click(force=True, delay=100)
    expect(opened.page.locator("#detail")).to_contain_text("Every sample")
    assert opened.drawn().range() == [ms(27_000), ms(39_000)]


def test_all_that_was_left_out_is_listed_with_its_own_reason(report, faulty_run):
    opened = report(faulty_run)
    listed = opened.page.inner_text("#set-aside")
    assert ["Records rejected\npower.csv", "a value is negative, so there is no reading", "1"] in opened.rows(
        "#set-aside"
    )
    assert "temperature_c" in listed and "missing" not in listed and "Nothing" not in listed


def test_a_first_reading_at_the_runs_start_is_no_complaint(report, faulty_run):
    assert "outside the run" not in report(faulty_run).page.inner_text("main")


def test_a_cap_shows_as_it_was_applied_and_says_why(report, faulty_run):
    _, hosts, control = report(faulty_run).rows("#caps")[0]
    assert hosts == "H-0"
    assert control == "A cap of 80.0 W\n10 W is below the lowest cap that the hosts allow (raplCapMinW)."
