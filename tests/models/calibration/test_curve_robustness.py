"""Calibration beside a meter that is noisy or fails for a while, or a configuration that is far off."""

import numpy as np
import pytest

from shadowatt.models.inputs.tables import with_column
from support.workloads import assert_same_tables, host, play, readings, seconds, task, tasks, topology

HOUR = 3600
HOURS = 72
TRUE = {"modelType": "sqrt", "idlePower": 200, "maxPower": 900}
NEAR = {"modelType": "linear", "idlePower": 180, "maxPower": 800}


def site(model):
    return topology(host(count=10, model=model))


@pytest.fixture(scope="module")
def work():
    random = np.random.default_rng(0)
    starts = [0, *random.integers(0, HOURS * HOUR, 12 * HOURS)]
    return tasks(*(task(at, [(900, mhz) for mhz in random.uniform(0, 4000, 2)], 4) for at in starts))


@pytest.fixture(scope="module")
def meter(work):
    """A reading every 5 minutes, with 0.5 % of noise."""
    samples = play(site(TRUE), work, sample_seconds=300).samples
    noise = np.random.default_rng(0).normal(1, 0.005, len(samples))
    return readings(seconds(samples["timestamp"]), samples["power_draw"].to_numpy() * noise)


def scaled(meter, factor, from_hour, to_hour):
    power_w = meter["power_w"].to_numpy().copy()
    power_w[round(12 * from_hour) : round(12 * to_hour)] *= factor
    return with_column(meter, "power_w", power_w)


def errors(work, meter, model=NEAR, column="power_model", **options):
    """In percent, by reading."""
    played = play(site(model), work, meter, calibration="curve", sample_seconds=300, **options)
    return 100 * np.abs(played.column(column) / meter["power_w"].to_numpy() - 1)


@pytest.mark.parametrize("window_minutes", [5, 60])
@pytest.mark.parametrize("column", ["power_model", "power_draw"])
@pytest.mark.parametrize(
    ("factor", "from_hour", "to_hour"), [(0.1, 24, 26), (0.001, 24, 24.5), (0.001, 0, 0.5)]
)
def test_an_outage_leaves_no_lasting_error(work, meter, factor, from_hour, to_hour, column, window_minutes):
    before, after = (
        errors(work, each, column=column, window_minutes=window_minutes)[36 * 12 :].mean()
        for each in (meter, scaled(meter, factor, from_hour, to_hour))
    )
    assert after < before + 0.1


@pytest.mark.parametrize("seed", range(3))
def test_the_correction_does_not_chase_noise(work, meter, seed):
    noisy = with_column(
        meter,
        "power_w",
        meter["power_w"].to_numpy() * np.random.default_rng(seed).normal(1, 0.04, len(meter)),
    )
    alone, corrected = (
        errors(work, noisy, column=each)[24 * 12 :].mean() for each in ("power_model", "power_draw")
    )
    assert corrected < 1.03 * alone


def test_an_outage_is_soon_followed_although_residuals_had_been_mere_noise(work, meter):
    failing = scaled(meter, 0.3, 60, 63)
    alone, corrected = (
        errors(work, failing, column=each)[60 * 12 + 5 : 61 * 12] for each in ("power_model", "power_draw")
    )
    assert corrected.mean() < alone.mean() / 5


@pytest.mark.parametrize("factor", [0.3, 4])
def test_a_meter_that_stays_far_off_for_a_day_is_learned_anew(work, meter, factor):
    changed = errors(work, scaled(meter, factor, 30, 2 * HOURS))
    assert changed[31 * 12 : 53 * 12].min() > 20
    assert changed[60 * 12 :].mean() < 1


def test_starting_anew_is_the_same_window_by_window_as_all_at_once(work, meter):
    failing = scaled(meter, 0.01, 0, 1)
    whole = play(site(NEAR), work, failing, calibration="curve")
    cut = play(site(NEAR), work, failing, calibration="curve", heartbeats=range(0, 4 * HOUR, 300))
    assert_same_tables(cut, whole)


@pytest.mark.parametrize(("share", "other_w"), [(0.05, 0), (1, 100_000)])
def test_a_meter_far_beyond_the_configured_hosts_is_learned_within_hours(work, meter, share, other_w):
    model = {"modelType": "linear", "idlePower": 180 * share, "maxPower": 800 * share}
    metered = with_column(meter, "power_w", meter["power_w"].to_numpy() + other_w)
    assert errors(work, metered, model)[6 * 12 :].mean() < 1


def test_two_readings_that_agree_overrule_a_model_that_no_reading_has_borne_out(work, meter):
    second, third = errors(work, scaled(meter, 3, 0, 2 * HOURS), column="power_draw")[1:3]
    assert third < 15 < 50 < second
