"""The page's five questions, on a metered Slurm cluster."""

import csv
import io
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from shadowatt import pipelines
from shadowatt.dashboard import Access
from shadowatt.formats.run.bill import bill
from shadowatt.models.units import HOUR_MS, to_ms
from support import unavailable
from support.serving import report_of, served
from support.shown_runs import write_cluster
from support.workloads import host


def downloaded_rows(page):
    with page.expect_download() as download:
        page.locator("#bill-form button").press("Enter")
    return list(csv.DictReader(io.StringIO(Path(download.value.path()).read_text())))


def test_open_alerts_and_the_forecast_tell_whether_all_is_well(report, cluster_run):
    opened = report(cluster_run)
    assert "2 alerts were open" in opened.page.inner_text("#verdict")
    assert {row[0] for row in opened.rows("#open-alerts")} == {"High node", "Peak ahead"}
    assert ["Silent node", "2024-03-31 19:00", "5 h", "c6 has sent nothing"] in opened.rows("#alerts")
    lines, latest = opened.lines("forecast"), cluster_run.table("forecast/latest.parquet")
    assert lines["Forecast"]["y"] == pytest.approx(latest["power"].to_pylist())
    assert lines["90 % band"]["y"] == pytest.approx(latest["power_high"].to_pylist())
    assert set(lines["Contracted peak"]["y"]) == {1500}
    assert f"{cluster_run.summary['forecast']['6']['mape']:.1f} %" == opened.rows("#forecast-scores")[2][1]
    figures = opened.page.inner_text("#figures")
    assert "a PUE of 1.40" in figures and f"{cluster_run.summary['cost']:.2f}" in figures
    assert opened.lines("parts").keys() == {"Whole facility", "IT equipment"}
    assert set(opened.lines("cost")["Price"]["y"]) == {0.25}


def test_times_are_the_sites_across_a_change_of_its_clocks(report, cluster_run):
    opened = report(cluster_run, "#from=2024-03-30T22:30:00Z&to=2024-03-31T03:30:00Z")
    page = opened.page
    assert "2024-03-30 12:00 to 2024-04-01 13:00 (Europe/Amsterdam)" in page.inner_text("#extent")
    ticks = [text[:5] for text in page.locator("#power-chart .xtick").all_text_contents()]
    assert ticks[ticks.index("01:00") :][:3] == ["01:00", "01:30", "03:00"]
    page.locator("#power-chart .nsewdrag").first.hover(force=True, position={"x": 150, "y": 100})
    expect(page.locator("#power-chart .hoverlayer")).to_contain_text("2024-03-31 00:")


def test_the_map_shows_the_odd_node_and_its_alert_opens_its_history(report, cluster_run):
    opened = report(cluster_run)
    page = opened.page
    assert page.eval_on_selector_all("#map .high-3.alerted", "all => all.map(it => it.ariaLabel)") == ["c3"]
    assert page.locator("#map .cell").count() == 8 and opened.rows("#furthest")[0][0] == "c3"
    assert len(opened.lines("curve")["thin: measured"]["x"]) == 8 * 48 - 5

    page.locator("#alerts button:text-is('Silent node')").press("Enter")
    meter = opened.drawn().lines("node")["Meter"]["y"]
    hours = cluster_run.node_hours.to_pandas().query("node == 'c6'")
    np.testing.assert_allclose(np.array(meter, float), 1000 * hours["metered_kwh"], 1e-6)
    assert meter.count(None) == 5 and "node=c6" in page.url
    expect(page.locator("#node-chart")).to_be_in_viewport()


