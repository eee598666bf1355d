import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowatt.models.units import DAY_MS, HOUR_MS
from shadowatt.models.windowing.jumps import JumpGuard, Timed, clock_refusal
from support.workloads import T0


def sift(hours):
    """The times accepted, refused and still held, of one partition's messages."""
    guard, known_ms, accepted, refused = JumpGuard(HOUR_MS), None, [], []
    for offset, hour in enumerate(hours):
        for timed, refusal in guard.offer(Timed(T0 + hour * HOUR_MS, offset, b"%d" % hour, hour), known_ms):
            (refused if refusal else accepted).append(timed.message)
            known_ms = known_ms if refusal else max(known_ms or 0, timed.time_ms)
    return accepted, refused, [timed.message for timed in guard.held]


@pytest.mark.parametrize(
    ("hours", "accepted", "refused", "held"),
    [
        ([0], [], [], [0]),
        ([0, 1, 2], [0, 1, 2], [], []),
        ([0, 1, 50], [0, 1], [], [50]),
        ([0, 1, 50, 51], [0, 1, 50, 51], [], []),
        ([0, 1, 50, 2], [0, 1, 2], [50], []),
        ([0, 1, 50, 50, 2], [0, 1, 2], [50, 50], []),
        ([0, 1, 90_000, 90_001, 2], [0, 1, 2], [90_000, 90_001], []),
        ([90_000, 0, 1], [0, 1], [90_000], []),
        ([50, 0, 1], [0, 1], [50], []),
    ],
    ids=["alone", "steady", "held", "outage", "stray", "sent twice", "years", "years first", "stray first"],
)
def test_only_a_confirmed_jump_passes(hours, accepted, refused, held):
    assert sift(hours) == (accepted, refused, held)


def test_a_held_message_passes_once_the_site_has_caught_up():
    guard, early = JumpGuard(HOUR_MS), Timed(T0 + DAY_MS, 0, b"")

    assert guard.offer(early, T0) == guard.review(T0 + HOUR_MS) == []
    assert guard.review(T0 + DAY_MS - HOUR_MS) == [(early, None)]


@given(st.lists(st.integers(0, 5) | st.integers(0, 100_000), max_size=12))
def test_each_message_gets_exactly_one_fate(hours):
    assert sorted(hour for fate in sift(hours) for hour in fate) == sorted(hours)


@given(st.integers(0, 9), st.integers(13, 100_000))
def test_one_stray_time_anywhere_changes_nothing_else(position, stray):
    steady = list(range(11))

    assert sift([*steady[:position], stray, *steady[position:]]) == (steady, [stray], [])


@pytest.mark.parametrize(
    ("known", "time", "is_refused"),
    [
        (0, 5, False),
        (0, 6, True),
        (-9000, -10, False),
        (-9000, 6, True),
        (4, 9, False),
        (4, 10, True),
        (6, 9000, False),
    ],
)
def test_a_live_site_may_not_leap_past_the_wall_clock(known, time, is_refused):
    assert bool(clock_refusal(T0 + time, T0 + known, wall_ms=T0, skew_ms=5)) == is_refused
