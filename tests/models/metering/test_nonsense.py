"""Meters and controls that must not be learned from, and the warnings that name the cause."""

import numpy as np
import pytest

from benchmarks.known_sites import KnownSite
from shadowatt.models.inputs.tables import CONTROLS, table_of, with_column
from shadowatt.models.twin import synthetic
from support.calibration import curve, learn, learned
from support.workloads import assert_same_tables, ms, play, readings, seconds

HOUR, DAY = 3600, 86_400


@pytest.fixture(scope="module")
def days():
    return synthetic.generate(days=3)


@pytest.fixture(scope="module")
def clean(days):
    return learn(days.topology, days.tasks, days.readings)


def meter_of(days):
    return np.array(seconds(days.readings["time_ms"])), days.readings["power_w"].to_numpy()


def with_meter(days, watts, **options):
    return learn(days.topology, days.tasks, with_column(days.readings, "power_w", watts), **options)


def full_load_w(played):
    return curve(learned(played), [1])[0]


def control(at, node=None, **value):
    return table_of(CONTROLS, time_ms=[ms(at)], node=node, **value)


def test_a_clean_meter_raises_nothing(clean):
    assert (clean.scores["alerts"], clean.scores["meter_warnings"]) == ({}, [])


@pytest.mark.parametrize("since", [DAY, 2 * DAY + 5 * HOUR])
def test_a_stuck_meter_is_reported_once_and_neither_learned_from_nor_scored(days, clean, since):
    times, watts = meter_of(days)
    played = with_meter(days, np.where(times < since, watts, watts[times >= since][0]))
    assert played.scores["alerts"]["meter_stuck"] == 1
    assert full_load_w(played) == pytest.approx(full_load_w(clean), rel=0.05)
    assert played.scores["readings_stuck"] > 0.9 * (times >= since).sum()


def test_a_meter_that_is_stuck_from_the_start_leaves_the_configured_curve():
    site = KnownSite.drawn(0)
    exact_w = play(site.topology(), site.tasks, site.total_meter()).readings["power_model"][0].as_py()
    stuck = with_column(site.total_meter(), "power_w", np.full(len(site.load), exact_w))
    played = learn(site.topology(), site.tasks, stuck)
    assert played.scores["alerts"]["meter_stuck"] == 1
    assert curve(learned(played), [0, 1]) == pytest.approx(site.rated_w, rel=0.05)


@pytest.mark.parametrize("kind", ["coarse", "slow"])
def test_a_meter_that_only_rounds_or_holds_its_values_is_not_stuck(days, clean, kind):
    _, watts = meter_of(days)
    played = with_meter(
        days, watts // 250 * 250 if kind == "coarse" else watts[np.arange(len(watts)) // 10 * 10]
    )
    assert "meter_stuck" not in played.scores["alerts"]
    assert full_load_w(played) == pytest.approx(full_load_w(clean), rel=0.05)


@pytest.mark.parametrize("value", [{"throttle_pct": 50}, {"cap_w": 200.0}])
def test_a_control_that_the_meter_does_not_show_is_reported_and_leaves_the_curve(days, clean, value):
    played = learn(days.topology, days.tasks, days.readings, controls=control(DAY + 12 * HOUR, **value))
    assert played.scores["alerts"]["control_not_followed"] == 1
    assert full_load_w(played) == pytest.approx(full_load_w(clean), rel=0.05)


@pytest.mark.parametrize("value", [{"throttle_pct": 30}, {"cap_w": 250.0}])
def test_a_control_that_was_applied_raises_nothing(days, value):
    controls = control(DAY + 12 * HOUR, **value)
    real = play(synthetic.true_topology(), days.tasks, controls=controls, end="2025-03-05").samples
    meter = readings(seconds(real["timestamp"]), real["power_draw"].to_numpy())
    played = learn(days.topology, days.tasks, meter, controls=controls, end="2025-03-05")
    assert "control_not_followed" not in played.scores["alerts"]


def test_a_nodes_own_meter_judges_its_control_the_same_window_by_window():
    site = KnownSite.drawn(0, nodes=12, days=0.5)
    node = site.names[site.load[72:84].min(0).argmax()]
    inputs, controls = (
        (site.topology(), site.tasks, site.node_meters()),
        control(6 * HOUR, node, throttle_pct=60),
    )
    whole = learn(*inputs, controls=controls)
    assert whole.scores["alerted_nodes"]["control_not_followed"] == [node]
    assert_same_tables(learn(*inputs, controls=controls, heartbeats=range(0, 9 * HOUR, 1500)), whole)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda watts: np.roll(watts, 2 * 120), "about 120 minutes late"),
        (lambda watts: np.roll(watts, -40), "about 20 minutes early"),
        (
            lambda watts: synthetic.generate(3, seed=1).readings["power_w"].to_numpy()[::-1],
            "does not explain",
        ),
        (lambda watts: watts * np.where(np.arange(len(watts)) > 5760, 0.75, 1), "lost one of its parts"),
        (lambda watts: 1.4 * watts, "cooling"),
    ],
)
def test_a_meter_that_does_not_belong_to_the_workload_gets_its_likely_cause(days, spoil, cause):
    _, watts = meter_of(days)
    (warning,) = with_meter(days, np.resize(spoil(watts), len(watts))).scores["meter_warnings"]
    assert cause in warning


def test_the_interval_widens_once_the_meter_stops_and_holds_the_truth():
    held = []
    for seed in range(6):
        site = KnownSite.drawn(seed, days=3)
        meter = site.total_meter()
        samples = learn(site.topology(), site.tasks, meter.slice(0, 288)).samples
        at = np.searchsorted(samples["timestamp"].cast("int64").to_numpy(), site.times_ms[288:])
        low, high = (samples[name].to_numpy()[at] for name in ("power_low", "power_high"))
        widths, truth_w = (high - low) / (high + low), meter["power_w"].to_numpy()[288:]
        assert widths[0] < widths[36] < widths[-1]
        held += list((low <= truth_w) & (truth_w <= high))
    assert 0.85 <= np.mean(held) <= 0.98
