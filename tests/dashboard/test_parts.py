"""What the page is told of alerts, zones and a live run."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.config.settings import Settings
from shadowatt.dashboard import overview
from shadowatt.dashboard.parts.alerts import episodes_of
from shadowatt.dashboard.parts.zone import zone_offsets
from shadowatt.dashboard.plotly_script import plotly_script
from shadowatt.formats.run.writer import RowWriter, create_run, write_summary
from shadowatt.models.outputs import results
from shadowatt.models.units import DAY_MS
from support.serving import client_of
from support.workloads import T0, host, play, readings, task, tasks, topology

STREAM = {"stream": {"bootstrap_servers": "localhost:9092", "topic_prefix": ""}}
BEGIN, END = 7200, 18_000


def run_of(folder, hours, fault=lambda watts: watts):
    """A stream's folder after some hours, with a meter that has the fault from BEGIN to END."""
    times = np.arange(60, 3600 * hours + 1, 60)
    busy = (times - 1) // 900 % 2 == 0
    watts = np.where(busy, 500.0, 300.0) + times % 7 / 10
    watts = np.where((times > BEGIN) & (times < END), fault(watts), watts)
    work = tasks(*(task(at, [(900, 4000), (900, 0)], 4) for at in range(0, 3600 * hours, 1800)))
    played = play(topology(host(count=3)), work, readings(times[~np.isnan(watts)], watts[~np.isnan(watts)]))
    run = create_run(str(folder), Settings(), STREAM)
    appended = {path: played.table(path) for path in list(played.parts)}
    RowWriter().write(results.Rows(0, False, appended, played.latest), run.folder, run.storage)
    write_summary(run)
    return run


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("meter_silent", lambda watts: watts * np.nan),
        ("meter_stuck", lambda watts: 400.0),
        ("shift", lambda watts: watts * 1.12),
        ("spike", lambda watts: 0.0),
    ],
)
def test_an_alert_is_open_while_its_fault_lasts_and_then_has_that_length(kind, fault, tmp_path):
    def episode(hours):
        return next(
            each for each in episodes_of(run_of(tmp_path / str(hours), hours, fault))[0] if each.kind == kind
        )

    during, after = episode(4), episode(7)
    assert (during.is_open, during.until_ms) == (True, None)
    assert (after.is_open, after.until_ms) == (False, T0 + 1000 * END)


def test_a_live_page_takes_the_streams_summary_and_makes_none(tmp_path, monkeypatch):
    run = run_of(tmp_path, 1)
    monkeypatch.delattr(overview, "summarise")
    assert client_of(run.folder).get("/api/overview").json()["summary"] == run.summary


def test_a_server_waits_for_its_folder(tmp_path):
    client = client_of(tmp_path / "run", wait=True)
    assert client.get("/").status_code == 200
    assert client.get("/health").status_code == 503 and "waiting for a run" in client.get("/health").text
    create_run(str(tmp_path / "run"), Settings(), STREAM)
    assert client.get("/health").json()["state"] == "starting"


@settings(max_examples=40)
@given(
    st.sampled_from(["America/St_Johns", "Australia/Lord_Howe", "Europe/Dublin"]),
    st.integers(0, 400 * DAY_MS),
)
def test_the_pages_offsets_are_the_zones(name, after_ms):
    offsets = zone_offsets(name, T0, T0 + 400 * DAY_MS)["offsets"]
    for time_ms in (T0 + after_ms, offsets[2][0] - 1, offsets[2][0]):
        offset_ms = [offset_ms for from_ms, offset_ms in offsets if from_ms <= time_ms][-1]
        assert (
            offset_ms
            == 1000 * datetime.fromtimestamp(time_ms // 1000, ZoneInfo(name)).utcoffset().total_seconds()
        )


def test_plotly_is_spared_the_traces_that_the_page_does_not_draw():
    assert plotly_script().count(b".register([])") == 1
