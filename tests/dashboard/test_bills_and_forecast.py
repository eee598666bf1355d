"""`/api/bill`, `/api/forecast` and their metrics."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from shadowatt.dashboard import Access
from shadowatt.formats.run.bill import bill
from support.serving import client_of


@pytest.fixture(scope="module")
def operator(cluster_run):
    return client_of(cluster_run.folder, Access(user_names=True))


@pytest.mark.parametrize("by", ["user", "account", "partition", "job"])
def test_the_bill_is_that_of_the_command_in_json_and_csv(by, operator, cluster_run):
    query = f"/api/bill?by={by}&start_time=2024-03-31&end_time=2024-03-31T20:30:00+02:00&idle=share"
    expected = bill(cluster_run, by, "2024-03-30T23:00:00Z", "2024-03-31T18:30:00Z", "share")
    answer = operator.get(query).json()
    assert (answer["data"], answer["start_time"]) == (expected.table.to_pylist(), "2024-03-30T23:00:00Z")
    assert operator.get(f"{query}&format=csv").text == expected.to_csv()
    assert operator.get(query, headers={"Accept": "text/csv"}).headers["content-type"].startswith("text/csv")


def test_a_shortened_bill_keeps_the_rows_of_no_job_and_the_whole_sum(operator, cluster_run):
    answer = operator.get("/api/bill?by=job&largest=3").json()
    assert [row["job"] for row in answer["data"][3:]] == ["(idle)", "(overhead)"] and answer["total"] == 66
    assert answer["sums"]["energy_kwh"] == pytest.approx(
        sum(bill(cluster_run).table["energy_kwh"].to_pylist())
    )


@pytest.mark.parametrize(
    "query", ["by=name", "idle=no", "start_time=soon", "start_time=2024-04-02&end_time=2024-04-01"]
)
def test_a_bad_question_gives_422(query, operator):
    assert operator.get(f"/api/bill?{query}").status_code == 422


def test_the_forecast_is_the_latest_and_a_run_may_have_none(operator, cluster_run, client):
    answer, latest = operator.get("/api/forecast").json(), cluster_run.table("forecast/latest.parquet")
    assert [row["power_low"] for row in answer["data"]] == latest["power_low"].to_pylist()
    assert (answer["total"], answer["scores"]) == (96, cluster_run.summary["forecast"])
    assert answer["energy_kwh"] == pytest.approx(sum(latest["power"].to_pylist()) / 4000)
    assert answer["cost"] == pytest.approx(answer["energy_kwh"] * 1.4 * 0.25)
    assert [client.get("/api/forecast").json()[key] for key in ("issued", "data")] == [None, []]


def test_metrics_have_open_alerts_cost_and_the_forecast(operator, cluster_run):
    families = text_string_to_metric_families(operator.get("/metrics").text)
    values = {
        (each.name, *each.labels.values()): each.value for family in families for each in family.samples
    }
    still_open = {key[1]: count for key, count in values.items() if key[0] == "shadowatt_alerts_open"}
    assert {kind for kind, count in still_open.items() if count} == {"node_high", "peak_forecast"}
    assert still_open["node_silent"] == 0 < values["shadowatt_alerts_total", "node_silent"]
    summary, latest = cluster_run.summary, cluster_run.table("forecast/latest.parquet")
    assert values["shadowatt_cost", ""] == summary["cost"]
    assert values["shadowatt_facility_energy_joules_total",] == pytest.approx(summary["facility_kwh"] * 3.6e6)
    assert values["shadowatt_power_watts", "facility"] == cluster_run.samples["facility_power"][-1].as_py()
    assert values["shadowatt_forecast_power_watts", "6"] == latest["power"][23].as_py()
