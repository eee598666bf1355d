"""Forecasts as the twin issues them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.models import Arrivals, Site, SiteChange, codec
from shadowatt.models.inputs.records import Job
from shadowatt.models.inputs.tables import (
    LOADS,
    READINGS,
    TASKS,
    jobs_from_records,
    rows_between,
    with_column,
)
from shadowatt.models.outputs import results
from shadowatt.models.site.carbon import CarbonTrace
from shadowatt.models.site.price import PriceTrace
from shadowatt.models.twin.twin import Twin
from shadowatt.models.units import to_iso
from shadowatt.models.windowing.windows import WindowCloser
from shadowatt.pipelines.jobs.options import resolve_settings
from support.workloads import (
    T0,
    Played,
    assert_same_rows,
    host,
    loads,
    ms,
    play,
    readings,
    seconds,
    task,
    tasks,
    topology,
)

HOUR, DAY = 3600, 86400
NAMES = [f"n{number}" for number in range(6)]
SITE = topology(host(names=NAMES))
FORECASTS = results.FORECASTS


def busy(at, lasts, **columns):
    return task(at, [(lasts, 4000)], cores=4, **columns)


def run(work, meter=None, load=None, heartbeats=(), site=SITE, events=(), **options):
    """Like `play`, but tasks arrive at their submission."""
    options = {"forecast_hours": 3, "sample_seconds": 60, "start": to_iso(T0)} | options
    spec = resolve_settings(**options).twin_spec()
    steps, played, cuts = [WindowCloser(spec), Twin(spec)], Played(), [0, *map(ms, heartbeats), 2**62]
    for sequence, end in enumerate(cuts[1:]):
        begin, final = cuts[sequence], end == cuts[-1]
        arrivals = Arrivals(
            sequence,
            tasks=rows_between(work, "submission_ms", begin, end),
            readings=rows_between(meter or READINGS.empty_table(), "time_ms", begin + 1, end + 1),
            loads=rows_between(load or LOADS.empty_table(), "time_ms", begin + 1, end + 1),
            sites=[] if sequence else [SiteChange(site if isinstance(site, Site) else Site(site))],
            jobs=rows_between(jobs_from_records(events), "time_ms", begin, end),
            heartbeat_ms=None if final else end,
            final=final,
        )
        played.add(steps[1].step(steps[0].step(arrivals)).rows)
        steps = codec.decode(codec.encode(steps))
    played.twin = steps[1]
    return played


def issued_at(played, at):
    table = played.table(FORECASTS)
    return table.filter(np.array(seconds(table["issued"])) == at)


def drawn(seed, changes_at=np.inf, hours=6):
    """Tasks, a meter and loads. All that happens from `changes_at` on is drawn anew."""
    random, other, rows = np.random.default_rng(seed), np.random.default_rng(seed + 1), []

    def moved(at):
        return at if at < changes_at else int(changes_at + other.integers(0, 2 * HOUR))

    for job in range(9 * hours):
        submit, wait, first, second = random.integers(
            [0, 0, 60, 60], [hours * HOUR, HOUR, HOUR, HOUR]
        ).tolist()
        limit, user, width, recorded, mhz = random.integers([1, 0, 1, 0, 500], [4, 3, 3, 2, 4000]).tolist()
        nodes = random.permutation(NAMES)
        # A job that the twin places may start late, so only what it does after the change at any start moves.
        start = submit + wait * recorded
        times = np.maximum.accumulate(
            [moved(t) for t in (submit, start, start + first, start + first + second)]
        )
        if start >= changes_at:
            nodes = other.permutation(NAMES)
        later_mhz = 4000 if start + first < changes_at else other.integers(1, 4000)
        for place in range(width):
            rows.append(
                task(
                    int(times[0]),
                    [
                        (int(times[2] - times[1]), mhz),
                        (int(times[3] - times[2]) + (times[3] >= changes_at), later_mhz),
                    ],
                    cores=4,
                    task_id=f"{job}/{place}",
                    job_id=str(job),
                    release_ms=ms(int(times[1])),
                    ended_ms=ms(int(times[3])),
                    node=nodes[place] if recorded else None,
                    user=f"u{user}",
                    time_limit_ms=limit * HOUR * 1000,
                )
            )
    times = np.arange(60, hours * HOUR, 60)
    later = times > changes_at
    watts = random.normal(1300, 50, len(times)) * np.where(later, other.uniform(0.5, 2, len(times)), 1)
    load = np.where(later, other.random(len(times)), random.random(len(times)))
    return tasks(*rows), readings(times, watts), loads(times[::4], NAMES[:1], load[::4, None])


@settings(max_examples=6)
@given(seed=st.integers(0, 1000), instant=st.integers(3, 12), has_load=st.booleans())
def test_nothing_that_comes_later_changes_a_forecast(seed, instant, has_load):
    at = instant * 1200
    options = {"forecast_every_minutes": 20, "window_minutes": 7, "contracted_peak_watts": 1300}
    one, other = (
        run(work, meter, load if has_load else None, **options).table(FORECASTS)
        for work, meter, load in (drawn(seed), drawn(seed, at))
    )
    rows = instant * 12
    assert seconds(one["issued"])[rows - 1] == at
    assert one.slice(0, rows) == other.slice(0, rows)
    assert one.slice(rows, 12) != other.slice(rows, 12)


@settings(max_examples=4)
@given(seed=st.integers(0, 1000), cuts=st.sets(st.integers(1, 72), min_size=1, max_size=12))
def test_rows_and_scores_do_not_depend_on_cuts_or_restarts(seed, cuts):
    inputs = drawn(seed)[: 2 + seed % 2]
    whole = run(*inputs, forecast_every_minutes=20)
    cut = run(*inputs, heartbeats=[300 * cut for cut in sorted(cuts)], forecast_every_minutes=20)
    assert_same_rows(cut.table(FORECASTS), whole.table(FORECASTS), tolerance=1e-7)
    assert cut.totals["forecast"]["2"] == pytest.approx(whole.totals["forecast"]["2"])


def test_a_forecast_is_the_same_however_often_forecasts_are_issued():
    often, seldom = (run(*drawn(1)[:2], forecast_every_minutes=minutes) for minutes in (10, 120))
    assert seconds(often.table(FORECASTS)["issued"])[:36:12] == [600, 1200, 1800]
    assert_same_rows(issued_at(often, 4 * HOUR), issued_at(seldom, 4 * HOUR))
    assert seconds(issued_at(often, 600)["timestamp"]) == list(range(1500, 600 + 3 * HOUR + 1, 900))
    assert seldom.latest[results.LATEST_FORECAST] == seldom.table(FORECASTS)[-12:]


def taking_turns(count):
    """Jobs of one host and of all take turns. Each waits for up to six hours, and runs to its limit."""
    limits, rows = np.random.default_rng(0).integers(HOUR, 4 * HOUR, count).tolist(), []
    for job, (limit, start) in enumerate(zip(limits, np.cumsum([0, *limits]).tolist(), strict=False)):
        columns = {"job_id": str(job), "time_limit_ms": 1000 * limit, "release_ms": ms(start)}
        rows += [busy(max(start - 6 * HOUR, 0), limit - 1, **columns)] * (6 if job % 2 else 1)
    return tasks(*rows)


def test_the_queue_and_the_limits_tell_what_is_to_come():
    work = taking_turns(32)
    blind = with_column(work, "time_limit_ms", pa.nulls(len(work), pa.int64()))
    blind = with_column(blind, "submission_ms", work["release_ms"].to_numpy()).sort_by("release_ms")
    knowing, guessing = (run(each, calibration="off").totals["forecast"]["2"] for each in (work, blind))
    assert knowing["against"] == "model" and not knowing["warming_up"]
    assert knowing["mape_persistence"] == guessing["mape_persistence"]
    assert knowing["mape"] < 0.7 * min(guessing["mape"], knowing["mape_persistence"])


def test_job_events_give_the_forecasts_of_the_same_jobs_as_tasks():
    events, rows = [], []
    for job, (submit, start, end) in enumerate([(0, 0, 5000), (900, 5000, 9000), (6000, 9000, 15000)]):
        facts = {
            "id": job,
            "user": "u",
            "submit": ms(submit),
            "time_limit_s": 7200,
            "cpus": 8,
            "node_count": 2,
        }
        placed = facts | {"start": ms(start), "nodes": "n[0-1]"}
        events += [(ms(submit), Job(state="PENDING", **facts))] * (submit < start)
        events += [
            (ms(start), Job(state="RUNNING", **placed)),
            (ms(end), Job(state="FAILED", end=ms(end), **placed)),
        ]
        columns = {"job_id": str(job), "user": "u", "time_limit_ms": 7_200_000, "one_per_host": True}
        rows += [busy(submit, end - start, release_ms=ms(start), node=node, **columns) for node in NAMES[:2]]
    events.sort(key=lambda event: event[0])
    expected = run(tasks(*rows)).table(FORECASTS)
    assert len(expected) == 48
    for heartbeats in ((), range(900, 15000, 900)):
        assert_same_rows(
            run(TASKS.empty_table(), events=events, heartbeats=heartbeats).table(FORECASTS), expected
        )


def test_a_job_that_is_about_to_end_takes_the_power_of_its_gpus_with_it():
    gpus = {"gpu": {"count": 4}, "gpuPowerModel": {"modelType": "linear", "idlePower": 50, "maxPower": 550}}
    site = topology(host(count=8, **gpus))

    def fall_w(limits):
        jobs = [
            busy(0, 9000, gpus=count, time_limit_ms=1000 * limit)
            for count, limit in zip((4, 0), limits, strict=True)
        ]
        return -np.diff(issued_at(run(tasks(*jobs), site=site), 2 * HOUR)["power"].to_numpy()[[0, 2]])[0]

    assert fall_w([9001, DAY]) > 2 * fall_w([DAY, 9001]) > 0


def test_the_scores_are_those_of_the_rows_from_the_third_day_on():
    times = np.arange(300, 3 * DAY + 1, 300)
    watts = 900 + 200 * np.sin(times / DAY * 2 * np.pi) + np.random.default_rng(0).normal(0, 10, len(times))
    played = run(tasks(busy(0, 3 * DAY)), readings(times, watts), sample_seconds=300)
    table = played.table(FORECASTS)
    issued, due = (np.array(seconds(table[name]), int) for name in ("issued", "timestamp"))
    rows = (due - issued == 2 * HOUR) & (issued >= 2 * DAY) & (due <= 3 * DAY)
    actual, before = watts[due[rows] // 300 - 1], watts[issued[rows] // 300 - 1]
    power, low, high = (table[name].to_numpy()[rows] for name in ("power", "power_low", "power_high"))
    scores = played.totals["forecast"]
    assert list(scores) == ["1", "2", "3"]
    assert scores["2"] == {
        "mape": pytest.approx(100 * np.mean(abs(power / actual - 1))),
        "mape_persistence": pytest.approx(100 * np.mean(abs(before / actual - 1))),
        "coverage": pytest.approx(100 * np.mean((low <= actual) & (actual <= high))),
        "forecasts": 23,
        "warming_up": False,
        "against": "meter",
    }
    assert scores["2"]["mape"] < 0.6 * scores["2"]["mape_persistence"]
    widths = table["power_high"].to_numpy() - table["power_low"].to_numpy()
    assert (widths[:12] > 2 * widths[-12:]).all()


def test_a_silent_meter_is_not_scored_and_a_spike_is_not_followed():
    times = np.arange(60, 4 * HOUR + 1, 60)
    meter = readings(times, np.where(times == 2 * HOUR, 5000, 1000))
    played = run(tasks(busy(0, 12 * HOUR)), meter, calibration="off")
    np.testing.assert_allclose(played.column("power", FORECASTS)[: 11 * 12], 1000, rtol=0.1)
    scores = played.totals["forecast"]["1"]
    assert (scores["forecasts"], scores["warming_up"], scores["against"]) == (3, True, "meter")


def test_a_site_without_a_scheduler_is_forecast_from_its_power():
    times = np.arange(60, 3 * HOUR + 1, 60)
    played = run(TASKS.empty_table(), load=loads(times, NAMES, np.full((len(times), 6), 0.5)))
    np.testing.assert_allclose(played.column("power", FORECASTS), np.full(36, 1200))


def test_carbon_and_cost_count_the_facility_and_go_on_with_the_latest_day():
    hours = np.arange(25)
    price = PriceTrace(T0 + hours * HOUR * 1000, np.append(hours[:-1] / 100, np.nan))
    carbon = CarbonTrace(T0 + hours[:-1] * HOUR * 1000, 100.0 + hours[:-1])
    site = Site(SITE, {"C": carbon}, price, pue=1.5)
    forecast = issued_at(run(tasks(busy(0, 2 * HOUR)), site=site, forecast_hours=30), HOUR)
    hour, kwh = np.arange(4, 124) // 4 % 24, 1.5 * forecast["power"].to_numpy() / 4000
    np.testing.assert_allclose(forecast["cost"], kwh * hour / 100)
    np.testing.assert_allclose(forecast["carbon_emission"], kwh * (100 + hour))

    old = replace(site, carbon={}, price=replace(price, times_ms=price.times_ms - 9 * DAY * 1000))
    forecast = issued_at(run(tasks(busy(0, 2 * HOUR)), site=old), HOUR)
    assert forecast["cost"].null_count == forecast["carbon_emission"].null_count == 12


def test_a_peak_is_announced_once_and_the_next_one_again():
    peaks = [busy(at, 4 * HOUR) for at in (2.5 * HOUR, 20.5 * HOUR) for _ in range(6)]
    played = play(SITE, tasks(busy(0, 60), *peaks), forecast_hours=3, contracted_peak_watts=1500)
    assert played.alerts["kind"].to_pylist() == ["peak_forecast"] * 2
    assert seconds(played.alerts["timestamp"]) == [3 * HOUR, 21 * HOUR]
    assert "likely to pass the contracted 1,500 W" in played.alerts["message"][0].as_py()
