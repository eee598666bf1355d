"""Calibration on a real week."""

import numpy as np
import pytest

from shadowatt.config import Settings
from shadowatt.formats import load_inputs
from shadowatt.models import Site, Topology
from shadowatt.models.inputs.tables import with_column
from shadowatt.models.outputs import results
from support.workloads import assert_same_rows, play

MINUTE_MS = 60_000


@pytest.fixture(scope="module")
def surf(shared):
    return load_inputs(shared / "surf", Settings())


@pytest.fixture(scope="module")
def untouched(surf):
    return play(surf.site, surf.tasks, surf.readings, calibration="curve")


def with_meter(surf, watts, **options):
    meter = with_column(surf.readings, "power_w", watts)
    return play(surf.site, surf.tasks, meter, **{"calibration": "curve"} | options)


def meter_of(surf):
    return surf.readings["time_ms"].to_numpy(), surf.readings["power_w"].to_numpy()


def mape(played, rows):
    actual, simulated = (
        played.readings[name].to_numpy()[rows] for name in ("actual_power", "simulated_power")
    )
    return 100 * np.mean(np.abs(simulated / actual - 1))


def test_without_calibration_the_three_powers_are_equal(surf):
    played = play(surf.site, surf.tasks, surf.readings)
    assert played.scores["mape"] == pytest.approx(6.4, abs=0.05)
    assert played.scores["mape_persistence"] == pytest.approx(0.80, abs=0.01)
    assert (
        played.samples["power_draw"] == played.samples["power_model"] == played.samples["power_uncalibrated"]
    )


def test_the_grid(surf):
    played = play(surf.site, surf.tasks, surf.readings, calibration="grid")
    assert played.scores["mape"] <= 3.7
    assert played.scores["mape_uncalibrated"] == pytest.approx(6.4, abs=0.05)


@pytest.mark.parametrize(("minutes", "bound"), [(5, 0.78), (60, 1.15)])
def test_the_curve_and_its_interval(surf, minutes, bound):
    scores = play(surf.site, surf.tasks, surf.readings, calibration="curve", window_minutes=minutes).scores
    assert scores["readings"] == len(surf.readings)
    assert scores["mape"] <= bound
    assert 87 <= scores["interval_coverage"] <= 93


def test_a_topology_from_the_first_half_predicts_the_second(surf):
    half = len(surf.readings) // 2
    learned = play(surf.site, surf.tasks, surf.readings.slice(0, half), calibration="curve")
    frozen = Site(Topology.model_validate(learned.latest[results.CALIBRATED_TOPOLOGY]))
    assert mape(play(frozen, surf.tasks, surf.readings), slice(half, None)) <= 1.6


@pytest.mark.parametrize("calibration", ["grid", "curve"])
def test_later_readings_change_nothing_up_to_the_end_of_their_window(surf, calibration):
    times_ms, watts = meter_of(surf)
    before = with_meter(surf, watts, calibration=calibration).samples
    after = with_meter(
        surf, np.where(times_ms > times_ms[7003], 1.15 * watts, watts), calibration=calibration
    )
    rows = int(np.searchsorted(before["run_number"].to_numpy(), before["run_number"][7003].as_py(), "right"))
    assert rows > 7004
    assert_same_rows(after.samples.slice(0, rows), before.slice(0, rows), tolerance=0)
    assert after.samples["power_draw"].slice(rows) != before["power_draw"].slice(rows)


@pytest.mark.parametrize("seed", range(3))
def test_zeros_and_spikes_do_not_bend_the_curve(surf, untouched, seed):
    random, (_, watts) = np.random.default_rng(seed), meter_of(surf)
    spoiled = random.random(len(watts)) < 0.01
    played = with_meter(surf, np.where(spoiled, watts * random.choice([0, 10], len(watts)), watts))
    assert mape(played, ~spoiled) < mape(untouched, ~spoiled) + 0.1
    assert played.scores["alerts"]["spike"] > 0.9 * spoiled.sum()


def test_the_untouched_week_raises_few_alerts(untouched):
    assert len(untouched.alerts) <= 7


@pytest.mark.parametrize("factor", [1.1, 0.9])
@pytest.mark.parametrize("row", range(1500, 20_000, 3500))
def test_a_step_raises_a_shift_within_half_an_hour(surf, row, factor):
    times_ms, watts = meter_of(surf)
    alerts = with_meter(surf, np.where(times_ms >= times_ms[row], factor * watts, watts)).alerts.to_pylist()
    delays_ms = [
        alert["end"].timestamp() * 1000 - times_ms[row] for alert in alerts if alert["kind"] == "shift"
    ]
    assert any(0 <= delay_ms <= 30 * MINUTE_MS for delay_ms in delays_ms)
