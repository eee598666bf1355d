"""The learned curve on synthetic data, where the truth is known."""

import numpy as np
import pytest

from shadowatt.models import PowerModel, codec
from shadowatt.models.calibration.least_squares import solve_non_negative
from shadowatt.models.inputs.tables import with_column
from shadowatt.models.site.power_curves import power_at
from shadowatt.models.twin import synthetic
from support.calibration import curve, learn, learned
from support.workloads import LINEAR, assert_same_tables, host, play, readings, seconds, task, tasks, topology

HOUR = 3600
TRUE = {"modelType": "sqrt", "idlePower": 110, "maxPower": 340}


def workload(hours=24, most_mhz=4000, seed=0):
    random = np.random.default_rng(seed)
    starts = [0, *random.integers(0, hours * HOUR, 12 * hours)]
    return tasks(*(task(at, [(900, mhz) for mhz in random.uniform(0, most_mhz, 2)], 4) for at in starts))


def site(model=LINEAR, **cluster):
    return topology(host(count=10, model=model), **cluster)


def meter(true_site, work, plus_w=0.0):
    samples = play(true_site, work).samples
    return readings(seconds(samples["timestamp"]), samples["power_draw"].to_numpy() + plus_w)


@pytest.mark.parametrize("seed", range(3))
def test_two_host_types_are_told_apart(seed):
    week = synthetic.generate(seed=seed)
    exact = meter(synthetic.true_topology(), week.tasks)
    noise = np.random.default_rng(seed).normal(1, 0.005, len(exact))
    metered = with_column(exact, "power_w", exact["power_w"].to_numpy() * noise)
    played = learn(week.topology, week.tasks, metered, hosts_table=True, sample_seconds=600)
    for found, true in zip(learned(played).hosts(), synthetic.true_topology().hosts(), strict=True):
        own = np.char.startswith(played.hosts["host_name"].to_numpy().astype(str), true.name)
        occurred = played.hosts["cpu_utilization"].to_numpy()[own]
        loads = np.append(0, np.quantile(occurred[occurred > 0], np.linspace(0, 1, 101)))
        watts, true_watts = (power_at(each.cpu_power_model, loads) for each in (found, true))
        idle_w, max_w = true.cpu_power_model.range_w
        assert np.abs(watts - watts[0] - (true_watts - idle_w)).max() <= 0.05 * (max_w - idle_w)


def test_the_curve_never_falls_and_stays_near_the_configured_one_where_no_load_occurred():
    work = workload(most_mhz=1200)
    calibrated = learned(learn(site(), work, meter(site(TRUE), work)))
    assert curve(calibrated, [0.2]) == pytest.approx(power_at(PowerModel(**TRUE), np.array([0.2])), rel=0.02)
    assert (np.diff(curve(calibrated, np.linspace(0, 1, 101))) >= 0).all()
    assert curve(calibrated, [1]) == pytest.approx(300, rel=0.06)


def test_constant_load_goes_to_idle_power_up_to_the_factor_and_then_to_overhead():
    work = workload()
    calibrated = learned(learn(site(), work, meter(site(), work, plus_w=2000)))
    assert curve(calibrated, [0]) == pytest.approx(150)
    assert calibrated.clusters[0].overhead_w == pytest.approx(1500, rel=0.01)


def test_a_declared_overhead_stays_as_it_is():
    work, declared = workload(), site(powerSource={"overheadWatts": 700})
    calibrated = learned(learn(declared, work, meter(site(), work, plus_w=1000)))
    assert calibrated.clusters[0].overhead_w == 700
    assert curve(calibrated, [0]) == pytest.approx(130, rel=0.01)


def test_gaps_and_readings_off_the_sample_grid_are_fine():
    work = workload()
    exact = play(site(TRUE), work, sample_seconds=1).samples
    rows = np.sort(np.random.default_rng(0).choice(len(exact), 1500, replace=False))
    rows = rows[(rows < 8 * HOUR) | (rows > 12 * HOUR)]
    played = learn(site(), work, readings(rows + 1.0, exact["power_draw"].to_numpy()[rows]))
    assert played.scores["mape"] < 0.5 < 10 < played.scores["mape_uncalibrated"]
    assert played.alerts.filter(np.array(played.alerts["kind"]) == "meter_silent").num_rows == 1


def test_an_energy_counter_is_compared_with_the_mean_over_its_interval():
    work = workload()
    exact = play(site(TRUE), work, sample_seconds=900).samples
    means = readings(seconds(exact["timestamp"]), exact["energy_usage"].to_numpy() / 900, averaged=True)
    assert play(site(TRUE), work, means).scores["mape"] == pytest.approx(0, abs=1e-9)
    assert curve(learned(learn(site(), work, means)), [0.5]) == pytest.approx(110 + 230 * 0.5**0.5, rel=0.02)


def test_the_correction_follows_the_meter_and_fades_once_it_is_silent():
    work = workload(48)
    metered = meter(site(), work).slice(0, 20 * 120)
    stepped = metered["power_w"].to_numpy() + 100 * (np.arange(len(metered)) >= 19 * 120)
    played = learn(site(), work, with_column(metered, "power_w", stepped))
    correction_w = played.column("power_draw") - played.column("power_model")
    assert correction_w[20 * 120] > 40
    assert abs(correction_w[-1]) < 0.1


@pytest.mark.parametrize("calibration", ["curve", "grid"])
def test_the_result_is_the_same_window_by_window_as_all_at_once(calibration):
    mse = {"modelType": "mse", "idlePower": 100, "maxPower": 300}
    work = workload(3)
    metered = meter(site(TRUE), work)
    noisy = with_column(metered, "power_w", np.random.default_rng(0).normal(metered["power_w"], 20))
    whole = play(site(mse), work, noisy, calibration=calibration)
    cut = play(site(mse), work, noisy, calibration=calibration, heartbeats=range(0, 3 * HOUR, 300))
    assert_same_tables(cut, whole)


def test_the_state_does_not_grow_with_history():
    def size(hours):
        work = workload(hours)
        return len(codec.encode(learn(site(), work, meter(site(TRUE), work)).twin.baseline.calibrator))

    assert size(200) == pytest.approx(size(5), abs=64)


@pytest.mark.parametrize("seed", range(20))
def test_the_solver_meets_the_conditions_of_a_bounded_minimum(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(9, 6))
    matrix, vector, solution = (
        rows.T @ rows,
        random.normal(size=6),
        random.random(6) * random.integers(0, 2, 6),
    )
    solve_non_negative(matrix, vector, solution, np.empty(6, bool), np.empty((6, 6)), np.empty(6))
    gradient = matrix @ solution - vector
    assert (solution >= 0).all()
    assert (gradient >= -1e-8).all()
    assert solution * gradient == pytest.approx(np.zeros(6), abs=1e-8)
