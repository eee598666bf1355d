"""The parts of a forecast, each against a case whose answer is known."""

from zoneinfo import ZoneInfo

import numpy as np
import pytest

from shadowatt.models import Site
from shadowatt.models.forecast.band import Band
from shadowatt.models.forecast.blend import Blend
from shadowatt.models.forecast.known_jobs import REQUEST, RUN, KnownJobs
from shadowatt.models.forecast.lifetimes import Lifetimes
from shadowatt.models.forecast.queue_ahead import queued_watts
from shadowatt.models.forecast.steps import leads_of
from shadowatt.models.forecast.weekly import WeeklyPattern, hours_of_week
from shadowatt.models.rules import Rules
from shadowatt.models.simulator.hardware.fleet import Fleet
from shadowatt.models.simulator.layout import NEVER
from shadowatt.models.units import DAY_MS, HOUR_MS
from support.workloads import host, topology

LEADS_MS = leads_of(4 * HOUR_MS)


def records(dtype, count, **fields):
    rows = np.zeros(count, dtype)
    for name, values in fields.items():
        rows[name] = values
    return rows


def learned(runs, hours):
    lifetimes = Lifetimes()
    for end_ms in np.arange(1, hours + 1) * HOUR_MS:
        seen = runs[(runs["start_ms"] < end_ms) & (runs["end_ms"] >= end_ms - HOUR_MS)]
        seen["end_ms"] = seen["end_ms"].clip(max=end_ms)
        lifetimes.add(seen, end_ms - HOUR_MS, end_ms)
    return lifetimes


def test_jobs_that_still_run_count_towards_the_chance_of_lasting():
    random = np.random.default_rng(0)
    starts_ms = random.integers(0, 8 * HOUR_MS, 5000)
    runs = records(RUN, 5000, start_ms=starts_ms, end_ms=starts_ms + random.exponential(6 * HOUR_MS, 5000))
    survival = learned(runs, 8).survival(records(RUN, 1), 0)
    np.testing.assert_allclose(survival.chance(LEADS_MS)[0], np.exp(-LEADS_MS / (6 * HOUR_MS)), atol=0.02)
    left_ms = survival.left_ms(np.array([0.7]))
    assert survival.chance(left_ms)[0, 0] == pytest.approx(0.7)


def test_a_users_own_history_counts_and_a_new_user_is_like_the_others():
    starts_ms, users = np.arange(200) * 60_000, np.arange(200) % 2 + 1
    ends_ms = starts_ms + np.where(users == 1, 0.4, 3.99) * HOUR_MS
    runs = records(RUN, 200, user=users, limit_ms=4 * HOUR_MS, start_ms=starts_ms, end_ms=ends_ms)
    jobs = records(RUN, 3, user=[1, 2, 3], limit_ms=4 * HOUR_MS)
    chances = learned(runs, 8).survival(jobs, 0).chance(np.array([2, 4.2]) * HOUR_MS)
    np.testing.assert_allclose(chances, [[0, 0], [1, 0], [0.5, 0]], atol=0.07)


def test_the_history_of_users_is_bounded():
    lifetimes = Lifetimes()
    for hour in range(3):
        runs = records(RUN, 1500, user=np.arange(1, 1501) + 1500 * hour, end_ms=HOUR_MS * hour + 1)
        lifetimes.add(runs, hour * HOUR_MS, (hour + 1) * HOUR_MS)
    assert len(lifetimes.kinds) == len(lifetimes.counts) == 2000
    assert lifetimes.kinds[0] == 0  # That of all jobs is always among the recent.


@pytest.mark.parametrize("hosts", [host(count=2), host(names=["a", "b"])])
def test_a_waiting_job_runs_once_the_running_ones_have_made_room(hosts):
    starts_ms = np.arange(100) * 1000
    history = records(RUN, 100, limit_ms=2 * HOUR_MS, start_ms=starts_ms, end_ms=starts_ms + 2 * HOUR_MS - 1)
    alike = {"limit_ms": 2 * HOUR_MS, "cores": 4, "watts": 200, "partition": None}
    running = records(REQUEST, 1, host=1, **alike)
    waiting = records(REQUEST, 2, host=-1, start_ms=NEVER, one_per_host=True, **alike)
    jobs = KnownJobs(HOUR_MS * 9 // 8, Fleet.of(Site(topology(hosts))), running, waiting, True, 400)
    watts = queued_watts(jobs, learned(history, 3), Rules(), LEADS_MS)
    assert watts.tolist() == [0] * 3 + [400] * 8 + [0] * 5


def test_the_week_is_learned_on_the_sites_clocks():
    zone, pattern = ZoneInfo("Asia/Tokyo"), WeeklyPattern.empty(1)
    hours = hours_of_week(np.arange(8 * 168) * HOUR_MS, zone)
    assert hours[0] == 3 * 24 + 9
    for hour in hours:
        pattern.add(hour, np.array([float(hour < 120 and 8 <= hour % 24 < 18)]), np.ones(1))
    monday_noon, monday_night, sunday_noon = pattern.at(np.array([12.0, 23, 156]), np.zeros(3, int))
    np.testing.assert_allclose([monday_noon, monday_night, sunday_noon], [1, 0, 0], atol=0.25)


def test_the_blend_follows_the_best_method_at_each_lead_and_changes_with_it():
    blend, random, forecasts = Blend.begin(3, 16), np.random.default_rng(0), np.arange(3.0)[:, None]
    sizes = np.where(np.arange(16) < 8, [[0.1], [1], [1]], [[1], [1], [0.1]])
    for hours, order, expected in ((100, 1, [0, 2]), (2000, -1, [2, 0])):
        for _ in range(hours):
            blend.add(sizes[::order] * random.normal(size=(3, 16)))
        np.testing.assert_allclose(blend.mixed(forecasts, LEADS_MS), np.repeat(expected, 8), atol=0.02)


def test_the_band_holds_nine_in_ten_and_leans_as_the_errors_do():
    leads_ms, random = leads_of(DAY_MS), np.random.default_rng(0)
    band, power_w = Band.begin(96), np.full(96, 1000.0)
    low_w, high_w = band.around(power_w, leads_ms)
    assert low_w.max() <= 750 and high_w.min() >= 1250
    errors_w = (random.exponential(size=(1400, 96)) - 1) * np.sqrt(np.arange(1, 97)) * 5
    for row in errors_w[:400]:
        band.add(row)
    low_w, high_w = band.around(power_w, leads_ms)
    held = ((low_w <= 1000 + errors_w[400:]) & (1000 + errors_w[400:] <= high_w)).mean(0)
    assert held.min() > 0.85 and held.max() < 0.97
    assert (high_w - 1000 > 1000 - low_w).all()
