"""Whole simulations beside values worked out by hand. The default host draws 100 W plus 50 W a busy core."""

import math

import numpy as np
import pytest

from shadowatt.models import CarbonTrace, Site, Topology
from shadowatt.models.outputs import results
from support.workloads import host, ms, play, seconds, task, tasks, topology


def by_id(played, column):
    table = played.tasks.sort_by("task_id")
    return seconds(table[column]) if column.endswith("_time") else table[column].to_pylist()


def test_a_sample_shows_the_state_just_before_it_and_the_exact_energy_since_the_last():
    played = play(topology(), tasks(task(0, [(30, 4000), (15, 2000)], cores=4)))
    assert seconds(played.samples["timestamp"]) == [30, 60]
    assert list(played.column("power_draw")) == [300, 100]
    assert list(played.column("energy_usage")) == [9000, 15 * 200 + 15 * 100]


@pytest.mark.parametrize(
    ("model", "watts"),
    [
        ({"modelType": "linear"}, 150),
        ({"modelType": "sqrt"}, 200),
        ({"modelType": "square"}, 112.5),
        ({"modelType": "cubic"}, 103.125),
        ({"modelType": "constant", "power": 222}, 222),
        ({"modelType": "mse", "calibrationFactor": 2}, 187.5),
        ({"modelType": "asymptotic", "asymUtil": 0.25, "dvfs": False}, 100 + 100 * (1.25 - math.exp(-1))),
        ({"modelType": "asymptotic", "asymUtil": 1 / 64, "dvfs": True}, 100 + 100 * (65 / 64 - math.exp(-1))),
        ({"modelType": "exponent", "alphaUtil": 1.5}, 125),
        ({"modelType": "interpolated", "points": [[0, 100], [0.5, 260], [1, 300]]}, 180),
    ],
)
def test_power_at_a_quarter_load(model, watts):
    site = topology(host(model={"idlePower": 100, "maxPower": 300} | model))
    assert play(site, tasks(task())).column("power_draw")[0] == pytest.approx(watts)


@pytest.mark.parametrize(
    ("policy", "hosts"),
    [
        ("Mem", ["big", "dense", "big"]),
        ("MemInv", ["small", "small", "dense"]),
        ("CoreMem", ["dense", "dense", "small"]),
        ("CoreMemInv", ["dense", "dense", "small"]),
        ("ActiveServers", ["small", "big", "dense"]),
        ("ActiveServersInv", ["small", "small", "big"]),
        ("ProvisionedCores", ["small", "big", "dense"]),
        ("ProvisionedCoresInv", ["small", "small", "big"]),
    ],
)
def test_policies(policy, hosts):
    site = topology(
        host("small", cores=2, memory=4000),
        host("big", cores=8, memory=8000),
        host("dense", cores=2, memory=7500),
    )
    played = play(site, tasks(*[task(memory_mib=1000)] * 3), policy=policy)
    assert by_id(played, "host_name") == hosts


def test_tasks_wait_behind_the_head_of_the_queue_unless_they_may_pass_it():
    workload = tasks(task(0, cores=3), task(1, cores=4), task(2, [(10, 1000)], cores=1))
    assert by_id(play(topology(), workload), "schedule_time") == [0, 60, 120]
    assert by_id(play(topology(), workload, queueing="backfill"), "schedule_time") == [0, 60, 2]


def test_the_scheduler_acts_on_whole_seconds():
    played = play(topology(), tasks(task(0.2, [(10.5, 1000)], cores=4), task(1, cores=4)))
    assert by_id(played, "schedule_time") == [1, 12]


def test_overcommitted_demand_is_dropped_and_reported():
    played = play(topology(), tasks(*[task(0, [(60, 3000)], cores=4)] * 2), cpu_overcommit=2)
    assert by_id(played, "finish_time") == [60, 60]
    assert list(played.column("power_draw")) == [300, 300]
    assert played.totals["unserved_core_s"] == pytest.approx(120)


def test_memory_is_overcommitted_by_half():
    workload = tasks(*[task(memory_mib=4096)] * 4)
    assert by_id(play(topology(), workload), "schedule_time") == [0, 0, 0, 60]
    assert by_id(play(topology(), workload, memory_overcommit=1), "schedule_time") == [0, 0, 60, 60]


def test_a_task_that_fits_no_host_is_terminated_and_blocks_nobody():
    played = play(topology(), tasks(task(cores=5), task(memory_mib=10**6), task(fragments=[]), task()))
    assert by_id(played, "task_state") == ["TERMINATED", "TERMINATED", "SKIPPED", "COMPLETED"]
    reasons = by_id(played, "reason")
    assert ("cores" in reasons[0], "memory" in reasons[1], "fragments" in reasons[2]) == (True, True, True)
    assert by_id(played, "schedule_time") == [None, None, None, 0]


def test_idle_power_is_shared_by_cores_and_the_rest_by_demand():
    played = play(
        topology(host(count=2)), tasks(task(cores=1), task(0, [(60, 500)], cores=3)), policy="MemInv"
    )
    assert by_id(played, "energy_usage") == pytest.approx([60 * (25 + 50), 60 * (75 + 25)])
    assert played.totals["idle_j"] == pytest.approx(60 * 100)


def test_each_cluster_has_its_own_grid_and_carbon_is_an_exact_integral():
    clusters = [{"name": name, "hosts": [host(name)]} for name in ("A", "B")]
    carbon = {
        "A": CarbonTrace(np.array([ms(0), ms(10)]), np.array([360.0, 720.0])),
        "B": CarbonTrace.constant(36),
    }
    played = play(Site(Topology.model_validate({"clusters": clusters}), carbon), tasks(task(0, [(20, 4000)])))
    grams = [(10 * 300 * 360 + 10 * 300 * 720 + 10 * 100 * 720) / 3.6e6, 30 * 100 * 36 / 3.6e6]
    assert played.column("carbon_emission", results.CLUSTERS) == pytest.approx(grams)
    assert played.column("carbon_emission") == pytest.approx([sum(grams)])


def test_without_a_trace_carbon_is_unknown_not_zero():
    played = play(topology(), tasks(task()))
    assert played.samples["carbon_emission"].to_pylist() == [None, None]
    assert played.totals["carbon_g"] is None


@pytest.mark.parametrize(("taken", "watts"), [(1, 250), (7, 150)])
def test_background_load_nodes_leave_at_least_one_host(taken, watts):
    played = play(topology(host(count=3)), tasks(task()), background_load_nodes=taken)
    assert played.column("power_draw")[0] == watts


def test_overhead_is_counted_once_however_many_hosts_there_are():
    played = play(topology(host(count=2), powerSource={"overheadWatts": 1000}), tasks(task()))
    assert played.column("power_draw")[0] == 1250


def test_a_task_that_straddles_start_or_end_keeps_the_part_inside():
    played = play(topology(), tasks(task(0, [(90, 4000), (90, 2000)])), start=ms(60), end=ms(120))
    assert list(played.column("power_draw")) == [300, 200]
    assert (by_id(played, "schedule_time"), by_id(played, "finish_time")) == ([60], [120])


def test_service_counts_and_windows():
    played = play(topology(), tasks(task(0, [(70, 1000)], 4), task(10, [(40, 1000)], 4)), window_minutes=1)
    service = played.table(results.SERVICE).to_pydict()
    assert service["run_number"] == [1, 1, 2, 2]
    assert service["tasks_pending"] == [1, 1, 0, 0]
    assert service["tasks_active"] == [1, 1, 1, 0]
    assert service["tasks_completed"] == [0, 0, 1, 2]
