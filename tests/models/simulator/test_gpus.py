"""GPUs as a resource, their power and their caps. Each draws 50 to 400 W, in a host of 100 to 300 W."""

import numpy as np
import pytest

from shadowatt.models.inputs.by_node import node_columns
from shadowatt.models.inputs.records import Control
from shadowatt.models.inputs.scenario import Scenario, ScenarioSpec
from shadowatt.models.inputs.tables import GPU_LOADS, GPU_READINGS, controls_from_records, table_of
from shadowatt.models.outputs import results
from shadowatt.models.site.power_curves import power_at
from shadowatt.models.site.topology import Topology
from support.workloads import host, loads, ms, node_readings, play, readings, seconds, task, tasks, topology

RATED = {"modelType": "linear", "idlePower": 50, "maxPower": 400}


def gpu_host(**more):
    return host("G", gpu={"count": 4}, gpuPowerModel=RATED, **more)


def by_node(schema, times, names, values):
    nodes, column = node_columns(names, np.asarray(values, float))
    return table_of(schema, time_ms=[ms(t) for t in times], nodes=nodes, **{schema.names[-1]: column})


@pytest.mark.parametrize("queueing", ["fifo", "backfill", "easy"])
def test_the_scheduler_counts_gpus(queueing):
    table = tasks(task(gpus=3.0), task(gpus=2.0), task(gpus=5.0))
    played = play(topology(host(count=2), gpu_host()), table, queueing=queueing)
    rows = {row["task_id"]: row for row in played.tasks.to_pylist()}
    assert (rows["2"]["schedule_time"] - rows["1"]["schedule_time"]).total_seconds() == 60
    assert rows["1"]["host_name"] == rows["2"]["host_name"] == "G"
    assert rows["3"]["reason"] == "it needs more GPUs than any host has"


@pytest.mark.parametrize(("load", "gpu_w"), [(0.5, 550), (None, 900)])
def test_gpu_power_is_a_part_of_the_hosts_and_an_allocated_gpu_counts_as_busy(load, gpu_w):
    played = play(topology(gpu_host()), tasks(task(gpus=2.0, gpu_load=load)))
    assert played.column("power_model").tolist() == [150 + gpu_w] * 2
    assert played.column("gpu_power").tolist() == [gpu_w] * 2
    assert played.totals["gpus"]["tasks_taken_as_busy"] == (load is None)
    assert played.tasks["energy_usage"].to_pylist() == pytest.approx([60 * (150 + gpu_w)])


def test_the_load_of_unmeasured_gpus_is_learned_from_the_others_also_in_scenarios():
    table = tasks(task(0, [(7200, 0)], gpus=2.0, gpu_load=0.4), task(7200, [(60, 0)], gpus=1.0))
    played = play(
        topology(gpu_host()), table, scenarios=[Scenario(ScenarioSpec(name="s"))], heartbeats=[3600]
    )
    for timeline in (played, played.branches["scenarios/s"]):
        assert timeline.column("power_model")[-1] == pytest.approx(100 + 200 + 0.4 * 350)


def test_a_capped_gpu_draws_its_cap_and_slows_only_its_own_tasks():
    site = topology(gpu_host(gpuControl={"capWatts": 100, "capExponent": 0.5}))
    played = play(site, tasks(task(gpus=4.0), task(fragments=[(60, 0.001)])))
    assert seconds(played.tasks["finish_time"]) == [60, 120]
    assert played.column("gpu_power").max() == 400


def test_a_control_caps_gpus_until_it_is_reset():
    cap = Control(timestamp=ms(30), action="gpu.set_power_cap_watts", capWatts=200, group="G")
    controls = controls_from_records([cap, Control(timestamp=ms(60), action="reset")])
    played = play(topology(gpu_host()), tasks(task(0, [(90, 0)], gpus=4.0)), controls=controls)
    assert played.column("power_model")[:3].tolist() == [1700, 900, 1700]


