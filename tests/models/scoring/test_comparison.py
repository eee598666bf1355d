"""Scores and alerts, on a site that the model puts at a steady 200 W."""

import numpy as np
import pytest

from shadowatt.models.outputs import results
from support.workloads import play, readings, seconds, task, tasks, topology

TIMES = np.arange(30, 4 * 3600 + 1, 30)


def compare(times, watts, **options):
    return play(topology(), tasks(task(0, [(max(times), 2000)], 2)), readings(times, watts), **options)


def alerts(played):
    return list(zip(played.alerts["kind"].to_pylist(), seconds(played.alerts["timestamp"]), strict=True))


def test_mape_bias_and_persistence_by_hand():
    played = compare([30, 60, 90, 120, 240], [250, 160, 0, 200, 100], window_minutes=1)
    windows = played.table(results.WINDOWS).to_pydict()
    assert windows["mape"] == pytest.approx([22.5, 0, None, 100])
    assert windows["bias"] == pytest.approx([2.5, 0, None, 100])
    assert windows["readings"] == [2, 1, 0, 1]
    assert played.scores["mape"] == pytest.approx((20 + 25 + 0 + 100) / 4)
    assert played.scores["mape_persistence"] == pytest.approx((20 + 100) / 2)
    assert played.scores["readings_ignored"] == 1


def test_a_reading_is_compared_with_the_state_just_before_it():
    played = play(topology(), tasks(task(0, [(17, 4000), (30, 2000)], 4)), readings([17, 17.001], [1, 1]))
    assert played.readings["simulated_power"].to_pylist() == [300, 200]


def test_a_meter_that_agrees_raises_nothing():
    assert alerts(compare(TIMES, np.random.default_rng(0).normal(200, 2, len(TIMES)))) == []


@pytest.mark.parametrize("watts", [0, -5, 2000])
def test_a_spike(watts):
    played = compare(TIMES, np.where(TIMES == 7200, watts, 200))
    assert alerts(played) == [("spike", 7200)]
    assert "spike" in played.notices[0]


def test_a_lasting_shift_is_reported_once():
    assert alerts(compare(TIMES, np.where(TIMES >= 7200, 220, 200))) == [("shift", 7200)]


def test_a_silent_meter():
    times = TIMES[(TIMES <= 3600) | (TIMES > 7200)]
    assert alerts(compare(times, np.full(len(times), 200))) == [("meter_silent", 3600)]
