"""Energy as power. A row without power starts the interval of the next."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.readers import Files, mentions, refused, timed


@pytest.mark.parametrize(("unit", "watts"), [("J", 0.01), ("Wh", 36), ("kWh", 36_000)])
def test_a_counter_gives_the_mean_power_between_its_rows(files, unit, watts):
    text = timed(f"time,energy ({unit})", 10, 13, 19)
    assert files.meter(text, power_kind="counter") == {0: None, 300: watts, 600: 2 * watts}


def test_a_counters_reset_loses_one_interval(files):
    readings = files.meter(timed("time,Wh", 100, 110, 5, 25), power_kind="counter")
    assert readings == {0: None, 300: 120, 600: None, 900: 240}
    assert mentions(files.findings.warnings, "line 4", "reset")


def test_a_counter_that_reads_zero_once_gives_no_spike(files):
    readings = files.meter(timed("time,Wh", 100, 110, 0, 130, 140), power_kind="counter")
    assert readings == {0: None, 300: 120, 900: None, 1200: 120}


@settings(max_examples=30)
@given(st.lists(st.integers(0, 10**6), min_size=2, max_size=8))
def test_a_counter_and_its_intervals_give_the_same_power(tmp_path_factory, joules):
    files = Files(tmp_path_factory.mktemp("meter"))
    levels = [sum(joules[: n + 1]) + 1 for n in range(len(joules))]
    counted = files.meter(timed("time,J", *levels), power_kind="counter")
    by_interval = files.meter(timed("time,J", *joules), power_kind="interval")
    assert list(counted.items())[1:] == list(by_interval.items())[2:]
    assert sum(list(counted.values())[1:]) * 300 == pytest.approx(sum(joules[1:]), abs=0.01)


@pytest.mark.parametrize(("time", "begin_s"), [("time", -300), ("interval start time", 0)])
def test_an_interval_ends_at_its_time_unless_the_header_says_start(files, time, begin_s):
    readings = files.meter(timed(f"{time},kWh", 1, 2), power_kind="interval")
    assert readings == {begin_s: None, begin_s + 300: 12_000, begin_s + 600: 24_000}


def test_energy_after_lost_rows_is_not_spread_over_the_gap(files):
    lines = timed("time,Wh", *[10] * 7).splitlines()
    readings = files.meter("\n".join(lines[:4] + lines[6:]), power_kind="interval")
    assert set(readings.values()) == {None, 120}
    assert mentions(files.findings.warnings, "rows are missing")


def test_energy_that_may_be_a_counter_is_asked_about(files):
    with refused("--power-kind counter or --power-kind interval"):
        files.meter(timed("time,energy_usage", 1, 2, 3))
    assert files.meter(timed("time,Wh", 2, 1, 2, 1))[900] == 12


@pytest.mark.parametrize(("header", "kind"), [("W", "counter"), ("kWh", "power")])
def test_a_kind_that_contradicts_the_unit_is_refused(files, header, kind):
    with refused(f"--power-kind {kind}", "--power-unit"):
        files.meter(timed(f"time,{header}", 1, 2), power_kind=kind)


def test_an_absurd_reading_is_set_aside_and_a_file_of_them_refused(files):
    assert files.meter(timed("time,W", 1, 1e15, 3)) == {0: 1, 600: 3}
    with refused("--power-unit"):
        files.meter(timed("time,MW", 1e5, 1e5))
