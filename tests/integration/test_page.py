"""The report and the served page of finished runs, in Chromium."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from shadowatt import pipelines
from shadowatt.config.settings import Settings
from shadowatt.dashboard import Access, write_report
from shadowatt.formats.run.writer import create_run
from support.cli import shadowatt
from support.serving import served

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@pytest.fixture(params=["report", "served"])
def url(request, run, tmp_path):
    if request.param == "report":  # Alone in a folder, as a colleague gets it.
        yield Path(shutil.copy(f"{run.folder}/report.html", tmp_path)).as_uri()
    else:
        with served(run.folder) as address:
            yield address


def zoom_by_dragging(page):
    """From the first hour of the day to the third."""
    box = page.locator("#power-chart .nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 24, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 8, box["y"] + 100, steps=4)
    page.mouse.up()
    expect(page.locator("#detail")).to_contain_text("Every sample")


def test_the_page_shows_the_run_and_keeps_its_names_as_text(url, visit, run, markup):
    opened = visit(url).drawn()
    page, summary = opened.page, run.summary

    figures = page.inner_text("#figures")
    assert f"{summary['energy_kwh']:.1f}" in figures
    assert all(
        f"{summary[key]:.2f} %" in figures
        for key in ("mape", "mape_model", "mape_uncalibrated", "mape_persistence")
    )
    for chart, labels in {
        "power": {"Measured", "Predicted", "Uncalibrated", "90 % interval", "Alert"},
        "error": {"Twin", "Uncalibrated"},
        "curve": {f"{group}: {kind}" for group in ("H", markup) for kind in ("configured", "learned")},
        "carbon": {"Emission", "Grid intensity"},
        "tasks": {"Running", "Queued"},
        "scenario": {"Unchanged site", "half", "clean"},
    }.items():
        assert opened.lines(chart).keys() == labels
        assert page.locator(f"#{chart}-chart path.js-line").count() >= len(labels) - 1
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


def test_zooming_in_loads_every_sample_in_all_charts(url, visit, run):
    opened = visit(url).drawn()
    page = opened.page
    expect(page.locator("#detail")).to_contain_text("Means over 2 min")

    zoom_by_dragging(page)
    predicted = dict(zip(*opened.lines("power")["Predicted"].values(), strict=True))
    assert predicted["2025-03-03T02:00:00.000"] == pytest.approx(run.samples["power_draw"][239].as_py())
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
    page = visit(Path(run.folder, "report.html").as_uri()).drawn().page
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


def test_a_power_axis_in_watts_shows_whole_numbers(visit, run):
    opened = visit(Path(run.folder, "report.html").as_uri()).drawn()
    opened.page.eval_on_selector(
        "#power-chart .plot", "plot => Plotly.relayout(plot, 'yaxis.range', [5e3, 9.9e3])"
    )
    expect(opened.page.locator("#power-chart .ytick").last).to_have_text("9,000")


def test_a_phone_needs_no_scrolling_sideways_and_zooms_by_buttons(visit, run):
    opened = visit(Path(run.folder, "report.html").as_uri(), **PHONE).drawn()
    assert opened.page.evaluate("document.documentElement.scrollWidth") == 360
    opened.page.tap("button:text-is('1 h')")
    opened.page.tap("[aria-label=Earlier]")
    opened.drawn()
    axis = opened.page.eval_on_selector("#power-chart .plot", "plot => plot.layout.xaxis.range")
    assert axis == ["2025-03-03T22:30:00.000", "2025-03-03T23:30:00.000"]


def test_the_report_command_shows_what_a_run_has_and_names_what_it_lacks(visit, bare_run):
    result = shadowatt("report", bare_run.folder)
    assert (result.status, result.out) == (0, f"{bare_run.folder}/report.html\n")
    opened = visit(Path(result.out.strip()).as_uri()).drawn()
    assert "Measured" not in opened.lines("power") and "Predicted" in opened.lines("power")
    assert "no meter readings" in opened.page.inner_text("#error-chart")
    assert "no carbon trace" in opened.page.inner_text("#carbon-chart")
    assert "eco" in opened.page.inner_text("#classes")
    expect(opened.page.locator("#caps")).to_be_hidden()
    opened.assert_clean("file:")


def test_a_run_without_a_window_has_a_report_too(visit, tmp_path):
    opened = visit(Path(write_report(create_run(str(tmp_path), Settings(), {}).folder)).as_uri()).drawn()
    assert "No window has closed yet" in opened.page.inner_text("header")
    opened.assert_clean("file:")


def test_the_page_asks_for_the_token(visit, run):
    with served(run.folder, Access("secret")) as url:
        opened = visit(url)
        opened.page.fill("[name=token]", "secret")
        expect(opened.page.locator("main")).to_be_hidden()
        opened.page.keyboard.press("Enter")
        assert "Predicted" in opened.drawn().lines("power")
    expect(opened.page.locator("#trouble")).to_contain_text("does not answer")


def test_the_apis_documentation_needs_no_network(visit, run):
    with served(run.folder) as url:
        opened = visit(f"{url}/docs")
        opened.page.wait_for_selector("[data-path='/api/co2_emission']")
        opened.assert_clean(url)


def test_the_surf_report_is_under_8_mb_with_scenarios_too(shared, tmp_path):
    scenarios = tmp_path / "scenarios.yaml"
    scenarios.write_text("".join(f"- {{name: grid-{n}, carbon: {n}}}\n" for n in range(8)))
    run = pipelines.backfill(shared / "surf", tmp_path / "run", scenarios=scenarios)
    assert Path(run.folder, "report.html").stat().st_size < 8e6
