"""Files as operators hold them, against their known results."""

import pytest

from shadowatt.config import Settings
from shadowatt.formats.inputs.carbon import read_carbon
from shadowatt.formats.inputs.extent import Extent
from shadowatt.formats.inputs.load import load_inputs
from support.readers import column, refused, site_json
from support.workloads import host


@pytest.fixture
def sample(shared):
    return lambda name: ((shared / "operator-files" / name).read_bytes(), name)


def test_the_slurm_log(files, sample):
    loaded = files.load(*sample("sacct.txt"), assumed_utilisation=0.123)
    tasks = {task["task_id"]: task for task in loaded.tasks.to_pylist()}
    ran = {name: task for name, task in tasks.items() if task["durations_ms"]}
    loads = {name: task["usages_mhz"][0] / task["cpu_count"] / 1000 for name, task in ran.items()}
    assert len({task["job_id"] for task in ran.values()}) == 10
    assert loaded.facts["core_hours"] == Extent.of(loaded.tasks).core_hours == 1638.5
    assert tasks.keys() - ran.keys() == {"1003", "1004_[3-9%2]", "1010"}
    assert column(loaded, "job_id").count("1002") == 4
    assert [loads[name] for name in ("1001", "1002/1", "1006", "1009", "1009#2")] == pytest.approx(
        [0.9, 0.5, 0.123, 0.123, 1]
    )
    assert [tasks[name]["memory_mib"] for name in ("1007/1", "1007/2", "1008")] == [204_800, 204_800, 24_000]
    assert tasks["1006"]["durations_ms"] == [3 * 3_600_000]


def test_the_swf_log(files, sample):
    loaded = files.load(*sample("nasa-ipsc-1993.swf.gz"), site=site_json(host(count=6, cores=17)))
    assert (loaded.facts["jobs"], loaded.facts["jobs"] - loaded.facts["jobs_skipped"]) == (18_239, 18_066)
    assert round(loaded.facts["core_hours"]) == 131_733
    assert "too few hosts for 395 jobs" in loaded.warnings[0]


def test_the_grafana_export(files, sample):
    watts = list(files.meter(*sample("grafana-wide.csv")).values())
    assert (len(watts), watts[0]) == (180, 107_138)
    assert "228 columns" in files.findings.notes[0]


def test_the_prometheus_answer(files, sample):
    readings = files.meter(*sample("prometheus-range.json"), power_missing="drop")
    assert list(readings.values()) == [2000, 2060.5, 2130]


def test_the_energy_counter(files, sample):
    readings = files.meter(*sample("energy-counter.csv"), power_kind="counter")
    assert list(readings.values()) == [None, 2000, 2100, None, 2200]
    with refused("--power-kind"):
        files.meter(*sample("energy-counter.csv"))


def test_the_electricity_maps_export(shared):
    trace = read_carbon(shared / "operator-files/electricity-maps.csv")
    assert trace.grams_per_kwh.tolist() == [310, 255.5, 255.5, 170]


def test_joulies_trace_and_node_classes(files, shared):
    site = site_json(host(cores=16, labels={"feature.node.kubernetes.io/cpu-model.vendor_id": "Intel"}))
    trace = (shared / "joulie/trace.jsonl").read_bytes()
    loaded = files.load(trace, site=site, node_classes=shared / "joulie/node-classes.yaml")
    assert column(loaded, "scheduling_class") == ["performance", "eco", "eco"]
    assert column(loaded, "durations_ms") == [[300_000], [450_000], [366_667]]
    assert next(loaded.site.topology.hosts()).cpu_power_model.range_w == (70, 420)


def test_the_surf_week(shared):
    loaded = load_inputs(shared / "surf", Settings())
    assert (len(loaded.tasks), (~Extent.of(loaded.tasks).runs).sum(), len(loaded.readings)) == (
        7850,
        1555,
        20_159,
    )
    assert loaded.readings.select(["time_ms", "power_w", "averaged"]).slice(0, 1).to_pylist() == [
        {"time_ms": 1_665_093_630_000, "power_w": 22_008, "averaged": False}
    ]
    assert not loaded.warnings