def test_the_map_of_5000_nodes_fits_a_screen_and_works_by_keyboard(visit, tmp_path):
    times = pd.date_range("2025-03-03", periods=7, freq="10min", tz="UTC")
    watts = {f"n{number:04}": 100 + 90 * (number == 4321) + np.arange(7) / 10 for number in range(5000)}
    groups, jobs = [host(names="n[0000-4999]")], [("alice", "physics", "n0000", times[0], 1)]
    run = pipelines.backfill(
        tmp_path / "sacct.txt", tmp_path / "run", **write_cluster(tmp_path, groups, jobs, times, watts)
    )
    with served(run.folder) as url:
        opened = visit(url).drawn()
        page = opened.page
        assert (
            page.locator("#map .cell").count() == 5000 and page.locator("#map").bounding_box()["height"] < 600
        )
        assert page.inner_text("#node h3").startswith("n4321")
        for key in ("End", "ArrowLeft", "Enter"):
            page.locator("#map").press(key)
        expect(page.locator("#node h3")).to_contain_text("n4998")
        opened.submit("#node-search", node="N0042")
        expect(page.locator("#node h3")).to_contain_text("n0042")
        expect(opened.submit("#node-search", node="n00")).to_contain_text("100 nodes have that")
        opened.assert_clean(url)


def test_the_report_has_a_bill_by_account_for_each_month_and_names_no_user(report, cluster_run):
    opened = report(cluster_run)
    opened.page.select_option("#bill-form [name=period]", "2024-04")
    expect(opened.page.locator("#bill-extent")).to_contain_text("2024-04-01 00:00 to 2024-04-01 13:00")
    rows, april = (
        {row[0]: row[2] for row in opened.rows("#bill")},
        bill(cluster_run, start="2024-04-01").table,
    )
    assert rows.keys() == {"physics", "=1+1", "(named after a user)", "(idle)", "(overhead)", "Whole site"}
    assert rows["Whole site"] == f"{sum(april['energy_kwh'].to_pylist()):.1f} kWh"
    saved = {row["account"]: float(row["cost"]) for row in downloaded_rows(opened.page)}
    assert "'=1+1" in saved and sum(saved.values()) == pytest.approx(sum(april["cost"].to_pylist()))
    assert opened.page.locator("#bill-form [name=by] option").all_inner_texts() == ["Account"]


def test_a_reader_who_signs_in_gets_the_bill_by_user_for_any_days(visit, cluster_run):
    with served(cluster_run.folder, Access("secret", anonymous_read=True)) as url:
        opened = visit(url).drawn()
        page = opened.page
        page.click("#bill button:text('sign in')")
        expect(opened.submit("#sign-in", token="guess")).to_have_text("That is not this twin's token.")
        opened.submit("#sign-in", token="secret")
        for name, value in {"by": "user", "idle": "share", "period": "days"}.items():
            page.select_option(f"#bill-form [name={name}]", value)
        for name in ("first", "last"):
            page.fill(f"#bill-form [name={name}]", "2024-03-31")
        page.reload()
        expect(page.locator("#bill-extent")).to_have_text(
            "By user, from 2024-03-31 00:00 to 2024-04-01 00:00."
        )
        start = datetime(2024, 3, 30, 23, tzinfo=UTC)
        expected = bill(cluster_run, "user", start, "2024-04-01", "share")
        assert to_ms(expected.end) - to_ms(start) == 23 * HOUR_MS
        assert [row[0] for row in opened.rows("#bill")] == [*expected.table["user"].to_pylist(), "Whole site"]
        assert downloaded_rows(page) == list(csv.DictReader(io.StringIO(expected.to_csv())))


def test_six_scenarios_show_whole_with_their_sentences_and_their_warnings_marked(report, cluster_run):
    page, scenarios = report(cluster_run).page, cluster_run.summary["scenarios"]
    warned = {name for name, scenario in scenarios.items() if scenario["warnings"]}
    assert page.locator("#differences tbody tr:visible").count() == 6 and 0 < len(warned) < 6
    assert set(page.locator("#differences tr.warned b").all_inner_texts()) == warned
    hidden = "box => Math.max(box.scrollHeight - box.clientHeight, box.scrollWidth - box.clientWidth)"
    for width in (1040, 1280):
        page.set_viewport_size({"width": width, "height": 720})
        assert page.eval_on_selector("#differences .listing", hidden) <= 1
    assert all(scenario["sentence"][1:] in page.inner_text("#answers") for scenario in scenarios.values())


