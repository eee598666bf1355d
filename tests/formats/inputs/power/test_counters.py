"""Counters that wrap or lag, and series that take over from one another."""

import numpy as np
import pytest

from support.readers import mentions, prometheus, refused, site_json, timed

RAPL_UJ = 262_143_328_850
COUNTER = {"__name__": "node_energy_joules_total"}


def watts(readings):
    return [value for value in readings.values() if value is not None]


def test_a_rapl_counter_is_read_across_its_wraps_and_never_taken_for_intervals(files):
    text = timed("time,energy_uj", *((10**11 + 400 * 300 * 10**6 * n) % RAPL_UJ for n in range(13)))
    with refused("wraps round", "--power-kind"):
        files.meter(text)
    assert watts(files.meter(text, power_kind="counter")) == pytest.approx([400] * 12)
    assert not files.findings.warnings


def test_a_counter_with_an_unknown_range_loses_the_intervals_in_which_it_wraps(files):
    readings = files.meter(prometheus((COUNTER, [(5000 + 12_000 * n) % 29_000 for n in range(20)])))
    assert set(watts(readings)) == {400}
    assert mentions(files.findings.warnings, "reset or wrapped")


def test_a_register_wraps_and_a_reset_is_no_wrap(files):
    readings = files.meter(timed("time,Wh", 65_400, 65_500, 64, 164, 3, 103), power_kind="counter")
    assert list(readings.values()) == [None, 1200, 1200, 1200, None, 1200]


@pytest.mark.parametrize("scrape_s", [40, 45, 60, 75, 120, 300])
def test_a_counter_that_is_scraped_less_often_than_queried_gives_its_power(files, scrape_s):
    levels = [400 * ((30 * n + 7) // scrape_s) * scrape_s for n in range(200)]
    assert watts(files.meter(prometheus((COUNTER, levels)))) == pytest.approx([400] * 199, rel=0.01)


def test_a_step_that_is_no_multiple_of_the_scrapes_is_warned_of(files):
    files.meter(prometheus((COUNTER, [400 * (30 * n // 20) * 20 for n in range(60)])))
    assert mentions(files.findings.warnings, "no multiple of the scrape interval")
    files.meter(prometheus((COUNTER, np.random.default_rng(0).integers(9000, 15_000, 60).cumsum())))
    assert not files.findings.warnings


@pytest.mark.parametrize("overlap", [0, 1])
@pytest.mark.parametrize("missing", [None, "fill"])
def test_a_node_under_a_new_label_is_one_node(files, overlap, missing):
    def series(node, pod, values):
        return {"__name__": "platform_watts", "node": node, "pod": pod}, values

    answer = prometheus(
        series("n1", "a", [300] * (8 + overlap)),
        series("n2", "b", [100] * (8 + overlap)),
        series("n2", "c", [None] * 8 + [100] * 8),
        series("n1", "d", [None] * 8 + [300] * 8),
    )
    assert watts(files.meter(answer, power_missing=missing)) == [400] * 16
    uses = files.findings.facts["columns"]["power"]
    assert mentions(uses["""read as the continuation of 'platform_watts{node="n2",pod="b"}'"""], 'pod="c"')


def test_a_counter_under_a_new_label_may_start_anywhere(files):
    old, new = [0, 3000, 6000], [None] * 3 + [10**6, 10**6 + 3000]
    answer = prometheus((COUNTER | {"instance": "10.0.0.5"}, old), (COUNTER | {"instance": "10.0.0.9"}, new))
    assert watts(files.meter(answer)) == [100] * 3


def test_the_topology_shows_that_rising_energy_is_a_counter(files):
    text = timed("time,Zählerstand (kWh)", 500, 500.05, 500.11)
    assert list(files.meter(text, site=site_json()).values()) == [None, 600, 720]


def test_energy_that_keeps_rising_for_long_is_a_counter(files):
    text = timed("time,energy (Wh)", *range(1000, 2000, 50))
    assert set(files.meter(text).values()) == {None, 600}


def test_rising_energy_that_the_hosts_could_draw_in_each_interval_is_a_question(files):
    with refused("--power-kind counter"):
        files.meter(timed("time,energy (Wh)", *range(40, 80, 2)), site=site_json())
