"""The GET routes, on finished runs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from shadowatt.config.settings import Settings
from shadowatt.dashboard import resampling
from shadowatt.formats.run.writer import create_run
from shadowatt.models import Topology
from support.serving import client_of


def frame(response):
    assert response.status_code == 200, response.text
    rows = pd.DataFrame(response.json()["data"])
    return rows.set_index(pd.to_datetime(rows.pop("timestamp")))


def test_power_has_opendts_shape(client):
    answer = client.get("/api/power").json()
    assert answer["data"][0].keys() == {"timestamp", "simulated_power", "actual_power"}
    assert answer["data"][0]["timestamp"] == "2025-03-03T00:01:00Z"
    assert answer["metadata"] == {
        "run_id": "run",
        "workload": "in",
        "interval_seconds": 60,
        "count": 1440,
        "start_time": "2025-03-03T00:01:00+00:00",
        "end_time": "2025-03-04T00:00:00+00:00",
    }


def test_power_is_interpolated_and_unknown_while_the_meter_is_silent(client, run):
    rows = frame(client.get("/api/power?interval_seconds=45"))
    for name, table, column in [
        ("simulated_power", run.samples, "power_draw"),
        ("actual_power", run.readings, "actual_power"),
    ]:
        source = table.to_pandas().set_index("timestamp")[column]
        expected = source.reindex(source.index.union(rows.index)).interpolate("time")[rows.index]
        if name == "actual_power":
            expected["2025-03-03 08:20:01":"2025-03-03 09:59:59"] = np.nan
        np.testing.assert_allclose(rows[name], expected)


@pytest.mark.parametrize("interval", [1, 60, 700, 3600])
def test_emission_is_the_mean_rate_in_buckets_from_midnight(interval, client, run):
    response = client.get(f"/api/co2_emission?interval_seconds={interval}")
    samples = run.samples.to_pandas().set_index("timestamp")[["carbon_intensity", "power_draw"]]
    samples["carbon_emission"] = samples["power_draw"] * samples["carbon_intensity"] / 1000
    expected, rows = samples.resample(f"{interval}s").mean().dropna(), frame(response)
    assert list(rows.index) == list(expected.index) and list(rows) == list(expected)
    np.testing.assert_allclose(rows, expected)
    assert response.json()["metadata"].keys() == {
        "run_id",
        "interval_seconds",
        "count",
        "start_time",
        "end_time",
    }


@pytest.mark.parametrize("route", ["power", "co2_emission"])
def test_a_period_includes_both_ends_and_may_be_empty(route, client):
    period = {"start_time": "2025-03-03T02:00:00", "end_time": "2025-03-03T03:05:00+01:00"}
    times = frame(client.get(f"/api/{route}", params=period)).index
    assert list(times.strftime("%H:%M")) == [f"02:0{minute}" for minute in range(6)]
    answer = client.get(f"/api/{route}?start_time=2030-01-01").json()
    assert (answer["data"], answer["metadata"]["count"], answer["metadata"]["end_time"]) == ([], 0, None)


def test_a_scenario_has_its_own_power(client, run):
    rows = frame(client.get("/api/power?scenario=half&interval_seconds=30"))
    assert rows["simulated_power"].tolist() == run.scenario("half").samples["power_draw"].to_pylist()


def test_what_a_run_lacks_is_null(bare_run):
    client = client_of(bare_run.folder)
    assert {row["actual_power"] for row in client.get("/api/power").json()["data"]} == {None}
    assert {row["carbon_emission"] for row in client.get("/api/co2_emission").json()["data"]} == {None}
    assert "shadowatt_mape_percent{" not in client.get("/metrics").text


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("power?interval_seconds=0", "greater than or equal to 1"),
        ("co2_emission?interval_seconds=3601", "less than or equal to 3600"),
        ("power?start_time=yesterday", "start_time"),
        ("power?end_time=9999-12-31T23:59:59-23:00", "between 1970 and 2200"),
        ("alerts?start_time=2025-03-04&end_time=2025-03-03", "is before start_time"),
        ("power?scenario=halve", "did you mean 'half'?"),
        ("power?scenario=../references", "has no scenario"),
        ("windows?limit=0", "limit"),
    ],
)
def test_a_bad_parameter_gives_422_with_the_cause(query, cause, client):
    response = client.get(f"/api/{query}")
    assert response.status_code == 422 and cause in response.text


@pytest.mark.parametrize("route", ["power", "co2_emission"])
def test_too_many_points_are_refused_with_an_interval_that_works(route, client, monkeypatch):
    monkeypatch.setattr(resampling, "MAX_POINTS", 1000)
    response = client.get(f"/api/{route}")
    assert response.status_code == 422 and "raise interval_seconds to 87" in response.text
    assert client.get(f"/api/{route}?interval_seconds=87").status_code == 200


@settings(max_examples=200)
@given(
    st.sampled_from(
        ["power", "co2_emission", "calibration", "alerts", "scenarios", "nodes", "series", "topology"]
    ),
    st.dictionaries(
        st.sampled_from(["start_time", "end_time", "scenario", "limit", "offset", "calibrated"]),
        st.text(max_size=9) | st.integers().map(str) | st.floats().map(str) | st.datetimes().map(str),
        min_size=1,
        max_size=2,
    ),
)
def test_no_parameter_gives_500(client, route, parameters):
    assert client.get(f"/api/{route}", params=parameters).status_code in (200, 422)


def test_the_runs_documents_and_tables_are_served(client, run):
    assert client.get("/api/summary").json() == run.summary
    assert client.get("/api/topology").json() == run.document("calibrator/topology.json")
    given_topology = Topology.model_validate(client.get("/api/topology?calibrated=false").json())
    assert next(given_topology.hosts()).cpu_power_model.model_type == "linear"
    calibration = client.get("/api/calibration?offset=2&limit=3").json()
    assert (calibration["method"], calibration["total"]) == ("curve", len(run.calibrations))
    assert [row["best_mape"] for row in calibration["data"]] == run.calibrations["best_mape"][2:5].to_pylist()
    scenarios = client.get("/api/scenarios").json()["data"]
    assert {row.pop("name"): row for row in scenarios} == run.summary["scenarios"]


def test_alerts_are_those_that_overlap_the_period(client):
    answer = client.get("/api/alerts?start_time=2025-03-03T08:30:00Z&end_time=2025-03-03T08:31:00Z").json()
    assert "meter_silent" in [alert["kind"] for alert in answer["data"]]
    assert "spike" not in [alert["kind"] for alert in answer["data"]]
    assert "spike" in [alert["kind"] for alert in client.get("/api/alerts").json()["data"]]


def test_telemetry_finds_a_host_by_any_name(client, markup):
    assert client.get("/telemetry/H-0").json()["cpu"]["capWatts"] == 220
    assert client.get(f"/telemetry/{markup}").json()["node"] == markup
    response = client.get("/telemetry/H-7")
    assert response.status_code == 404 and "did you mean" in response.text


def test_metrics_are_in_prometheus_format(client, run, markup):
    families = text_string_to_metric_families(client.get("/metrics").text)
    values = {
        (each.name, *each.labels.values()): each.value for family in families for each in family.samples
    }
    assert values["shadowatt_healthy",] == values["shadowatt_state", "finished"] == 1
    assert values["shadowatt_energy_joules_total",] == pytest.approx(run.summary["energy_kwh"] * 3.6e6)
    assert values["shadowatt_mape_percent", "twin"] == run.summary["mape"]
    assert values["shadowatt_power_watts", "predicted"] == run.samples["power_draw"][-1].as_py()
    assert values["shadowatt_power_watts", "measured"] == run.readings["actual_power"][-1].as_py()
    assert values["shadowatt_node_cap_watts", "H-0"] == 220
    assert values["shadowatt_node_power_watts", markup] > 0


def test_every_route_answers_before_the_first_window(tmp_path):
    client = client_of(create_run(str(tmp_path), Settings(), {}).folder)
    paths = [
        path for path, methods in client.get("/openapi.json").json()["paths"].items() if "get" in methods
    ]
    statuses = {path: client.get(path).status_code for path in [*paths, "/api/overview", "/api/series"]}
    assert set(statuses.values()) == {200, 404}
    assert {path for path in statuses if statuses[path] == 404} == {
        *("/api/power", "/api/co2_emission", "/api/topology", "/api/tasks/running", "/api/nodes"),
        "/telemetry/{node}",
    }


def test_a_run_folder_that_is_gone_gives_503(tmp_path):
    client = client_of(create_run(str(tmp_path), Settings(), {}).folder)
    (tmp_path / "metadata.json").unlink()
    assert client.get("/health").status_code == 503


def test_serving_and_reporting_load_neither_beam_nor_numba():
    script = (
        "import sys, shadowatt.dashboard.report; assert not {'fastapi', 'plotly'} & sys.modules.keys();"
        "import shadowatt.dashboard.app; assert not {'apache_beam', 'numba'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_time_from_an_answer_can_be_pasted_into_a_url(client):
    end = client.get("/api/co2_emission").json()["metadata"]["end_time"]
    assert end.endswith("+00:00")

    def start_of(time):
        return client.get(f"/api/co2_emission?start_time={time}").json()["metadata"]["start_time"]

    assert start_of(end) == end
    assert (
        start_of("2025-03-03T03:00:00+02:00") == start_of("2025-03-03 01:00") == "2025-03-03T01:00:00+00:00"
    )