def test_a_site_limit_caps_gpus_too():
    limit = Scenario(ScenarioSpec(name="s", site_limit={"watts": 1200}))
    played = play(topology(gpu_host()), tasks(task(0, [(600, 4000)], 4, gpus=4.0)), scenarios=[limit])
    assert played.branches["scenarios/s"].totals["peak_w"] == pytest.approx(1200, rel=1e-4)


def test_a_host_with_many_gpus_is_not_held_by_the_default_cap():
    big = host(gpu={"count": 16}, gpuPowerModel=RATED)
    limit = Scenario(ScenarioSpec(name="s", site_limit={"watts": 9000}))
    played = play(topology(big), tasks(task(0, [(60, 4000)], 4, gpus=16.0)), scenarios=[limit])
    assert played.branches["scenarios/s"].totals["peak_w"] == 6700


def _metered_day(seed, together=False):
    """Eight hosts whose real curves are far from their ratings."""
    random, names, times = (
        np.random.default_rng(seed),
        [f"g{n}" for n in range(8)],
        np.arange(300, 86_401, 300),
    )
    cpu, gpu = random.random((2, len(times), 8))
    gpu = cpu if together else gpu
    gpu_w, noise = 4 * (65 + 260 * gpu**1.4), random.normal(1, 0.01, cpu.shape)
    inputs = {"load": loads(times, names, cpu), "more": {"gpu_loads": by_node(GPU_LOADS, times, names, gpu)}}
    return times, names, (130 + 230 * cpu**0.7 + gpu_w) * noise, gpu_w * noise, inputs


def _learned(played):
    (group,) = Topology.model_validate(played.latest[results.CALIBRATED_TOPOLOGY]).hosts()
    at = np.linspace(0, 1, 6)
    return at, power_at(group.cpu_power_model, at), power_at(group.gpu_model, at)


@pytest.mark.parametrize("meters", ["nodes", "nodes and GPUs", "site"])
def test_both_curves_are_recovered_where_the_loads_vary_independently(meters):
    times, names, node_w, gpu_w, inputs = _metered_day(1)
    if meters == "nodes and GPUs":
        inputs["more"]["gpu_readings"] = by_node(GPU_READINGS, times, names, gpu_w)
    table = readings(times, node_w.sum(1)) if meters == "site" else node_readings(times, names, node_w)
    at, cpu_w, each_w = _learned(
        play(topology(gpu_host(names=names)), None, table, calibration="curve", **inputs)
    )
    true_cpu_w, true_each_w = 130 + 230 * at**0.7, 65 + 260 * at**1.4
    if meters == "nodes and GPUs":
        assert cpu_w == pytest.approx(true_cpu_w, rel=0.08)
        assert each_w == pytest.approx(true_each_w, rel=0.05)
    else:  # Nothing but their ratings tells the GPUs' idle watts from the host's.
        tolerance = 0.05 if meters == "nodes" else 0.15
        assert cpu_w[0] + 4 * each_w[0] == pytest.approx(390, rel=tolerance)
        assert cpu_w - cpu_w[0] == pytest.approx(true_cpu_w - 130, abs=tolerance * 360)
        assert each_w - each_w[0] == pytest.approx(true_each_w - 65, abs=tolerance * 260)


def test_the_plausible_curves_lie_far_apart_where_the_loads_move_together():
    def spread_w(together):
        times, names, node_w, _, inputs = _metered_day(2, together)
        played = play(
            topology(gpu_host(names=names)),
            None,
            node_readings(times, names, node_w),
            calibration="curve",
            **inputs,
        )
        table = played.latest[results.PLAUSIBLE_CURVES]
        deviations_w = np.array(table.filter(table["of_gpus"])["deviation"].to_pylist())
        return (deviations_w[:, -1] - deviations_w[:, 0]).std()

    assert spread_w(True) > 1.3 * spread_w(False)