def test_a_scenario_that_ends_later_shows_its_saving_and_its_padding_apart(report, cluster_run):
    opened, slow = report(cluster_run), cluster_run.summary["scenarios"]["slow"]
    saving_kwh, padding_kwh = -slow["difference"]["energy_kwh"], slow["reference"]["padding_kwh"]
    assert 1 < padding_kwh < saving_kwh < 9
    text = opened.page.inner_text(".answer:has(h3:text-is('slow')) .padding").replace("\N{MINUS SIGN}", "-")
    assert f"{padding_kwh - saving_kwh:+.2f} kWh until each" in text
    assert f"{-padding_kwh:.2f} kWh while the unchanged site then idles" in text
    assert "Idle until the other ends" in opened.lines("scenario")


def test_a_sweep_is_a_curve_of_saving_against_waiting(report, cluster_run):
    drawn = report(cluster_run).page.eval_on_selector("#sweeps .plot", "plot => plot.data[0].y")
    members = sorted(cluster_run.summary["sweeps"]["fewer"], key=lambda member: member["wait_mean_s"])
    assert len(drawn) > 1 and drawn == pytest.approx(
        [each["saving_kwh"] for each in members if each["unbeaten"]]
    )


def test_the_keyboard_reaches_every_control_and_keeps_its_place(report, cluster_run):
    page = report(cluster_run).page
    controls = "[...document.querySelectorAll('a, button, input, select, #map')]"
    count = page.evaluate(f"{controls}.filter(it => it.checkVisibility() && !it.disabled).length")
    page.locator("#questions a").first.focus()
    page.evaluate(
        "reached = new Set([document.activeElement]); onkeyup = () => reached.add(document.activeElement)"
    )
    for _ in range(count - 1):
        page.keyboard.press("Tab")
    assert page.evaluate("reached.size") == count

    entry = page.locator("#power-chart .legend button:text-is('Uncalibrated')")
    entry.press("Space")
    expect(entry).to_have_attribute("aria-pressed", "true")
    expect(entry).to_be_focused()
    page.locator("#questions a:text('What if?')").press("Enter")
    expect(page.locator("#scenarios h2")).to_be_focused()
    expect(page.locator("#answers")).to_be_in_viewport()


def test_a_print_from_dark_mode_has_all_of_the_report_on_white(visit, cluster_run, tmp_path):
    if not shutil.which("pdftotext"):
        unavailable("reading a PDF needs `pdftotext` and `pdftoppm`, from poppler-utils")
    opened = visit(report_of(cluster_run), color_scheme="dark").drawn()
    path, margins = tmp_path / "report.pdf", dict.fromkeys(["top", "right", "bottom", "left"], "2.5cm")
    opened.page.pdf(path=path, format="A4", margin=margins)

    text = "".join(subprocess.check_output(["pdftotext", "-raw", path, "-"], text=True).split())
    for cell in opened.page.locator(":is(#differences, #alerts, #open-alerts, #bill) td").all_inner_texts():
        assert "".join(cell.split()[-2:]) in text
    # Text outside the page is not printed, so each chart's last day shows that its right edge is.
    axes = [before[-40:] for before in text.split("Time(Europe/Amsterdam)")[:-1]]
    assert len(axes) == 9 and all("Apr" in ticks for ticks in axes)
    pixels = np.frombuffer(subprocess.check_output(["pdftoppm", "-gray", "-r", "30", path]), np.uint8)
    assert (pixels > 200).mean() > 0.85 and (pixels < 60).mean() < 0.01
    assert (
        opened.page.eval_on_selector("#power-chart .plot", "plot => plot.layout.paper_bgcolor") == "#19202a"
    )
