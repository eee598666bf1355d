"""The report and the served page of finished runs, in Chromium."""

import re
import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from shadowatt import pipelines
from shadowatt.config.settings import Settings
from shadowatt.dashboard import Access, write_report
from shadowatt.formats.run.writer import create_run
from shadowatt.models.units import HOUR_MS, MINUTE_MS, to_ms
from support.cli import shadowatt
from support.serving import report_of, served
from support.workloads import ms

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
OVERFLOWING = """[...document.querySelectorAll('.card, .listing')]
  .filter(box => box.scrollWidth > box.clientWidth + 1 || box.scrollHeight > box.clientHeight + 1)
  .map(box => box.innerText)"""


@pytest.fixture(params=["report", "served"])
def url(request, run, tmp_path):
    if request.param == "report":  # Alone in a folder, as a colleague gets it.
        yield Path(shutil.copy(f"{run.folder}/report.html", tmp_path)).as_uri()
    else:
        with served(run.folder) as address:
            yield address


def zoom_by_dragging(page):
    """From the first hour of the day to the third."""
    page.locator("#power-chart").scroll_into_view_if_needed()
    box = page.locator("#power-chart .nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 24, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 8, box["y"] + 100, steps=4)
    page.mouse.up()
    expect(page.locator("#detail")).to_contain_text("Every sample")


def test_the_page_shows_the_run_and_keeps_its_names_as_text(url, visit, run, markup):
    opened = visit(url).drawn()
    page, summary = opened.page, run.summary

    assert f"{summary['energy_kwh']:.1f}" in page.inner_text("#figures")
    for key in ("mape", "mape_model", "mape_uncalibrated", "mape_persistence"):
        assert f"{summary[key]:.2f} %" in page.inner_text("#mape")
    assert page.locator("#questions a").all_inner_texts() == ["Is all well?", "What if?", "Can I trust it?"]
    for chart, labels in {
        "power": {
            "Measured",
            "Predicted",
            "Uncalibrated",
            "90 % interval",
            "Alert",
            "Model alone",
            "Off the scale",
        },
        "error": {"Prediction", "Model alone", "Uncalibrated"},
        "fit": {"Measured", "A perfect model"},
        "curve": {f"{group}: {kind}" for group in ("H", markup) for kind in ("configured", "learned")},
        "carbon": {"Emission", "Grid intensity"},
        "tasks": {"Running", "Queued"},
        "scenario": {"Unchanged site", "half", "clean"},
    }.items():
        assert opened.lines(chart).keys() - {"Idle until the other ends"} == labels
        assert page.locator(f"#{chart}-chart path.js-line").count() >= len(labels) - 2
    assert set(opened.lines("carbon")["Grid intensity"]["y"]) == {200, 100}
    assert opened.lines("power")["Measured"]["y"].count(None) == 1  # The meter's gap.
    assert "220.0 W" in page.inner_text("#caps")
    assert "it has no fragments" in page.inner_text("#set-aside")
    assert "more cores than any host" in page.inner_text("#set-aside")
    assert page.locator("#differences tbody tr").count() == 2
    half = summary["scenarios"]["half"]
    low, high = (100 * kwh / half["reference"]["energy_kwh"] for kwh in half["ranges"]["energy_kwh"])
    shown = page.inner_text("#differences").replace("\N{MINUS SIGN}", "-")
    assert f"{low:+.1f} % to {high:+.1f} %" in shown
    expect(page.locator("#scenario-form")).to_be_hidden()

    page.locator("#curve-chart .plot").hover()
    expect(page.locator("#curve-chart .hoverlayer")).to_contain_text(markup[:20])
    assert markup in page.inner_text("#curve-chart .legend")
    assert page.locator("img").count() == 0 and page.title() == "run · Shadowatt"
    opened.assert_clean(url)


def test_zooming_in_loads_every_sample_in_all_charts_and_outlasts_a_reload(url, visit, run):
    opened = visit(url).drawn()
    page = opened.page
    expect(page.locator("#detail")).to_contain_text("Means over 2 min")

    zoom_by_dragging(page)
    dragged = opened.drawn().range()
    page.reload()
    assert opened.drawn().range() == dragged == opened.range("tasks")
    predicted = dict(zip(*opened.lines("power")["Predicted"].values(), strict=True))
    assert predicted[ms(7200)] == pytest.approx(run.samples["power_draw"][239].as_py())
    assert 230 < len(predicted) == len(opened.lines("tasks")["Running"]["x"]) < 250
    page.locator("#power-chart .nsewdrag").first.dblclick()
    expect(page.locator("#detail")).to_contain_text("Means over 2 min")
    opened.assert_clean(url)


@pytest.mark.parametrize(
    "seconds_after_drag",
    [(1, 1.2, 1.4, 1.6), (0.48, 0.51, 0.54, 0.57)],
    ids=["slow", "soon after the drag"],
)
def test_a_double_click_zooms_out_whatever_its_timing_and_one_click_does_not(visit, run, seconds_after_drag):
    page = visit(report_of(run)).drawn().page
    page.clock.set_fixed_time(1000)
    zoom_by_dragging(page)

    def click(count, down_seconds, up_seconds):
        page.clock.set_fixed_time(1000 + down_seconds)
        page.mouse.down(click_count=count)
        page.clock.set_fixed_time(1000 + up_seconds)
        page.mouse.up(click_count=count)

    whole_run = page.locator("#zoom button:text-is('All')")
    click(1, *seconds_after_drag[:2])
    assert whole_run.get_attribute("aria-pressed") == "false"
    click(2, *seconds_after_drag[2:])
    assert whole_run.get_attribute("aria-pressed") == "true"
    expect(page.locator("#detail")).to_contain_text("Means over 2 min")


def test_a_power_axis_in_watts_shows_whole_numbers(report, run):
    page = report(run).page
    page.eval_on_selector("#power-chart .plot", "plot => Plotly.relayout(plot, 'yaxis.range', [5e3, 9.9e3])")
    expect(page.locator("#power-chart .ytick").last).to_have_text("9,000")


def test_a_dark_phone_needs_no_scrolling_sideways_and_zooms_by_buttons(visit, cluster_run):
    opened = visit(report_of(cluster_run), color_scheme="dark", **PHONE).drawn()
    page = opened.page
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate(OVERFLOWING) == []
    assert page.eval_on_selector("#power-chart .plot", "plot => plot.layout.paper_bgcolor") == "#19202a"
    page.tap("button:text-is('1 h')")
    page.tap("[aria-label=Earlier]")
    end_ms = to_ms(datetime.fromisoformat(cluster_run.summary["end"]))
    assert opened.drawn().range() == [end_ms - 90 * MINUTE_MS, end_ms - 30 * MINUTE_MS]
    page.tap("#map [aria-label=c5]")
    expect(page.locator("#node h3")).to_contain_text("c5")


def test_the_report_command_shows_what_a_run_has_and_names_what_it_lacks(visit, bare_run):
    result = shadowatt("report", bare_run.folder)
    assert (result.status, result.out) == (0, f"{bare_run.folder}/report.html\n")
    opened = visit(Path(result.out.strip()).as_uri()).drawn()
    assert "Measured" not in opened.lines("power") and "Predicted" in opened.lines("power")
    assert opened.page.inner_text("#power h3") == "Simulated power"
    assert "No meter readings have checked this run" in opened.page.inner_text("#trust")
    for part in (
        "#error-chart",
        "#carbon-chart",
        "#cost-chart",
        "#forecast",
        "#nodes",
        "#bill",
        "#scenarios",
    ):
        expect(opened.page.locator(part)).to_be_hidden()
    assert "eco" in opened.page.inner_text("#classes")
    expect(opened.page.locator("#caps")).to_be_hidden()
    opened.assert_clean("file:")


def test_a_run_without_a_window_has_a_report_too(visit, tmp_path):
    opened = visit(Path(write_report(create_run(str(tmp_path), Settings(), {}).folder)).as_uri()).drawn()
    assert "No window has closed yet" in opened.page.inner_text("header")
    opened.assert_clean("file:")


def test_the_page_asks_for_the_token_and_says_what_is_wrong_with_one(visit, run):
    with served(run.folder, Access("secret")) as url:
        opened = visit(url)
        expect(opened.submit("#sign-in", token="guess")).to_have_text("That is not this twin's token.")
        expect(opened.submit("#sign-in", token="\u201csecret\u201d")).to_contain_text("no curly quotes")
        expect(opened.page.locator("#state")).to_have_text("Not signed in")
        assert "Bearer" not in opened.page.inner_text("body")
        expect(opened.page.locator("main")).to_be_hidden()
        opened.submit("#sign-in", token=" secret ")
        assert "Predicted" in opened.drawn().lines("power")
    expect(opened.page.locator("#trouble")).to_contain_text("does not answer")
    expect(opened.page.locator("#verdict")).to_contain_text("may be out of date")


def test_the_surf_report_is_under_8_mb_and_an_alert_leads_to_the_gap_that_it_describes(
    shared, tmp_path, visit
):
    scenarios = tmp_path / "scenarios.yaml"
    scenarios.write_text("".join(f"- {{name: grid-{n}, carbon: {n}}}\n" for n in range(8)))
    run = pipelines.backfill(shared / "surf", tmp_path / "run", scenarios=scenarios)
    assert Path(run.folder, "report.html").stat().st_size < 8e6

    opened = visit(report_of(run)).drawn()
    alert = [each for each in run.alerts.to_pylist() if each["kind"] == "shift"][-1]
    opened.page.locator("#alerts button:text-is('Shift')").first.click()
    lines = opened.drawn().lines("power")
    begin_ms, end_ms = to_ms(alert["timestamp"]), to_ms(alert["end"])
    assert opened.range()[0] < begin_ms < end_ms < opened.range()[1] < begin_ms + 6 * HOUR_MS
    measured, model = (
        np.mean([y for x, y in zip(*lines[label].values(), strict=True) if begin_ms <= x <= end_ms])
        for label in ("Measured", "Model alone")
    )
    stated = float(re.search(r"([\d.]+)% below", alert["message"])[1])
    assert 100 * (1 - measured / model) == pytest.approx(stated, abs=0.5)
    expect(opened.page.locator("#power-chart")).to_be_in_viewport()
