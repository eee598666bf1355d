import json

import pytest
from pytest import approx

from shadowatt.formats.run.reader import Run
from shadowatt.pipelines import backfill
from support.cli import shadowatt
from support.joulie import cap, node, solved, watts
from support.workloads import host, seconds, task, tasks, topology, write_folder

VENDOR = "feature.node.kubernetes.io/cpu-model.vendor_id"


def written(path, *documents):
    path.write_text("\n".join(map(json.dumps, documents)))
    return path


def offsets(run):
    finishes = seconds(run.tasks.sort_by("task_id")["finish_time"])
    start = seconds(run.samples["timestamp"])[0] - 30
    return [finish - start for finish in finishes]


@pytest.mark.parametrize(
    ("sharing", "finishes"),
    [
        ("cores", [2 + 300, 8 + 450, 12 + 366.667]),
        # The first has 292 s of work left when the third arrives, and they share by three, then by two.
        ("per-job", [12 + 3 * 292, 888 + 2 * 74.667 + 81.333, 888 + 2 * 74.667]),
    ],
)
def test_joulies_own_trace_runs_on_its_node_classes(shared, tmp_path, sharing, finishes):
    nodes = written(tmp_path / "nodes.json", topology(host(cores=16, labels={VENDOR: "Intel"})).as_written())
    files = {"topology": nodes, "node_classes": shared / "joulie" / "node-classes.yaml"}

    run = backfill(shared / "joulie" / "trace.jsonl", tmp_path / "run", sharing=sharing, **files)

    assert offsets(run) == approx(finishes, abs=0.002)
    assert run.samples["power_draw"][0].as_py() == approx(70 + 350 * 0.75**1.15)
    eco = [finishes[1] - 8, finishes[2] - 12]
    assert run.summary["classes"]["eco"] == approx(
        {"submitted": 2, "completed": 2, "completion_mean_s": sum(eco) / 2, "completion_max_s": max(eco)},
        abs=0.002,
    )
    assert run.summary["classes"]["performance"]["completion_mean_s"] == approx(finishes[0] - 2, abs=0.002)


def test_fractional_cores_share_a_host_and_do_their_units_at_the_base_speed(tmp_path):
    job = {"type": "job", "podTemplate": {"requests": {"cpu": "500m"}}, "work": {"cpuUnits": 60}}
    trace = written(tmp_path / "trace.jsonl", *(job | {"jobId": f"{n:02}"} for n in range(33)))
    nodes = written(tmp_path / "nodes.json", node().as_written())

    run = backfill(trace, tmp_path / "run", topology=nodes, base_speed_per_core=2)

    assert offsets(run) == [60] * 32 + [120]
    assert run.samples["power_draw"].to_pylist() == approx([420] * 2 + [watts(1 / 32)] * 2)


@pytest.fixture
def site(tmp_path):
    return write_folder(tmp_path / "site", node(), tasks(task(fragments=[(600, 16_000)], cores=16)))


def test_a_file_of_controls_caps_a_task_midway_and_lifts_the_cap(site, tmp_path):
    path = written(tmp_path / "controls.jsonl", cap(400, 5000), cap(100, 300, "H"))

    result = shadowatt("backfill", site, "--out", tmp_path / "run", "--controls", path, "--hosts-table")

    run, finish = Run(tmp_path / "run"), 401 + 500 - 301 * solved(300)
    assert result.status == 0
    assert offsets(run) == [approx(finish, abs=0.001)]
    assert run.summary["energy_kwh"] == approx(
        (420 * finish - 120 * 301 + 80 * (690 - finish)) / 3.6e6, rel=1e-5
    )
    assert run.hosts["freq_scale"].to_pylist()[2:14] == approx([1, *[0.7244] * 10, 1], abs=5e-5)
    assert "is assumed, not calibrated" in result.out


def test_the_summary_reports_saturation_and_what_the_clip_hides(site, tmp_path):
    summary = backfill(
        site, tmp_path / "run", controls=written(tmp_path / "controls.jsonl", cap(0, 120))
    ).summary

    assert summary["peak_power_w"] == approx(125)
    assert summary["saturated_host_hours"] == approx(1600 / 3600)
    assert summary["hidden_energy_kwh"] == approx((watts(1, 0.375) - 125) * 1600 / 3.6e6)
    assert (
        "saturated for 0.44 host-hours" in summary["warnings"][0]
        and "hides 0.020 kWh" in summary["warnings"][0]
    )


@pytest.mark.parametrize(
    ("control", "message"),
    [
        (cap(0, 200) | {"action": "gpu.set_power_cap_watts"}, "the site has no GPUs to cap"),
        (cap(0, 200) | {"action": "fan.set_speed"}, "unknown action 'fan.set_speed'"),
        (cap(0, 200, "H-0"), "there is no host 'H-0'; did you mean 'H'?"),
        (cap(0, 200) | {"capWats": 1}, "unknown key 'capWats'; did you mean 'capWatts'?"),
    ],
)
def test_a_bad_control_is_refused_with_its_line(site, tmp_path, control, message):
    path = written(tmp_path / "controls.jsonl", cap(0, 300), control)

    result = shadowatt("backfill", site, "--out", tmp_path / "run", "--controls", path)

    assert result.status == 2
    assert f"controls.jsonl: line 2: {message}" in result.err
